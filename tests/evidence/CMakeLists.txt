# What verify says of other people's code, and the evidence that it leaves.
if(NOT EKGEN_COMPILER)
  return()
endif()

foreach(name against contract formats operators)
  ekgen_test(evidence_${name} SOURCES ${name}.c LIBRARIES operators_test_results)
endforeach()
