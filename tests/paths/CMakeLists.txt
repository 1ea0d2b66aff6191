ekgen_test(paths_tensors SOURCES tensors.c)
