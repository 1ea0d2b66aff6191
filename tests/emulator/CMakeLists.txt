# Metal, CUDA and HIP text, executed by the emulator. docs/platforms.md has the commands that leave nothing out.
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
emulated_test(fixtures_hip --target hip --fixture)
emulated_test(sweep_hip --target hip --sweep quick --shard 2/3 --random 0)
emulated_test(dots_hip --target hip --op mul_mv --format q4_K --precision fast)
emulated_test(compact_cuda --target cuda --variant compact --op score --format tbq3_tcq)
emulated_test(sweep_cuda --target cuda --sweep quick --shard 1/3 --random 0)
emulated_test(sweep_metal --target metal --variant simd --sweep quick --shard 3/3 --random 0)
emulated_test(fast_cuda --target cuda --variant matrix --random 0 --config ${here}/fast.json)
emulated_test(fast_fixtures_metal --target metal --variant matrix --precision fast --op attention --fixture)
foreach(operator mul_mv linear_mm)
  emulated_test(fast_${operator}_metal --target metal --variant matrix --precision fast --op ${operator} --format q4_K --random 0)
endforeach()
# A token-major cache that takes each team several trips: copied by groups of teams, and gathered through registers.
set(token_major "n_heads=8 n_kv_heads=4 n_tokens=333 layout=token-major")
set(token_major --op attention --precision fast --case "${token_major} mask=window window=200"
                --case "${token_major} mask=random offset=1" --tune splits=1)
foreach(stages 1 2)
  emulated_test(copy_groups_${stages} --target cuda --variant matrix --k qjl1_256 --v tbq3_0 ${token_major}
                --tune kv_heads=4 --tune stages=${stages})
endforeach()
emulated_test(gathering --target metal --variant simd --set matrices=1 --k tbq3_0 --v q4_0 ${token_major})
# Products on the tensor cores: each kind of panel, with and without split-K, and as Turing runs them.
set(product --target cuda --variant matrix --op linear_mm --precision fast --set activation=silu
    --case "n_rows=70 row_length=768 n_columns=70 gated=1 norm=1 bias=1 residual=1"
    --case "n_rows=16 row_length=256 n_columns=9 n_experts=5 n_used=3")
emulated_test(panels_direct ${product} --format q4_K --tune panel=32 --tune row_teams=2)
emulated_test(panels_mma ${product} --format q6_K --tune panel=128 --tune warpgroups=0 --tune splits=3)
emulated_test(panels_wgmma ${product} --format iq4_nl --tune panel=256 --tune splits=1)
emulated_test(panels_one_warpgroup ${product} --format f32 --tune panel=256 --tune splits=2)
emulated_test(panels_turing ${product} --format q8_0 --tune warpgroups=0)
emulated_test(fp8_turing --target cuda --variant matrix --op mul_mv --precision fast --format e4m3_scaled
              ${PROJECT_SOURCE_DIR}/tests/author/formats/families.c)
# Prefill attention: rounded and split queries, several splits, latent values, and pages.
set(prefill --target cuda --variant matrix --op attention --precision fast
    --case "n_heads=4 n_kv_heads=1 n_tokens=200 n_positions=40 mask=window window=70 logit_softcap=9 latent=1")
emulated_test(prefill_rounded ${prefill} --format f16 --head-dim 64 --tune measured_tiles=1)
emulated_test(prefill_mma ${prefill} --k q8_0 --v tbq3_0 --head-dim 128 --tune warpgroups=0)
emulated_test(prefill_latent ${prefill} --format f16 --head-dim 192 --set v_head_dim=128)
emulated_test(prefill_paged ${prefill} --format q4_0 --head-dim 64 --set page_tokens=16)
# AMD's matrix units. RDNA3's serve only products of many columns.
set(product --target hip --variant matrix --op linear_mm --precision fast --set activation=silu --format q4_K
    --case "n_rows=70 row_length=768 n_columns=70 gated=1 norm=1 bias=1 residual=1")
emulated_test(panels_mfma ${product})
emulated_test(panels_wmma ${product})
emulated_test(attention_mfma --target hip --variant matrix --format q4_0 ${token_major})
# Both variants, with narrower teams.
emulated_test(width_8_metal --target metal --team-width 8 --random 0 --config ${here}/../operators/widths.json)
emulated_test(language_metal --target metal --variant simd ${programs}/arrays.c ${programs}/atomics.c
              ${programs}/floats.c ${programs}/integers.c ${programs}/teams.c ${programs}/vectors.c
              ${PROJECT_SOURCE_DIR}/tests/print/kernels/names.c)
emulated_test(language_hip --target hip ${programs}/atomics.c ${programs}/floats.c ${programs}/strict.c ${programs}/teams.c)

# NVRTC would take longer than all the rest, and other tests run it.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT EKGEN_NVRTC=)
set_property(TEST emulator_panels_turing emulator_fp8_turing APPEND PROPERTY ENVIRONMENT EKGEN_EMULATOR_FLAGS=-D__CUDA_ARCH__=750)
set_property(TEST emulator_panels_wmma APPEND PROPERTY ENVIRONMENT EKGEN_EMULATOR_FLAGS=-D__GFX11__)
