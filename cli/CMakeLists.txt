# ekrun is the commands that need no compiler; ekgen adds those in compiler/.
file(GLOB shared CONFIGURE_DEPENDS *.c)
list(FILTER shared EXCLUDE REGEX "/ekrun\\.c$")
add_library(ek_cli STATIC ${shared})
target_link_libraries(ek_cli PUBLIC ek_reference ekrt ek_support PkgConfig::CJSON m)
# What `contract` requires is part of the programs, so that ekrun needs no files.
embed_files(requirements NAME_WE requirements/*.json)
target_include_directories(ek_cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(ekrun ekrun.c)
target_link_libraries(ekrun PRIVATE ek_cli)
add_executable(ekgen::ekrun ALIAS ekrun)

if(EKGEN_COMPILER)
  file(GLOB compiling CONFIGURE_DEPENDS compiler/*.c)
  add_executable(ekgen ${compiling})
  target_compile_definitions(ekgen PRIVATE SOURCE_LIBRARY="${PROJECT_SOURCE_DIR}/dsl")
  target_link_libraries(ekgen PRIVATE ek_cli ek_emitters)
  add_executable(ekgen::ekgen ALIAS ekgen)
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(programs DEPENDS ekrun $<TARGET_NAME_IF_EXISTS:ekgen>)
endif()
