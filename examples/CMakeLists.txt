# Builds the examples against an installed ekgen: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(ekgen_examples LANGUAGES C)

find_package(ekgen 0.1 REQUIRED)

add_subdirectory(host)

file(GLOB kernels CONFIGURE_DEPENDS *.c)
ekgen_generate(example_kernels TARGETS all FILES ${kernels} NO_BINARIES)

file(GLOB formats CONFIGURE_DEPENDS formats/*.c)
ekgen_generate(example_formats TARGETS c FILES ${formats} OPTIONS --op get_rows)

file(GLOB tiles CONFIGURE_DEPENDS tiles/*.c)
ekgen_generate(example_tiles TARGETS all FILES ${tiles} OPTIONS --format q4_0 NO_BINARIES)
