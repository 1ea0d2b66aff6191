# The tester's own parts, on formats that the host compiler alone has built: no kernel takes part.
file(GLOB formats CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/dsl/formats/*.c)
add_library(reference_test_formats MODULE ${formats} unusual_formats.c)
target_include_directories(reference_test_formats PRIVATE ${PROJECT_SOURCE_DIR}/dsl)

add_library(reference_test_subjects STATIC subjects.c)
target_link_libraries(reference_test_subjects PUBLIC ek_reference ek_testing)
target_compile_definitions(reference_test_subjects PRIVATE FORMATS_LIBRARY="$<TARGET_FILE:reference_test_formats>")
add_dependencies(reference_test_subjects reference_test_formats)

foreach(name compare fixtures generators oracles)
  ekgen_test(reference_${name} SOURCES ${name}.c LIBRARIES reference_test_subjects)
endforeach()
