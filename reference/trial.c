/* Builds and reads a trial's arguments. */
#include "reference/trial.h"

#include <string.h>

static trial_argument *add_argument(trial *t, const char *name, ekrt_argument_kind kind) {
    trial_argument *argument = ARENA_NEW(t->memory, trial_argument);
    argument->name = name;
    argument->kind = kind;
    LIST_PUSH(t->memory, t->arguments, argument);
    return argument;
}

void trial_add_int(trial *t, const char *name, int64_t value) {
    add_argument(t, name, EKRT_INT)->integer = value;
}

void trial_add_float(trial *t, const char *name, float value) {
    add_argument(t, name, EKRT_FLOAT)->real = value;
}

trial_argument *trial_add_input(trial *t, const char *name, uint64_t size) {
    trial_argument *argument = add_argument(t, name, EKRT_BUFFER);
    argument->bytes = arena_alloc(t->memory, size ? size : 1);
    argument->size = size;
    return argument;
}

trial_argument *trial_add_output(trial *t, const char *name, uint64_t size) {
    trial_argument *argument = trial_add_input(t, name, size);
    memset(argument->bytes, TRIAL_POISON, size);
    argument->output = true;
    return argument;
}

trial_argument *trial_find(const trial *t, const char *name) {
    for (uint32_t i = 0; name && i < t->arguments.count; i++)
        if (!strcmp(t->arguments.items[i]->name, name)) return t->arguments.items[i];
    return NULL;
}

void *trial_bytes(const trial *t, const char *name) {
    const trial_argument *argument = trial_find(t, name);
    return argument ? argument->bytes : NULL;
}

int64_t trial_int(const trial *t, const char *name, int64_t otherwise) {
    const trial_argument *argument = trial_find(t, name);
    return argument ? argument->integer : otherwise;
}

float trial_float(const trial *t, const char *name, float otherwise) {
    const trial_argument *argument = trial_find(t, name);
    return argument ? argument->real : otherwise;
}

expected_float *trial_expect(trial *t, trial_argument *output, expected_run run) {
    run.floats = ARENA_ARRAY(t->memory, expected_float, run.count);
    LIST_PUSH(t->memory, output->runs, run);
    return run.floats;
}
