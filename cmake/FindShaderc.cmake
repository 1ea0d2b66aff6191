# Defines Shaderc::Shaderc, which links shaderc and SPIRV-Tools, and Shaderc_VERSION.
#
# Distributions package shaderc in ways that differ only when a program is linked: Debian 12's shared
# library lacks glslang's symbols. So each way is tried on a small program.
include(CheckCSourceCompiles)
include(CMakePushCheckState)
include(FindPackageHandleStandardArgs)

find_path(Shaderc_INCLUDE_DIR shaderc/shaderc.h)
find_library(Shaderc_ANY_LIBRARY NAMES shaderc_shared shaderc shaderc_combined)
get_filename_component(shaderc_directory "${Shaderc_ANY_LIBRARY}" DIRECTORY)

set(shaderc_shared -lshaderc_shared -lSPIRV-Tools)
set(shaderc_plain -lshaderc -lSPIRV-Tools)
set(shaderc_combined -lshaderc_combined -lSPIRV-Tools)
set(shaderc_static -Wl,--start-group -lshaderc_combined -lglslang -lMachineIndependent -lGenericCodeGen -lOSDependent
                   -lOGLCompiler -lSPIRV -lHLSL -lSPIRV-Tools-opt -lSPIRV-Tools -Wl,--end-group)
set(shaderc_probe "
  #include <shaderc/shaderc.h>
  #include <spirv-tools/libspirv.h>
  int main(void) { return !shaderc_compiler_initialize() || !spvContextCreate(SPV_ENV_VULKAN_1_1); }")

if(Shaderc_INCLUDE_DIR AND Shaderc_ANY_LIBRARY)
  foreach(way shared plain combined static)
    set(libraries -L${shaderc_directory} ${shaderc_${way}} -lstdc++ -lm -pthread)
    cmake_push_check_state(RESET)
    set(CMAKE_REQUIRED_QUIET ON)
    set(CMAKE_REQUIRED_INCLUDES ${Shaderc_INCLUDE_DIR})
    set(CMAKE_REQUIRED_LIBRARIES ${libraries})
    check_c_source_compiles("${shaderc_probe}" Shaderc_LINKS_${way})
    cmake_pop_check_state()
    if(Shaderc_LINKS_${way})
      set(Shaderc_LIBRARIES ${libraries})
      break()
    endif()
  endforeach()
  if(NOT Shaderc_LIBRARIES) # try again once more is installed
    foreach(way shared plain combined static)
      unset(Shaderc_LINKS_${way} CACHE)
    endforeach()
  endif()
endif()

pkg_check_modules(shaderc_package QUIET shaderc)
set(Shaderc_VERSION "${shaderc_package_VERSION}")

find_package_handle_standard_args(Shaderc
  REQUIRED_VARS Shaderc_ANY_LIBRARY Shaderc_INCLUDE_DIR Shaderc_LIBRARIES
  REASON_FAILURE_MESSAGE "On Debian, install libshaderc-dev, glslang-dev and spirv-tools.")

if(Shaderc_FOUND AND NOT TARGET Shaderc::Shaderc)
  add_library(Shaderc::Shaderc INTERFACE IMPORTED)
  target_include_directories(Shaderc::Shaderc INTERFACE ${Shaderc_INCLUDE_DIR})
  target_link_libraries(Shaderc::Shaderc INTERFACE ${Shaderc_LIBRARIES})
endif()
