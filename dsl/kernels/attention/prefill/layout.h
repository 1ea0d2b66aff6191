/* The sizes of prefill attention's tiles, and where they lie in shared memory and in scratch. */
#ifndef EK_KERNELS_ATTENTION_PREFILL_LAYOUT_H
#define EK_KERNELS_ATTENTION_PREFILL_LAYOUT_H

#include "kernels/attention/logits.h"
#include "tile/product/halves_mma.h"

enum {
    PREFILL_TEAMS = 8, /* that multiply. With warpgroups, as many more load. */
    PREFILL_MOST_ROWS = PREFILL_TEAMS * MMA_ROWS,
    PREFILL_MOST_COLUMNS = 256,      /* of the output, for a team */
    PREFILL_MOST_TOKENS = 64,        /* in a tile */
    PREFILL_HELD_STEPS = 8,          /* the longest queries that stay in registers */
    PREFILL_SECTIONS = 512,          /* see survey.h */
    PREFILL_SMALL_ARRAYS = 9 * 1024, /* a bound on the shared bytes that the schedule does not count */
    PREFILL_KEEPING_SHARED = 195 * 1024,
    PREFILL_MMA_SHARED = 99 * 1024, /* what every CUDA device with mma allows */
};

/* An instance's constants, and what a call adds to them. */
typedef struct {
    attention_shape shape;
    ek_basis out_basis;
    bool latent; /* whether a value is the start of its key */
    bool warpgroups;
} prefill_shape;

/* ---- Known at generation */

typedef struct {
    prefill_shape given;
    half_schedule k, v;      /* the same, if latent */
    uint32_t tokens, values; /* in a tile; and the stored ones in a row of the output */
    /* For long heads there are 2, and two teams share each 16 rows. Each takes half of the output's columns
     * and, with warpgroups, half of a score's terms. */
    uint32_t parts;
    uint32_t rows; /* the query rows of a workgroup */
    /* The positions of a value and the steps of a score that a team takes; and those of all parts, with
     * padding. */
    uint32_t columns, steps, all_columns, all_steps;
    bool held; /* whether the queries stay in registers, and not in scratch */
    /* Queries and outputs pass through the tiles' memory as floats, so many rows at a time. */
    uint32_t pass_rows;
    uint32_t shared_bytes; /* 0 if nothing fits */
} prefill_schedule;

static inline uint32_t prefill_teams(const prefill_schedule *s) {
    return s->given.warpgroups ? 2 * PREFILL_TEAMS : PREFILL_TEAMS;
}

static inline bool prefill_shares_scores(const prefill_schedule *s) {
    return s->parts > 1 && s->given.warpgroups;
}

/* Rounded queries leave no room in the error for rounded keys or values. The survey does not follow pages. */
static inline bool prefill_may_round(const prefill_shape *given) {
    return format_is_binary16(given->shape.k_format) && format_is_binary16(given->shape.v_format) &&
           given->shape.k_head_dim % CHUNK_HALVES == 0 && !given->shape.page_tokens;
}

/* How rows of floats lie in shared memory. A change of basis needs them dense; otherwise they are padded
 * against bank conflicts. */
typedef struct {
    bool transformed;
    uint32_t length, pitch; /* in the caller's basis */
    uint32_t stored_pitch;
    uint32_t floats, spare_floats; /* for all of the rows */
} float_rows;

static inline float_rows float_rows_of(const ek_format *format, ek_basis basis, uint32_t natural,
                                       uint32_t rows) {
    const uint32_t length = basis_length(format, basis, natural), pitch = round_up_u32(length, WARP) + 4;
    if (basis == EK_STORED || basis_steps(format) == 0)
        return (float_rows){false, length, pitch, pitch, rows * pitch, 0};
    return (float_rows){true,
                        length,
                        length,
                        basis_length(format, EK_STORED, natural),
                        basis_floats(format, rows * natural),
                        round_up_u32(basis_spare_floats(format, rows * natural), 4)};
}

static inline float_rows prefill_query_rows(const prefill_schedule *s, uint32_t rows) {
    const attention_shape *shape = &s->given.shape;
    return float_rows_of(shape->k_format, shape->q_basis, shape->k_head_dim, rows);
}

static inline float_rows prefill_output_rows(const prefill_schedule *s) {
    return float_rows_of(s->given.shape.v_format, s->given.out_basis, s->given.shape.v_head_dim,
                         s->pass_rows);
}

/* Widening needs one query, and a record for each team. They follow the outputs. */
static inline uint32_t prefill_widening_floats(const prefill_schedule *s) {
    const float_rows query = prefill_query_rows(s, 1);
    return round_up_u32(query.floats, 4) + query.spare_floats +
           4 * prefill_teams(s) * record_vectors(s->values);
}

/* The decoded keys come first in shared memory, then the decoded values, and then the packed rows. */
static inline uint32_t prefill_key_bytes(const prefill_schedule *s) {
    return s->k.pipeline.stages * halves_stage_bytes(&s->k);
}

