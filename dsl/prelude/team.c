/* Team operations that are made from others: reductions everywhere, and, where teams are not subgroups,
 * shuffles and votes through shared memory. */
#include <ek_experimental.h>

uint32_t ek_shuffle_through_memory(uint32_t x, uint32_t lane) {
    EK_SHARED uint32_t exchange[ek_local_size()];
    exchange[ek_local_id()] = x;
    ek_team_barrier();
    const uint32_t theirs = exchange[ek_team_id() * ek_team_width() + lane];
    ek_team_barrier();
    return theirs;
}

uint32_t ek_ballot_through_memory(bool vote) {
    EK_SHARED uint32_t votes[ek_local_size()];
    votes[ek_local_id()] = (uint32_t)vote << ek_lane();
    ek_team_barrier();
    uint32_t ballot = 0;
    EK_UNROLL for (uint32_t lane = 0; lane < ek_team_width(); lane++) {
        ballot |= votes[ek_team_id() * ek_team_width() + lane];
    }
    ek_team_barrier();
    return ballot;
}

/* Every lane combines the same pairs, and so gets the same bits. */
#define REDUCTION(name, type, suffix, combined)                                                              \
    type name(type x) {                                                                                      \
        EK_UNROLL for (uint32_t distance = 1; distance < ek_team_width(); distance *= 2) {                   \
            const type y = ek_shuffle_xor_##suffix(x, distance);                                             \
            x = (combined);                                                                                  \
        }                                                                                                    \
        return ek_team_uniform_##suffix(x);                                                                  \
    }

REDUCTION(ek_team_sum_u32, uint32_t, u32, x + y)
REDUCTION(ek_team_or_u32, uint32_t, u32, x | y)
REDUCTION(ek_team_sum_f32, float, f32, x + y)
REDUCTION(ek_team_max_f32, float, f32, fmaxf(x, y))
