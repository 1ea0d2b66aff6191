# shellcheck shell=bash disable=SC2154
# Sourced by the other scripts, once they have set `root`: installs what is missing, and builds into build/, or
# into the absolute path in EKGEN_BUILD. Everything it says goes to stderr.

build=${EKGEN_BUILD:-$root/build}

# Debian 12's names for what the build needs. A script adds what its command needs.
packages=(
  gcc g++ libc6-dev cmake ninja-build pkgconf libclang-19-dev libshaderc-dev glslang-dev spirv-tools libcjson-dev
  libvulkan-dev spirv-headers
)
wants_webgpu=false

# add_device TARGET: what it takes to run that target's kernels without a GPU.
add_device() {
  case $(tr '[:upper:]' '[:lower:]' <<<"$1") in
  vulkan | spirv | spir-v | glsl) packages+=(libvulkan1 mesa-vulkan-drivers) ;;
  wgsl | webgpu) add_device vulkan && wants_webgpu=true ;;
  cuda | ptx | hip | rocm | metal | msl) packages+=(clang-19 libclang-rt-19-dev llvm-19) ;;
  all) add_device wgsl && add_device cuda ;;
  esac
}

add_test_tools() {
  add_device all
  packages+=(libcmocka-dev vulkan-validationlayers python3-dev)
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output status=0
  output=$("$@" 2>&1 </dev/null) || status=$?
  ((status == 0)) || printf '%s\n' "$output" >&2
  return "$status"
}

# Shows Ninja's or Make's progress, in one line on a terminal and by tenths in a log, and the rest only on failure.
with_progress() {
  local status=0 line shown=0 percent
  NINJA_STATUS='[%p] ' "$@" </dev/null 2>&1 | tee "$build/build.log" | while IFS= read -r line; do
    [[ $line =~ ^\[\ *([0-9]+)%\]\ (Building|Linking) ]] || continue
    percent=${BASH_REMATCH[1]}
    if [[ -t 2 ]]; then
      printf '\033[Kekgen: building, %d%%\r' "$percent" >&2
    elif ((percent / 10 > shown)); then
      shown=$((percent / 10))
      echo "ekgen: building, $percent%" >&2
    fi
  done || status=$?
  [[ ! -t 2 ]] || printf '\033[K' >&2
  ((status == 0)) || cat "$build/build.log" >&2
  return "$status"
}

apt_get() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600 "$@"
}

# Where there is no apt, the build names whatever is missing.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local installed package missing=()
  installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null) || true
  for package in "$@"; do
    [[ $'\n'$installed == *$'\n'"$package installed"* || " ${missing[*]} " == *" $package "* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "ekgen: installing ${missing[*]}" >&2
  ((EUID == 0)) || echo "ekgen: this runs sudo apt-get" >&2
  # The lists on disk may do, if another apt holds them or one source is down.
  apt_get update || true
  apt_get install -y --no-install-recommends "${missing[@]}" ||
    echo "ekgen: could not install them; trying to build with what is here" >&2
}

conda_prefixes="$HOME/.local/share/ekgen"

# install_conda FOLDER FILE PACKAGE...: fills a folder of $conda_prefixes from conda-forge, unless it has the file.
install_conda() {
  local prefix="$conda_prefixes/$1"
  [[ ! -e $prefix/$2 ]] || return 0
  command -v micromamba >/dev/null || return 1
  echo "ekgen: installing ${*:3} in $prefix" >&2
  quietly micromamba create -y -p "$prefix" -c conda-forge "${@:3}"
}

# Puts Deno, which checks and tests the JavaScript, first in PATH. Each release finds new faults, so this one is fixed.
provide_deno() {
  local version=2.8.0
  local directory="$build/deno-$version"
  if [[ ! -x $directory/bin/deno ]]; then
    install_packages python3-pip
    echo "ekgen: installing Deno in $directory" >&2
    quietly python3 -m pip install --upgrade --target "$directory" "deno==$version"
  fi
  export PATH="$directory/bin:$PATH" DENO_NO_UPDATE_CHECK=1
}

# conda-forge's llama.cpp, unmodified, in $conda_prefixes/llama.cpp.
provide_llama_cpp() {
  install_conda llama.cpp bin/llama-cli 'llama.cpp=9222=cpu*' && return 0
  echo "ekgen: could not install llama.cpp, which takes micromamba" >&2
  return 1
}

# Sets `small_model` to a GGUF file of SmolLM2-135M, after downloading and converting it.
provide_small_model() {
  local python="$conda_prefixes/gguf-python"
  small_model="$conda_prefixes/smollm2-135m.gguf"
  [[ ! -e $small_model ]] || return 0
  install_packages python3-pip
  echo "ekgen: downloading SmolLM2-135M (270 MB) to $small_model" >&2
  [[ -d $python/huggingface_hub ]] || quietly python3 -m pip install --upgrade --target "$python" gguf huggingface_hub
  PYTHONPATH=$python quietly python3 "$root/examples/llama_cpp/fetch_model.py" "$small_model"
}

configure() {
  local cache="$build/CMakeCache.txt" first=() option current=true
  # A build directory that was copied along with the checkout would go on building the original.
  if [[ -f $cache && ! $(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$cache") -ef $root ]]; then
    rm -rf "$cache" "$build/CMakeFiles" "$build/build.ninja" "$build/Makefile"
  fi
  for option in "$@"; do
    sed 's/^\([^:]*\):[A-Z]*=/-D\1=/' "$cache" 2>/dev/null | grep -xF -- "$option" >/dev/null || current=false
  done
  if $current && [[ -f $cache && (-f $build/build.ninja || -f $build/Makefile) ]]; then return 0; fi
  echo "ekgen: building in $build" >&2
  [[ -f $cache ]] || first=(-DEKGEN_TESTS=OFF)
  [[ -f $cache ]] || ! command -v ninja >/dev/null || first+=(-G Ninja)
  quietly cmake -S "$root" -B "$build" "${first[@]}" "$@"
}

explain_failure() {
  local tool missing=()
  echo "ekgen: the build failed" >&2
  ! command -v apt-get >/dev/null || return 0
  for tool in "${CC:-cc}" "${CXX:-c++}" cmake pkg-config; do
    command -v "${tool%% *}" >/dev/null || missing+=("$tool")
  done
  ((${#missing[@]} == 0)) || echo "ekgen: these programs are missing: ${missing[*]}" >&2
  echo "ekgen: with no apt here, nothing was installed. By Debian's names it needs: ${packages[*]}" >&2
  echo "ekgen: or pip install a release's wheel, which needs none of them; see docs/install.md" >&2
}

# prepare "TARGET..." [CMAKE_OPTION...]. Runs that start together take turns.
prepare() {
  local targets
  read -ra targets <<<"$1"
  mkdir -p "$build"
  (
    if command -v flock >/dev/null; then flock 9; fi
    install_packages "${packages[@]}"
    # Debian has no wgpu-native. Without it everything builds, and the wgsl target has no devices.
    ! $wants_webgpu || install_conda webgpu include/wgpu.h wgpu-native=27 webgpu-headers || true
    configure "${@:2}" && with_progress cmake --build "$build" --target "${targets[@]}" --parallel "$(processors)"
  ) 9>"$build/.lock" || {
    explain_failure
    exit 1
  }
}

processors() {
  nproc 2>/dev/null || getconf _NPROCESSORS_ONLN
}
