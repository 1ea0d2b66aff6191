/* mul_mv's kernel for GPUs, in binary32, with split-K inside the workgroup.
 *
 * A workgroup takes consecutive tiles of rows. Its teams form a grid: across it they take neighbouring slices
 * of the same rows (tile/product/dot_layout.h), and down it they form *streams* that take the tiles in turn.
 * Each team stages its own tiles, and the next is in flight while it decodes the present one. Rows with more
 * slices than the grid is wide take several *passes*. Partial sums gather in shared memory, and y is written
 * once, at the end, because a global store between the barriers would make each of them wait for the loads in
 * flight. */
#ifndef EK_KERNELS_MUL_MV_FMA_H
#define EK_KERNELS_MUL_MV_FMA_H

#include "tile/decode/report.h"
#include "tile/load/async.h"
#include "tile/product/dot_fma.h"
#include "tile/rows/matrix.h"

enum {
    TEAM_ROWS = 128, /* the rows whose partial sums a team can keep; half as many with several columns */
    MOST_STAGES = 4,
};

/* ---- How the work is shared out */

typedef struct {
    uint32_t slices, streams;
    uint32_t reciprocal; /* 1 / slices, in units of 2^-16: a division would delay the first loads */
    uint32_t group_tiles;
} product_split;

static inline uint32_t team_most_tiles(const slice_schedule *s) {
    return max_u32(1, (target_has_large_shared() ? 2 : 1) * TEAM_ROWS / min_u32(s->columns, 2) / s->rows);
}

static inline tile_shape product_tile_shape(const slice_schedule *s) {
    /* L1 and shared memory are the same hardware, so copies bypass L1 where tables or shuffles keep that
     * busy. */
    const bool cached = target_copies_async() && ek_choice("cached", s->how.kind < LOOKUP_SHUFFLE, 2);
    return (tile_shape){s->rows, s->bytes, min_u32(s->block.format->alignment, CHUNK), false, 1, 1,
                        cached,  false};
}

static inline uint32_t product_tile_bytes(const slice_schedule *s) {
    const tile_shape shape = product_tile_shape(s);
    return tile_shared_bytes(&shape);
}

/* A team's share of the shared bytes for the columns. With much shared memory, each team can have its own
 * slice. */
static inline uint32_t team_columns_bytes(const slice_schedule *s) {
    return round_up_u32(slice_columns_bytes(s) / (target_has_large_shared() ? 1 : 2), CHUNK);
}

/* A team's constants. Tiles are staged at [stage][team]. Before that, the columns pass through the same
 * memory, except for a first stage that asynchronous copies are already filling. */
typedef struct {
    const slice_schedule *s;
    const product_layout *layout;
    const product_split *split;
    uint32_t first_tile, end_tile; /* of the workgroup */
    uint32_t stream, slice;        /* of the team; the slice counts from the pass's first */
    uint32_t stages, stage_bytes;
    uint8_t *staged;
    float *products; /* shared: [tile of the workgroup][slice][column][row] */
} product_team;

/* ---- A team's pipeline */

typedef struct {
    tile_source source;
    uint32_t tile;        /* the next tile to multiply */
    uint32_t at;          /* where that tile is staged */
    ek_u32x4 *prefetched; /* the next tile's chunks, where there are no asynchronous copies */
} slice_pipeline;

/* Describes `blocks` blocks of each row, from block `first` on. `aligned_rows` promises that the stride is a
 * multiple of 16. */
static inline tile_source product_source(const product_team *t, const tile_shape *shape,
                                         const uint8_t *matrix, uint32_t first, uint32_t blocks,
                                         bool aligned_rows) {
    const uint32_t begin = ek_misalignment(matrix), aligned = ~(shape->alignment - 1);
    const strided_rows rows = {.memory = matrix - begin,
                               .begin = pinned(begin),
                               .end = pinned(begin + t->layout->extent),
                               .first = pinned(begin + first * t->s->block.bytes) & aligned,
                               .stride =
                                   pinned(t->layout->row_stride) & (aligned_rows ? ~(CHUNK - 1u) : aligned),
                               .count = pinned(t->layout->n_rows)};
    return (tile_source){shape, rows, blocks * t->s->block.bytes};
}

/* Starts to load the tile that comes `later` turns after the next one. It is to be staged at `at`. */
static inline void pipeline_fetch(const product_team *t, const slice_pipeline *q, uint32_t later,
                                  uint32_t at) {
    const uint32_t tile = q->tile + later * t->split->streams;
    if (target_copies_async())
        tile_copy_async(&q->source, tile, tile < t->end_tile, t->staged, at);
    else if (tile < t->end_tile)
        tile_fetch(&q->source, tile, q->prefetched);
}

/* ---- Multiplying */