static inline uint32_t prefill_decoded_bytes(const prefill_schedule *s) {
    return prefill_key_bytes(s) + (s->given.latent ? 0 : s->v.pipeline.stages * halves_stage_bytes(&s->v));
}

/* Without asynchronous copies, a team stages keys and values in the same bytes in turn. */
static inline uint32_t prefill_staging_pitch(const prefill_schedule *s, const half_schedule *side) {
    return target_copies_async() ? halves_staging_bytes(side)
                                 : max_u32(halves_staging_bytes(&s->k), halves_staging_bytes(&s->v));
}

static inline uint32_t prefill_values_staged_at(const prefill_schedule *s) {
    const bool apart = target_copies_async() && !s->given.latent;
    return prefill_decoded_bytes(s) + (apart ? PREFILL_TEAMS * halves_staging_bytes(&s->k) : 0);
}

/* After the packed rows, teams that share scores exchange them. */
static inline uint32_t prefill_exchange_at(const prefill_schedule *s) {
    return prefill_values_staged_at(s) + PREFILL_TEAMS * prefill_staging_pitch(s, &s->v);
}

/* The size of the one large shared array, which holds queries, then tiles, and at last outputs. */
static inline uint32_t prefill_workspace_bytes(const prefill_schedule *s) {
    const float_rows in = prefill_query_rows(s, s->pass_rows), out = prefill_output_rows(s);
    const uint32_t floats = max_u32(in.floats + in.spare_floats,
                                    out.floats + max_u32(out.spare_floats, prefill_widening_floats(s)));
    const uint32_t scores = prefill_shares_scores(s) ? PREFILL_MOST_ROWS * s->tokens : 0;
    return max_u32(4 * floats, prefill_exchange_at(s) + 4 * scores);
}

/* Whether keys or values are copied straight to their stages. */
static inline bool prefill_copies_directly(const prefill_shape *given) {
    return halves_are_direct(given->shape.k_format) || halves_are_direct(given->shape.v_format);
}

/* The loading warpgroups take tiles in turn. Two of the stages are in use. */
static inline half_pipeline prefill_pipeline(const prefill_shape *given, uint32_t tokens, uint32_t stages) {
    const bool direct = prefill_copies_directly(given);
    if (!given->warpgroups) return (half_pipeline){tokens, PREFILL_TEAMS, 1 + direct, 1};
    return (half_pipeline){tokens, PREFILL_TEAMS / 2, stages,
                           stages >= 6 || (given->latent && !direct) ? 2 : 1};
}

static inline prefill_schedule prefill_schedule_with(const prefill_shape *given, half_pipeline pipeline,
                                                     uint32_t limit) {
    const attention_shape *shape = &given->shape;
    const uint32_t keys = basis_length(shape->k_format, EK_STORED, shape->k_head_dim),
                   values = basis_length(shape->v_format, EK_STORED, shape->v_head_dim), tables = limit / 12;
    const bool is_long = given->warpgroups ? max_u32(keys, values) > PREFILL_HELD_STEPS * MMA_DEPTH
                                           : values > PREFILL_MOST_COLUMNS;
    const uint32_t parts = is_long ? 2 : 1, unit = is_long ? LINE_HALVES : halves_unit(given->warpgroups);
    prefill_schedule s = {.given = *given,
                          .tokens = pipeline.rows,
                          .values = values,
                          .parts = parts,
                          .rows = PREFILL_MOST_ROWS / parts};
    s.k = half_schedule_of(shape->k_format, shape->k_head_dim, pipeline, true, tables);
    s.v = given->latent ? s.k : half_schedule_of(shape->v_format, shape->v_head_dim, pipeline, false, tables);
    s.all_columns = round_up_u32(values, unit);
    s.all_steps = round_up_u32(keys, unit) / MMA_DEPTH;
    s.columns = round_up_u32(s.all_columns / parts, unit);
    s.steps = prefill_shares_scores(&s) ? round_up_u32(s.all_steps / 2, LINE_STEPS) : s.all_steps;
    s.held = !ek_target(EK_TIGHT_REGISTERS) && s.steps <= PREFILL_HELD_STEPS &&
             s.columns <= PREFILL_MOST_COLUMNS / 2;
    const uint32_t others = lookup_shared_bytes(&s.k.f16.how) * (1 + halves_have_two_tables(&s.k)) +
                            lookup_shared_bytes(&s.v.f16.how) + PREFILL_SMALL_ARRAYS;
    s.pass_rows = s.rows;
    EK_UNROLL while (!given->warpgroups && s.pass_rows > MMA_ROWS &&
                     others + prefill_workspace_bytes(&s) > limit) {
        s.pass_rows /= 2;
    }
    const uint32_t bytes = others + prefill_workspace_bytes(&s);
    /* A latent value must end where the order of its key's positions starts anew. */
    const bool closed = !given->latent || format_is_binary16(shape->k_format) ||
                        values % (max_u32(s.k.row.period_runs, 1) * s.k.row.length) == 0;
    /* Queries in scratch should stay in L1, which has what shared memory leaves. */
    const uint32_t most = s.held || !given->warpgroups ? limit : PREFILL_KEEPING_SHARED;
    s.shared_bytes = bytes <= most && s.columns <= PREFILL_MOST_COLUMNS && closed ? bytes : 0;
    return s;
}

