/* Stands in for a bundle's manifest. */
#include "tests/reference/subjects.h"

#include "reference/models.h"
#include "reference/recipe.h"

#include <dlfcn.h>
#include <string.h>

static format_shelf shelf = {.seed = 1};

static manifest_format describe_format(const char *name) {
    void *library = dlopen(FORMATS_LIBRARY, RTLD_NOW);
    assert_non_null(library);
    const ek_format *format = dlsym(library, arena_printf(test_memory(), "ek_format_%s", name));
    assert_non_null(format);
    /* All of these formats' sizes are powers of two. */
    uint32_t span = format->values;
    for (uint32_t i = 0; i < basis_step_count(format); i++)
        if (format->basis[i].inputs > span) span = format->basis[i].inputs;
    return (manifest_format){.name = name,
                             .values = format->values,
                             .stored = ek_stored_values(format),
                             .span = span,
                             .bytes = format->bytes,
                             .params_bytes = format->params_bytes,
                             .fingerprint = "",
                             .reference = FORMATS_LIBRARY};
}

subject test_subject(const char *operator_name, const char *constants) {
    arena *memory = test_memory();
    const recipe words = recipe_parse(memory, constants);
    manifest_setting *settings = ARENA_ARRAY(memory, manifest_setting, words.entries.count);
    manifest_format *formats = ARENA_ARRAY(memory, manifest_format, words.entries.count);
    ekrt_bundle *bundle = ARENA_NEW(memory, ekrt_bundle);
    bundle->formats = formats;
    for (uint32_t i = 0; i < words.entries.count; i++) {
        settings[i] = (manifest_setting){words.entries.items[i].key, words.entries.items[i].value};
        if (path_ends_with(settings[i].name, "format"))
            formats[bundle->format_count++] = describe_format(settings[i].value);
    }
    manifest_instance *instance = ARENA_NEW(memory, manifest_instance);
    *instance = (manifest_instance){.name = constants,
                                    .operator_name = operator_name,
                                    .constants = settings,
                                    .constant_count = words.entries.count};
    subject s;
    assert_null(subject_open(&s, &shelf, (site){.bundle = bundle}, instance));
    return s;
}

trial test_trial(arena *memory, const subject *s, const char *words, uint64_t seed) {
    trial t = {.memory = memory};
    const char *error = subject_generate(s, &t, words, seed);
    if (error) fail_msg("%s %s, case '%s': %s", s->model->name, s->instance->name, words, error);
    s->model->expect(&t, s);
    return t;
}

float *test_ideal_result(arena *memory, const trial_argument *output) {
    float *result =
        arena_copy(memory, output->expected_bytes ? output->expected_bytes : output->bytes, output->size);
    for (const expected_run *run = output->runs.items; run < output->runs.items + output->runs.count; run++)
        for (int64_t i = 0; i < run->count; i++)
            result[run->at / sizeof(float) + (uint64_t)i] = (float)run->floats[i].value;
    return result;
}
