# The runner and the kernels' headers are built at run time, by the compiler that builds the kernels. The library
# carries their text.
file(GLOB carried CONFIGURE_DEPENDS include/* runner/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${carried})
set(rows "")
foreach(path ${carried})
  get_filename_component(name ${path} NAME)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND rows "    {\"${name}\", \"${bytes}\"},\n")
endforeach()
file(CONFIGURE OUTPUT carried_files.inc @ONLY
     CONTENT "static const struct {\n    const char *name, *contents;\n} carried_files[] = {\n@rows@};\n")

add_library(ek_emulator STATIC device.c rewrite.c toolchain.c)
target_include_directories(ek_emulator PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ek_emulator PUBLIC ekrt ek_support PkgConfig::CJSON Threads::Threads)

# For its warnings and for the linter.
if(EKGEN_TESTS)
  file(GLOB runner CONFIGURE_DEPENDS runner/*.c)
  add_library(ek_emulator_runner OBJECT ${runner})
  target_include_directories(ek_emulator_runner PRIVATE include)
endif()
