# The back end needs none of ggml to build. It only names ggml's library, which its host has loaded by then, by linking an empty one.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int empty;\n")
add_library(ggml_name SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(ggml_name PROPERTIES OUTPUT_NAME ggml-base SOVERSION 0)

file(GLOB sources CONFIGURE_DEPENDS backend/*.c lower/*.c)
add_library(ggml-ekgen MODULE ${sources})
set_target_properties(ggml-ekgen PROPERTIES C_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON
                                            LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(ggml-ekgen PRIVATE ekgen_objects ekrt m)
if(APPLE)
  target_link_options(ggml-ekgen PRIVATE LINKER:-undefined,dynamic_lookup)
else()
  # Its threads and its destructor outlive ggml's dlclose.
  target_link_options(ggml-ekgen PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
  target_link_libraries(ggml-ekgen PRIVATE -Wl,--no-as-needed ggml_name)
endif()
if(EKGEN_COMPILER)
  add_dependencies(ggml-ekgen ekgen-worker)
endif()
