# Metal and CUDA text, executed by the emulator. docs/platforms.md has the commands that leave nothing out.
if(NOT EKGEN_COMPILER)
  return()
endif()

ekgen_test(emulator_faults SOURCES faults.c LIBRARIES operators_test_results)

function(emulated_test name)
  ekgen_test(emulator_${name} COMMAND test_operators_fixtures_c --emulate ${ARGN})
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(programs ${PROJECT_SOURCE_DIR}/tests/language/programs)
emulated_test(fixtures_cuda --target cuda --fixture)
emulated_test(fixtures_metal --target metal --variant simd --fixture)
emulated_test(sweep_cuda --target cuda --sweep quick --random 0)
emulated_test(sweep_metal --target metal --variant simd --sweep quick --random 0)
emulated_test(fast_cuda --target cuda --variant matrix --random 0 --config ${here}/fast.json)
# Both variants, with narrower teams.
emulated_test(width_8_metal --target metal --team-width 8 --random 0 --config ${here}/../operators/widths.json)
emulated_test(language_metal --target metal --variant simd ${programs}/arrays.c ${programs}/atomics.c
              ${programs}/floats.c ${programs}/integers.c ${programs}/teams.c ${programs}/vectors.c
              ${PROJECT_SOURCE_DIR}/tests/print/kernels/names.c)

# NVRTC would take longer than all the rest, and other tests run it.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT EKGEN_NVRTC=)
