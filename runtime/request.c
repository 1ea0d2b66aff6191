/* Matches a request's arguments with an instance's, and chooses a variant under the request's policy. */
#include "runtime/schedule.h"

#include <stdlib.h>
#include <string.h>

/* ---- Arguments */

static bool has_tunable(const manifest_instance *instance, const char *key) {
    for (uint32_t i = 0; i < instance->variant_count; i++) {
        const manifest_variant *variant = &instance->variants[i];
        for (uint32_t node = 0; node < variant->node_count; node++)
            if (variant->nodes[node].key && strcmp(variant->nodes[node].key, key) == 0) return true;
    }
    return false;
}

static ekrt_status check_tuning(const ekrt_schedule *schedule, const ekrt_argument *tuning) {
    for (const ekrt_argument *earlier = schedule->request->arguments; earlier < tuning; earlier++)
        if (earlier->kind == EKRT_TUNING && strcmp(earlier->name, tuning->name) == 0)
            return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s is given twice", tuning->name);
    if (has_tunable(schedule->instance, tuning->name)) return EKRT_OK;
    return EKRT_FAIL(EKRT_BAD_ARGUMENT, "there is no tunable value \"%s\"", tuning->name);
}

static ekrt_status unknown_argument(const manifest_instance *instance, const char *name) {
    char known[1024] = "";
    for (uint32_t i = 0; i < instance->argument_count; i++)
        ekrt_append(known, sizeof known, "%s%s", i ? ", " : "; it takes ", instance->arguments[i].name);
    return EKRT_FAIL(EKRT_BAD_ARGUMENT, "there is no argument \"%s\"%s", name, known);
}

static ekrt_status match_argument(ekrt_schedule *schedule, const ekrt_argument *argument) {
    static const char *const makers[] = {[EKRT_INT] = "an integer (ekrt_int)",
                                         [EKRT_FLOAT] = "a float (ekrt_float)",
                                         [EKRT_BUFFER] = "a buffer (ekrt_view)"};
    if (!argument->name) return EKRT_FAIL(EKRT_BAD_ARGUMENT, "an argument has no name");
    if (argument->kind == EKRT_TUNING) return check_tuning(schedule, argument);
    const manifest_argument *declared = ekrt_find_argument(schedule->instance, argument->name);
    if (!declared) return unknown_argument(schedule->instance, argument->name);
    if (argument->kind != declared->kind)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s must be %s", argument->name, makers[declared->kind]);
    const ekrt_argument **slot = &schedule->given[declared - schedule->instance->arguments];
    if (*slot) return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s is given twice", argument->name);
    *slot = argument;
    return EKRT_OK;
}

static ekrt_status match_arguments(ekrt_schedule *schedule) {
    for (size_t i = 0; i < schedule->request->argument_count; i++)
        EKRT_TRY(match_argument(schedule, &schedule->request->arguments[i]));
    for (uint32_t i = 0; i < schedule->instance->argument_count; i++) {
        const manifest_argument *declared = &schedule->instance->arguments[i];
        const manifest_format *format = declared->defaults;
        if (schedule->given[i]) continue;
        if (!declared->optional) return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s is missing", declared->name);
        if (format && format->params_bytes && !format->defaults)
            return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s is missing, and %s has no default parameters",
                             declared->name, format->name);
    }
    return EKRT_OK;
}

/* ---- Variants */

/* Notes a refusal in `passed_over`, unless an earlier variant was refused in the same words. */
static ekrt_status try_variant(ekrt_schedule *schedule, const manifest_variant *variant) {
    schedule->variant = variant;
    const ekrt_status status = ekrt_schedule_variant(schedule);
    char *reasons = schedule->passed_over;
    if (status == EKRT_UNSUPPORTED && !strstr(reasons, ekrt_error()))
        ekrt_append(reasons, sizeof schedule->passed_over, "%svariant %s: %s", reasons[0] ? "; " : "",
                    variant->name, ekrt_error());
    return status;
}

static ekrt_status unknown_variant(const manifest_instance *instance, const char *name) {
    char known[256] = "";
    for (uint32_t i = 0; i < instance->variant_count; i++)
        ekrt_append(known, sizeof known, "%s%s", i ? ", " : "", instance->variants[i].name);
    return EKRT_FAIL(EKRT_BAD_ARGUMENT, "there is no variant \"%s\"; it has %s", name, known);
}

