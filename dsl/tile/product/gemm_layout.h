/* How a GEMM on the tensor cores is laid out. All of it is known at generation.
 *
 * The quantised matrix is the A operand, so it goes from its packed bytes straight to registers. A team takes
 * 16 of its rows, and a workgroup one *panel* of columns, which all its teams read from shared memory as the
 * B operand. Along K, a team stages its rows a *tile* of whole blocks at a time, and the workgroup its panel
 * a *slab* at a time. The narrowest panels are not staged: teams read them *directly*, and so need not keep
 * in step. They can then share their rows' tiles out among several *ways*, which is split-K within a
 * workgroup.
 *
 * A sum does not care about the order of its terms. So each of a row's four lanes decodes whole runs, in the
 * order that is cheapest, and the columns are permuted to match (narrow.h). */
#ifndef EK_TILE_PRODUCT_GEMM_LAYOUT_H
#define EK_TILE_PRODUCT_GEMM_LAYOUT_H

#include "tile/decode/operands.h"
#include "tile/load/tile.h"

enum {
    GEMM_ROWS = 16,       /* of a team */
    GEMM_ROW_LANES = 4,   /* the lanes that share a row */
    GEMM_STEP = 16,       /* the depth of one matrix instruction */
    GEMM_VECTOR = 8,      /* the columns in a lane's vector of sums, and the halves in 16 bytes */
    GEMM_LANE_BYTES = 36, /* the most neighbouring bytes of a row that a lane should take */
    GEMM_LINE = 64,       /* the halves of a column that lie together for wgmma */
    GEMM_MOST_DEPTH = 1024,
    GEMM_DIRECT_COLUMNS = 32,
    GEMM_PORTABLE_SHARED = 48 * 1024,
};

/* What the order of a tile's values depends on. */
typedef struct {
    uint32_t blocks; /* in a tile */
    bool warpgroups; /* whether the products are wgmma, and not mma */
} gemm_order;

typedef struct {
    gemm_order order;
    row_runs row; /* a tile's part of a row */
    f16_lookup lookup;
    uint32_t together; /* the neighbouring runs that a lane takes */
    bool twins;
} gemm_tile;

static inline gemm_tile gemm_tile_of(const ek_format *format, gemm_order order) {
    const uint32_t stored = ek_stored_values(format),
                   wanted = 1u << log2_u32(max_u32(2, GEMM_LANE_BYTES * stored / format->bytes)),
                   lane_values = greatest_common_divisor(wanted, order.blocks * stored / GEMM_ROW_LANES),
                   longest = min_u32(lane_values, RUN_MAX_LENGTH);
    gemm_tile t = {order, row_runs_of(format, order.blocks * format->values, longest)};
    /* A pair cannot span two runs. */
    if (t.row.length == 1) t.row = slow_runs_of(format, order.blocks * format->values, longest);
    t.lookup = operand_choose(&t.row, order.warpgroups ? 32 * 1024 : 8 * 1024);
    t.together = lane_values / t.row.length;
    t.twins = t.together > 1 && runs_are_twins(&t.row);
    return t;
}

/* The i-th of the runs of lane `quarter` of a row. */
static inline uint32_t gemm_run(const gemm_tile *t, uint32_t quarter, uint32_t i) {
    return (i / t->together * GEMM_ROW_LANES + quarter) * t->together + i % t->together;
}

/* Which of a tile's values is member `e` of that lane's pair. */
static inline uint32_t gemm_value(const gemm_tile *t, uint32_t quarter, uint32_t pair, uint32_t e) {
    const uint32_t run_pairs = t->row.length / 2;
    return run_value(&t->row, gemm_run(t, quarter, pair / run_pairs),
                     pair_slot(t->lookup.pair_distance, pair % run_pairs, e));
}

/* The first block of a tile. Rather than run past its row, the last tile overlaps the one before, and the
 * columns have zeros there. */
static inline uint32_t gemm_first_block(const gemm_tile *t, uint32_t tile, uint32_t row_blocks) {
    return min_u32(tile * t->order.blocks, max_u32(row_blocks, t->order.blocks) - t->order.blocks);
}

/* ---- The schedule */

typedef struct {
    gemm_order order;
    uint32_t columns; /* of a panel */
    bool direct;
    bool shared_products;   /* whether A, too, passes through shared memory */
    uint32_t teams;         /* the most, if it is direct; 0 if the format's tiles are too large */
    uint32_t steps;         /* in a slab */
    uint32_t stages, slabs; /* the tiles and the slabs that shared memory has room for */
} gemm_schedule;

/* The bytes between a staged tile's rows. An odd number of chunks spreads them over the banks, and decoding
 * may read a word past a row. */
