/* --against, which `verify` and `bench` share: somebody's shader under a generated kernel's ABI. Functions
 * that give false have reported why. */
#ifndef REFERENCE_VERIFY_AGAINST_H
#define REFERENCE_VERIFY_AGAINST_H

#include "compiler/selection/workspace.h"
#include "reference/foreign.h"
#include "reference/verify/instances.h"

typedef struct {
    shader_file file; /* with no path without --against */
    const char *kernel;
    /* Set by against_open. */
    site where; /* its bundle has only the instances that run the shader */
    const char *directory;
} against;

/* Checks the options, and settles `*target`, which is null or "all" where none was named. */
bool against_check(workspace *work, against *a, const char **target);
/* ekrt_device_open, with what such a shader may need. */
ekrt_status against_open_device(const against *a, const char *target, const ekrt_device_options *options,
                                ekrt_device **device);
/* The instances that the shader belongs to. It takes the place of selected_instances and filter_by_name. */
bool against_instances(workspace *work, const against *a, const instance_filter *filter,
                       instance_list *instances);
/* Compiles the shader and checks that it fits. `variant` may be null. */
bool against_open(workspace *work, against *a, site generated, const instance_list *instances,
                  const char *variant);
void against_close(const against *a);

#endif
