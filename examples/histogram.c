/* Counts how many bytes fall into each of `bins` equal ranges.
 *
 *     ekgen verify examples/histogram.c
 *
 * Shows shared memory, atomics, and a grid sized to the device rather than to the data. */
#include <ek.h>

enum { LANES = 128, MAX_BINS = 256, BYTES_PER_GROUP = 4096 };

EK_KERNEL clear_counts(uint32_t *counts, uint32_t bins) {
    ek_workgroup(LANES);
    for (uint32_t bin = ek_local_id(); bin < bins; bin += LANES)
        counts[bin] = 0;
}

/* Each workgroup counts in shared memory, where atomics are cheap, and adds its counts at the end. */
EK_KERNEL count_bytes(const uint8_t *data, uint32_t *counts, uint32_t n, uint32_t bins) {
    ek_workgroup(LANES);
    EK_SHARED uint32_t group_counts[MAX_BINS];
    for (uint32_t bin = ek_local_id(); bin < bins; bin += LANES)
        group_counts[bin] = 0;
    ek_barrier();

    for (uint32_t i = ek_group_id(0) * LANES + ek_local_id(); i < n; i += ek_group_count(0) * LANES)
        ek_atomic_add(&group_counts[data[i] * bins / 256], 1);
    ek_barrier();

    for (uint32_t bin = ek_local_id(); bin < bins; bin += LANES) {
        if (group_counts[bin]) ek_atomic_add(&counts[bin], group_counts[bin]);
    }
}

EK_OPERATOR histogram(const uint8_t *data, uint32_t *counts, ek_int n, ek_int bins) {
    ek_require(bins >= 1 && bins <= MAX_BINS, "bins is {}, and must be from 1 to {}", bins, MAX_BINS);
    ek_require(n >= 0 && n <= INT32_MAX, "n is {}, and must be from 0 to {}", n, INT32_MAX);
    ek_extent(data, n);
    ek_extent(counts, 4 * bins);

    ek_grid(1, 1, 1);
    clear_counts(counts, (uint32_t)bins);

    /* Enough workgroups to fill the device, and more where it limits how long a lane may loop. */
    const ek_int wanted = (n + BYTES_PER_GROUP - 1) / BYTES_PER_GROUP;
    const ek_int enough = 16 * ek_device(EK_COMPUTE_UNITS) + n / LANES / (ek_device(EK_MAX_LOOP_TRIPS) / 2);
    ek_grid(wanted < enough ? wanted : enough, 1, 1);
    count_bytes(data, counts, (uint32_t)n, (uint32_t)bins);
}

EK_CASES(histogram, "n=100000 bins=256", "n=4097 bins=10", "n=1 bins=1", "n=0 bins=3");

#ifndef EK_COMPILER
void histogram_reference(const uint8_t *data, uint32_t *counts, ek_int n, ek_int bins) {
    memset(counts, 0, (size_t)bins * sizeof *counts);
    for (ek_int i = 0; i < n; i++)
        counts[data[i] * bins / 256]++;
}
#endif
