/* --params FORMAT=FILE: a format's run-time parameters, from the user's file. */
#ifndef COMPILER_SELECTION_PARAMS_H
#define COMPILER_SELECTION_PARAMS_H

#include "compiler/selection/workspace.h"
#include "support/tensor.h"

typedef struct params_file {
    const char *format, *path;
    const uint8_t *bytes;
    size_t size;
    uint32_t sets;           /* how many times it holds the struct */
    const tensor_type *type; /* of a .npy file's elements; null for raw bytes */
} params_file;

/* `typed` is the option's value, and must name one of the formats. False after reporting. */
bool params_read(workspace *work, const char *typed, const format_list *formats, params_file *file);

#endif
