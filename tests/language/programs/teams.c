/* Every team operation, at several widths, with teams that keep in step and teams that do not. */
#include "inputs.h"

enum { OUTPUTS = 10, LANES = 64, LAUNCHES = 5 };

static void cooperate(const uint32_t *in, uint32_t *out, uint32_t *exchange, uint32_t trips) {
    const uint32_t lane = ek_lane(), x = in[lane];
    out += OUTPUTS * lane;
    out[0] = ek_shuffle_u32(x, x >> 8);
    out[1] = value_bits(ek_shuffle_f32(small_float(x), 3) + ek_shuffle_xor_f32(small_float(x), 1));
    out[2] = ek_shuffle_xor_u32(x, 21);
    out[3] = ek_team_ballot(x & 1);
    out[4] = ek_team_any(x % 16 == 0);
    out[5] = ek_team_or_u32(1u << x % 32);
    out[6] = value_bits(ek_team_sum_f32(small_float(x)));
    out[7] = value_bits(ek_team_max_f32(small_float(x)));
    exchange[lane] = x;
    ek_team_barrier();
    out[8] = exchange[ek_team_width() - 1 - lane];
    ek_team_barrier();
    uint32_t sum = 0;
    for (uint32_t trip = 0; trip < trips; trip++)
        sum += ek_team_sum_u32(x >> trip);
    out[9] = sum;
}

/* Diverging teams share out the rows, however many teams there are. The others have one row each. */
EK_KERNEL run_teams(EK_CONST uint32_t width, EK_CONST bool diverge, const uint32_t *in, uint32_t *out) {
    const uint32_t rows = LANES / width;
    ek_workgroup_of_teams(rows, width);
    EK_SHARED uint32_t exchange[rows][width];
    const uint32_t first = ek_group_id(0) * rows, team = ek_team_id();
    if (diverge) {
        for (uint32_t row = first + team; row < first + rows; row += ek_team_count())
            cooperate(in + row * width, out + OUTPUTS * row * width, exchange[team], row % 3);
    } else {
        cooperate(in + (first + team) * width, out + OUTPUTS * (first + team) * width, exchange[team], 2);
    }
}

EK_OPERATOR teams(const uint32_t *in, uint32_t *out, ek_int groups) {
    const ek_int words = OUTPUTS * LANES * groups;
    ek_extent(in, 4 * LANES * groups);
    ek_extent(out, 4 * LAUNCHES * words);
    ek_grid(groups, 1, 1);
    run_teams(1, false, in, out);
    run_teams(4, true, in, out + words);
    run_teams(8, true, in, out + 2 * words);
    run_teams(16, false, in, out + 3 * words);
    run_teams(32, true, in, out + 4 * words);
}

EK_CASES(teams, "groups=5");

#ifndef EK_COMPILER
static void expect_lane(const uint32_t *in, uint32_t *out, uint32_t width, uint32_t lane, uint32_t trips) {
    float sum = 0, largest = -INFINITY;
    memset(out, 0, OUTPUTS * sizeof *out);
    for (uint32_t i = 0; i < width; i++) {
        out[3] |= (in[i] & 1) << i;
        out[4] |= in[i] % 16 == 0;
        out[5] |= 1u << in[i] % 32;
        sum += small_float(in[i]);
        largest = fmaxf(largest, small_float(in[i]));
        for (uint32_t trip = 0; trip < trips; trip++)
            out[9] += in[i] >> trip;
    }
    out[0] = in[(in[lane] >> 8) % width];
    out[1] = value_bits(small_float(in[3 % width]) + small_float(in[(lane ^ 1) % width]));
    out[2] = in[(lane ^ 21) % width];
    out[6] = value_bits(sum);
    out[7] = value_bits(largest);
    out[8] = in[width - 1 - lane];
}

void teams_reference(const uint32_t *in, uint32_t *out, uint32_t groups) {
    static const struct {
        uint32_t width;
        bool diverge;
    } launches[LAUNCHES] = {{1, false}, {4, true}, {8, true}, {16, false}, {32, true}};
    for (uint32_t launch = 0; launch < LAUNCHES; launch++, out += OUTPUTS * LANES * groups) {
        const uint32_t width = launches[launch].width;
        for (uint32_t i = 0; i < groups * LANES; i++)
            expect_lane(in + i / width * width, out + OUTPUTS * i, width, i % width,
                        launches[launch].diverge ? i / width % 3 : 2);
    }
}
#endif
