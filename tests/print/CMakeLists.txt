if(NOT EKGEN_COMPILER)
  return()
endif()

ekgen_test(passes SOURCES passes_test.c LIBRARIES ek_codegen)
ekgen_test(print_spelling SOURCES spelling_test.c LIBRARIES ek_print)
ekgen_test(print_kernels SOURCES kernels_test.c)
