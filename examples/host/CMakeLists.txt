add_executable(score_host main.c)
target_link_libraries(score_host PRIVATE ekrt)
