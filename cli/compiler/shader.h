/* The parts of --against that need the compiler: cli_compiler's `find_abi` and `shader`. */
#ifndef CLI_COMPILER_SHADER_H
#define CLI_COMPILER_SHADER_H

#include "cli/against.h"

bool build_shader_abi(cli *self, const char *words);
const char *build_shader(cli *self, const against *a, bool old_device, const char **bytes, size_t *size);

#endif
