/* How the lanes of a team share a tile: a few lanes to a row, each with the same runs of every row it visits,
 * so that its slice of the queries or of the output stays in registers. */
#ifndef EK_LIB_SHARING_H
#define EK_LIB_SHARING_H

#include "lib/queries.h"
#include "lib/staging.h"

enum {
    SHARING_SLOTS = 16,     /* that a lane should hold for one set of queries */
    SHARING_RUN_BITS = 128, /* in a run of wide codes; more would put neighbouring lanes on one bank */
    SHARING_VISITS = 8,     /* runs that a lane decodes in a tile, all unrolled */
    SHARING_CHUNKS = 10,    /* that a lane holds in flight */
    SHARING_FEW_TURNS = 8,
};

/* Known at generation. */
typedef struct {
    row_runs row;
    uint32_t lanes;     /* to a row: at least a set's worth */
    uint32_t lane_runs; /* of a row, for each lane */
    uint32_t abreast;   /* rows that the team works on at once */
} row_sharing;

static inline row_runs row_runs_narrowed(const ek_format *format, uint32_t head_dim, uint32_t longest) {
    row_runs row = row_runs_of(format, head_dim, longest);
    EK_UNROLL while (row.code_bits > 8 && run_bits(&row) > SHARING_RUN_BITS) {
        row = row_runs_of(format, head_dim, row.length / 2);
    }
    return row;
}

static inline row_sharing row_sharing_of(const ek_format *format, uint32_t head_dim, uint32_t sets,
                                         uint32_t slots) {
    const uint32_t width = ek_target(EK_TEAM_WIDTH), values = basis_length(format, EK_STORED, head_dim);
    const uint32_t wanted =
        min_u32(width, max_u32(QUERY_SET, power_of_two_at_least(ceil_div_u32(values * sets, slots))));
    const row_runs row = row_runs_narrowed(
        format, head_dim, min_u32(slots, power_of_two_at_least(ceil_div_u32(values, wanted))));
    const uint32_t lanes = min_u32(width, max_u32(QUERY_SET, power_of_two_at_least(row.count)));
    ek_require(width >= QUERY_SET, "teams have {} lanes; this operator needs at least {}", width, QUERY_SET);
    return (row_sharing){row, lanes, ceil_div_u32(row.count, lanes), width / lanes};
}

/* Wide subgroups get long unrolled tiles and a separate pipeline for dense caches. Elsewhere those gain
 * little, and software drivers take minutes to compile them. */
static inline bool sharing_is_lavish(void) {
    return ek_option("lavish", ek_target(EK_SUBGROUPS) && ek_target(EK_TEAM_WIDTH) == 32);
}

/* The most rows that a tile should have. It needs at least `abreast`. */
static inline uint32_t sharing_most_rows(const row_sharing *sharing) {
    const uint32_t width = ek_target(EK_TEAM_WIDTH);
    const uint32_t visits = sharing->row.code_bits && sharing_is_lavish() ? SHARING_VISITS : 2;
    const uint32_t by_code = sharing->abreast * max_u32(1, visits / sharing->lane_runs);
    const uint32_t by_registers = SHARING_CHUNKS * width / chunks_around(sharing->row.bytes, 2);
    return 1u << log2_u32(
               max_u32(1, min_u32(min_u32(by_code, by_registers), ek_option("tile_tokens", width))));
}

static inline uint32_t sharing_slots(const row_sharing *sharing) {
    return sharing->lane_runs * sharing->row.length;
}

/* The first of the rows that this lane visits; the others follow at steps of `abreast`. */
static inline uint32_t sharing_first_row(const row_sharing *sharing) {
    return ek_lane() / sharing->lanes;
}

/* Run i of the lane at `place` in its row. The row may have too few runs to go round. */
static inline bool sharing_has_run(const row_sharing *sharing, uint32_t place, uint32_t i) {
    return i * sharing->lanes + place % sharing->lanes < sharing->row.count;
}

/* A lane without one decodes the last, to no effect. */
static inline uint32_t sharing_run(const row_sharing *sharing, uint32_t place, uint32_t i) {
    return sharing_has_run(sharing, place, i) ? i * sharing->lanes + place % sharing->lanes
                                              : sharing->row.count - 1;
}

