add_subdirectory(eliza)
add_subdirectory(ggml)
