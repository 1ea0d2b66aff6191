/* Streams a matrix past a few columns on a GPU, in binary32, with split-K inside the workgroup.
 *
 * A workgroup takes consecutive tiles of rows. Its teams form a grid: across it they take neighbouring slices
 * of the same rows (tile/product/dot_layout.h), and down it they form *streams* that take the tiles in turn.
 * Each team stages its own tiles, and the next is in flight while it decodes the present one. Rows with more
 * slices than the grid is wide take several *passes*. Partial sums gather in shared memory, and y is written
 * once, at the end, because a global store between the barriers would make each of them wait for the loads in
 * flight. */
#ifndef EK_TILE_PRODUCT_DOT_STREAM_H
#define EK_TILE_PRODUCT_DOT_STREAM_H

#include "tile/decode/report.h"
#include "tile/load/async.h"
#include "tile/product/dot_int.h"
#include "tile/reduce/workgroup.h"
#include "tile/rows/matrix.h"

enum {
    TEAM_ROWS = 128, /* the rows whose partial sums a team can keep; half as many with several columns */
    MOST_STAGES = 4,
    STREAM_SPARE_BYTES = 512, /* of shared memory, for what rides along */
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

/* For each slice. */
static inline uint32_t staged_columns_bytes(const slice_schedule *s) {
    return s->integers && !s->gathers ? digits_bytes(s) : slice_columns_bytes(s);
}

/* A team's share of the shared bytes for the columns. With much shared memory, each team can have its own
 * slice. */
static inline uint32_t team_columns_bytes(const slice_schedule *s) {
    return round_up_u32(staged_columns_bytes(s) / (target_has_large_shared() ? 1 : 2), CHUNK);
}

/* What rides along. The flags are known when the pipeline is created. */
typedef struct {
    bool aligned;    /* whether the buffer and the offsets are multiples of 16 bytes */
    bool started;    /* whether stream_start has asked for the first tiles */
    bool normalises; /* whether the one column is divided by its root mean square, and multiplied by `weight`
                      */
    bool paired;     /* whether the odd tiles come from a second matrix */
    uint32_t offsets[2]; /* of the matrices in their buffer */
    const float *weight;
    float epsilon;
    const void *params; /* the format's */
} stream_extras;

/* A team's constants. Tiles are staged at [stage][team]. Before that, the columns pass through the same
 * memory, except for a first stage that asynchronous copies are already filling. */
typedef struct {
    const slice_schedule *s;
    const product_layout *layout;
    const product_split *split;
    const stream_extras *extras;
    uint32_t first_tile, end_tile; /* of the workgroup */
    uint32_t stream, slice;        /* of the team; the slice counts from the pass's first */
    uint32_t stages, stage_bytes;
    uint8_t *staged;
    float *products;               /* shared: [tile of the workgroup][slice][column][row] */
    ek_f32x4 weights[DIGIT_LOADS]; /* the lane's first ones */
    /* Only for integers, whose norm is applied to the results. */
    float *team_squares; /* shared: for each team, and then the workgroup's risk */
    float squares, risk, factor;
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
    const uint32_t begin = t->extras->aligned ? 0 : ek_misalignment(matrix),
                   aligned = ~(shape->alignment - 1);
    const uint32_t start_aligned =
        t->extras->aligned ? ~(greatest_common_divisor(t->s->bytes, CHUNK) - 1) : aligned;
    const strided_rows rows = {
        .memory = matrix - begin,
        .begin = t->extras->aligned ? 0 : pinned(begin),
        .end = pinned(begin + t->layout->extent),
        .first = pinned(begin + t->extras->offsets[0] + first * t->s->block.bytes) & start_aligned,
        .stride = pinned(t->layout->row_stride) & (aligned_rows ? ~(CHUNK - 1u) : aligned),
        .count = pinned(t->layout->n_rows)};
    return (tile_source){shape, rows, blocks * t->s->block.bytes};
}

/* Turns the number of one of the workgroup's tiles into its number in a matrix, and returns that matrix.
 * Paired matrices lie a multiple of 16 bytes apart. */
static inline tile_source tile_origin(const product_team *t, const slice_pipeline *q, uint32_t *tile) {
    tile_source source = q->source;
    if (!t->extras->paired) return source;
    source.rows.first += *tile % 2 * ((t->extras->offsets[1] - t->extras->offsets[0]) & ~(CHUNK - 1u));
    *tile /= 2;
    return source;
}

/* Starts to load the tile that comes `later` turns after the next one. It is to be staged at `at`. */
static inline void pipeline_fetch(const product_team *t, const slice_pipeline *q, uint32_t later,
                                  uint32_t at) {
    uint32_t tile = q->tile + later * t->split->streams;
    const bool exists = tile < t->end_tile;
    const tile_source source = tile_origin(t, q, &tile);
    if (target_copies_async())
        tile_copy_async(&source, tile, exists, t->staged, at);
    else if (exists)
        tile_fetch(&source, tile, q->prefetched);
}

/* ---- Multiplying */

static inline float *tile_products(const product_team *t, uint32_t tile, uint32_t slice) {
    return t->products + ((tile - t->first_tile) * t->split->slices + slice) * slice_products(t->s);
}

/* The main loop. The caller has already started to load the first tile. */
static inline void multiply_tiles(product_team *t, const slice_lane *lane, const ek_u32x4 *digits,
                                  slice_pipeline *q, bool adds) {
    const uint32_t last_stage = (t->stages - 1) * t->stage_bytes;
    for (uint32_t stage = 1; stage < t->stages; stage++)
        pipeline_fetch(t, q, stage, q->at + stage * t->stage_bytes);
    for (; q->tile < t->end_tile; q->tile += t->split->streams) {
        uint32_t tile = q->tile;
        const tile_source source = tile_origin(t, q, &tile);
        tile_wait(&source, tile, t->stages, q->prefetched, t->staged, q->at);
        if (!target_copies_async()) pipeline_fetch(t, q, 1, q->at);
        const staged_tile staged = {&source, tile, t->staged, q->at};
        if (t->s->integers)
            slice_multiply_digits(lane, digits, &staged, adds, tile_products(t, q->tile, t->slice), &t->risk);
        else
            slice_multiply(lane, &staged, adds, tile_products(t, q->tile, t->slice));
        if (!target_copies_async()) continue;
        ek_team_barrier();
        pipeline_fetch(t, q, t->stages, q->at);
        q->at = q->at < last_stage ? q->at + t->stage_bytes : q->at - last_stage;
    }
}

/* A pass takes `blocks` blocks of each row from block `done` on, of which this team has `own`. */
typedef struct {
    uint32_t done, blocks, own;
    slice_pipeline pipeline;
} stream_pass;

static inline stream_pass stream_pass_of(const product_team *t, const tile_shape *shape, uint32_t done,
                                         bool aligned_rows, const uint8_t *matrix, ek_u32x4 *prefetched) {
    const slice_schedule *s = t->s;
    const uint32_t blocks = min_u32(t->split->slices * s->blocks, t->layout->row_blocks - done),
                   before = t->slice * s->blocks;
    const bool works = before < blocks && t->stream < t->split->streams;
    const uint32_t own = works ? min_u32(s->blocks, blocks - before) : 0;
    return (stream_pass){done,
                         blocks,
                         own,
                         {product_source(t, shape, matrix, done + before, own, aligned_rows),
                          works ? t->first_tile + t->stream : t->end_tile,
                          ek_team_id() * product_tile_bytes(s), prefetched}};
}

/* Asks for the pass's first tile. That comes after the columns' loads, which would otherwise queue behind it.
 */
static inline void pass_fetch(const product_team *t, const stream_pass *pass) {
    if (!t->extras->started || pass->done > 0) pipeline_fetch(t, &pass->pipeline, 0, pass->pipeline.at);
}

static inline uint8_t *staged_columns(const product_team *t) {
    return t->staged + (target_copies_async() ? t->stage_bytes : 0);
}

static inline void pass_load_floats(const product_team *t, const stream_pass *pass, slice_lane *lane,
                                    const float *x) {
    const slice_schedule *s = t->s;
    ek_f32x4 next[2 * columns_vectors(s)];
    slice_columns columns = {.x = x,
                             .normalises = t->extras->normalises,
                             .weight = t->extras->weight,
                             .column_stride = t->layout->x_column_stride,
                             .first_column = ek_group_id(1) * s->columns,
                             .n_columns = t->layout->n_columns,
                             .first = pass->done * s->block.values,
                             .count = pass->blocks * s->block.values,
                             .shared = (float *)staged_columns(t),
                             .shared_stride = t->split->slices * slice_column_floats(s)};
    weights_fetch(s, &columns, 0, next);
    columns_fetch(s, &columns, 0, next);
    pass_fetch(t, pass);
    if (columns.normalises)
        columns.norm =
            row_norm_of(EK_RMS, x, t->layout->row_blocks * s->block.values, t->extras->epsilon, false);
    columns_store_all(s, &columns, next);
    if (pass->done == 0) decoder_store_levels(lane->decoder);
    ek_barrier();
    if (pass->done == 0) decoder_build_table(lane->decoder);
    fragment_load(lane, &columns, t->slice);
}

static inline uint32_t *workgroup_risk(const product_team *t) {
    return (uint32_t *)(t->team_squares + ek_team_count());
}

static inline void pass_load_digits(product_team *t, const stream_pass *pass, const slice_lane *lane,
                                    const float *x, ek_u32x4 *digits) {
    const slice_schedule *s = t->s;
    const bool normalises = t->extras->normalises;
    const digit_column column =
        digit_column_of(s, x, t->extras->weight, normalises, pass->done * s->block.values,
                        pass->blocks * s->block.values, t->split->slices, staged_columns(t));
    ek_f32x4 next[DIGIT_LOADS];
    digits_fetch(x, column.first, column.count, 0, next);
    if (normalises && (!t->extras->started || pass->done > 0))
        digits_fetch(column.weight, column.first, column.count, 0, t->weights);
    pass_fetch(t, pass);
    t->squares += digits_store_all(s, &column, next, t->weights);
    if (pass->done == 0) decoder_build_table(lane->decoder);
    if (normalises) {
        const float squares = ek_team_sum_f32(t->squares);
        if (ek_lane() == 0) t->team_squares[ek_team_id()] = squares;
    }
    ek_barrier();
    fragment_load_digits(lane, &column, t->slice, digits);
    if (!normalises) return;
    float squares = EMPTY_SUM;
    for (uint32_t team = 0; team < ek_team_count(); team++)
        squares += t->team_squares[team];
    const float square = squares / (float)(t->layout->row_blocks * s->block.values) + t->extras->epsilon;
    t->factor = square_is_in_range(square) ? 1.0f / sqrtf(square) : ek_bits_to_f32(0x7fc00000);
}

/* Runs the pass that starts at block `done` of each row. */
static inline void multiply_pass(product_team *t, const decoder *d, uint32_t done, bool aligned_rows,
                                 const uint8_t *matrix, const float *x) {
    const slice_schedule *s = t->s;
    const tile_shape shape = product_tile_shape(s);
    float fragment[fragment_floats(s)];
    ek_u32x4 digits[s->integers ? fragment_digit_vectors(s) : 1], prefetched[tile_rounds(&shape)];
    stream_pass pass = stream_pass_of(t, &shape, done, aligned_rows, matrix, prefetched);
    slice_lane lane = {s, d, fragment, pass.own, {0}};
    if (s->integers && !s->gathers)
        pass_load_digits(t, &pass, &lane, x, digits);
    else
        pass_load_floats(t, &pass, &lane, x);
    if (s->gathers) fragment_make_digits(&lane, digits);
    if (s->integers && done == 0 && ek_local_id() == 0) *workgroup_risk(t) = 0;
    ek_barrier();
    multiply_tiles(t, &lane, digits, &pass.pipeline, done > 0);
    if (s->integers) {
        const float risk = ek_team_sum_f32(t->risk);
        if (ek_lane() == 0) ek_atomic_max(workgroup_risk(t), ek_f32_to_bits(risk));
    }
    ek_barrier();
}

/* A kernel's specialisation constants. The last two are promises that spare the common shapes some
 * instructions. */
typedef struct {
    uint32_t teams, stages;
    bool aligned_rows, one_pass;
} stream_shape;

/* The shared memory of a workgroup, in bytes. It is one array, so that a kernel can use it for any of several
 * formats. */
typedef struct {
    uint32_t table, levels, squares, products, staged, end;
} stream_memory;

static inline stream_memory stream_memory_of(const slice_schedule *s, uint32_t teams, uint32_t stages) {
    const uint32_t stage_bytes = teams * product_tile_bytes(s),
                   columns_bytes = max_u32(staged_columns_bytes(s), teams * team_columns_bytes(s));
    stream_memory m = {.levels = s->how.table_bytes};
    m.squares = lookup_shared_bytes(&s->how);
    m.products = m.squares + (s->integers ? round_up_u32(4 * (teams + 1), CHUNK) : 0);
    m.staged = m.products + round_up_u32(4 * teams * team_most_tiles(s) * slice_products(s), CHUNK);
    m.end = m.staged + (target_copies_async() ? max_u32(stages * stage_bytes, stage_bytes + columns_bytes)
                                              : max_u32(stage_bytes, columns_bytes));
    return m;
}

/* Sets a team up as a member of workgroup `group` of those that share the matrix. */
static inline product_team product_team_of(const slice_schedule *s, const stream_shape *shape,
                                           const product_layout *layout, const product_split *split,
                                           const stream_extras *extras, uint32_t group, uint8_t *shared) {
    const stream_memory memory = stream_memory_of(s, ek_team_count(), shape->stages);
    const uint32_t first_tile = group * split->group_tiles, stream = ek_team_id() * split->reciprocal >> 16;
    return (product_team){.s = s,
                          .layout = layout,
                          .split = split,
                          .extras = extras,
                          .first_tile = first_tile,
                          .end_tile =
                              min_u32(first_tile + split->group_tiles,
                                      (extras->paired ? 2 : 1) * ceil_div_u32(layout->n_rows, s->rows)),
                          .stream = stream,
                          .slice = ek_team_id() - stream * split->slices,
                          .stages = target_copies_async() ? shape->stages : 1,
                          .stage_bytes = ek_team_count() * product_tile_bytes(s),
                          .staged = shared + memory.staged,
                          .products = (float *)(shared + memory.products),
                          .team_squares = (float *)(shared + memory.squares),
                          .factor = 1.0f};
}

/* Asks for what a kernel may load before it waits for the launch before it: the first tiles, and the norm's
 * first weights. */
static inline void stream_start(product_team *t, const stream_shape *shape, const uint8_t *matrix) {
    const tile_shape tiles = product_tile_shape(t->s);
    const stream_pass pass = stream_pass_of(t, &tiles, 0, shape->aligned_rows, matrix, NULL);
    if (t->s->integers && !t->s->gathers && t->extras->normalises)
        digits_fetch(t->extras->weight, 0, pass.blocks * t->s->block.values, 0, t->weights);
    if (target_copies_async()) pipeline_fetch(t, &pass.pipeline, 0, pass.pipeline.at);
}

/* Multiplies the workgroup's tiles. Afterwards every lane may ask for any stream_product. */
static inline void stream_multiply(product_team *t, const stream_shape *shape, const uint8_t *matrix,
                                   const float *x, uint8_t *shared) {
    const slice_schedule *s = t->s;
    const stream_memory memory = stream_memory_of(s, ek_team_count(), shape->stages);
    const decoder d = decoder_begin(&s->block, &s->how, t->extras->params, (float *)(shared + memory.levels),
                                    (float *)(shared + memory.table));
    if (costs_are_wanted()) report_cost("matrix", &d, shared + memory.staged);
    for (uint32_t done = 0; done < t->layout->row_blocks; done += t->split->slices * s->blocks) {
        multiply_pass(t, &d, done, shape->aligned_rows, matrix, x);
        if (shape->one_pass) break;
    }
}

/* Adds up the slices' partial sums of a tile's product i, which counts [column][row]. */
static inline float stream_product(const product_team *t, uint32_t tile, uint32_t i) {
    float sum = 0.0f;
    for (uint32_t slice = 0; slice < (t->layout->row_blocks ? t->split->slices : 0); slice++)
        sum += tile_products(t, tile, slice)[i];
    return sum;
}

/* ---- In plans */

/* Some software drivers limit the total trips of a lane's loops. Returns the most tiles that a workgroup may
 * take under that limit, at a generous count of the loops in a pass and in a tile. */
static inline ek_int plan_most_tiles(const slice_schedule *s, ek_int passes, ek_int slices) {
    const ek_int limit = min_int(ek_device(EK_MAX_LOOP_TRIPS), INT64_C(1) << 48);
    const ek_int pass_trips = 8 + s->values / ek_target(EK_TEAM_WIDTH), tile_trips = 8 + slices;
    const ek_int most = (limit / 2 / passes - pass_trips) / tile_trips;
    ek_require(most > 0, "row_length is too long for this device's limit of {} loop trips", limit);
    return max_int(1, most);
}

/* The teams and stages that fit the device. */
static inline stream_shape plan_stream_shape(const slice_schedule *s, ek_int wanted_teams) {
    const ek_int stages =
        target_copies_async() ? max_int(1, min_int(ek_tunable("stages", 2), MOST_STAGES)) : 1;
    const ek_int tile_bytes = product_tile_bytes(s), early_bytes = target_copies_async() ? tile_bytes : 0;
    const ek_int team_bytes = max_int(stages * tile_bytes, early_bytes + team_columns_bytes(s));
    const ek_int teams = plan_teams(wanted_teams, lookup_shared_bytes(&s->how) + STREAM_SPARE_BYTES,
                                    team_bytes + 4 * team_most_tiles(s) * slice_products(s));
    return (stream_shape){(uint32_t)teams, (uint32_t)stages, target_has_warps(), target_has_warps()};
}

/* Shares `tiles` out, in multiples of `unit`, among about `wave` workgroups or a multiple of that. It
 * withdraws the shape's promises where they do not hold. */
static inline product_split plan_stream_split(const slice_schedule *s, stream_shape *shape, ek_int row_blocks,
                                              ek_int row_stride, ek_int tiles, ek_int unit, ek_int wave) {
    const ek_int teams = shape->teams, tile_bytes = product_tile_bytes(s);
    const ek_int room = max_int((shape->stages - target_copies_async()) * tile_bytes, team_columns_bytes(s));
    const ek_int n_slices = max_int(1, ceil_div(row_blocks, s->blocks));
    const ek_int fitting = min_int(teams, teams * room / staged_columns_bytes(s));
    const ek_int passes = ceil_div(n_slices, max_int(1, min_int(fitting, ek_tunable("abreast", fitting))));
    const ek_int slices = ceil_div(n_slices, passes), streams = teams / slices;
    const ek_int most =
        max_int(1, min_int(streams * team_most_tiles(s), plan_most_tiles(s, passes, slices)) / unit);
    const ek_int waves = max_int(1, ceil_div(tiles / unit, wave * most));
    shape->aligned_rows = shape->aligned_rows && row_stride % CHUNK == 0;
    shape->one_pass = shape->one_pass && passes == 1;
    return (product_split){(uint32_t)slices, (uint32_t)streams, (uint32_t)ceil_div(1 << 16, slices),
                           (uint32_t)(unit * max_int(1, ceil_div(tiles / unit, wave * waves)))};
}

/* Every workgroup has to load the columns, so launch as few as will do: those that the device runs at once.
 */
static inline ek_int plan_stream_wave(void) {
    return ek_device(EK_COMPUTE_UNITS) * max_int(1, ek_tunable("unit_groups", workgroups_per_unit()));
}

#endif
