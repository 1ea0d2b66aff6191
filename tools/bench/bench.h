/* Times the selected instances, over any number of sizes and tunings. */
#ifndef TOOLS_BENCH_BENCH_H
#define TOOLS_BENCH_BENCH_H

#include "reference/timing/benchmark.h"
#include "reference/timing/workload.h"
#include "reference/verify/against.h"
#include "tools/plots/chart.h"
#include <cJSON.h>

/* A line of the file of --calls. */
typedef struct {
    const char *instance, *words;
} listed_call;

typedef struct {
    workspace *work;
    const char *target, *variant, *profile, *svg, *calls_file;
    string_list tuning, peers;
    int64_t threads, device_index, seed, known_bandwidth, most_copies;
    workload_options shape;
    instance_filter filter;
    against against;
    bool json, prepare_only;

    tuning_axes axes;
    LIST(listed_call) calls;
    ekrt_device *device;
    ekrt_bundle *bundle;
    format_shelf shelf;
    instance_list instances;
    double bandwidth; /* GB/s; 0 where it is not known */
    int name_width;
    uint32_t turns; /* combinations so far, for --shard */
    uint32_t totals[TIMING_FAILED + 1];
    cJSON *results;
    chart chart;
} bench;

/* Takes the members up to `axes`. Returns the command's status. */
int bench_run(bench *b);

#endif
