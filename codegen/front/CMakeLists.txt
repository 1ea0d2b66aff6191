find_package(LibClang REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ek_front STATIC ${sources})
# The front end reports through ek_codegen's diagnostics, and CMake resolves a cycle of static libraries.
target_link_libraries(ek_front PUBLIC ek_support PRIVATE ek_codegen LibClang::LibClang)
