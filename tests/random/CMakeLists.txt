if(EKGEN_COMPILER)
  ekgen_test(random SOURCES random_test.c generator.c expressions.c data.c grammar.c words.c decoders.c
             LIBRARIES ek_reference)
  ekgen_test(decoders COMMAND test_random decoders)
  # A choice of 0 that hides a scale which is not finite, and a zero point near binary32's limit.
  ekgen_test(decoders_hidden_scale COMMAND test_random decoders 375 1 c)
  ekgen_test(decoders_zero_levels COMMAND test_random decoders 460 1 c)
  ekgen_test(decoders_huge_zero_point COMMAND test_random decoders 435 1 c)
endif()
