# A project of its own, to copy: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(score_host LANGUAGES C)

if(NOT TARGET ekgen::ekrt)
  find_package(ekgen 0.1 REQUIRED)
endif()

set(HOST_TARGETS c vulkan CACHE STRING "What to generate kernels for")
ekgen_generate(kernels TARGETS ${HOST_TARGETS} CONFIG ekgen.json)

add_executable(score_host main.c)
target_link_libraries(score_host PRIVATE ekgen::ekrt kernels)