/* The first schedule that fits, with long tiles and a deep pipeline coming first. */
static inline prefill_schedule prefill_schedule_of(const prefill_shape *given) {
    static const uint32_t choices[][2] = {{64, 6}, {64, 4}, {64, 3}, {32, 6}, {32, 4},
                                          {32, 3}, {32, 2}, {16, 4}, {16, 3}, {16, 2}};
    const uint32_t limit = min_u32(ek_target(EK_SHARED_LIMIT), given->warpgroups ? ~0u : PREFILL_MMA_SHARED);
    /* Only direct copies gain by many stages. */
    const uint32_t most = !given->warpgroups ? 2 : prefill_copies_directly(given) ? 6 : 3;
    prefill_schedule s = {0};
    EK_UNROLL for (uint32_t i = 0; s.shared_bytes == 0 && i < sizeof choices / sizeof *choices; i++) {
        if (choices[i][1] <= most && (choices[i][0] == MMA_DEPTH || !ek_target(EK_TIGHT_REGISTERS)))
            s = prefill_schedule_with(given, prefill_pipeline(given, choices[i][0], choices[i][1]), limit);
    }
    return s;
}

/* The vectors of scratch in which a workgroup keeps the two parts of queries that are not held. */
static inline uint32_t prefill_query_vectors(const prefill_schedule *s) {
    return s->held ? 0
                   : (prefill_shares_scores(s) ? PREFILL_TEAMS : s->rows / MMA_ROWS) * 2 * s->steps * WARP;
}

/* ---- At run time */

/* A query_layout without what a kernel can do without, since Vulkan has room for few arguments. */
typedef struct {
    uint32_t head_stride, position_stride, batch_stride, rows, splits;
} prefill_queries;

/* A workgroup's share of the work. */
typedef struct {
    const prefill_schedule *schedule;
    query_layout queries;
    uint32_t kv_head, row_tile, split;
} prefill_work;

/* Workgroups start in the order of their numbers, and under a causal mask the last rows take longest. So
 * those of all KV heads come first. */
static inline prefill_work prefill_work_of(const prefill_schedule *s, prefill_queries given, uint32_t group) {
    const uint32_t number = folded_group_id() / ek_group_count(1);
    return (prefill_work){
        s,
        {given.head_stride, given.position_stride, given.batch_stride, group, given.rows, given.splits, 1},
        folded_group_id() % ek_group_count(1),
        (given.rows - 1) / s->rows - number / given.splits,
        number % given.splits};
}

static inline query_row prefill_row(const prefill_work *w, uint32_t i) {
    return query_row_in_head(&w->queries, w->kv_head, w->row_tile * w->schedule->rows + i);
}

static inline uint32_t prefill_real_rows(const prefill_work *w) {
    return min_u32(w->schedule->rows, w->queries.rows - w->row_tile * w->schedule->rows);
}

/* The first of a multiplying team's 16 rows, and which part of the columns it takes. */
static inline uint32_t prefill_team_row(const prefill_schedule *s) {
    return ek_team_id() * MMA_ROWS % s->rows;
}

static inline uint32_t prefill_team_part(const prefill_schedule *s) {
    return s->parts > 1 ? ek_team_id() * MMA_ROWS / s->rows : 0;
}

/* Where this team's columns and steps begin. The second part ends with the row, and so may overlap the first,
 * which then has precedence. */
static inline uint32_t prefill_first_column(const prefill_schedule *s) {
    return prefill_team_part(s) * (s->all_columns - s->columns);
}

static inline uint32_t prefill_first_step(const prefill_schedule *s) {
    return prefill_team_part(s) * (s->all_steps - s->steps);
}

/* Row `half`, 0 or 1, of this lane. */
static inline uint32_t prefill_lane_row(const prefill_schedule *s, uint32_t half) {
    return prefill_team_row(s) + half * MMA_GROUPS + ek_lane() / QUAD;
}

/* Scratch has the survey, then the queries that are not held, and then the splits' records. These give the
 * vectors of the first two. */
static inline uint32_t prefill_survey_vectors(const prefill_work *w) {
    return ek_group_count(2) * (ek_group_count(1) + ceil_div_u32(w->queries.rows, w->schedule->rows)) *
           (PREFILL_SECTIONS / 4);
}

static inline uint32_t prefill_all_query_vectors(const prefill_work *w) {
    return ek_group_count(2) * ek_group_count(1) * ek_group_count(0) * prefill_query_vectors(w->schedule);
}

#endif
