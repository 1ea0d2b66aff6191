/* Operators whose results go wrong if a team is taken to have 32 lanes, or a subgroup to be full. */
#include <ek.h>
#include <ek_experimental.h>

EK_KERNEL sum_lanes(uint32_t *total, EK_CONST uint32_t width, EK_CONST uint32_t teams) {
    ek_workgroup_of_teams(teams, width);
    EK_SHARED uint32_t shared_total[1];
    if (ek_local_id() == 0) shared_total[0] = 0;
    ek_barrier();
    uint32_t own = 0;
    for (uint32_t i = ek_local_id(); i < 128; i += ek_local_size())
        own += i + 1;
    const uint32_t sum = ek_team_sum_u32(own);
    if (ek_lane() == 0) ek_atomic_add(shared_total, sum);
    ek_barrier();
    if (ek_local_id() == 0) *total = shared_total[0];
}

/* Signs that flip every 32, packed by ballots. */
EK_KERNEL pack_signs(uint32_t *words, EK_CONST uint32_t width) {
    ek_workgroup_of_teams(1, width);
    for (uint32_t word = 0; word < 4; word++) {
        uint32_t bits = 0;
        for (uint32_t at = 0; at < 32; at += width)
            bits |= ek_team_ballot((32 * word + at + ek_lane()) / 32 % 2 == 0) << at;
        if (ek_lane() == 0) words[word] = bits;
    }
}

/* Teams of the target's own width, narrower ones and wider ones. */
EK_OPERATOR team_widths(uint32_t *results) {
    ek_extent(results, 40);
    ek_grid(1, 1, 1);
    sum_lanes(results, ek_target(EK_TEAM_WIDTH), 4);
    sum_lanes(results + 1, 2, 16);
    pack_signs(results + 2, ek_target(EK_TEAM_WIDTH));
    pack_signs(results + 6, 32);
}

/* Three teams of two fill no subgroup, so only the baseline variant may run this. */
EK_OPERATOR partial_subgroup(uint32_t *total) {
    ek_extent(total, 4);
    ek_grid(1, 1, 1);
    sum_lanes(total, 2, 3);
}

EK_CASES(team_widths, "");
EK_CASES(partial_subgroup, "");

#ifndef EK_COMPILER
void team_widths_reference(uint32_t *results) {
    results[0] = results[1] = 8256;
    for (int word = 0; word < 8; word++)
        results[2 + word] = word % 2 ? 0 : 0xffffffff;
}

void partial_subgroup_reference(uint32_t *total) {
    *total = 8256;
}
#endif
