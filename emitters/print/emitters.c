/* The list of targets. */
#include "emitters/print/dialect.h"

#include <string.h>

const emitter *const emitters[] = {&vulkan_emitter, &cuda_emitter, &wgsl_emitter, &c_emitter, NULL};

const emitter *emitter_find(const char *target) {
    for (const emitter *const *each = emitters; *each; each++)
        if (!strcmp((*each)->target, target)) return *each;
    return NULL;
}
