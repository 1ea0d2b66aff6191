file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ek_support STATIC ${sources})
target_link_libraries(ek_support PUBLIC PkgConfig::CJSON m)