static inline uint32_t gemm_pitch(const ek_format *format, gemm_order order) {
    return CHUNK * (chunks_around(order.blocks * format->bytes, min_u32(format->alignment, CHUNK)) | 1);
}

/* A team's tiles. At the end, ways exchange their sums there. */
static inline uint32_t gemm_team_bytes(const ek_format *format, const gemm_schedule *s) {
    const uint32_t sums = s->direct ? 4 * GEMM_ROWS * s->columns : 0;
    return max_u32(s->stages * GEMM_ROWS * gemm_pitch(format, s->order) + CHUNK, sums);
}

/* In vectors of 16 bytes. */
static inline uint32_t gemm_slab_vectors(const gemm_schedule *s) {
    return s->columns * s->steps * GEMM_STEP / GEMM_VECTOR;
}

/* Shared products have a vector of padding in each line. */
static inline uint32_t gemm_padded(const gemm_schedule *s, uint32_t vectors) {
    return vectors + (s->shared_products ? vectors / GEMM_ROW_LANES : 0);
}

/* The vectors through which a team passes A and its sums. */
static inline uint32_t gemm_line_vectors(const gemm_schedule *s) {
    return s->shared_products ? GEMM_ROWS * EK_LINE_VECTORS : 0;
}

/* The blocks in a tile: about `bytes` bytes, and a whole number of steps for each lane's runs. */
static inline uint32_t gemm_tile_blocks(const ek_format *format, uint32_t bytes) {
    const uint32_t stored = ek_stored_values(format);
    uint32_t blocks = 0;
    EK_UNROLL for (uint32_t depth = 2 * GEMM_LINE; depth >= GEMM_LINE; depth /= 2) {
        if (blocks == 0 || blocks * format->bytes > 8 * GEMM_LANE_BYTES)
            blocks = least_common_multiple(stored, depth) / stored;
    }
    return blocks *
           max_u32(1, min_u32(bytes / (blocks * format->bytes), GEMM_MOST_DEPTH / 2 / (blocks * stored)));
}

/* The shared bytes that depend neither on the teams nor on the slabs. */
static inline uint32_t gemm_common_bytes(const ek_format *format, const gemm_schedule *s) {
    const gemm_tile tile = gemm_tile_of(format, s->order);
    return lookup_shared_bytes(&tile.lookup.how) + CHUNK * s->columns + 4 * BANKS_BYTES;
}

/* How a panel is multiplied. */
typedef enum { BY_TEAMS, BY_WARPGROUPS, BY_SHARED_PRODUCTS } gemm_product;

static inline gemm_schedule gemm_schedule_of(const ek_format *format, uint32_t columns,
                                             gemm_product product) {
    const bool warpgroups = product == BY_WARPGROUPS;
    const gemm_order order = {gemm_tile_blocks(format, ek_option("tile_bytes", 160)), warpgroups};
    const uint32_t depth = order.blocks * ek_stored_values(format);
    gemm_schedule s = {.order = order,
                       .columns = columns,
                       .direct = columns <= GEMM_DIRECT_COLUMNS,
                       .shared_products = product == BY_SHARED_PRODUCTS,
                       .slabs = 1};
    if (depth > GEMM_MOST_DEPTH) return s;
    s.steps = greatest_common_divisor(depth / GEMM_STEP, ek_option("steps", warpgroups && columns < 256 ? 8
                                                                            : s.shared_products         ? 2
                                                                                                        : 4));
    s.stages =
        warpgroups || (s.direct && target_copies_async()) ? ek_option("stages", columns == 64 ? 3 : 2) : 1;
    const uint32_t slab = s.direct ? 0 : CHUNK * gemm_padded(&s, gemm_slab_vectors(&s)),
                   least_slabs = warpgroups ? 3 : 1,
                   room = (s.stages > 1 ? ek_target(EK_SHARED_LIMIT)
                                        : min_u32(ek_target(EK_SHARED_LIMIT), GEMM_PORTABLE_SHARED)) -
                          gemm_common_bytes(format, &s);
    s.teams = s.direct ? ek_option("teams", 16 >> ek_target(EK_TIGHT_REGISTERS)) : 8;
    EK_UNROLL while (s.teams && s.teams * (gemm_team_bytes(format, &s) + CHUNK * gemm_line_vectors(&s)) +
                                        least_slabs * slab >
                                    room) {
        s.teams = warpgroups ? s.teams - 4 : s.teams / 2;
    }
    if (warpgroups)
        s.slabs = min_u32(ek_option("slabs", 5), (room - s.teams * gemm_team_bytes(format, &s)) / slab);
    return s;
}

#endif
