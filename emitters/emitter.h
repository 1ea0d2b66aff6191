/* Emitters: each target's variants, and the text of a kernel in its language. */
#ifndef EMITTERS_EMITTER_H
#define EMITTERS_EMITTER_H

#include "codegen/compile.h"

enum { EMITTER_MAX_VARIANTS = 7, EMITTER_DEFAULT_TEAM_WIDTH = 32 };

#define EMITTER_ABI_VARIANT "abi"

typedef struct {
    const char *target;
    const char *extension; /* of a source file, with its dot */
    /* Fills in the variants, the preferred one first, and returns their number. A width of 0 is for any
     * device. */
    uint32_t (*variants)(target_facts facts[EMITTER_MAX_VARIANTS], uint32_t team_width);
    /* The one variant of an ABI's entry point, which counts on little of a device; null if it has none. */
    void (*abi_variant)(target_facts *facts);
    /* Appends a complete source file, less the banner. Its entry point is emitter_entry, or main.
     * On CUDA and Metal, `out` may hold other kernels of the ABI's variant. */
    void (*print)(text *out, const compiled_kernel *kernel, const target_facts *facts);
} emitter;

/* Null-terminated. */
extern const emitter *const emitters[];

const emitter *emitter_find(const char *target);
/* The kernel's name; and the variant's too, where variants for several processors may be linked together. */
const char *emitter_entry(arena *memory, const compiled_kernel *kernel, const target_facts *facts);

#endif
