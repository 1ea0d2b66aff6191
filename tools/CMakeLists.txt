# These run ready bundles too, so ekrun has them.
file(GLOB sources CONFIGURE_DEPENDS bench/*.c paths/*.c plots/*.c tune/*.c)
add_library(ek_tools STATIC ${sources})
target_link_libraries(ek_tools PUBLIC ek_reference)

if(EKGEN_COMPILER)
  file(GLOB sources CONFIGURE_DEPENDS *.c emit/*.c eval/*.c explain/*.c new/*.c quantize/*.c)
  add_library(ek_compiling_tools STATIC ${sources})
  target_link_libraries(ek_compiling_tools PUBLIC ek_tools ek_compiler)
endif()
