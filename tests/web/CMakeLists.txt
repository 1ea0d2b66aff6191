# The JavaScript module and the example page. tests/operators and tests/runtime run WGSL through wgpu-native.
if(NOT EKGEN_COMPILER)
  return()
endif()

ekgen_test(web SOURCES web_test.c)
