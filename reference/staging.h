/* A trial's buffers on a device, with guard bytes around the outputs and poison in the scratch. */
#ifndef REFERENCE_STAGING_H
#define REFERENCE_STAGING_H

#include "reference/subject.h"

typedef LIST(ekrt_argument) tuning_list;

/* Which code runs a trial. */
typedef struct {
    const char *instance;
    const char *variant; /* null leaves it to the runtime */
    tuning_list tuning;  /* keys that the instance does not have are left out */
} launch_choice;

bool instance_has_tunable(const manifest_instance *instance, const char *key);

/* A request without buffers, which can only be queried. */
ekrt_request trial_request(arena *memory, const trial *t, site where, const launch_choice *launch);
/* ekrt_query. `extents`, unless null, has an entry for each of the trial's arguments. */
ekrt_status trial_query(const trial *t, site where, const launch_choice *launch, ekrt_choice *choice,
                        uint64_t *extents);

typedef struct {
    ekrt_buffer *buffer;
    uint64_t offset, bytes; /* of the first copy's view */
    uint64_t copy_stride;   /* 0 where all copies share one */
} staged_buffer;

typedef struct {
    arena memory;
    const trial *trial;
    site where;
    staged_buffer *buffers; /* one for each argument */
    ekrt_buffer *scratch;
    uint64_t scratch_bytes;
} staging;

/* Uploads the trial, and `copies` of each streamed buffer. With `extents`, an input ends where the plan says
 * that it does, so that a memory checker sees any read beyond. Close the staging whatever the status. */
ekrt_status staging_open(staging *s, const trial *t, site where, const uint64_t *extents, uint32_t copies);
void staging_close(staging *s);

/* Puts back the first copy's outputs, and provides poisoned scratch of this size. Destroy earlier calls
 * first. */
ekrt_status staging_reset(staging *s, uint64_t scratch_bytes);
ekrt_status staging_prepare(staging *s, const launch_choice *launch, uint32_t copy, ekrt_call **call);

/* Waits, and downloads the first copy's outputs to `*results`, at their arguments' indices. Null on success,
 * else what went wrong, such as a damaged guard. Both are in `memory`. */
const char *staging_fetch(staging *s, arena *memory, uint8_t ***results);
/* trial_compare, for all the outputs of that instance. */
const char *results_compare(arena *memory, const trial *t, site where, const char *instance,
                            uint8_t *const *results, double *worst);

/* All of the above, for one launch. Null, with the outputs in `*results`, or else why not. */
const char *trial_execute(arena *memory, const trial *t, site where, const launch_choice *launch,
                          ekrt_status *status, uint8_t ***results);

#endif
