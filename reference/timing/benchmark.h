/* Times a trial by the device's own clock, once its result has been checked. */
#ifndef REFERENCE_TIMING_BENCHMARK_H
#define REFERENCE_TIMING_BENCHMARK_H

#include "reference/staging.h"

/* One case on one device, ready to be timed under any number of tunings. */
typedef struct {
    arena memory;
    trial call;
    const subject *subject;
    staging staged;
    uint64_t streamed_bytes, all_bytes;
    uint32_t copies; /* of the streamed buffers: enough that each has left the cache before its next turn */
    double busy_at;  /* when the last timing ended, by clock_seconds */
    bool times_wrong_results; /* set it after opening */
} benchmark;

typedef enum { TIMING_DONE, TIMING_REFUSED, TIMING_FAILED } timing_status;

typedef struct {
    timing_status status;
    const char *detail; /* unless done, why not */
    const char *fault; /* with `times_wrong_results`, what is wrong with the result that was timed; or null */
    const char *variant;
    bool tuned;                   /* by the device's profile */
    double median_us, fastest_us; /* for one call */
    uint32_t samples;
    uint64_t scratch_bytes;
    double worst; /* the largest error, as a fraction of what is allowed */
} timing;

/* Null on success, else what went wrong. Close the benchmark either way. With `prepare_only`, benchmark_time
 * compiles what it would have timed, and launches nothing. */
const char *benchmark_open(benchmark *b, const subject *s, const char *words, uint64_t seed,
                           bool prepare_only);
void benchmark_close(benchmark *b);
/* `detail` is in `memory`. */
timing benchmark_time(benchmark *b, arena *memory, const launch_choice *launch);

/* The case of the `bandwidth` operator that finds a device's read bandwidth. */
const char *benchmark_bandwidth_case(arena *memory, const ekrt_device_info *device);

#endif
