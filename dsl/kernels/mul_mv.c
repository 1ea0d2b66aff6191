/* mul_mv: a quantised matrix times a few columns.
 *
 * A workgroup takes consecutive tiles of rows. Its teams stand `abreast` on neighbouring strips of those rows
 * (strips.h), and in `streams` that take the tiles in turn. Each team has its own staging area, and its next
 * tile is in flight while it decodes the present one. Rows with more strips than stand abreast take several
 * *passes*. The products gather in shared memory, and y is written once, at the end: a store among the
 * barriers would make each of them a fence, which waits for the loads in flight. */
#include "lib/pipeline.h"
#include "lib/product_plan.h"
#include "lib/serial_matrix.h"
#include "lib/strips.h"

enum {
    MUL_MV_MAX_COLUMNS = 8,
    TEAM_ROWS = 128, /* whose products a team has room for; half as many with several columns */
    MOST_STAGES = 4,
};

/* ---- How the work is shared out */

typedef struct {
    uint32_t abreast, streams;
    uint32_t reciprocal; /* of abreast, in units of 2^-16: a division would delay the first loads */
    uint32_t group_tiles;
} product_split;

static bool shared_is_plentiful(void) {
    return ek_target(EK_SHARED_LIMIT) > 96 * 1024;
}

static uint32_t team_most_tiles(const strip_schedule *s) {
    return max_u32(1, (shared_is_plentiful() ? 2 : 1) * TEAM_ROWS / min_u32(s->columns, 2) / s->rows);
}

static tile_shape product_tile_shape(const strip_schedule *s) {
    /* The nearest cache is the same memory as the shared one, which tables and shuffles keep busy. */
    const bool cached = pipeline_is_async() && ek_choice("cached", s->how.kind < LOOKUP_SHUFFLE, 2);
    return (tile_shape){s->rows, s->bytes, min_u32(s->block.format->alignment, CHUNK), false, 1, 1,
                        cached,  false};
}

static uint32_t product_tile_bytes(const strip_schedule *s) {
    const tile_shape shape = product_tile_shape(s);
    return tile_shared_bytes(&shape);
}

/* Where memory is plentiful, there is room for a strip of the columns for every team. */
static uint32_t team_columns_bytes(const strip_schedule *s) {
    return round_up_u32(strip_columns_bytes(s) / (shared_is_plentiful() ? 1 : 2), CHUNK);
}

/* What a team needs throughout. Tiles are staged at [stage][team]. Before that, the columns pass through the
 * same memory, except for a first stage that asynchronous copies are already filling. */
typedef struct {
    const strip_schedule *s;
    const product_layout *layout;
    const product_split *split;
    uint32_t first_tile, end_tile; /* of the workgroup */
    uint32_t stream, strip;        /* of the team; the strip counts from the pass's first */
    uint32_t stages, stage_bytes;
    uint8_t *staged;
    float *products; /* shared: [tile of the workgroup][strip abreast][column][row] */
} product_team;

/* Keeps a driver from fetching an argument, and redoing all that follows from it, for every tile. */
static uint32_t kept(uint32_t argument) {
    return sharing_is_lavish() ? ek_team_uniform_u32(computed_once(argument)) : argument;
}

/* ---- A team's tiles, on their way */

typedef struct {
    tile_source source;
    uint32_t tile;  /* the next one to multiply */
    uint32_t at;    /* where it is staged */
    ek_u32x4 *held; /* without asynchronous copies */
} tile_queue;

/* The `blocks` from block `first` of each row. With `steady`, all rows are aligned alike. */
static tile_source product_source(const product_team *t, const tile_shape *shape, const uint8_t *matrix,
                                  uint32_t first, uint32_t blocks, bool steady) {
    const uint32_t begin = ek_misalignment(matrix), aligned = ~(shape->alignment - 1);
    return (tile_source){.shape = shape,
                         .memory = matrix - begin,
                         .begin = kept(begin),
                         .end = kept(begin + t->layout->extent),
                         .first = kept(begin + first * t->s->block.bytes) & aligned,
                         .stride = kept(t->layout->row_stride) & (steady ? ~(CHUNK - 1u) : aligned),
                         .n_rows = kept(t->layout->n_rows),
                         .row_bytes = blocks * t->s->block.bytes};
}

