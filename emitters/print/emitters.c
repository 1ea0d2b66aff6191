/* The list of targets. */
#include "emitters/print/dialect.h"
#include "emitters/print/names.h"

#include <string.h>

const emitter *const emitters[] = {&vulkan_emitter, &cuda_emitter, &hip_emitter, &metal_emitter,
                                   &wgsl_emitter,   &c_emitter,    NULL};

const emitter *emitter_find(const char *target) {
    for (const emitter *const *each = emitters; *each; each++)
        if (!strcmp((*each)->target, target)) return *each;
    return NULL;
}

const char *emitter_entry(arena *memory, const compiled_kernel *kernel, const target_facts *facts) {
    if (facts->instructions || facts->matrices)
        return arena_printf(memory, "%s_%s", kernel->name, facts->variant);
    return name_is_taken_on_hosts(kernel->name) ? arena_printf(memory, "%s_", kernel->name) : kernel->name;
}
