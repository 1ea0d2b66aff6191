# What find_package(ekgen) reads. docs/install.md lists the targets that it defines.
include(CMakeFindDependencyMacro)
find_dependency(Threads)

# Only the static library needs cJSON at link time, so a user of the programs or the shared one may go without.
if(NOT TARGET ekgen::cjson)
  find_library(EKGEN_CJSON_LIBRARY cjson)
  mark_as_advanced(EKGEN_CJSON_LIBRARY)
  add_library(ekgen::cjson INTERFACE IMPORTED)
  target_link_libraries(ekgen::cjson INTERFACE "$<IF:$<BOOL:${EKGEN_CJSON_LIBRARY}>,${EKGEN_CJSON_LIBRARY},-lcjson>")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/ekgen-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/EkgenGenerate.cmake")
