/* The parts of --against that need the compiler: compiler_interface's `find_abi` and `shader`. */
#ifndef COMPILER_SHADER_H
#define COMPILER_SHADER_H

#include "compiler/selection/workspace.h"

bool build_shader_abi(workspace *work, const char *words);
const char *build_shader(workspace *work, const shader_file *a, bool old_device, const char **bytes,
                         size_t *size);

#endif