static ekrt_status choose_variant(ekrt_schedule *schedule) {
    const ekrt_request *request = schedule->request;
    const manifest_instance *instance = schedule->instance;
    const manifest_variant *first = instance->variants;
    if (request->variant) first = ekrt_find_variant(instance, request->variant);
    if (!first) return unknown_variant(instance, request->variant);
    const bool pinned = request->variant || request->policy == EKRT_LOCKED;
    const bool may_go_on = !pinned || request->on_mismatch == EKRT_ON_MISMATCH_REMAP;

    ekrt_status status = try_variant(schedule, first);
    for (uint32_t i = 0; may_go_on && status == EKRT_UNSUPPORTED && i < instance->variant_count; i++)
        if (&instance->variants[i] != first) status = try_variant(schedule, &instance->variants[i]);
    if (status == EKRT_UNSUPPORTED && instance->variant_count > 1)
        ekrt_set_error("%s", schedule->passed_over);
    return status;
}

/* ---- Requests */

static ekrt_status check_request(const ekrt_device *device, const ekrt_bundle *bundle,
                                 const ekrt_request *request) {
    EKRT_TRY(ekrt_check_input(request, sizeof *request, "ekrt_request"));
    if (!request->instance) return EKRT_FAIL(EKRT_BAD_ARGUMENT, "the request names no instance");
    if (request->argument_count && !request->arguments)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "the request counts %zu arguments but has none",
                         request->argument_count);
    if ((unsigned)request->policy > EKRT_LOCKED || (unsigned)request->on_mismatch > EKRT_ON_MISMATCH_REMAP)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "the request's policy or on_mismatch is unknown");
    if (strcmp(bundle->target, device->backend->target) != 0)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s is a bundle for %s, but the device is for %s",
                         bundle->directory, bundle->target, device->backend->target);
    return EKRT_OK;
}

/* Allocates a schedule with room for any of the instance's variants. */
static ekrt_status allocate(ekrt_schedule *schedule) {
    const manifest_instance *instance = schedule->instance;
    size_t nodes = 1, launches = 1;
    for (uint32_t i = 0; i < instance->variant_count; i++) {
        const manifest_variant *variant = &instance->variants[i];
        size_t count = 0;
        for (uint32_t step = 0; step < variant->step_count; step++)
            count += variant->steps[step].kind == MANIFEST_LAUNCH;
        if (count > launches) launches = count;
        if (variant->node_count > nodes) nodes = variant->node_count;
    }
    schedule->given = (const ekrt_argument **)calloc(instance->argument_count + 1, sizeof(ekrt_argument *));
    schedule->regions = calloc(instance->argument_count + 1, sizeof(ekrt_region));
    schedule->values = calloc(nodes, sizeof(ekrt_value));
    schedule->dispatches = calloc(launches, sizeof(ekrt_dispatch));
    schedule->dispatch_room = (uint32_t)launches;
    return schedule->given && schedule->regions && schedule->values && schedule->dispatches
               ? EKRT_OK
               : EKRT_NO_MEMORY();
}

ekrt_status ekrt_schedule_request(ekrt_schedule *schedule, const ekrt_device *device,
                                  const ekrt_bundle *bundle, const ekrt_request *request) {
    *schedule = (ekrt_schedule){.device = device, .request = request};
    EKRT_TRY(check_request(device, bundle, request));
    schedule->instance = ekrt_find_instance(bundle, request->instance);
    if (!schedule->instance)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s has no instance \"%s\"", bundle->directory,
                         request->instance);
    EKRT_TRY(allocate(schedule));
    ekrt_status status = match_arguments(schedule);
    if (status == EKRT_OK) status = choose_variant(schedule);
    schedule->most_scratch_bytes = ekrt_scratch_region(schedule)->extent;
    return status == EKRT_OK ? status : EKRT_FAIL(status, "%s: %s", request->instance, ekrt_error());
}

void ekrt_schedule_release(ekrt_schedule *schedule) {
    free((void *)schedule->given);
    free(schedule->regions);
    free(schedule->values);
    free(schedule->dispatches);
    free(schedule->tuned_request);
}
