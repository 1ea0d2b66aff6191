add_subdirectory(emulator)

file(GLOB sources CONFIGURE_DEPENDS *.c operators/*.c)
add_library(ek_reference STATIC ${sources})
target_link_libraries(ek_reference PUBLIC ek_emulator ekrt ek_support PkgConfig::CJSON ${CMAKE_DL_LIBS} m)
