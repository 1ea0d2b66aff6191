# Builds all that follows with the sanitizers. A program that links one of our libraries needs `sanitizer_flags` too.
set(sanitizer_flags -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
# Instrumented code takes far longer to compile at -O2, and lines are all that a report needs.
set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
add_compile_options(${sanitizer_flags} -fno-omit-frame-pointer)
add_link_options(${sanitizer_flags})
if(EKGEN_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()

# Part of each program, so that they hold however it is started.
add_library(ek_sanitizer_settings OBJECT ${PROJECT_SOURCE_DIR}/tests/support/sanitizer_settings.c)
link_libraries("$<BUILD_INTERFACE:$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:$<TARGET_OBJECTS:ek_sanitizer_settings>>>")
