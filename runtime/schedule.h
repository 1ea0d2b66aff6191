/* A request worked out for a device: the variant, its launches and the bytes that they touch.
 * Nothing here touches the device, so a query and a call are refused for the same reasons. */
#ifndef RUNTIME_SCHEDULE_H
#define RUNTIME_SCHEDULE_H

#include "runtime/backend.h"
#include "runtime/evaluate.h"

/* A buffer argument, or the scratch memory. */
typedef struct {
    const char *name;
    const ekrt_buffer *buffer;       /* null where the caller has none to give */
    const manifest_format *defaults; /* where its default parameters stand in */
    uint64_t offset, extent;
    uint32_t alignment;
    bool present;  /* given, or stood in for */
    bool measured; /* the plan states the extent */
    bool written, launched;
} ekrt_region;

typedef struct ekrt_schedule {
    const ekrt_device *device;
    const ekrt_request *request;
    const manifest_instance *instance;
    const ekrt_argument **given; /* for each of the instance's arguments; null if it was left out */

    const manifest_variant *variant;
    ekrt_value *values;
    ekrt_region *regions;      /* for each of the instance's arguments, and then the scratch memory */
    ekrt_dispatch *dispatches; /* without their programs and their ranges' buffers */
    uint32_t dispatch_count, dispatch_room;
    char passed_over[EKRT_MESSAGE_BYTES]; /* why earlier variants were */
    uint64_t most_scratch_bytes; /* of this schedule and those that the profile has for the request */
    ekrt_request *tuned_request; /* where `request` is the schedule's own, made from a profile */
} ekrt_schedule;

/* Matches the request's arguments with the instance's, and chooses a variant. Release the schedule whatever
 * this returns. */
ekrt_status ekrt_schedule_request(ekrt_schedule *schedule, const ekrt_device *device,
                                  const ekrt_bundle *bundle, const ekrt_request *request);
void ekrt_schedule_release(ekrt_schedule *schedule);

/* Schedules what `plain` does again, as the device's profiles say. `tuned` gets no variant where they say
 * nothing that can be used. Release it whatever this returns. */
ekrt_status ekrt_schedule_tuned(ekrt_schedule *tuned, ekrt_schedule *plain, const ekrt_bundle *bundle);
/* Adds the last error to the reasons why something was passed over, as that of the profile's tuning. */
void ekrt_pass_over_tuning(ekrt_schedule *plain);

/* Follows the plan of the schedule's variant. EKRT_UNSUPPORTED means that another variant may do. */
ekrt_status ekrt_schedule_variant(ekrt_schedule *schedule);

static inline ekrt_region *ekrt_scratch_region(const ekrt_schedule *schedule) {
    return &schedule->regions[schedule->instance->argument_count];
}

/* Null where the kernel touches none of the caller's memory through this binding. */
static inline ekrt_region *ekrt_bound_region(const ekrt_schedule *schedule, const manifest_bound *bound) {
    if (bound->kind == MANIFEST_UNBOUND || bound->area) return NULL;
    ekrt_region *region = bound->kind == MANIFEST_BOUND_SCRATCH ? ekrt_scratch_region(schedule)
                                                                : &schedule->regions[bound->argument];
    return region->present && region->extent ? region : NULL;
}

#endif
