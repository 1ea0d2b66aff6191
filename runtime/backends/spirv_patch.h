/* Fits a bundle's SPIR-V to the device that is about to compile it. */
#ifndef RUNTIME_BACKENDS_SPIRV_PATCH_H
#define RUNTIME_BACKENDS_SPIRV_PATCH_H

#include "runtime/file.h"

/* Whether the instructions fit the file and end with a function. A driver may crash on less, and the
 * functions below count on it. */
bool ekrt_spirv_is_whole(const ekrt_blob *code);

/* Asks for binary16 subnormals to be kept, unless the module does. */
ekrt_status ekrt_spirv_keep_half_subnormals(ekrt_blob *code);
/* The sums of the widths, 32 and 64, whose modes a device cannot set apart from those of 16 bits. */
typedef struct {
    uint32_t denormals, rounding;
} spirv_tied_widths;

/* Gives those widths the modes that the module asks for at 16 bits. */
ekrt_status ekrt_spirv_extend_modes(ekrt_blob *code, spirv_tied_widths tied);
/* Adds the check of loop_guard.h, whose words are binding 0 of set 1. */
ekrt_status ekrt_spirv_guard_loops(ekrt_blob *code);

#endif
