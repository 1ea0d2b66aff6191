/* How the dot products of a matrix's rows with a few columns are laid out on a team. All of it is known at
 * generation.
 *
 * Rows are cut along K into *slices* of whole blocks. A team takes one slice of many rows, and each lane
 * takes the same runs of every row, so its fragment of the columns stays in registers. A slice has one or
 * more *rounds*, in each of which every lane takes a few neighbouring runs. */
#ifndef EK_TILE_PRODUCT_DOT_LAYOUT_H
#define EK_TILE_PRODUCT_DOT_LAYOUT_H

#include "tile/decode/f32.h"
#include "tile/load/tile.h"

enum {
    SLICE_FLOATS = 64,     /* the most floats of the columns that a lane should hold */
    SLICE_LANE_BYTES = 64, /* the most bytes of a row that a lane should take */
    SLICE_CHUNKS = 5,      /* the chunks that a lane keeps in flight */
    SLICE_BANKS = 32,
    FEW_LEVELS_BYTES = 8 * 1024, /* a larger table takes longer to fill than it saves over shuffles */
    INTEGER_CHUNK = 16,          /* the values whose digits make one vector */
};

/* The smallest subnormal binary16 number. */
#define MASKED_UNIT 0x1p-24f

typedef struct {
    row_runs block; /* one block, as if it were a row */
    bool compact;   /* see runs_are_compact */
    lookup how;
    bool masks;    /* whether codes are read as subnormal binary16 numbers, and not looked up */
    bool integers; /* whether the products are those of dot_int.h */
    bool gathers;  /* whether each lane then makes its own digits, from floats */
    uint32_t columns;
    uint32_t round_runs; /* a lane's runs in a round */
    bool twins;          /* whether those runs come in twins (runs.h) */
    uint32_t round_blocks, rounds;
    uint32_t blocks, values, bytes; /* the length of a slice */
    uint32_t rows;                  /* the rows in a tile */
} slice_schedule;

static inline bool slots_are_in_order(const row_runs *block) {
    bool ordered = true;
    EK_UNROLL for (uint32_t slot = 0; ordered && slot < block->length; slot++) {
        ordered = run_value(block, 0, slot) % block->length == slot;
    }
    return ordered;
}

/* How the products are computed. With a small matrix a lane passes through its code once or twice, and
 * fetching that code takes longer than running it, so a *light* schedule is as short as can be. */
typedef struct {
    ek_precision precision;
    bool light;
} slice_style;

static inline bool looks_up_few_levels(const row_runs *block) {
    return block->code_bits && block->code_bits <= 4 && block->point_slots == 1 &&
           !ek_analysed(block->format, EK_LEVELS_AFFINE);
}

/* The values of a row that a lane should take: a power of two. */
static inline uint32_t slice_wanted_slots(const ek_format *format, uint32_t columns, bool light) {
    const uint32_t by_bytes = max_u32(1, SLICE_LANE_BYTES * ek_stored_values(format) / format->bytes);
    const row_runs longest = row_runs_of(format, format->values, RUN_MAX_LENGTH);
    const uint32_t by_code = !target_has_warps() ? 8
                             : light             ? INTEGER_CHUNK
                                                 : max_u32(looks_up_few_levels(&longest) ? 64 : 32,
                                               runs_are_twins(&longest) ? 2 * longest.length : 0);
    const uint32_t most = min_u32(by_code, min_u32(SLICE_FLOATS / columns, by_bytes));
    return 1u << log2_u32(max_u32(1, ek_option("slots", most)));
}

/* Chooses the look-up. Splicing comes first, because staging already keeps shared memory busy. */
static inline lookup slice_lookup(const row_runs *block) {
    const bool affine = levels_can_be_spliced(block);
    return lookup_choose(
        block, (lookup_kind)ek_choice("lookup", affine ? LOOKUP_SPLICE : LOOKUP_BEST, LOOKUP_PAIRS + 1),
        looks_up_few_levels(block) ? min_u32(lookup_budget(), FEW_LEVELS_BYTES) : lookup_budget());
}

/* Whether codes can be *masked*, which is cheaper than splicing. Codes that count up from a level of 0 need
 * no subtraction: one AND leaves two of them as subnormal binary16 numbers, which widen exactly. Each code
 * must lie within one byte. */
