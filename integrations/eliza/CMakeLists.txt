# The C files in this folder itself are DSL files: the ABI's entry points.
file(GLOB sources CONFIGURE_DEPENDS contract/*.c)
add_library(ek_contract STATIC ${sources})
target_link_libraries(ek_contract PUBLIC ek_reference)
# What `contract` requires is part of the programs, so that ekrun needs no files.
embed_files(requirements NAME_WE contract/requirements/*.json)
target_include_directories(ek_contract PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(EKGEN_COMPILER)
  file(GLOB sources CONFIGURE_DEPENDS stage/*.c)
  add_library(ek_stage STATIC ${sources})
  target_link_libraries(ek_stage PUBLIC ek_compiler)
endif()
