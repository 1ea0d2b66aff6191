ekgen_test(tuning_profiles SOURCES profiles.c LIBRARIES ek_runtime_testing)

# The rest run what the compiler emits.
if(NOT EKGEN_COMPILER)
  return()
endif()

ekgen_test(tuning_calls SOURCES calls.c LIBRARIES ek_runtime_testing)
ekgen_test(tuning_search SOURCES search.c LIBRARIES ek_cli)
target_link_options(test_tuning_search PRIVATE LINKER:--wrap=ekrt_time)
ekgen_test(tuning_commands SOURCES commands.c)