/* Sends for the tile that comes `later` turns after the next one, and is to be staged at `at`. */
static void queue_send(const product_team *t, const tile_queue *q, uint32_t later, uint32_t at) {
    const uint32_t tile = q->tile + later * t->split->streams;
    if (pipeline_is_async())
        tile_copy_async(&q->source, tile, tile < t->end_tile, t->staged, at);
    else if (tile < t->end_tile)
        tile_request(&q->source, tile, q->held);
}

/* ---- Multiplying */

static float *tile_products(const product_team *t, uint32_t tile, uint32_t strip) {
    return t->products + ((tile - t->first_tile) * t->split->abreast + strip) * strip_products(t->s);
}

/* The first tile has been sent for. */
static void multiply_tiles(const product_team *t, const strip_lane *lane, tile_queue *q, bool adds) {
    const uint32_t last_stage = (t->stages - 1) * t->stage_bytes;
    for (uint32_t stage = 1; stage < t->stages; stage++)
        queue_send(t, q, stage, q->at + stage * t->stage_bytes);
    for (; q->tile < t->end_tile; q->tile += t->split->streams) {
        tile_arrive(&q->source, q->tile, t->stages, q->held, t->staged + q->at);
        if (!pipeline_is_async()) queue_send(t, q, 1, q->at);
        strip_multiply(lane, &(staged_tile){&q->source, q->tile, t->staged, q->at}, adds,
                       tile_products(t, q->tile, t->strip));
        if (!pipeline_is_async()) continue;
        ek_team_barrier();
        queue_send(t, q, t->stages, q->at);
        q->at = q->at < last_stage ? q->at + t->stage_bytes : q->at - last_stage;
    }
}

/* The pass that follows `done` blocks of each row. */
static void multiply_pass(const product_team *t, const decoder *d, uint32_t done, bool steady,
                          const uint8_t *matrix, const float *x) {
    const strip_schedule *s = t->s;
    const uint32_t blocks = min_u32(t->split->abreast * s->blocks, t->layout->row_blocks - done),
                   before = t->strip * s->blocks;
    const bool works = before < blocks && t->stream < t->split->streams;
    const tile_shape shape = product_tile_shape(s);
    float slice[slice_floats(s)];
    ek_f32x4 held_columns[columns_vectors(s)];
    ek_u32x4 held[tile_rounds(&shape)];
    strip_lane lane = {s, d, slice, works ? min_u32(s->blocks, blocks - before) : 0, {0}};
    const strip_columns columns = {.x = x,
                                   .column_stride = t->layout->x_column_stride,
                                   .first_column = ek_group_id(1) * s->columns,
                                   .n_columns = t->layout->n_columns,
                                   .first = done * s->block.values,
                                   .count = blocks * s->block.values,
                                   .shared =
                                       (float *)(t->staged + (pipeline_is_async() ? t->stage_bytes : 0)),
                                   .shared_stride = t->split->abreast * strip_column_floats(s)};

    /* The columns are requested first, or they would queue behind the matrix. */
    columns_request(s, &columns, 0, held_columns);
    tile_queue q = {product_source(t, &shape, matrix, done + before, lane.blocks, steady),
                    works ? t->first_tile + t->stream : t->end_tile, ek_team_id() * product_tile_bytes(s),
                    held};
    queue_send(t, &q, 0, q.at);
    columns_publish(s, &columns, held_columns);
    if (done == 0) decoder_publish(d);
    ek_barrier();
    if (done == 0) decoder_build(d);
    slice_take(&lane, &columns, t->strip);
    ek_barrier();
    multiply_tiles(t, &lane, &q, done > 0);
    ek_barrier();
}

