# Metal and CUDA text, executed by the emulator. tests/operators has the fixtures and the sweeps.
if(NOT EKGEN_COMPILER)
  return()
endif()

ekgen_test(emulator_faults SOURCES faults.c LIBRARIES operators_test_results)
set_tests_properties(emulator_faults PROPERTIES ENVIRONMENT EKGEN_NVRTC=)
