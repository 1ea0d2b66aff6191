file(GLOB formats CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/dsl/formats/*.c)
add_library(ek_native_formats STATIC native.c ${formats})
target_include_directories(ek_native_formats PUBLIC ${PROJECT_SOURCE_DIR}/dsl)
# DSL code reads memory through any type, as kernels may.
target_compile_options(ek_native_formats PUBLIC -fno-strict-aliasing)
target_link_libraries(ek_native_formats PUBLIC ek_testing)

ekgen_test(format_bytes SOURCES bytes.c LIBRARIES ek_native_formats)
ekgen_test(format_fixtures SOURCES fixtures.c LIBRARIES ek_native_formats PkgConfig::CJSON)
ekgen_test(format_basis SOURCES basis.c LIBRARIES ek_native_formats)
ekgen_test(format_arithmetic SOURCES arithmetic.c)
target_include_directories(test_format_arithmetic PRIVATE ${PROJECT_SOURCE_DIR}/dsl)

if(EKGEN_COMPILER)
  ekgen_test(format_plans SOURCES plans.c LIBRARIES ekrt)
  ekgen_test(format_targets SOURCES targets.c)
  # Subgroups of 8 on lavapipe, whatever the processor.
  set_tests_properties(format_targets PROPERTIES ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=256)
endif()
