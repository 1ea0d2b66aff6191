find_package(Shaderc REQUIRED)
add_subdirectory(print)

# The start of every host header is a C file of its own, so that it is compiled and linted like the rest.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS host_prelude.h)
file(READ host_prelude.h prelude HEX)
string(REGEX REPLACE "(..)" "0x\\1," prelude "${prelude}")
file(CONFIGURE OUTPUT host_prelude.inc CONTENT "static const unsigned char host_prelude[] = {@prelude@ 0};\n" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ek_emitters STATIC ${sources})
target_include_directories(ek_emitters PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(ek_emitters PRIVATE SHADERC_VERSION="${Shaderc_VERSION}")
target_link_libraries(ek_emitters PUBLIC ek_print ek_codegen ekrt PkgConfig::CJSON
                                  PRIVATE Shaderc::Shaderc Threads::Threads ${CMAKE_DL_LIBS})
