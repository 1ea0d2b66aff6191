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

/* Moves the schedule's launches to a call, and gives them all that they need. */
static ekrt_status supply_call(ekrt_call *call, const ekrt_bundle *bundle, ekrt_schedule *schedule) {
    call->dispatches = schedule->dispatches;
    call->dispatch_count = schedule->dispatch_count;
    schedule->dispatches = NULL;
    ekrt_status status = supply_regions(call, bundle, schedule);
    for (uint32_t i = 0; status == EKRT_OK && i < call->dispatch_count; i++)
        status = supply_dispatch(call, bundle, schedule, &call->dispatches[i]);
    return status;
}

static ekrt_status make_call(ekrt_device *device, const ekrt_bundle *bundle, ekrt_schedule *schedule,
                             ekrt_call **result) {
    ekrt_call *call = calloc(1, device->backend->call_size);
    if (!call) return EKRT_NO_MEMORY();
    call->device = device;
    ekrt_status status = supply_call(call, bundle, schedule);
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

/* ---- Lists */

static ekrt_status compile_steps(ekrt_device *device, const ekrt_list *list, const schedules *all,
                                 size_t launches) {
    ekrt_wanted_program *wanted = calloc(launches + 1, sizeof *wanted), *next = wanted;
    if (!wanted) return EKRT_NO_MEMORY();
    for (size_t step = 0; step < list->step_count; step++)
        for (uint32_t i = 0; i < all[step].taken->dispatch_count; i++)
            *next++ = (ekrt_wanted_program){list->steps[step].bundle, all[step].taken->dispatches[i].key};
    const ekrt_status status =
        ekrt_resident_programs(device, wanted, launches, list->progress, list->context);
    free(wanted);
    return status;
}

static ekrt_status fill_list(ekrt_call *call, const ekrt_list *list, schedules *all) {
    size_t launches = 0;
    for (size_t i = 0; i < list->step_count; i++) {
        const ekrt_step step = list->steps[i];
        if (!step.bundle || !step.request) return EKRT_NULL_ARGUMENT();
        EKRT_TRY(make_probed_schedules(&all[i], call->device, step.bundle, step.request));
        launches += all[i].taken->dispatch_count;
    }
    EKRT_TRY(compile_steps(call->device, list, all, launches));
    call->parts = calloc(list->step_count + 1, sizeof *call->parts);
    call->dispatches = calloc(launches + 1, sizeof *call->dispatches);
    if (!call->parts || !call->dispatches) return EKRT_NO_MEMORY();
    for (size_t i = 0; i < list->step_count; i++) {
        ekrt_call *part = &call->parts[call->part_count++];
        part->device = call->device;
        const ekrt_status status = supply_call(part, list->steps[i].bundle, all[i].taken);
        if (status != EKRT_OK) return EKRT_FAIL(status, "%s: %s", all[i].taken->instance->name, ekrt_error());
        for (uint32_t j = 0; j < part->dispatch_count; j++)
            call->dispatches[call->dispatch_count++] = part->dispatches[j];
        free(part->dispatches);
        part->dispatches = NULL;
        part->dispatch_count = 0;
    }
    return call->device->backend->bind(call);
}

ekrt_status ekrt_prepare_list(ekrt_device *device, const ekrt_list *list, ekrt_call **call) {
    if (call) *call = NULL;
    if (!device || !list || !call) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(ekrt_check_input(list, sizeof *list, "ekrt_list"));
    if (list->step_count && !list->steps) return EKRT_NULL_ARGUMENT();
    ekrt_residents_release(device, false);
    schedules *all = calloc(list->step_count + 1, sizeof *all);
    ekrt_call *made = all ? calloc(1, device->backend->call_size) : NULL;
    if (made) made->device = device;
    const ekrt_status status = made ? fill_list(made, list, all) : EKRT_NO_MEMORY();
    for (size_t i = 0; all && i < list->step_count; i++)
        release_schedules(&all[i]);
    free(all);
    if (status == EKRT_OK)
        *call = made;
    else
        ekrt_call_destroy(made);
    return status;
}

/* ---- Running */

ekrt_status ekrt_call_record(ekrt_call *call) {
    if (!call) return EKRT_NULL_ARGUMENT();
    return call->device->backend->record ? call->device->backend->record(call) : EKRT_OK;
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

static void release_memory(ekrt_call *call) {
    ekrt_buffer_destroy(call->scratch);
    for (size_t i = 0; i < EKRT_COUNT(call->areas); i++)
        ekrt_buffer_destroy(call->areas[i]);
    free(call->dispatches);
}

void ekrt_call_destroy(ekrt_call *call) {
    if (!call) return;
    call->device->backend->unbind(call);
    for (size_t i = 0; i < call->part_count; i++)
        release_memory(&call->parts[i]);
    free(call->parts);
    release_memory(call);
    free(call);
}
