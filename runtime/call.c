/* The public functions for calls: gives a schedule its programs and memory, and launches and times it. */
#include "runtime/matrices.h"
#include "runtime/resident.h"
#include "runtime/schedule.h"

#include <stdlib.h>

/* A GPU that was idle takes some milliseconds to reach its working clock. */
enum { WARM_MICROSECONDS = 50000, MAX_TIMING_ROUNDS = 8 };

/* A request as its plan has it, and as the device's profiles do. */
typedef struct {
    ekrt_schedule plain, tuned;
    ekrt_schedule *taken;
} schedules;

/* Release them whatever this returns. */
static ekrt_status make_schedules(schedules *s, const ekrt_device *device, const ekrt_bundle *bundle,
                                  const ekrt_request *request) {
    s->tuned = (ekrt_schedule){0};
    EKRT_TRY(ekrt_schedule_request(&s->plain, device, bundle, request));
    EKRT_TRY(ekrt_schedule_tuned(&s->tuned, &s->plain, bundle));
    s->taken = s->tuned.variant ? &s->tuned : &s->plain;
    return EKRT_OK;
}

static void release_schedules(schedules *s) {
    ekrt_schedule_release(&s->plain);
    ekrt_schedule_release(&s->tuned);
}

static void report_choice(const schedules *s, ekrt_choice *choice) {
    if (!choice) return;
    *choice = (ekrt_choice){.size = choice->size,
                            .variant = s->taken->variant->name,
                            .scratch_bytes = s->plain.most_scratch_bytes,
                            .launches = s->taken->dispatch_count,
                            .tuned = s->taken == &s->tuned,
                            .instance = s->taken->instance->name};
    ekrt_append(choice->reason, sizeof choice->reason, "%s", s->plain.passed_over);
}

static void report_extents(const ekrt_schedule *schedule, uint64_t *extents) {
    for (size_t i = 0; i < schedule->request->argument_count; i++)
        extents[i] = 0;
    for (uint32_t i = 0; i < schedule->instance->argument_count; i++)
        if (schedule->given[i])
            extents[schedule->given[i] - schedule->request->arguments] = schedule->regions[i].extent;
}

ekrt_status ekrt_query(const ekrt_device *device, const ekrt_bundle *bundle, const ekrt_request *request,
                       ekrt_choice *choice, uint64_t *extents) {
    if (!device || !bundle || !request) return EKRT_NULL_ARGUMENT();
    if (choice) EKRT_TRY(ekrt_check_output(choice, sizeof *choice, "ekrt_choice"));
    schedules s;
    const ekrt_status status = make_schedules(&s, device, bundle, request);
    if (status == EKRT_OK) report_choice(&s, choice);
    if (status == EKRT_OK && extents) report_extents(&s.plain, extents);
    release_schedules(&s);
    return status;
}

/* Finds a buffer for each region that the caller left to the runtime. */
static ekrt_status supply_regions(ekrt_call *call, const ekrt_bundle *bundle, ekrt_schedule *schedule) {
    ekrt_region *scratch = ekrt_scratch_region(schedule);
    for (ekrt_region *region = schedule->regions; region < scratch; region++) {
        if (!region->present || region->buffer) continue;
        if (!region->defaults) return EKRT_FAIL(EKRT_BAD_ARGUMENT, "the buffer of %s is null", region->name);
        if (region->launched)
            EKRT_TRY(ekrt_resident_defaults(call->device, bundle, region->defaults, &region->buffer));
    }
    if (scratch->buffer || !scratch->launched) return EKRT_OK;
    EKRT_TRY(ekrt_buffer_create(call->device, scratch->extent, &call->scratch));
    scratch->buffer = call->scratch;
    return EKRT_OK;
}

static ekrt_status supply_dispatch(ekrt_call *call, const ekrt_bundle *bundle, const ekrt_schedule *schedule,
                                   ekrt_dispatch *dispatch) {
    ekrt_device *device = call->device;
    const manifest_kernel *kernel = dispatch->key.kernel;
    for (uint32_t i = 0; i < kernel->binding_count; i++) {
        ekrt_range *range = &dispatch->ranges[i];
        const ekrt_region *region = ekrt_bound_region(schedule, &dispatch->launch->buffers[i]);
        if (region) range->buffer = region->buffer;
        const uint32_t area = dispatch->launch->buffers[i].area;
        if (area && !call->areas[area])
            EKRT_TRY(ekrt_buffer_create(device, range->bytes, &call->areas[area]));
        if (area) range->buffer = call->areas[area];
        if (!kernel->bindings[i].data) continue;
        range->bytes = kernel->bindings[i].data_bytes;
        EKRT_TRY(ekrt_resident_table(device, bundle, &kernel->bindings[i], &range->buffer));
    }
    if (!device->backend->compile) return EKRT_OK;
    return ekrt_resident_program(device, bundle, &dispatch->key, &dispatch->program);
}

