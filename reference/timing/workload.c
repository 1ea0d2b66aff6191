/* Turns the options that describe a shape into each operator's cases. */
#include "reference/timing/workload.h"

#include "reference/recipe.h"

#include <inttypes.h>
#include <string.h>

void rows_workload(workload *w, int64_t usual_length) {
    w->row_length = w->options->columns ? w->options->columns : usual_length;
    text_printf(&w->shape, "row_length=%" PRId64, w->row_length);
    w->size_name = "n_rows";
    w->sizes = w->options->row_counts.count ? w->options->row_counts : w->defaults->row_counts;
}

workload workload_of(arena *memory, const workload_options *o, const workload_defaults *defaults,
                     const subject *s) {
    workload w = {o, defaults, {.memory = memory}, o->size_name, o->sizes, 0};
    if (s->model->workload)
        s->model->workload(&w, s);
    else if (s->instance->case_count && !*o->words)
        text_add(&w.shape, s->instance->cases[0]);
    if (!w.size_name) LIST_PUSH(memory, w.sizes, 0);
    w.defaults = NULL;
    return w;
}

const char *workload_case(arena *memory, const workload *w, int64_t size) {
    text words = {.memory = memory};
    text_add(&words, text_string(&w->shape));
    if (*w->options->words) text_printf(&words, "%s%s", words.length ? " " : "", w->options->words);
    if (w->size_name) text_printf(&words, "%s%s=%" PRId64, words.length ? " " : "", w->size_name, size);
    return text_string(&words);
}

const char *workload_as_run(arena *memory, workload *w, int64_t *size, const trial *call) {
    if (w->row_length) w->row_length = trial_int(call, "row_length", w->row_length);
    if (w->size_name) *size = trial_int(call, w->size_name, *size);
    const recipe asked = recipe_parse(memory, workload_case(memory, w, *size));
    instance_settings settings = {0};
    for (uint32_t i = 0; i < asked.entries.count; i++)
        settings_put(memory, &settings, asked.entries.items[i].key, asked.entries.items[i].value);
    if (w->row_length) settings_put_integer(memory, &settings, "row_length", w->row_length);
    text words = {.memory = memory};
    for (const instance_setting *s = settings.items; s < settings.items + settings.count; s++)
        text_printf(&words, "%s%s%s%s", words.length ? " " : "", s->name, strchr(s->name, '<') ? "" : "=",
                    s->value);
    return text_string(&words);
}

const char *workload_label(arena *memory, const workload *w, int64_t size) {
    if (w->row_length) return arena_printf(memory, "%" PRId64 "x%" PRId64, size, w->row_length);
    return w->size_name ? arena_printf(memory, "%" PRId64, size) : "-";
}

ekrt_device *keep_if_fit_for_timing(workspace *work, ekrt_device *device) {
    if (!describe_device(device).validation) return device;
    workspace_fail(work, "a validation or tracing layer is active, and would distort the times; "
                         "unset VK_INSTANCE_LAYERS and VK_LOADER_LAYERS_ENABLE");
    ekrt_device_close(device);
    return NULL;
}

ekrt_device *open_timed_device(workspace *work, const char *target, const ekrt_device_options *options) {
    ekrt_device *device = NULL;
    if (ekrt_device_open(target, options, &device) == EKRT_OK) return keep_if_fit_for_timing(work, device);
    workspace_fail(work, "cannot run %s: %s", target, ekrt_error());
    return NULL;
}
