/* The list of targets. */
#include "emitters/print/dialect.h"

#include <string.h>

const emitter *const emitters[] = {&vulkan_emitter, &cuda_emitter, &metal_emitter,
                                   &wgsl_emitter,   &c_emitter,    NULL};

const emitter *emitter_find(const char *target) {
    for (const emitter *const *each = emitters; *each; each++)
        if (!strcmp((*each)->target, target)) return *each;
    return NULL;
}

const char *emitter_entry(arena *memory, const compiled_kernel *kernel, const target_facts *facts) {
    return facts->instructions || facts->matrices
               ? arena_printf(memory, "%s_%s", kernel->name, facts->variant)
               : kernel->name;
}
