# The one-lane schedules and their SIMD variants. NEON runs under qemu-user.
if(NOT EKGEN_COMPILER)
  return()
endif()

add_executable(cpu_runner runner.c)
target_link_libraries(cpu_runner PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(cpu_runner PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

ekgen_test(cpu_variants SOURCES variants.c remote.c LIBRARIES ek_reference)
target_compile_definitions(test_cpu_variants PRIVATE NATIVE_RUNNER="$<TARGET_FILE:cpu_runner>")
add_dependencies(test_cpu_variants cpu_runner)

# AVX-512's schedule for one column, on any processor: windows within a row and across rows, and rows that are left over.
ekgen_test(cpu_windows COMMAND ekgen verify --target c --variant scalar --op mul_mv --format q6_K --precision fast
           --set whole_sixteens=1 --case "n_rows=35 row_length=3072 offset=1" --case "n_rows=17 row_length=8192 outlier=300")
