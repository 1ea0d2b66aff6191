/* Every atomic, in a buffer and in shared memory, and byte stores from lanes that share a word. */
#include "inputs.h"

enum { LANES = 64, TOTALS = 8 };

static void accumulate(uint32_t *totals, uint32_t x) {
    ek_atomic_add(&totals[0], x);
    ek_atomic_min(&totals[1], x);
    ek_atomic_max(&totals[2], x);
    ek_atomic_and(&totals[3], x | 0x0ff0ffff);
    ek_atomic_or(&totals[4], x & 0x00ff000f);
    ek_atomic_xor(&totals[5], x);
    /* In any order, what comes out of the word and what stays in it add up to what went in. */
    ek_atomic_add(&totals[7], ek_atomic_exchange(&totals[6], x));
}

static void settle(uint32_t *totals) {
    totals[7] += totals[6];
    totals[6] = 0;
}

EK_KERNEL update(const uint32_t *in, uint32_t *totals, uint32_t *group_totals, uint8_t *bytes,
                 uint16_t *halves) {
    ek_workgroup(LANES);
    EK_SHARED uint32_t local_totals[TOTALS];
    const uint32_t lane = ek_local_id(), i = ek_group_id(0) * LANES + lane;
    uint32_t *own = group_totals + TOTALS * ek_group_id(0);
    if (lane < TOTALS) local_totals[lane] = own[lane];
    ek_barrier();
    accumulate(totals, in[i]);
    accumulate(local_totals, in[i]);
    ek_barrier();
    if (lane == 0) {
        settle(local_totals);
        memcpy(own, local_totals, sizeof local_totals);
    }
    if (in[i] % 3) bytes[i] += (uint8_t)in[i];
    if (in[i] % 5) halves[i] = (uint16_t)in[i];
}

EK_KERNEL finish(uint32_t *totals) {
    settle(totals);
}

EK_OPERATOR atomics(const uint32_t *in, uint32_t *totals, uint32_t *group_totals, uint8_t *bytes,
                    uint16_t *halves, ek_int groups) {
    ek_extent(in, 4 * LANES * groups);
    ek_extent(totals, 4 * TOTALS);
    ek_extent(group_totals, 4 * TOTALS * groups);
    ek_extent(bytes, LANES * groups);
    ek_extent(halves, 2 * LANES * groups);
    ek_grid(groups, 1, 1);
    update(in, totals, group_totals, bytes, halves);
    ek_grid(1, 1, 1);
    finish(totals);
}

EK_CASES(atomics, "groups=300", "groups=1");

#ifndef EK_COMPILER
void atomics_reference(const uint32_t *in, uint32_t *totals, uint32_t *group_totals, uint8_t *bytes,
                       uint16_t *halves, ek_int groups) {
    for (ek_int i = 0; i < LANES * groups; i++) {
        accumulate(totals, in[i]);
        accumulate(group_totals + i / LANES * TOTALS, in[i]);
        settle(group_totals + i / LANES * TOTALS);
        if (in[i] % 3) bytes[i] += (uint8_t)in[i];
        if (in[i] % 5) halves[i] = (uint16_t)in[i];
    }
    settle(totals);
}
#endif
