# `--abi`: the fork's interface, and its kernels under the fork's dispatch.
if(NOT EKGEN_COMPILER)
  return()
endif()

ekgen_test(eliza_interface SOURCES interface.c LIBRARIES operators_test_results)
ekgen_test(eliza_own_abi SOURCES own_abi.c LIBRARIES operators_test_results)
ekgen_test(eliza_vulkan SOURCES vulkan.c LIBRARIES operators_test_results)
# lavapipe's optimiser would take longer than all the rest.
set_tests_properties(eliza_own_abi eliza_vulkan PROPERTIES ENVIRONMENT GALLIVM_PERF=nopt)

foreach(target metal cuda)
  ekgen_test(eliza_${target} COMMAND test_operators_fixtures_c --abi eliza --target ${target} --emulate --random 0)
  set_tests_properties(eliza_${target} PROPERTIES ENVIRONMENT EKGEN_NVRTC=)
endforeach()