/* Adds up the strips. */
static void store_products(const product_team *t, float *y) {
    const uint32_t count = strip_products(t->s), rows = t->s->rows;
    const uint32_t strips = t->layout->row_blocks ? t->split->abreast : 0;
    for (uint32_t i = ek_local_id(); i < (t->end_tile - t->first_tile) * count; i += ek_local_size()) {
        const uint32_t tile = t->first_tile + i / count, row = tile * rows + i % rows,
                       column = ek_group_id(1) * t->s->columns + i % count / rows;
        if (row >= t->layout->n_rows || column >= t->layout->n_columns) continue;
        float sum = 0.0f;
        for (uint32_t strip = 0; strip < strips; strip++)
            sum += tile_products(t, tile, strip)[i % count];
        y[column * t->layout->y_column_stride + row] = sum;
    }
}

/* `steady` and `one_pass` are promises that spare the common shapes some instructions. */
EK_KERNEL multiply_strips(EK_CONST const ek_format *format, EK_CONST uint32_t tile_columns,
                          const uint8_t *matrix, const uint8_t *params, const float *x, float *y,
                          product_layout layout, product_split split, EK_SPEC(4) uint32_t teams,
                          EK_SPEC(1) uint32_t stages, EK_SPEC(0) uint32_t steady,
                          EK_SPEC(0) uint32_t one_pass) {
    ek_workgroup_of_teams(sharing_teams(teams), ek_target(EK_TEAM_WIDTH));
    if (!pipeline_is_async()) stages = 1;
    const strip_schedule s = strip_schedule_of(format, tile_columns);
    const uint32_t stage_bytes = ek_team_count() * product_tile_bytes(&s),
                   columns_bytes = max_u32(strip_columns_bytes(&s), ek_team_count() * team_columns_bytes(&s));
    EK_SHARED float table[lookup_table_room(&s.how)], levels[lookup_levels_room(&s.how)];
    EK_SHARED float products[ek_team_count() * team_most_tiles(&s) * strip_products(&s)];
    EK_SHARED uint8_t
        staged[max_u32(stages * stage_bytes, (pipeline_is_async() ? stage_bytes : 0) + columns_bytes)];

    const uint32_t first_tile = ek_group_id(0) * split.group_tiles,
                   stream = ek_team_id() * split.reciprocal >> 16;
    const product_team t = {.s = &s,
                            .layout = &layout,
                            .split = &split,
                            .first_tile = first_tile,
                            .end_tile =
                                min_u32(first_tile + split.group_tiles, ceil_div_u32(layout.n_rows, s.rows)),
                            .stream = stream,
                            .strip = ek_team_id() - stream * split.abreast,
                            .stages = stages,
                            .stage_bytes = stage_bytes,
                            .staged = staged,
                            .products = products};
    const decoder d = decoder_request(&s.block, &s.how, params, levels, table);
    for (uint32_t done = 0; done < layout.row_blocks; done += split.abreast * s.blocks) {
        multiply_pass(&t, &d, done, steady, matrix, x);
        if (one_pass) break;
    }
    store_products(&t, y);
}

/* ---- The plan */

/* Some software drivers stop a lane's loops, all told, after so many trips. Returns the most tiles that a
 * workgroup may take, at a generous count of the loops in a pass and in a tile. */
static ek_int plan_most_tiles(const strip_schedule *s, ek_int passes, ek_int abreast) {
    const ek_int limit = min_int(ek_device(EK_MAX_LOOP_TRIPS), INT64_C(1) << 48);
    const ek_int pass_trips = 8 + s->values / ek_target(EK_TEAM_WIDTH), tile_trips = 8 + abreast;
    const ek_int most = (limit / 2 / passes - pass_trips) / tile_trips;
    ek_require(most > 0, "row_length is too long for this device's limit of {} loop trips", limit);
    return max_int(1, most);
}

