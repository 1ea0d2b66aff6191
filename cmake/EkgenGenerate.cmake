# ekgen_generate(NAME TARGETS target... [CONFIG file] [FILES file...] [OPTIONS argument...]
#                [OUTPUT_DIRECTORY directory] [NO_BINARIES])
# Runs `ekgen emit` as part of the build, whenever something that it read has changed. docs/install.md has the rest.
include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

function(ekgen_generate name)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_BINARIES "CONFIG;OUTPUT_DIRECTORY" "TARGETS;FILES;OPTIONS")
  set(known_targets vulkan cuda hip metal wgsl c)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ekgen_generate(${name}): unexpected ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT arg_TARGETS)
    message(FATAL_ERROR "ekgen_generate(${name}): TARGETS is needed")
  elseif(arg_TARGETS STREQUAL "all")
    set(arg_TARGETS ${known_targets})
  endif()

  if(EKGEN_EXECUTABLE)
    set(ekgen ${EKGEN_EXECUTABLE})
  elseif(TARGET ekgen::ekgen)
    set(ekgen ekgen::ekgen)
  else()
    message(FATAL_ERROR "ekgen_generate(${name}): this ekgen has no compiler; set EKGEN_EXECUTABLE to one's path")
  endif()

  if(NOT DEFINED arg_OUTPUT_DIRECTORY)
    set(arg_OUTPUT_DIRECTORY ${name})
  endif()
  cmake_path(ABSOLUTE_PATH arg_OUTPUT_DIRECTORY BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} NORMALIZE)
  set(arguments ${arg_OPTIONS} ${arg_FILES})
  if(DEFINED arg_CONFIG)
    list(PREPEND arguments --config ${arg_CONFIG})
  endif()
  if(arg_NO_BINARIES)
    list(PREPEND arguments --no-binaries)
  endif()

  # For Make, CMake adds each new depfile to what it remembers, so a file that is gone would force every later build.
  set(forget "")
  if(CMAKE_GENERATOR MATCHES "Make")
    set(forget COMMAND ${CMAKE_COMMAND} -E rm -f
               ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.dir/compiler_depend.internal)
  endif()

  set(manifests "")
  foreach(target IN LISTS arg_TARGETS)
    if(NOT target IN_LIST known_targets)
      list(JOIN known_targets ", " known)
      message(FATAL_ERROR "ekgen_generate(${name}): unknown target '${target}'; there are ${known}")
    endif()
    set(bundle ${arg_OUTPUT_DIRECTORY}/${target})
    set(depfile ${CMAKE_CURRENT_BINARY_DIR}/${name}.${target}.d)
    # The manifest's time records the run. Every other file keeps its own unless it changes, so that what includes
    # the header is not compiled in vain.
    add_custom_command(
      OUTPUT ${bundle}/manifest.json
      BYPRODUCTS ${bundle}/ek_${target}.h
      COMMAND ${ekgen} emit --target ${target} -o ${arg_OUTPUT_DIRECTORY} --depfile ${depfile} ${arguments}
      COMMAND ${CMAKE_COMMAND} -E touch ${bundle}/manifest.json
      ${forget}
      DEPENDS ${ekgen}
      DEPFILE ${depfile}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
      COMMENT "Generating ${name} for ${target}"
      VERBATIM)
    list(APPEND manifests ${bundle}/manifest.json)
  endforeach()

  add_library(${name} INTERFACE ${manifests})
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${arg_OUTPUT_DIRECTORY}>)
  set(${name}_DIRECTORY ${arg_OUTPUT_DIRECTORY} PARENT_SCOPE)
endfunction()

cmake_policy(POP)
