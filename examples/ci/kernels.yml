# A GitHub Actions workflow for a project that commits ekgen.json and what ekgen generates from it. Copy it to
# .github/workflows/, and set the repository variables EKGEN_REPOSITORY (OWNER/NAME) and EKGEN_REF (a tag or a commit).
name: Kernels

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  kernels:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    steps:
      - name: Install what ekgen needs
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git zstd gcc g++ cmake ninja-build pkgconf \
            libclang-19-dev libshaderc-dev glslang-dev spirv-tools libcjson-dev libvulkan-dev spirv-headers mesa-vulkan-drivers
      - uses: actions/checkout@v4

      # The generated text depends on ekgen's version, so that is fixed.
      - id: cache
        uses: actions/cache@v4
        with:
          path: /opt/ekgen
          key: ekgen-debian-12-${{ vars.EKGEN_REPOSITORY }}-${{ vars.EKGEN_REF }}
      - if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/checkout@v4
        with:
          repository: ${{ vars.EKGEN_REPOSITORY }}
          ref: ${{ vars.EKGEN_REF }}
          path: .ekgen
      - name: Build ekgen
        if: steps.cache.outputs.cache-hit != 'true'
        run: |
          cmake -S .ekgen -B .ekgen/build -G Ninja -DCMAKE_BUILD_TYPE=Release -DEKGEN_TESTS=OFF
          cmake --build .ekgen/build
          cmake --install .ekgen/build --prefix /opt/ekgen

      - name: The committed sources are current
        id: check
        run: /opt/ekgen/bin/ekgen emit --target all --check
      - name: Regenerate them
        if: failure() && steps.check.outcome == 'failure'
        run: /opt/ekgen/bin/ekgen emit --target all --no-binaries
      - if: failure() && steps.check.outcome == 'failure'
        uses: actions/upload-artifact@v4
        with:
          name: generated
          path: generated

      - name: The kernels are right, on the CPU and on Mesa's software Vulkan
        run: |
          /opt/ekgen/bin/ekgen verify --target c
          /opt/ekgen/bin/ekgen verify --target vulkan
