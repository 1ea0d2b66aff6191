if(NOT EKGEN_COMPILER)
  return()
endif()

# By default it is where .ci/run puts conda-forge's llama.cpp.
set(EKGEN_GGML_PREFIX $ENV{HOME}/.local/share/ekgen/llama.cpp CACHE PATH "Holds llama.cpp and its ggml: include/ and lib/")
file(GLOB ggml_header CONFIGURE_DEPENDS ${EKGEN_GGML_PREFIX}/include/ggml-cpu.h)
if(NOT ggml_header)
  missing_test(ggml ggml)
  return()
endif()

set(adapter ${PROJECT_SOURCE_DIR}/integrations/ggml)
add_library(ek_ggml_testing OBJECT ${adapter}/ekggml.c world.c stock_graphs.c fork_graphs.c)
target_include_directories(ek_ggml_testing PUBLIC ${adapter})
target_include_directories(ek_ggml_testing SYSTEM PUBLIC ${EKGEN_GGML_PREFIX}/include)
target_link_directories(ek_ggml_testing PUBLIC ${EKGEN_GGML_PREFIX}/lib)
target_link_libraries(ek_ggml_testing PUBLIC ek_reference ekrt ek_testing ggml-cpu ggml-base)
target_link_options(ek_ggml_testing PUBLIC LINKER:--wrap=ggml_op_name)

ekgen_test(ggml_results SOURCES results.c LIBRARIES ek_ggml_testing COMMAND c)
ekgen_test(ggml_results_cuda COMMAND test_ggml_results cuda)
ekgen_test(ggml_refusals SOURCES refusals.c LIBRARIES ek_ggml_testing)
target_link_options(test_ggml_refusals PRIVATE LINKER:--wrap=ggml_type_name)

ekgen_test(ggml_type_table SOURCES type_table.c)
target_compile_definitions(test_ggml_type_table PRIVATE GGML="${EKGEN_GGML_PREFIX}")

# The graph smoke test needs the fork to pass. Here it is only compiled.
add_library(graph_smoke OBJECT ${adapter}/graph_smoke.c)
target_include_directories(graph_smoke SYSTEM PRIVATE ${EKGEN_GGML_PREFIX}/include)

# The mock belongs to tests/runtime, which comes later and looks in the same places.
find_path(EKGEN_CUDA_INCLUDE cuda.h HINTS $ENV{CUDA_HOME}/include PATHS /usr/local/cuda/include)
if(EKGEN_CUDA_INCLUDE)
  ekgen_test(ggml_streams SOURCES streams.c LIBRARIES ek_ggml_testing mock_cuda)
  target_link_options(test_ggml_streams PRIVATE LINKER:--disable-new-dtags)
endif()
