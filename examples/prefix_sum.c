/* Running sums of 32-bit integers, which wrap: out[i] = in[0] + ... + in[i].
 *
 *     ekgen verify examples/prefix_sum.c
 *
 * Shows teams and shuffles, and a plan whose three launches pass results through scratch memory. */
#include <ek.h>

enum { TEAMS = 8, WIDTH = 16, LANES = TEAMS * WIDTH, MAX_GROUPS = 1024 };

typedef struct {
    uint32_t so_far; /* over this lane and those before it */
    uint32_t total;  /* over the workgroup */
} sums;

static sums scan_workgroup(uint32_t x) {
    EK_UNROLL for (uint32_t distance = 1; distance < WIDTH; distance *= 2) {
        const uint32_t earlier = ek_shuffle_u32(x, ek_lane() - distance);
        if (ek_lane() >= distance) x += earlier;
    }
    EK_SHARED uint32_t team_totals[TEAMS];
    if (ek_lane() == WIDTH - 1) team_totals[ek_team_id()] = x;
    ek_barrier();

    sums result = {x, 0};
    for (uint32_t team = 0; team < ek_team_count(); team++) {
        if (team < ek_team_id()) result.so_far += team_totals[team];
        result.total += team_totals[team];
    }
    ek_barrier(); /* the next call writes the totals again */
    return result;
}

/* A workgroup scans `span` elements. With `totals`, it records their sum. */
static void scan_span(const uint32_t *in, uint32_t *out, uint32_t *totals, uint32_t n, uint32_t span) {
    uint32_t carried = 0;
    for (uint32_t done = 0; done < span; done += ek_local_size()) {
        const uint32_t i = ek_group_id(0) * span + done + ek_local_id();
        const sums scanned = scan_workgroup(i < n ? in[i] : 0);
        if (i < n) out[i] = carried + scanned.so_far;
        carried += scanned.total;
    }
    if (totals && ek_local_id() == 0) totals[ek_group_id(0)] = carried;
}

EK_KERNEL scan_spans(const uint32_t *in, uint32_t *out, uint32_t *totals, uint32_t n, uint32_t span) {
    ek_workgroup_of_teams(TEAMS, WIDTH);
    scan_span(in, out, totals, n, span);
}

EK_KERNEL scan_totals(uint32_t *totals, uint32_t n) {
    ek_workgroup_of_teams(TEAMS, WIDTH);
    scan_span(totals, totals, NULL, n, n);
}

EK_KERNEL add_earlier_spans(uint32_t *out, const uint32_t *totals, uint32_t n, uint32_t span) {
    ek_workgroup(LANES);
    const uint32_t earlier = totals[ek_group_id(0)], first = (ek_group_id(0) + 1) * span;
    for (uint32_t i = first + ek_local_id(); i < first + span && i < n; i += LANES)
        out[i] += earlier;
}

EK_OPERATOR prefix_sum(const uint32_t *in, uint32_t *out, ek_int n) {
    ek_require(n >= 0, "n is {}, and cannot be negative", n);
    ek_extent(in, 4 * n);
    ek_extent(out, 4 * n);
    const ek_int trips = n / (LANES * MAX_GROUPS) + 1, span = LANES * trips, groups = (n + span - 1) / span;
    ek_require(2 * TEAMS * trips < ek_device(EK_MAX_LOOP_TRIPS), "this device cannot loop over {} elements",
               n);
    uint32_t *totals = ek_scratch(4 * MAX_GROUPS);

    ek_grid(groups, 1, 1);
    scan_spans(in, out, totals, (uint32_t)n, (uint32_t)span);
    if (groups <= 1) return;
    ek_grid(1, 1, 1);
    scan_totals(totals, (uint32_t)groups);
    ek_grid(groups - 1, 1, 1);
    add_earlier_spans(out, totals, (uint32_t)n, (uint32_t)span);
}

EK_CASES(prefix_sum, "n=200001", "n=129", "n=128", "n=1", "n=0");

#ifndef EK_COMPILER
void prefix_sum_reference(const uint32_t *in, uint32_t *out, ek_int n) {
    uint32_t sum = 0;
    for (ek_int i = 0; i < n; i++)
        out[i] = sum += in[i];
}
#endif
