if(EKGEN_COMPILER)
  ekgen_test(library SOURCES library.c LIBRARIES ekgen_shared ekrt Threads::Threads)
  target_compile_definitions(test_library PRIVATE LIBRARY_FILE="$<TARGET_FILE:ekgen_shared>")
endif()