/* A tile, once it is staged. */
typedef struct {
    const tile_source *source;
    uint32_t index;
    const uint8_t *shared; /* all teams' */
    uint32_t team_at;
} staged_tile;

static inline row_place sharing_row(const row_sharing *sharing, const staged_tile *tile, uint32_t visit) {
    return tile_row(tile->source, tile->index, tile->shared, tile->team_at, sharing_first_row(sharing),
                    visit * sharing->abreast);
}

/* Adds up pairs across the lanes that differ in `bit`: the lower lane gets the sum of the firsts, the upper
 * one that of the seconds. That is one shuffle for two sums. */
static inline float sum_and_share(float first, float second, uint32_t bit) {
    const bool upper = ek_lane() & bit;
    return (upper ? second : first) + ek_shuffle_xor_f32(upper ? first : second, bit);
}

/* Adds up each of `count` values, a power of two, over the lanes that differ only in the bits from `first` up
 * to, but without, `end`. While it has several, a lane keeps half at each bit: the odd ones if its bit is
 * set. */
static inline void sum_across_lanes(float *x, uint32_t count, uint32_t first, uint32_t end) {
    EK_UNROLL for (uint32_t bit = first; bit < end; bit *= 2) {
        if (count == 1) x[0] += ek_shuffle_xor_f32(x[0], bit);
        EK_UNROLL for (uint32_t i = 0; i < count / 2; i++) {
            x[i] = sum_and_share(x[2 * i], x[2 * i + 1], bit);
        }
        count = max_u32(count / 2, 1);
    }
}

/* ---- Teams */

/* Without subgroups, teams that go their own ways need a workgroup each. */
static inline uint32_t sharing_teams(uint32_t teams) {
    return ek_target(EK_SUBGROUPS) ? teams : 1;
}

/* The workgroups that keep a compute unit busy. */
static inline ek_int sharing_groups_per_unit(void) {
    return ek_target(EK_SUBGROUPS) ? 1 : 8;
}

/* As many of `wanted` teams as the device has room for. */
static inline ek_int plan_teams(ek_int wanted, ek_int common_bytes, ek_int team_bytes) {
    if (!ek_target(EK_SUBGROUPS)) return 1;
    const ek_int by_memory = (ek_device(EK_MAX_SHARED) - common_bytes) / team_bytes;
    const ek_int by_lanes =
        min_int(ek_device(EK_MAX_LANES), ek_target(EK_LANE_LIMIT)) / ek_target(EK_TEAM_WIDTH);
    return max_int(1, min_int(ek_tunable("teams", wanted), min_int(by_memory, by_lanes)));
}

/* Some software drivers stop a lane's loops, all told, after so many trips. They count one for each inner
 * loop that a tile skips, so a tile is allowed eight. */
static inline void plan_trips(ek_int n_tokens, ek_int tokens_per_trip) {
    const ek_int most = min_int(ek_device(EK_MAX_LOOP_TRIPS) / 8, CACHE_MAX_TOKENS) * tokens_per_trip;
    ek_require(n_tokens <= most,
               "n_tokens is {}; this device's limit of {} loop trips allows {} in this shape", n_tokens,
               ek_device(EK_MAX_LOOP_TRIPS), most);
}

/* Dense rows of some lengths would all start on the same few banks. */
static inline bool plan_dense(const cache_layout *cache, uint32_t row_bytes) {
    return sharing_is_lavish() && row_bytes % 64 != 0 && cache->row_stride == row_bytes;
}

/* Completes a split, given its teams and the tokens in a tile. */
static inline work_split plan_split(const cache_counts *n, uint32_t tile_tokens, work_split split) {
    const ek_int group_tokens = split.teams / split.kv_heads * tile_tokens;
    split.most = plan_most_splits(n, split.rows, split.kv_heads * sharing_groups_per_unit());
    /* With few turns, the fewest splits that need no more of them finish as soon, and leave less to merge. */
    const ek_int shares = max_int(1, ceil_div(n->n_tokens, group_tokens)),
                 turns = ceil_div(shares, split.most);
    split.count = turns <= SHARING_FEW_TURNS ? ceil_div(shares, turns) : split.most;
    plan_trips(n->n_tokens, split.count * group_tokens);
    return split;
}

#endif