static inline float *tile_products(const product_team *t, uint32_t tile, uint32_t slice) {
    return t->products + ((tile - t->first_tile) * t->split->slices + slice) * slice_products(t->s);
}

/* The main loop. The caller has already started to load the first tile. */
static inline void multiply_tiles(const product_team *t, const slice_lane *lane, slice_pipeline *q,
                                  bool adds) {
    const uint32_t last_stage = (t->stages - 1) * t->stage_bytes;
    for (uint32_t stage = 1; stage < t->stages; stage++)
        pipeline_fetch(t, q, stage, q->at + stage * t->stage_bytes);
    for (; q->tile < t->end_tile; q->tile += t->split->streams) {
        tile_wait(&q->source, q->tile, t->stages, q->prefetched, t->staged + q->at);
        if (!target_copies_async()) pipeline_fetch(t, q, 1, q->at);
        slice_multiply(lane, &(staged_tile){&q->source, q->tile, t->staged, q->at}, adds,
                       tile_products(t, q->tile, t->slice));
        if (!target_copies_async()) continue;
        ek_team_barrier();
        pipeline_fetch(t, q, t->stages, q->at);
        q->at = q->at < last_stage ? q->at + t->stage_bytes : q->at - last_stage;
    }
}

/* Runs the pass that starts at block `done` of each row. */
static inline void multiply_pass(const product_team *t, const decoder *d, uint32_t done, bool aligned_rows,
                                 const uint8_t *matrix, const float *x) {
    const slice_schedule *s = t->s;
    const uint32_t blocks = min_u32(t->split->slices * s->blocks, t->layout->row_blocks - done),
                   before = t->slice * s->blocks;
    const bool works = before < blocks && t->stream < t->split->streams;
    const tile_shape shape = product_tile_shape(s);
    float fragment[fragment_floats(s)];
    ek_f32x4 next_columns[columns_vectors(s)];
    ek_u32x4 prefetched[tile_rounds(&shape)];
    slice_lane lane = {s, d, fragment, works ? min_u32(s->blocks, blocks - before) : 0, {0}};
    const slice_columns columns = {.x = x,
                                   .column_stride = t->layout->x_column_stride,
                                   .first_column = ek_group_id(1) * s->columns,
                                   .n_columns = t->layout->n_columns,
                                   .first = done * s->block.values,
                                   .count = blocks * s->block.values,
                                   .shared =
                                       (float *)(t->staged + (target_copies_async() ? t->stage_bytes : 0)),
                                   .shared_stride = t->split->slices * slice_column_floats(s)};

    /* The columns are loaded first, or their loads would queue behind those of the matrix. */
    columns_fetch(s, &columns, 0, next_columns);
    slice_pipeline q = {product_source(t, &shape, matrix, done + before, lane.blocks, aligned_rows),
                        works ? t->first_tile + t->stream : t->end_tile, ek_team_id() * product_tile_bytes(s),
                        prefetched};
    pipeline_fetch(t, &q, 0, q.at);
    columns_store_all(s, &columns, next_columns);
    if (done == 0) decoder_store_levels(d);
    ek_barrier();
    if (done == 0) decoder_build_table(d);
    fragment_load(&lane, &columns, t->slice);
    ek_barrier();
    multiply_tiles(t, &lane, &q, done > 0);
    ek_barrier();
}

/* The epilogue: adds up the slices' partial sums, and writes y. */
static inline void store_products(const product_team *t, float *y) {
    const uint32_t count = slice_products(t->s), rows = t->s->rows;
    const uint32_t n_slices = t->layout->row_blocks ? t->split->slices : 0;
    for (uint32_t i = ek_local_id(); i < (t->end_tile - t->first_tile) * count; i += ek_local_size()) {
        const uint32_t tile = t->first_tile + i / count, row = tile * rows + i % rows,
                       column = ek_group_id(1) * t->s->columns + i % count / rows;
        if (row >= t->layout->n_rows || column >= t->layout->n_columns) continue;
        float sum = 0.0f;
        for (uint32_t slice = 0; slice < n_slices; slice++)
            sum += tile_products(t, tile, slice)[i % count];
        y[column * t->layout->y_column_stride + row] = sum;
    }
}

