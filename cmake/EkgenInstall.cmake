# The rules of `cmake --install` and CPack. No installed file needs the prefix's name, so a copy may be moved.
include(CMakePackageConfigHelpers)

# These two are fixed, because ekgen finds the one from the other.
set(program_directory bin)
set(data_directory share/ekgen)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/ekgen)

set(programs ekrun)
set(libraries ekrt_shared)
if(EKGEN_COMPILER)
  list(APPEND programs ekgen)
  list(APPEND libraries ekgen_shared)
  set(workers ekgen-worker)
  install(TARGETS ekgen-worker RUNTIME DESTINATION libexec)
  install(FILES compiler/library/ekgen.h TYPE INCLUDE)
endif()

# libclang is seldom on the loader's path. Our own lib/ is searched so that it can hold wgpu-native.
if(APPLE)
  set(origin @loader_path)
else()
  set(origin $ORIGIN)
endif()
file(RELATIVE_PATH program_to_libraries ${CMAKE_INSTALL_PREFIX}/${program_directory} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET ${programs} ${workers} APPEND PROPERTY INSTALL_RPATH ${origin}/${program_to_libraries})
set_property(TARGET ${libraries} ggml-ekgen APPEND PROPERTY INSTALL_RPATH ${origin})
# Otherwise CMake pads the build's search path with empty entries, each of which means the current directory.
set_target_properties(${programs} ${workers} ${libraries} ggml-ekgen PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS ${programs} ekrt ${libraries} EXPORT ekgen-targets
        RUNTIME DESTINATION ${program_directory} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES runtime/ekrt.h TYPE INCLUDE)
install(TARGETS ggml-ekgen LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

if(EKGEN_INSTALL_DEPENDENCIES)
  # Unlike DT_RUNPATH, DT_RPATH also serves the libraries that our libraries load.
  set_property(TARGET ${programs} ${workers} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
  list(GET programs -1 largest)
  install(CODE "set(program \"$<TARGET_FILE:${largest}>\")\nset(libraries ${CMAKE_INSTALL_LIBDIR})")
  install(SCRIPT cmake/InstallDependencies.cmake)
endif()

# The programs write these themselves, so a cross build has none.
foreach(program ${programs})
  if(NOT CMAKE_CROSSCOMPILING)
    install(CODE "set(program \"$<TARGET_FILE:${program}>\")\nset(data ${CMAKE_INSTALL_DATAROOTDIR})")
    install(SCRIPT cmake/InstallHelp.cmake)
  endif()
endforeach()

# As in the source tree, so that the documents' links and commands hold.
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE NOTICE DESTINATION ${data_directory})
foreach(folder docs dsl examples integrations web)
  install(DIRECTORY ${folder} DESTINATION ${data_directory} OPTIONAL USE_SOURCE_PERMISSIONS
          REGEX "/eliza/(contract/.*[.][ch]$|stage)|/integrations/python$" EXCLUDE
          PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE)
endforeach()
install(DIRECTORY runtime/profiles DESTINATION ${data_directory})
# The example page reads this bundle.
install(DIRECTORY generated/wgsl DESTINATION ${data_directory}/generated PATTERN bin EXCLUDE)

install(EXPORT ekgen-targets NAMESPACE ekgen:: DESTINATION ${package_directory})
# As docs/stability.md promises while the major version is 0.
write_basic_package_version_file(ekgen-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/ekgen-config.cmake cmake/EkgenGenerate.cmake ${PROJECT_BINARY_DIR}/ekgen-config-version.cmake
        DESTINATION ${package_directory})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pc_to_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pc_to_include)
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE pc_loader)
configure_file(cmake/ekrt.pc.in ekrt.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ekrt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME ekgen-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SOURCE_IGNORE_FILES "/[.]git" "^${PROJECT_SOURCE_DIR}/build" "/generated/[a-z]+/bin/")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
