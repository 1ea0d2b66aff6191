/* The sanitizers' settings in every program of a sanitized build. ASAN_OPTIONS and its kin override them. */

/* No program of ours has this status, so a test that expects a refusal does not take a finding for one. */
#define FINDING "exitcode=86"

const char *__asan_default_options(void) {
    /* A request for too much memory is ours to refuse. Compilers and drivers allocate so often that deep
     * stacks and a large quarantine would be most of a test's time. */
    return FINDING ":allocator_may_return_null=1:malloc_context_size=6:quarantine_size_mb=32";
}

const char *__ubsan_default_options(void) {
    return FINDING ":print_stacktrace=1";
}

const char *__lsan_default_options(void) {
    return "print_suppressions=0";
}
