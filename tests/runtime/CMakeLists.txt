add_library(ek_runtime_testing STATIC common.c)
target_link_libraries(ek_runtime_testing PUBLIC ekrt ek_testing PkgConfig::CJSON)

foreach(name manifest evaluate requests cache thread_pool)
  ekgen_test(runtime_${name} SOURCES ${name}.c LIBRARIES ek_runtime_testing)
endforeach()
ekgen_test(runtime_vulkan_matrices SOURCES vulkan_matrices.c LIBRARIES ekrt)
target_include_directories(test_runtime_vulkan_matrices SYSTEM PRIVATE ${EKGEN_VULKAN_INCLUDE})

# The rest run what the compiler emits.
if(NOT EKGEN_COMPILER)
  return()
endif()

ekgen_test(runtime_calls SOURCES calls.c LIBRARIES ek_runtime_testing COMMAND c)
ekgen_test(runtime_calls_wgsl COMMAND test_runtime_calls wgsl)
foreach(bits 128 256 512)
  ekgen_test(runtime_calls_vulkan_${bits} COMMAND test_runtime_calls vulkan)
  set_tests_properties(runtime_calls_vulkan_${bits} PROPERTIES ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=${bits})
endforeach()

ekgen_test(runtime_damage SOURCES damage.c LIBRARIES ek_runtime_testing)
ekgen_test(runtime_exhaustion SOURCES exhaustion.c LIBRARIES ek_cli)

ekgen_test(runtime_vulkan_faults SOURCES vulkan_faults.c LIBRARIES ek_runtime_testing)
target_include_directories(test_runtime_vulkan_faults SYSTEM PRIVATE ${EKGEN_VULKAN_INCLUDE})
target_link_options(test_runtime_vulkan_faults PRIVATE LINKER:--wrap=ekrt_library_function)
set_tests_properties(runtime_vulkan_faults PROPERTIES ENVIRONMENT GALLIVM_PERF=nopt)

ekgen_test(runtime_matrix_order SOURCES matrix_order.c LIBRARIES ek_runtime_testing)

ekgen_test(runtime_allocations SOURCES allocations.c LIBRARIES ek_runtime_testing)
target_link_options(test_runtime_allocations PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=free)

add_executable(score_host ${PROJECT_SOURCE_DIR}/examples/host/main.c)
target_link_libraries(score_host PRIVATE ekrt)
ekgen_test(runtime_programs SOURCES programs.c LIBRARIES ek_runtime_testing)
target_compile_definitions(test_runtime_programs PRIVATE LIBRARY="$<TARGET_FILE:ekrt_shared>")
add_dependencies(test_runtime_programs ekrt_shared score_host)

find_package(Vulkan QUIET)
if(Vulkan_FOUND)
  ekgen_test(runtime_adopted SOURCES adopted.c LIBRARIES ek_runtime_testing Vulkan::Vulkan)
else()
  missing_test(runtime_adopted "the Vulkan loader")
endif()

# The mock's one function takes every kind of message only under this processor's calling convention.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(mock_metal SHARED mock_metal.c)
  ekgen_test(runtime_metal SOURCES metal.c LIBRARIES ek_runtime_testing mock_metal)
  target_compile_definitions(test_runtime_metal PRIVATE MOCK_LIBRARY="$<TARGET_FILE:mock_metal>")
endif()

find_path(EKGEN_CUDA_INCLUDE cuda.h HINTS $ENV{CUDA_HOME}/include PATHS /usr/local/cuda/include)
if(EKGEN_CUDA_INCLUDE)
  # The test links to it, so the runtime's dlopen finds it loaded under the driver's name.
  add_library(mock_cuda SHARED mock_cuda.c)
  set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY mock)
  target_include_directories(mock_cuda SYSTEM PRIVATE ${EKGEN_CUDA_INCLUDE})
  target_compile_definitions(mock_cuda PRIVATE _GNU_SOURCE)
  ekgen_test(runtime_cuda SOURCES cuda.c LIBRARIES ek_runtime_testing mock_cuda)
  find_file(EKGEN_CUDA_STUB libcuda.so PATHS ${EKGEN_CUDA_INCLUDE}/.. PATH_SUFFIXES lib64/stubs lib/stubs
            NO_DEFAULT_PATH)
  target_compile_definitions(test_runtime_cuda PRIVATE CUDA_STUB="${EKGEN_CUDA_STUB}")
  # Unlike the newer kind of search path, this one comes before LD_LIBRARY_PATH and a real driver.
  target_link_options(test_runtime_cuda PRIVATE LINKER:--disable-new-dtags)
  ekgen_test(runtime_cuda_ptx COMMAND test_runtime_cuda ptx)
  ekgen_test(runtime_cuda_matrices SOURCES cuda_matrices.c LIBRARIES ek_runtime_testing mock_cuda)
  target_link_options(test_runtime_cuda_matrices PRIVATE LINKER:--disable-new-dtags)
  ekgen_test(runtime_cuda_matrices_ptx COMMAND test_runtime_cuda_matrices ptx)
else()
  missing_test(runtime_cuda "cuda.h")
endif()
