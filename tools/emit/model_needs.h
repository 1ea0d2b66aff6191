/* `emit --gguf`: the instances that the ggml back end may ask for when it runs a model. */
#ifndef TOOLS_EMIT_MODEL_NEEDS_H
#define TOOLS_EMIT_MODEL_NEEDS_H

#include "compiler/selection/workspace.h"

/* Appends them, for the cache types of --k and --v, or else f16. False after reporting. */
bool add_model_instances(workspace *work, const char *target, const char *path, instance_list *instances);

#endif
