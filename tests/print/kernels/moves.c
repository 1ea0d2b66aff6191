/* Variables that change together at the end of a loop, and that live across barriers: some the same in all
 * lanes, and some each lane's own. */
#include <ek.h>

enum { LANES = 8, OUTPUTS = 6 };

typedef struct {
    uint32_t a, b, c; /* by lane */
    uint32_t u, v;    /* uniform */
} state;

/* Every new value reads old ones that are assigned both before and after it. */
static state step(state s, uint32_t neighbour, uint32_t trip) {
    return (state){s.b + s.v, s.c ^ neighbour, s.a * 3 + trip, s.v, s.u * 5 + trip};
}

/* Lanes leave this at different times, with a value that only the condition computes. */
static uint32_t wander(uint32_t x, uint32_t y) {
    uint32_t probe;
    for (uint32_t i = 0; (probe = x * 7 + i) % 5; i += y % 2 + 1) {
        const uint32_t kept = x;
        x = y + i;
        y = kept;
        if (i > 20) break;
    }
    return probe ^ y;
}

static void put(uint32_t *out, state s, uint32_t last, uint32_t wandered) {
    const uint32_t values[OUTPUTS] = {s.a, s.b, s.c, s.u - s.v, last, wandered};
    memcpy(out, values, sizeof values);
}

EK_KERNEL moves_kernel(const uint32_t *in, uint32_t *out) {
    ek_workgroup(LANES);
    EK_SHARED uint32_t exchange[LANES];
    const uint32_t lane = ek_local_id(), i = ek_group_id(0) * LANES + lane;
    const uint32_t wandered = wander(in[i], lane);
    state s = {in[i], lane, 1, ek_group_id(0), 2};
    uint32_t last;
    /* The condition comes from memory, after a barrier. */
    for (uint32_t trip = 0;; trip++) {
        exchange[lane] = s.a;
        ek_barrier();
        last = exchange[lane ^ 1];
        const uint32_t vote = exchange[trip % LANES];
        ek_barrier();
        if (vote % 8 == 0 || trip == 12) break;
        if (vote & 8) {
            exchange[lane] = s.c;
            ek_barrier();
            s.b += exchange[(lane + 3) % LANES];
            s.u += exchange[0];
            ek_barrier();
        } else {
            s.c += wander(s.c, s.b);
        }
        s = step(s, last, trip);
    }
    put(out + OUTPUTS * i, s, last, wandered);
}

EK_OPERATOR moves(const uint32_t *in, uint32_t *out, ek_int groups) {
    ek_extent(in, 4 * LANES * groups);
    ek_extent(out, 4 * OUTPUTS * LANES * groups);
    ek_grid(groups, 1, 1);
    moves_kernel(in, out);
}

EK_CASES(moves, "groups=100");

#ifndef EK_COMPILER
static void expect_workgroup(const uint32_t *in, uint32_t *out, uint32_t group) {
    state now[LANES], old[LANES];
    for (uint32_t lane = 0; lane < LANES; lane++)
        now[lane] = (state){in[lane], lane, 1, group, 2};
    for (uint32_t trip = 0; now[trip % LANES].a % 8 && trip < 12; trip++) {
        memcpy(old, now, sizeof old);
        for (uint32_t lane = 0; lane < LANES; lane++) {
            state s = old[lane];
            if (old[trip % LANES].a & 8) {
                s.b += old[(lane + 3) % LANES].c;
                s.u += old[0].c;
            } else {
                s.c += wander(s.c, s.b);
            }
            now[lane] = step(s, old[lane ^ 1].a, trip);
        }
    }
    for (uint32_t lane = 0; lane < LANES; lane++)
        put(out + OUTPUTS * lane, now[lane], now[lane ^ 1].a, wander(in[lane], lane));
}

void moves_reference(const uint32_t *in, uint32_t *out, ek_int groups) {
    for (uint32_t group = 0; group < groups; group++)
        expect_workgroup(in + LANES * group, out + OUTPUTS * LANES * group, group);
}
#endif
