pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(ek_testing STATIC support/testing.c)
target_link_libraries(ek_testing PUBLIC ek_support PkgConfig::CMOCKA m)
target_compile_definitions(ek_testing PRIVATE TEST_SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}"
                                              TEST_BINARY_DIRECTORY="${PROJECT_BINARY_DIR}")

# CTest starts these first, so that no core is left idle at the end.
set(long_tests operators_fixtures_vulkan operators_fixtures_wgsl operators_sweep_wgsl operators_fixtures_c
               operators_head_sizes_c operators_pitfalls operators_sweep_c language cpu_variants cli_emit web)

# Most of a short run of ekgen goes to parsing the built-in formats and kernels. These tests bring their own, and get a
# library that has none.
set(tests_without_built_ins cli_emit "emulator_(faults|language_metal)"
    "operators_(matrices_.*|language_wgsl|names_wgsl)" print_kernels "random.*"
    "runtime_(calls.*|damage|vulkan_faults|allocations|adopted|metal|cuda|cuda_ptx)" "tuning_(calls|search)")
list(JOIN tests_without_built_ins | tests_without_built_ins)
set(bare_library ${CMAKE_CURRENT_BINARY_DIR}/bare_library)
file(GLOB_RECURSE library_files RELATIVE ${PROJECT_SOURCE_DIR}/dsl CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/dsl/*)
list(FILTER library_files EXCLUDE REGEX "^(formats|kernels)/.*[.]c$")
file(REMOVE_RECURSE ${bare_library})
file(MAKE_DIRECTORY ${bare_library}/kernels)
foreach(file ${library_files})
  configure_file(${PROJECT_SOURCE_DIR}/dsl/${file} ${bare_library}/${file} COPYONLY)
endforeach()

# These compare many numbers, and their time goes to other projects' compilers and to the oracles.
# The sanitizers double it, so CI gives them the programs of an ordinary build. Smaller tests take the same paths.
set(EKGEN_PLAIN_PROGRAMS "" CACHE PATH "A directory with another ekgen and ekrun, for the longest tests")
set(numeric_tests "operators_(fixtures|sweep)_(vulkan|wgsl)" "operators_(sweep_c|head_sizes_c|width_.*)"
    "emulator_(fixtures|sweep|fast)_.*" "eliza_(vulkan|metal|cuda)" "paths_(vulkan|wgsl|cuda|metal)" "platforms_.*")
list(JOIN numeric_tests | numeric_tests)

# ekgen_test(NAME [SOURCES file...] [LIBRARIES target...] [COMMAND argument...])
# Registers a test: the program test_NAME, built from SOURCES, or else COMMAND.
function(ekgen_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES;COMMAND")
  if(test_SOURCES)
    add_executable(test_${name} ${test_SOURCES})
    target_link_libraries(test_${name} PRIVATE ek_testing ${test_LIBRARIES})
    set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    list(PREPEND test_COMMAND test_${name})
  endif()
  add_test(NAME ${name} COMMAND ${test_COMMAND})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
  if(name IN_LIST long_tests)
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
  # The user's own device profiles must not change a result.
  set_property(TEST ${name} PROPERTY ENVIRONMENT_MODIFICATION EKGEN_PROFILE=set:)
  if(name MATCHES "^(${tests_without_built_ins})$")
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT_MODIFICATION EKGEN_LIBRARY=set:${bare_library})
  endif()
  if(EKGEN_PLAIN_PROGRAMS AND name MATCHES "^(${numeric_tests})$")
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT_MODIFICATION EKGEN_TEST_PROGRAMS=set:${EKGEN_PLAIN_PROGRAMS})
  endif()
  # For a program that a test compiles against a library of this build.
  list(JOIN sanitizer_flags " " flags)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT_MODIFICATION EKGEN_TEST_CFLAGS=set:${flags})
endfunction()

# A test that cannot be built here is a visible skip, and in CI a failure.
function(missing_test name what)
  ekgen_test(${name} COMMAND sh -c "echo 'missing: ${what}' && test \"$EKGEN_CI\" != 1 && exit 77")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(directory ${suite} DIRECTORY)
  add_subdirectory(${directory})
endforeach()