/* `aligned_rows` and `one_pass` are promises that spare the common shapes some instructions. */
EK_KERNEL mul_mv_fma(EK_CONST const ek_format *format, EK_CONST uint32_t tile_columns, const uint8_t *matrix,
                     const uint8_t *params, const float *x, float *y, product_layout layout,
                     product_split split, EK_SPEC(4) uint32_t teams, EK_SPEC(1) uint32_t stages,
                     EK_SPEC(0) uint32_t aligned_rows, EK_SPEC(0) uint32_t one_pass) {
    ek_workgroup_of_teams(workgroup_teams(teams), ek_target(EK_TEAM_WIDTH));
    if (!target_copies_async()) stages = 1;
    const slice_schedule s = slice_schedule_of(format, tile_columns);
    const uint32_t stage_bytes = ek_team_count() * product_tile_bytes(&s),
                   columns_bytes = max_u32(slice_columns_bytes(&s), ek_team_count() * team_columns_bytes(&s));
    EK_SHARED float table[lookup_table_floats(&s.how)], levels[lookup_levels_floats(&s.how)];
    EK_SHARED float products[ek_team_count() * team_most_tiles(&s) * slice_products(&s)];
    EK_SHARED uint8_t
        staged[max_u32(stages * stage_bytes, (target_copies_async() ? stage_bytes : 0) + columns_bytes)];

    const uint32_t first_tile = ek_group_id(0) * split.group_tiles,
                   stream = ek_team_id() * split.reciprocal >> 16;
    const product_team t = {.s = &s,
                            .layout = &layout,
                            .split = &split,
                            .first_tile = first_tile,
                            .end_tile =
                                min_u32(first_tile + split.group_tiles, ceil_div_u32(layout.n_rows, s.rows)),
                            .stream = stream,
                            .slice = ek_team_id() - stream * split.slices,
                            .stages = stages,
                            .stage_bytes = stage_bytes,
                            .staged = staged,
                            .products = products};
    const decoder d = decoder_begin(&s.block, &s.how, params, levels, table);
    for (uint32_t done = 0; done < layout.row_blocks; done += split.slices * s.blocks) {
        multiply_pass(&t, &d, done, aligned_rows, matrix, x);
        if (one_pass) break;
    }
    store_products(&t, y);
}

/* ---- The plan */

/* Some software drivers limit the total trips of a lane's loops. Returns the most tiles that a workgroup may
 * take under that limit, at a generous count of the loops in a pass and in a tile. */
static inline ek_int plan_most_tiles(const slice_schedule *s, ek_int passes, ek_int slices) {
    const ek_int limit = min_int(ek_device(EK_MAX_LOOP_TRIPS), INT64_C(1) << 48);
    const ek_int pass_trips = 8 + s->values / ek_target(EK_TEAM_WIDTH), tile_trips = 8 + slices;
    const ek_int most = (limit / 2 / passes - pass_trips) / tile_trips;
    ek_require(most > 0, "row_length is too long for this device's limit of {} loop trips", limit);
    return max_int(1, most);
}

static inline void plan_mul_mv_fma(const ek_format *format, uint32_t tile_columns, const uint8_t *matrix,
                                   const uint8_t *params, const float *x, float *y, const product_counts *n,
                                   product_layout layout, ek_int row_stride) {
    const slice_schedule s = slice_schedule_of(format, tile_columns);
    report_lookup("matrix", &s.block, &s.how);
    const ek_int stages =
        target_copies_async() ? max_int(1, min_int(ek_tunable("stages", 2), MOST_STAGES)) : 1;
    const ek_int tile_bytes = product_tile_bytes(&s), early_bytes = target_copies_async() ? tile_bytes : 0;
    const ek_int team_bytes = max_int(stages * tile_bytes, early_bytes + team_columns_bytes(&s));
    const ek_int teams = plan_teams(16, lookup_shared_bytes(&s.how),
                                    team_bytes + 4 * team_most_tiles(&s) * slice_products(&s));
    const ek_int n_slices = max_int(1, ceil_div(n->row_blocks, s.blocks));
    const ek_int fitting = min_int(teams, teams * (team_bytes - early_bytes) / slice_columns_bytes(&s));
    const ek_int passes = ceil_div(n_slices, max_int(1, min_int(fitting, ek_tunable("abreast", fitting))));
    const ek_int slices = ceil_div(n_slices, passes), tiles = ceil_div(n->n_rows, s.rows);

    /* Every workgroup has to load the columns, so launch as few as will do, in whole waves. */
    const ek_int wave =
        ek_device(EK_COMPUTE_UNITS) * max_int(1, ek_tunable("unit_groups", workgroups_per_unit()));
    const ek_int streams = teams / slices;
    const ek_int most = min_int(streams * team_most_tiles(&s), plan_most_tiles(&s, passes, slices));
    const ek_int waves = max_int(1, ceil_div(tiles, wave * most));
    const ek_int group_tiles = max_int(1, ceil_div(tiles, wave * waves));
    ek_grid(ceil_div(tiles, group_tiles), ceil_div(n->n_columns, tile_columns), 1);
    const product_split split = {(uint32_t)slices, (uint32_t)streams, (uint32_t)ceil_div(1 << 16, slices),
                                 (uint32_t)group_tiles};
    mul_mv_fma(format, tile_columns, matrix, params, x, y, layout, split, (uint32_t)teams, (uint32_t)stages,
               target_has_warps() && row_stride % CHUNK == 0, target_has_warps() && passes == 1);
}

#endif
