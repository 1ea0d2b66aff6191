if(EKGEN_COMPILER)
  ekgen_test(random SOURCES random_test.c generator.c expressions.c data.c grammar.c words.c decoders.c
             LIBRARIES ek_reference)
  ekgen_test(decoders COMMAND test_random decoders)
endif()
