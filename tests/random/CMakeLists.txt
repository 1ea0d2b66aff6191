if(EKGEN_COMPILER)
  ekgen_test(random SOURCES random_test.c generator.c expressions.c data.c grammar.c LIBRARIES ek_reference)
endif()
