if(EKGEN_COMPILER)
  ekgen_test(mutation SOURCES mutation_test.c mutate.c examine.c LIBRARIES ek_reference)
endif()
