# ekrun is the commands that need no compiler; ekgen adds those in compiler/.
file(GLOB shared CONFIGURE_DEPENDS *.c)
list(FILTER shared EXCLUDE REGEX "/ekrun\\.c$")
add_library(ek_cli STATIC ${shared})
target_link_libraries(ek_cli PUBLIC ek_reference ekrt ek_support PkgConfig::CJSON m)

add_executable(ekrun ekrun.c $<TARGET_OBJECTS:ek_cli>)
target_link_libraries(ekrun PRIVATE ek_cli)
add_custom_target(programs)
add_dependencies(programs ekrun)

if(EKGEN_COMPILER)
  file(GLOB compiling CONFIGURE_DEPENDS compiler/*.c)
  add_executable(ekgen ${compiling} $<TARGET_OBJECTS:ek_cli>)
  target_compile_definitions(ekgen PRIVATE SOURCE_LIBRARY="${PROJECT_SOURCE_DIR}/dsl")
  target_link_libraries(ekgen PRIVATE ek_cli ek_emitters)
  add_dependencies(programs ekgen)
endif()
