/* Tolerances for results of which only the values are known. A sum that cancels has the error of its
 * neighbours, so each element is measured against the larger ones around it, but not against a sentinel or an
 * outlier. */
#include "reference/trial.h"

#include <math.h>
#include <stdlib.h>

/* An element this many times larger than another, and than the typical one, does not widen its tolerance. */
#define REACH 128
/* Magnitudes this far apart belong to different populations, if there are enough below for it to be no
 * chance. */
#define GAP 32
enum { FEWEST_BELOW_A_GAP = 3, FEWEST_WITH_A_TYPICAL = 10 };
/* Rounding leaves about this much of a zero, in itself and beside the bulk of the values. */
#define RESIDUE 0x1p-14
#define RELATIVE_RESIDUE 0x1p-18

typedef LIST(float) magnitude_list;

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The distinct ones, in rising order, without zeros and their residues. */
static magnitude_list find_magnitudes(arena *memory, const float *values, int64_t count) {
    magnitude_list all = {0}, distinct = {0};
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i]) && values[i] != 0) LIST_PUSH(memory, all, fabsf(values[i]));
    if (!all.count) return all;
    qsort(all.items, all.count, sizeof(float), compare_floats);
    for (uint32_t i = 0; i < all.count; i++)
        if (i == 0 || all.items[i] != all.items[i - 1]) LIST_PUSH(memory, distinct, all.items[i]);
    const double residue = fmin(RESIDUE, RELATIVE_RESIDUE * distinct.items[(distinct.count - 1) * 3 / 4]);
    for (; distinct.items[0] < residue; distinct.count--)
        distinct.items++;
    return distinct;
}

/* The tenth percentile, or the top of a smaller population below it. Where there are too few to tell, any of
 * them may be a sentinel, and inputs of unit size suggest 1. */
static double typical_magnitude(magnitude_list sorted) {
    if (!sorted.count) return 0;
    if (sorted.count < FEWEST_WITH_A_TYPICAL) return fmin(sorted.items[0], 1);
    uint32_t i = 0;
    while (i < sorted.count / 10 &&
           (i + 1 < FEWEST_BELOW_A_GAP || sorted.items[i + 1] <= GAP * (double)sorted.items[i]))
        i++;
    return sorted.items[i];
}

/* `least`, or the largest magnitude within its reach. */
static double scale_from(magnitude_list sorted, double least) {
    uint32_t low = 0, high = sorted.count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (sorted.items[middle] <= REACH * least)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? fmax(least, sorted.items[low - 1]) : least;
}

void trial_expect_near(trial *t, trial_argument *output, const float *values, double tolerance) {
    const int64_t count = (int64_t)(output->size / sizeof(float));
    arena memory = {0};
    const magnitude_list sorted = find_magnitudes(&memory, values, count);
    const double typical = typical_magnitude(sorted);
    expected_float *floats = trial_expect(t, output, (expected_run){.place = "", .count = count});
    for (int64_t i = 0; i < count; i++) {
        const double least = fmax(isfinite(values[i]) ? fabsf(values[i]) : 0, typical);
        floats[i] = (expected_float){values[i], tolerance * scale_from(sorted, least)};
    }
    arena_release(&memory);
}
