ekgen_test(paths_tensors SOURCES tensors.c)
ekgen_test(paths_formulas SOURCES formulas.c LIBRARIES ek_cli)
ekgen_test(paths_oracles SOURCES oracles.c LIBRARIES reference_test_subjects)
if(NOT EKGEN_COMPILER)
  return()
endif()

add_library(paths_test_models STATIC tiny_model.c runs.c)
target_link_libraries(paths_test_models PUBLIC reference_test_subjects operators_test_results)

ekgen_test(paths_run SOURCES run.c LIBRARIES paths_test_models)
# The rest take a target, and any more options for `ekgen run`.
ekgen_test(paths_vulkan SOURCES target.c LIBRARIES paths_test_models COMMAND vulkan)
ekgen_test(paths_wgsl COMMAND test_paths_vulkan wgsl)
ekgen_test(paths_cuda COMMAND test_paths_vulkan cuda --emulate)
ekgen_test(paths_metal COMMAND test_paths_vulkan metal --emulate)
# Wider teams leave each lane less code, which lavapipe compiles several times sooner.
set_tests_properties(paths_vulkan PROPERTIES ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=512)
