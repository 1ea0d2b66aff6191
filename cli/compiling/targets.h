/* The values of --target, for the commands that compile. */
#ifndef CLI_COMPILING_TARGETS_H
#define CLI_COMPILING_TARGETS_H

#include "emitters/emitter.h"

/* As cli_option's `value`: each emitter's name, and "all". */
static inline const char *target_choices(arena *memory) {
    text choices = {.memory = memory};
    for (const emitter *const *target = emitters; *target; target++)
        text_printf(&choices, "%s|", (*target)->target);
    text_add(&choices, "all");
    return choices.chars;
}

#endif
