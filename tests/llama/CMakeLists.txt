if(NOT EKGEN_COMPILER)
  return()
endif()

if(NOT EXISTS ${EKGEN_GGML_PREFIX}/include/llama.h)
  missing_test(llama llama.cpp)
  return()
endif()

add_library(ek_llama_testing OBJECT model.c trace.c)
target_include_directories(ek_llama_testing SYSTEM PUBLIC ${EKGEN_GGML_PREFIX}/include)
target_compile_definitions(ek_llama_testing PUBLIC BACK_END="$<TARGET_FILE:ggml-ekgen>")
target_link_libraries(ek_llama_testing PUBLIC ek_reference ek_testing ${EKGEN_GGML_PREFIX}/lib/libllama.so
                      ${EKGEN_GGML_PREFIX}/lib/libggml.so ${EKGEN_GGML_PREFIX}/lib/libggml-base.so)
add_dependencies(ek_llama_testing ggml-ekgen)

foreach(name architectures sessions)
  ekgen_test(llama_${name} SOURCES ${name}.c LIBRARIES ek_llama_testing COMMAND c)
  ekgen_test(llama_${name}_vulkan COMMAND test_llama_${name} vulkan)
endforeach()
ekgen_test(llama_faults SOURCES faults.c LIBRARIES ek_llama_testing)
