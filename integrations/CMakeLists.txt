add_subdirectory(eliza)
