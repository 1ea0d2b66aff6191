set(dsl ${PROJECT_SOURCE_DIR}/dsl)

ekgen_test(scalars SOURCES scalars_test.c)
target_include_directories(test_scalars PRIVATE ${dsl})

# The prelude, built natively against the DSL's own headers. Its functions take the place of libm's.
add_library(native_prelude OBJECT ${dsl}/prelude/exact.c ${dsl}/prelude/exponential.c
                                  ${dsl}/prelude/trigonometric.c)
target_include_directories(native_prelude PRIVATE ${dsl} ${dsl}/include)
target_compile_options(native_prelude PUBLIC -fno-builtin)
ekgen_test(prelude SOURCES prelude_test.c LIBRARIES native_prelude)

if(EKGEN_COMPILER)
  ekgen_test(front SOURCES front_test.c LIBRARIES ek_codegen)
  ekgen_test(language SOURCES language_test.c)
  ekgen_test(messages SOURCES messages_test.c sentences.c LIBRARIES ek_emitters)
  ekgen_test(text SOURCES text_test.c)
endif()
