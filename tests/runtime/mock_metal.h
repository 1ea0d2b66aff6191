/* A stand-in for Metal and the Objective-C run time. It runs no kernel, and knows Metal no better than the
 * back end does: it shows what the back end asks for, and that it releases what it owns. */
#ifndef TESTS_RUNTIME_MOCK_METAL_H
#define TESTS_RUNTIME_MOCK_METAL_H

#include "runtime/manifest.h"

#include <stdbool.h>
#include <stdint.h>

enum { MOCK_SLOTS = 31, MOCK_DISPATCHES = 4, MOCK_INLINE_WORDS = 1024 };

typedef struct {
    char function[64];
    uint32_t constants[MANIFEST_MAX_SPECS];
    char *buffers[MOCK_SLOTS]; /* the address at each one's offset */
    uint32_t inline_words[MOCK_INLINE_WORDS], inline_slot;
    uintptr_t shared_bytes, groups[3], lanes[3];
    unsigned barriers_before;
} mock_dispatch;

typedef struct {
    /* What the GPU is like. */
    uintptr_t family, simd_width, pipeline_lanes;
    bool concurrent; /* its encoders */
    bool failing_commands;
    unsigned failing_object; /* Metal's nth object, from 1, cannot be made */

    unsigned made, live, open_pools, misuses, barriers;
    unsigned dispatch_count; /* the last MOCK_DISPATCHES are kept, in a ring */
    mock_dispatch dispatches[MOCK_DISPATCHES];
} mock_metal_state;

extern mock_metal_state mock_metal;

#endif
