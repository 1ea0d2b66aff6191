add_subdirectory(front)

file(GLOB sources CONFIGURE_DEPENDS *.c ir/*.c passes/*.c specialise/*.c analysis/*.c)
add_library(ek_codegen STATIC ${sources})
target_link_libraries(ek_codegen PUBLIC ek_front ek_support m)
