if(EKGEN_COMPILER)
  ekgen_test(author_eval SOURCES eval.c LIBRARIES PkgConfig::CJSON)
endif()
ekgen_test(author_plot SOURCES plot.c LIBRARIES ek_cli)