static inline bool codes_can_be_masked(const row_runs *block) {
    const ek_format *format = block->format;
    bool can = !block->zero_point && !ek_analysed(format, EK_AFFINE_FLIP) && affine_offset(format) == 0.0f;
    EK_UNROLL for (uint32_t i = 0; can && i < block->length * block->code_bits; i++) {
        const uint32_t first = ek_code_bit(format, block->length, i / block->code_bits, 0),
                       bit = i % block->code_bits;
        const uint32_t skip = runs_are_twins(block) ? twin_skip(block, first / EK_SEGMENT_SPAN) : 0;
        can = ek_code_bit(format, block->length, i / block->code_bits, bit) == first + bit &&
              first % 8 + skip + bit < 8;
    }
    return can;
}

/* Whether a value is a multiple of its code, or of its byte in a point, plus a constant, both the same
 * throughout a run. */
static inline bool runs_suit_integers(const row_runs *block) {
    const ek_format *format = block->format;
    bool suit = !(block->zero_point && block->cancels) && block->code_bits && affine_bits(block) <= 8 &&
                (ek_analysed(format, EK_LEVELS_AFFINE) || points_are_bytes(block)) &&
                !ek_analysed(format, EK_WEIGHTED) && block->length >= INTEGER_CHUNK &&
                block->length <= QUAD * ek_target(EK_TEAM_WIDTH);
    EK_UNROLL for (uint32_t i = block->values; suit && i < block->terms * block->values; i++) {
        suit = ek_weight(format, i / block->values, i % block->values) ==
               ek_weight(format, i / block->values, 0);
    }
    return suit;
}

static inline slice_schedule slice_schedule_of(const ek_format *format, uint32_t columns, slice_style style) {
    const uint32_t width = ek_target(EK_TEAM_WIDTH), slots = slice_wanted_slots(format, columns, style.light);
    slice_schedule s = {.block = cut_into_runs(format, format->values, min_u32(slots, RUN_MAX_LENGTH), true),
                        .columns = columns};
    s.compact = runs_are_compact(&s.block);
    const bool points = s.block.point_slots > 1;
    s.integers = style.precision == EK_FAST && columns == 1 && runs_suit_integers(&s.block) &&
                 (uses_tensor_cores(style.precision) || ek_target(EK_BYTE_DOTS));
    s.gathers = s.integers && (!s.compact || (points && !slots_are_in_order(&s.block)));
    s.how = s.integers && !points ? (lookup){.kind = LOOKUP_DIRECT} : slice_lookup(&s.block);
    /* A driver that flushed subnormals would lose every code, so only CUDA masks by default. */
    s.masks = s.how.kind == LOOKUP_SPLICE && codes_can_be_masked(&s.block) &&
              ek_choice("mask", ek_target(EK_ASYNC_COPIES), 2);
    const uint32_t runs = slots / s.block.length;
    s.round_runs =
        max_u32(ceil_div_u32(s.block.count, width), min_u32(runs, runs_are_twins(&s.block) ? 2 : 1));
    s.twins = s.round_runs % 2 == 0 && runs_are_twins(&s.block);
    s.round_blocks = s.round_runs * width / s.block.count;
    s.rounds = max_u32(1, runs / s.round_runs);
    s.blocks = s.rounds * s.round_blocks;
    s.values = s.blocks * s.block.values;
    s.bytes = s.blocks * s.block.bytes;
    const uint32_t by_registers = SLICE_CHUNKS * width / chunks_around(s.bytes, 1),
                   by_code = s.block.code_bits && target_has_warps() ? 4 : 1;
    s.rows = 1u << log2_u32(max_u32(1, ek_option("tile_rows", min_u32(by_registers, by_code))));
    return s;
}

/* The number of dot products in a tile. They are kept as [column][row]. */
static inline uint32_t slice_products(const slice_schedule *s) {
    return s->columns * s->rows;
}

/* A lane's fragment is [round][run][column], with a float for each slot and one for each term after the
 * first. */
static inline uint32_t fragment_floats_before(const slice_schedule *s, uint32_t run, uint32_t column) {
    return (run * s->columns + column) * (s->block.length + separate_terms(&s->block) - 1);
}

static inline uint32_t fragment_floats(const slice_schedule *s) {
    return fragment_floats_before(s, s->rounds * s->round_runs, 0);
}

#endif
