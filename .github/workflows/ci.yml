name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --shm-size=1g # for Chromium
    timeout-minutes: 45
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      # For what Debian lacks: wgpu-native, a newer shaderc, ggml, actionlint, and CUDA's compiler and headers.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run

  # docs/platforms.md says what has and has not met a Mac.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Apple's compiler takes the generated Metal
        run: |
          for file in generated/metal/*.metal; do
            xcrun -sdk macosx metal -c "$file" -o "$RUNNER_TEMP/kernel.air"
          done
      - name: Build
        if: ${{ !cancelled() }}
        run: |
          brew install cjson llvm@19 ninja pkgconf shaderc spirv-tools vulkan-headers
          cmake -S . -B build -G Ninja -DEKGEN_TESTS=OFF -DCMAKE_PREFIX_PATH="$(brew --prefix)" \
            -DLibClang_ROOT="$(brew --prefix llvm@19)"
          cmake --build build
      # The first line of the output names the GPU, or says that there is none and the kernels are emulated.
      - name: Verify
        run: |
          EKGEN_CLANG="$(brew --prefix llvm@19)/bin/clang"
          export EKGEN_CLANG
          build/ekgen verify --target metal
          build/ekgen verify --target metal --sweep quick
          build/ekgen verify --target c
          build/ekgen devices
