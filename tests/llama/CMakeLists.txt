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
                      ${EKGEN_GGML_PREFIX}/lib/libggml.so ${EKGEN_GGML_PREFIX}/lib/libggml-base.so
                      ${EKGEN_GGML_PREFIX}/lib/libggml-cpu.so)
add_dependencies(ek_llama_testing ggml-ekgen)

foreach(name architectures sessions)
  ekgen_test(llama_${name} SOURCES ${name}.c LIBRARIES ek_llama_testing COMMAND c)
  ekgen_test(llama_${name}_vulkan COMMAND test_llama_${name} vulkan)
endforeach()
ekgen_test(llama_stand_ins SOURCES stand_ins.c LIBRARIES ek_llama_testing COMMAND c)
ekgen_test(llama_quantize SOURCES quantize.c LIBRARIES ek_llama_testing)
ekgen_test(llama_large SOURCES large.c LIBRARIES ek_llama_testing)
ekgen_test(llama_faults SOURCES faults.c LIBRARIES ek_llama_testing)

# The mock belongs to tests/runtime, which builds it only for this processor.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  ekgen_test(llama_metal SOURCES metal.c LIBRARIES ek_llama_testing mock_metal)
  target_compile_definitions(test_llama_metal PRIVATE MOCK_LIBRARY="$<TARGET_FILE:mock_metal>")
endif()
