# Each folder of inputs/ holds a target's seeds and past findings. The suite replays them; scripts/fuzz looks for more.
add_library(ek_fuzzing STATIC fuzz.c)
target_link_libraries(ek_fuzzing PUBLIC ek_cli ek_testing)
add_library(ek_fuzz_mutator OBJECT mutator.c)
target_link_libraries(ek_fuzz_mutator PRIVATE PkgConfig::CJSON)

file(GLOB targets RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/inputs CONFIGURE_DEPENDS inputs/*)
foreach(name ${targets})
  if(EKGEN_FUZZ)
    add_executable(fuzz_${name} ${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE ek_fuzz_mutator ek_fuzzing -fsanitize=fuzzer)
  else()
    ekgen_test(fuzz_${name} SOURCES ${name}.c replay.c LIBRARIES ek_fuzzing
               COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name})
  endif()
endforeach()
