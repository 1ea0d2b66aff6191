/* One launch, as the emulated device hands it to the runner: a file with this struct and then the bytes of
 * each region. The runner overwrites the regions that the kernel may write. Both come from one build of
 * ekgen, so the layout needs no version. */
#ifndef EMULATOR_JOB_H
#define EMULATOR_JOB_H

#include <stdbool.h>
#include <stdint.h>

enum { JOB_MAX_BINDINGS = 33, JOB_MAX_SCALARS = 128, JOB_MAX_SPECS = 32, JOB_MAX_LANES = 1024 };
/* The runner's exit status once it has printed a kernel's fault. */
enum { JOB_FAULT = 3 };

/* Memory that a kernel may touch. Several bindings may share one. */
typedef struct {
    char name[64];
    uint64_t bytes;
    uint32_t lead; /* it starts this far past a multiple of 16 */
    bool written;
} job_region;

typedef struct {
    uint32_t region;
    int64_t offset; /* of the kernel's pointer, from the region's start */
} job_binding;

typedef struct {
    char library[1024]; /* the kernel, as the function ek_entry */
    uint32_t grid[3], lanes, shared_bytes;
    uint32_t width;        /* of the SIMD groups that the kernel requires; 0 if it must run on any */
    uint32_t order;        /* chooses the order in which lanes run */
    bool flush_subnormals; /* of binary32 */
    bool awaits;           /* the launch before it is still running until the kernel waits for that */
    bool prefetches;       /* until then it may read the regions that it does not write */
    uint32_t region_count, binding_count;
    job_region regions[JOB_MAX_BINDINGS];
    job_binding bindings[JOB_MAX_BINDINGS];
    uint32_t scalars[JOB_MAX_SCALARS], specs[JOB_MAX_SPECS];
} job;

#endif
