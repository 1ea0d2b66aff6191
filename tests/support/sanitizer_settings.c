/* The sanitizers' settings in every program of a sanitized build. ASAN_OPTIONS and its kin override them. */
#define _GNU_SOURCE

#include <dlfcn.h>
#include <string.h>

/* No program of ours has this status, so a test that expects a refusal does not take a finding for one. */
#define FINDING "exitcode=86"

const char *__asan_default_options(void) {
    /* A request for too much memory is ours to refuse. Compilers and drivers allocate so often that deep
     * stacks and a large quarantine would be most of a test's time. */
    return FINDING ":allocator_may_return_null=1:malloc_context_size=6:quarantine_size_mb=4";
}

const char *__ubsan_default_options(void) {
    return FINDING ":print_stacktrace=1";
}

const char *__lsan_default_options(void) {
    return "print_suppressions=0";
}

#ifdef __linux__
#include <link.h>

/* Vulkan's loader unloads drivers and layers, and what their global variables held would then look leaked.
 * With them kept, a leak is either real or can be named. */
int dlclose(void *__handle) {
    const struct link_map *map = NULL;
    if (dlinfo(__handle, RTLD_DI_LINKMAP, (void *)&map) == 0 &&
        (strstr(map->l_name, "/libvulkan_") || strstr(map->l_name, "/libVkLayer")))
        return 0;
    const union {
        void *address;
        int (*function)(void *);
    } next = {dlsym(RTLD_NEXT, "dlclose")};
    return next.function(__handle);
}
#endif