static void plan_strips(const ek_format *format, uint32_t tile_columns, const uint8_t *matrix,
                        const uint8_t *params, const float *x, float *y, const product_counts *n,
                        product_layout layout, ek_int row_stride) {
    const strip_schedule s = strip_schedule_of(format, tile_columns);
    report_lookup("matrix", &s.block, &s.how);
    const ek_int stages = pipeline_is_async() ? max_int(1, min_int(ek_tunable("stages", 2), MOST_STAGES)) : 1;
    const ek_int tile_bytes = product_tile_bytes(&s), early_bytes = pipeline_is_async() ? tile_bytes : 0;
    const ek_int team_bytes = max_int(stages * tile_bytes, early_bytes + team_columns_bytes(&s));
    const ek_int teams = plan_teams(16, lookup_shared_bytes(&s.how),
                                    team_bytes + 4 * team_most_tiles(&s) * strip_products(&s));
    const ek_int strips = max_int(1, ceil_div(n->row_blocks, s.blocks));
    const ek_int room = min_int(teams, teams * (team_bytes - early_bytes) / strip_columns_bytes(&s));
    const ek_int passes = ceil_div(strips, max_int(1, min_int(room, ek_tunable("abreast", room))));
    const ek_int abreast = ceil_div(strips, passes), tiles = ceil_div(n->n_rows, s.rows);

    /* As few workgroups as will do, since each has to fetch the columns, and in whole waves. */
    const ek_int wave =
        ek_device(EK_COMPUTE_UNITS) * max_int(1, ek_tunable("unit_groups", sharing_groups_per_unit()));
    const ek_int streams = teams / abreast;
    const ek_int most = min_int(streams * team_most_tiles(&s), plan_most_tiles(&s, passes, abreast));
    const ek_int waves = max_int(1, ceil_div(tiles, wave * most));
    const ek_int group_tiles = max_int(1, ceil_div(tiles, wave * waves));
    ek_grid(ceil_div(tiles, group_tiles), ceil_div(n->n_columns, tile_columns), 1);
    const product_split split = {(uint32_t)abreast, (uint32_t)streams, (uint32_t)ceil_div(1 << 16, abreast),
                                 (uint32_t)group_tiles};
    multiply_strips(format, tile_columns, matrix, params, x, y, layout, split, (uint32_t)teams,
                    (uint32_t)stages, sharing_is_lavish() && row_stride % CHUNK == 0,
                    sharing_is_lavish() && passes == 1);
}

EK_OPERATOR mul_mv(EK_CONST const ek_format *format, EK_CONST EK_DEFAULT(EK_NATURAL) ek_basis basis,
                   EK_CONST EK_DEFAULT(1) uint32_t tile_columns, const uint8_t *matrix, const uint8_t *params,
                   const float *x, float *y, ek_int n_rows, ek_int row_length, ek_int n_columns,
                   ek_int row_stride, ek_int x_column_stride, ek_int y_column_stride) {
    ek_require(tile_columns == 1 || tile_columns == 2 || tile_columns == 4 || tile_columns == 8,
               "tile_columns is {}; it must be 1, 2, 4 or 8", tile_columns);
    n_columns = ek_or_default(n_columns, 1);
    ek_require(n_columns >= 0 && n_columns <= MUL_MV_MAX_COLUMNS, "n_columns is {}; it must be from 0 to {}",
               n_columns, MUL_MV_MAX_COLUMNS);
    const product_operands p = plan_product(format, basis, matrix, params, x, y, n_rows, row_length,
                                            n_columns, row_stride, x_column_stride, y_column_stride);
    if (serial_is_chosen())
        plan_serial_product(format, tile_columns, matrix, params, p.x, y, &p.n, p.layout);
    else
        plan_strips(format, tile_columns, matrix, params, p.x, y, &p.n, p.layout, p.row_stride);
}
