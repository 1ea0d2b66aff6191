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
# A token-major cache that takes each team several trips: copied by groups of teams, and gathered through registers.
set(token_major "n_heads=8 n_kv_heads=4 n_tokens=333 layout=token-major")
set(token_major --op attention --precision fast --case "${token_major} mask=window window=200"
                --case "${token_major} mask=random offset=1" --tune splits=1)
foreach(stages 1 2)
  emulated_test(copy_groups_${stages} --target cuda --variant matrix --k qjl1_256 --v tbq3_0 ${token_major}
                --tune kv_heads=4 --tune stages=${stages})
endforeach()
emulated_test(gathering --target metal --variant simd --set matrices=1 --k tbq3_0 --v q4_0 ${token_major})
# Both variants, with narrower teams.
emulated_test(width_8_metal --target metal --team-width 8 --random 0 --config ${here}/../operators/widths.json)
emulated_test(language_metal --target metal --variant simd ${programs}/arrays.c ${programs}/atomics.c
              ${programs}/floats.c ${programs}/integers.c ${programs}/teams.c ${programs}/vectors.c
              ${PROJECT_SOURCE_DIR}/tests/print/kernels/names.c)

# NVRTC would take longer than all the rest, and other tests run it.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT EKGEN_NVRTC=)