static ekrt_status make_call(ekrt_device *device, const ekrt_bundle *bundle, ekrt_schedule *schedule,
                             ekrt_call **result) {
    ekrt_call *call = calloc(1, device->backend->call_size);
    if (!call) return EKRT_NO_MEMORY();
    *call = (ekrt_call){
        .device = device, .dispatches = schedule->dispatches, .dispatch_count = schedule->dispatch_count};
    schedule->dispatches = NULL;
    ekrt_status status = supply_regions(call, bundle, schedule);
    for (uint32_t i = 0; status == EKRT_OK && i < call->dispatch_count; i++)
        status = supply_dispatch(call, bundle, schedule, &call->dispatches[i]);
    if (status == EKRT_OK) status = device->backend->bind(call);
    if (status != EKRT_OK) {
        ekrt_call_destroy(call);
        return EKRT_FAIL(status, "%s: %s", schedule->instance->name, ekrt_error());
    }
    *result = call;
    return EKRT_OK;
}

/* Some refusals come only with compiling: too many registers, or constants that need an absent compiler. */
static ekrt_status make_best_call(ekrt_device *device, const ekrt_bundle *bundle, schedules *s,
                                  ekrt_call **call) {
    const ekrt_status status = make_call(device, bundle, s->taken, call);
    if (s->taken == &s->plain || (status != EKRT_UNSUPPORTED && status != EKRT_UNAVAILABLE)) return status;
    ekrt_pass_over_tuning(&s->plain);
    s->taken = &s->plain;
    return make_call(device, bundle, s->taken, call);
}

/* The first call that would use a device's matrices finds out how, and is then scheduled again. */
static ekrt_status make_probed_schedules(schedules *s, ekrt_device *device, const ekrt_bundle *bundle,
                                         const ekrt_request *request) {
    EKRT_TRY(make_schedules(s, device, bundle, request));
    const uint32_t features = s->plain.variant->features | s->taken->variant->features;
    if (!device->needs_probe || !(features & MANIFEST_MATRICES)) return EKRT_OK;
    EKRT_TRY(ekrt_probe_matrices(device, bundle));
    release_schedules(s);
    return make_schedules(s, device, bundle, request);
}

ekrt_status ekrt_prepare(ekrt_device *device, const ekrt_bundle *bundle, const ekrt_request *request,
                         ekrt_choice *choice, ekrt_call **call) {
    if (call) *call = NULL;
    if (!device || !bundle || !request || !call) return EKRT_NULL_ARGUMENT();
    if (choice) EKRT_TRY(ekrt_check_output(choice, sizeof *choice, "ekrt_choice"));
    ekrt_residents_release(device, false);
    schedules s;
    ekrt_status status = make_probed_schedules(&s, device, bundle, request);
    if (status == EKRT_OK) status = make_best_call(device, bundle, &s, call);
    if (status == EKRT_OK) report_choice(&s, choice);
    release_schedules(&s);
    return status;
}

ekrt_status ekrt_launch(ekrt_call *call, void *stream) {
    return call ? call->device->backend->launch(call, stream) : EKRT_NULL_ARGUMENT();
}

ekrt_status ekrt_time(ekrt_call *const *calls, size_t call_count, double *microseconds, size_t samples) {
    enum { MAX_SAMPLES = 1 << 16 };
    if (!calls || !microseconds) return EKRT_NULL_ARGUMENT();
    if (!call_count || !samples || samples > MAX_SAMPLES)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "timing takes at least one call, and 1 to %d samples",
                         MAX_SAMPLES);
    for (size_t i = 0; i < call_count; i++) {
        if (!calls[i]) return EKRT_NULL_ARGUMENT();
        if (calls[i]->device != calls[0]->device)
            return EKRT_FAIL(EKRT_BAD_ARGUMENT, "calls that are timed together must be on one device");
    }
    /* Short measurements are repeated as their own warm-up, and the last is kept. */
    double spent = 0;
    for (int round = 0; round < MAX_TIMING_ROUNDS && spent < WARM_MICROSECONDS; round++) {
        EKRT_TRY(calls[0]->device->backend->time(calls, call_count, microseconds, samples));
        for (size_t i = 0; i < samples; i++)
            spent += microseconds[i];
    }
    return EKRT_OK;
}

void ekrt_call_destroy(ekrt_call *call) {
    if (!call) return;
    call->device->backend->unbind(call);
    ekrt_buffer_destroy(call->scratch);
    for (size_t i = 0; i < EKRT_COUNT(call->areas); i++)
        ekrt_buffer_destroy(call->areas[i]);
    free(call->dispatches);
    free(call);
}
