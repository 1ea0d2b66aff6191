/* The options that several commands share. */
#ifndef CLI_SHARED_OPTIONS_H
#define CLI_SHARED_OPTIONS_H

#include "cli/cli.h"
#include "reference/timing/workload.h"

#define AGAINST_OPTIONS(a)                                                                                   \
    {"--against", "FILE", "run this .comp or .spv in the place of a generated Vulkan kernel",                \
     .string = &(a)->file.path},                                                                             \
        {"--kernel", "NAME", "the kernel that it replaces (the one in the file's name)",                     \
         .string = &(a)->kernel},                                                                            \
        {"--define", "NAME[=VALUE]", "a macro for it; may be repeated", .list = &(a)->file.defines}, {       \
        "--include", "DIR", "where else to look for what it includes; may be repeated",                      \
            .list = &(a)->file.includes                                                                      \
    }

/* cli_parse, with the options that describe a workload after the command's own. */
bool workload_parse(cli *self, const cli_option *own, size_t count, workload_options *options);

#endif
