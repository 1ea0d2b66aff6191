file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ek_support STATIC ${sources})
