file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ek_print STATIC ${sources})
target_link_libraries(ek_print PUBLIC ek_codegen)
