/* --against, which `verify` and `bench` share: somebody's shader under a generated kernel's ABI. Functions
 * that give false have reported why. */
#ifndef CLI_AGAINST_H
#define CLI_AGAINST_H

#include "cli/cli.h"
#include "reference/foreign.h"

struct instance_filter;

typedef struct against {
    const char *path; /* null without --against */
    const char *kernel;
    string_list defines, includes;
    /* Set by against_open. */
    site where; /* its bundle has only the instances that run the shader */
    const char *directory;
} against;

#define AGAINST_OPTIONS(a)                                                                                   \
    {"--against", "FILE", "run this .comp or .spv in the place of a generated Vulkan kernel",                \
     .string = &(a)->path},                                                                                  \
        {"--kernel", "NAME", "the kernel that it replaces (the one in the file's name)",                     \
         .string = &(a)->kernel},                                                                            \
        {"--define", "NAME[=VALUE]", "a macro for it; may be repeated", .list = &(a)->defines}, {            \
        "--include", "DIR", "where else to look for what it includes; may be repeated",                      \
            .list = &(a)->includes                                                                           \
    }

/* Checks the options, and settles `*target`, which is null or "all" where none was named. */
bool against_check(cli *self, against *a, const char **target);
/* ekrt_device_open, with what such a shader may need. */
ekrt_status against_open_device(const against *a, const char *target, const ekrt_device_options *options,
                                ekrt_device **device);
/* In the place of cli_instances and filter_by_name: the instances that the shader belongs to. */
bool against_instances(cli *self, const against *a, const struct instance_filter *filter,
                       instance_list *instances);
/* Compiles the shader and checks that it fits. `variant` may be null. */
bool against_open(cli *self, against *a, site generated, const instance_list *instances, const char *variant);
void against_close(const against *a);

/* Whether `name` is in `words`, between characters that are neither letters nor digits. */
bool against_mentions(const char *words, const char *name);

#endif
