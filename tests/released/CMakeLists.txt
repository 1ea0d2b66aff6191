if(EKGEN_COMPILER)
  ekgen_test(released SOURCES released.c)
endif()
