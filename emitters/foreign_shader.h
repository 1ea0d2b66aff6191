/* Shaders that somebody wrote by hand, compiled as their own build would. */
#ifndef EMITTERS_FOREIGN_SHADER_H
#define EMITTERS_FOREIGN_SHADER_H

#include "emitters/tools.h"

typedef struct {
    const char *path;
    string_list defines;  /* NAME or NAME=VALUE */
    string_list includes; /* directories, tried after that of the including file */
} foreign_source;

/* GLSL to optimised SPIR-V for Vulkan 1.2, or with `old_device` for 1.1. Nothing is cached. */
tool_result foreign_shader_compile(arena *memory, const foreign_source *source, const char *glsl,
                                   bool old_device);

#endif
