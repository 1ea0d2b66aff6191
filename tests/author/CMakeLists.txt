if(EKGEN_COMPILER)
  ekgen_test(author_analysis SOURCES analysis.c LIBRARIES ek_codegen)
  ekgen_test(author_zero_points COMMAND ekgen verify --target c --op mul_mv --instance mul_mv_*zero*
                                        ${CMAKE_CURRENT_SOURCE_DIR}/formats/fast.c)
  foreach(operator from_planes to_planes)
    ekgen_test(author_${operator} COMMAND ekgen verify --target c --op ${operator} ${PROJECT_SOURCE_DIR}/examples/formats/checkpoints.c)
  endforeach()
  # Each family on the CPU, and some of them in each kind of kernel of a GPU.
  set(families ${CMAKE_CURRENT_SOURCE_DIR}/formats/families.c)
  set(emulated ekgen verify --target cuda --emulate --variant matrix --precision fast --random 0 ${families})
  ekgen_test(author_families_c COMMAND ekgen verify --target c --op mul_mv ${families})
  ekgen_test(author_families_integers COMMAND ekgen verify --target c --op mul_mv --precision fast --random 0 ${families}
                                              --instance *lattice*,*signed_quads*,*trits*,*widths*,*int4*)
  ekgen_test(author_families_rows COMMAND ${emulated} --op mul_mv --instance *lattice*,*base_6*,*additive*,*e4m3*)
  ekgen_test(author_families_panels COMMAND ${emulated} --op mul_mm --format signed_quads
                                            --case "n_rows=21 row_length=256 n_columns=9")
  ekgen_test(author_families_heads COMMAND ${emulated} --op attention --format grouped_int4
                                           --case "n_heads=4 n_kv_heads=1 n_tokens=70")
  ekgen_test(author_new SOURCES new.c)
  ekgen_test(author_explain SOURCES explain.c LIBRARIES PkgConfig::CJSON)
  ekgen_test(author_eval SOURCES eval.c LIBRARIES PkgConfig::CJSON)
  ekgen_test(author_docs SOURCES docs.c)
endif()
ekgen_test(author_plot SOURCES plot.c LIBRARIES ek_cli)
