add_subdirectory(emulator)

# Each `const operator_model NAME_model` in operators/ is listed in models.inc, so that nothing else need name it.
file(GLOB operators CONFIGURE_DEPENDS operators/*.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${operators})
set(rows "")
foreach(path ${operators})
  file(STRINGS ${path} lines REGEX "^const operator_model ")
  string(REGEX MATCHALL "[a-z0-9_]+_model =" models "${lines}")
  list(TRANSFORM models REPLACE "(.*) =" "MODEL(\\1)\n")
  string(APPEND rows ${models})
endforeach()
file(CONFIGURE OUTPUT models.inc CONTENT "@rows@" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.c operators/*.c timing/*.c verify/*.c)
add_library(ek_reference STATIC ${sources})
target_link_libraries(ek_reference PUBLIC ek_selection ek_emulator ekrt ek_support PkgConfig::CJSON ${CMAKE_DL_LIBS} m)
target_include_directories(ek_reference PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(ek_reference SYSTEM PRIVATE ${EKGEN_SPIRV_INCLUDE})
