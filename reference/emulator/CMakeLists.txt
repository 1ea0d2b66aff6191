# The runner and the kernels' headers are built at run time, by the compiler that builds the kernels. The library
# carries their text.
embed_files(carried_files NAME include/* runner/*)

add_library(ek_emulator STATIC device.c rewrite.c toolchain.c)
target_include_directories(ek_emulator PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ek_emulator PUBLIC ekrt ek_support PkgConfig::CJSON Threads::Threads)

# For its warnings and for the linter.
if(EKGEN_TESTS)
  file(GLOB runner CONFIGURE_DEPENDS runner/*.c)
  add_library(ek_emulator_runner OBJECT ${runner})
  target_include_directories(ek_emulator_runner PRIVATE include)
endif()
