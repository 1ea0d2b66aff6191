/* Schedules a request as the device's profiles say. Tuning only ever changes the speed: the request has been
 * scheduled without it already, and whatever of it cannot be used is passed over. */
#include "runtime/schedule.h"

#include <stdlib.h>
#include <string.h>

static bool caller_tunes(const ekrt_request *request) {
    for (size_t i = 0; i < request->argument_count; i++)
        if (request->arguments[i].kind == EKRT_TUNING) return true;
    return false;
}

/* A caller who pins a variant gets that variant of that instance. */
static bool is_allowed(const profile_range *range, const ekrt_schedule *plain) {
    if (!plain->request->variant && plain->request->policy != EKRT_LOCKED) return true;
    return !range->option_count && strcmp(range->variant, plain->variant->name) == 0;
}

/* The copy of the request is owned by the schedule. */
static ekrt_status schedule_range(ekrt_schedule *tuned, const ekrt_schedule *plain,
                                  const manifest_instance *instance, const profile_range *range,
                                  const ekrt_bundle *bundle) {
    const ekrt_request *original = plain->request;
    struct {
        ekrt_request request;
        ekrt_argument arguments[];
    } *copy = malloc(sizeof *copy + (original->argument_count + range->value_count) * sizeof(ekrt_argument));
    *tuned = (ekrt_schedule){0};
    if (!copy) return EKRT_NO_MEMORY();
    copy->request = *original;
    copy->request.size = sizeof copy->request;
    copy->request.instance = instance->name;
    copy->request.variant = range->variant;
    copy->request.on_mismatch = EKRT_ON_MISMATCH_ERROR;
    copy->request.arguments = copy->arguments;
    for (size_t i = 0; i < original->argument_count; i++)
        copy->arguments[i] = original->arguments[i];
    for (uint32_t i = 0; i < range->value_count; i++)
        copy->arguments[copy->request.argument_count++] =
            ekrt_tuning(range->values[i].name, range->values[i].value);
    const ekrt_status status = ekrt_schedule_request(tuned, plain->device, bundle, &copy->request);
    tuned->tuned_request = &copy->request;
    return status;
}

/* The ranges with the greatest `from` that is not above the size are the ones that may apply. */
static int64_t starting_size(const profile_entry *entry, int64_t size) {
    int64_t start = -1;
    for (uint32_t i = 0; i < entry->range_count && entry->ranges[i].from <= size; i++)
        start = entry->ranges[i].from;
    return start;
}

void ekrt_pass_over_tuning(ekrt_schedule *plain) {
    if (strstr(plain->passed_over, ekrt_error())) return;
    ekrt_append(plain->passed_over, sizeof plain->passed_over, "%sthe profile's tuning: %s",
                plain->passed_over[0] ? "; " : "", ekrt_error());
}

ekrt_status ekrt_schedule_tuned(ekrt_schedule *tuned, ekrt_schedule *plain, const ekrt_bundle *bundle) {
    *tuned = (ekrt_schedule){0};
    if (plain->instance->symbol) return EKRT_OK; /* profiles are about the operator's own schedules */
    int64_t size = 0;
    const profile_entry *entry = caller_tunes(plain->request) ? NULL : ekrt_profile_entry(plain, &size);
    if (!entry) return EKRT_OK;
    const int64_t start = starting_size(entry, size);
    /* Every range is tried, for the scratch that is reported to serve the other sizes too. */
    for (const profile_range *range = entry->ranges; range < entry->ranges + entry->range_count; range++) {
        const manifest_instance *instance = ekrt_range_instance(range, bundle, plain->instance);
        if (!instance || !is_allowed(range, plain)) continue;
        ekrt_schedule tried;
        const ekrt_status status = schedule_range(&tried, plain, instance, range, bundle);
        const bool wanted = range->from == start && !tuned->variant;
        if (status == EKRT_OK && tried.most_scratch_bytes > plain->most_scratch_bytes)
            plain->most_scratch_bytes = tried.most_scratch_bytes;
        if (status == EKRT_OK && wanted) {
            *tuned = tried;
            continue;
        }
        if (wanted) ekrt_pass_over_tuning(plain);
        ekrt_schedule_release(&tried);
        if (status == EKRT_OUT_OF_MEMORY) return status;
    }
    return EKRT_OK;
}
