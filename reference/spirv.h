/* What a SPIR-V compute shader asks of its host. */
#ifndef REFERENCE_SPIRV_H
#define REFERENCE_SPIRV_H

#include "support/arena.h"

#include <stdbool.h>

typedef struct {
    uint32_t set, number;
    bool is_storage_buffer; /* and not a uniform buffer, an image or an array of descriptors */
    bool read_only, write_only;
} spirv_binding;

typedef struct {
    uint32_t id, bytes;
    bool is_lanes; /* it gives the workgroup's size in x */
} spirv_spec;

/* Sizes are for the spec constants' defaults. */
typedef struct {
    uint32_t version; /* as in the header: 0x10500 is 1.5 */
    const char *entry;
    uint32_t workgroup[3];
    uint64_t push_bytes, shared_bytes;
    LIST(uint32_t) capabilities;
    LIST(spirv_binding) bindings;
    LIST(spirv_spec) specs;
} spirv_interface;

/* Takes any bytes, aligned for words. Null on success, else what is wrong with them. This is no validator: it
 * looks only at the declarations. */
const char *spirv_read_interface(arena *memory, const void *bytes, size_t size, spirv_interface *interface);

#endif
