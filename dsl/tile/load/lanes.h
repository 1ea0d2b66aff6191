/* Maps a team's lanes onto a tile. A few lanes share each row, and each lane takes the same runs of every
 * row, so its fragment of the other operand, or of the result, stays in registers. */
#ifndef EK_TILE_LOAD_LANES_H
#define EK_TILE_LOAD_LANES_H

#include "tile/load/tile.h"
#include "tile/target.h"

enum {
    LANE_SLOTS = 16, /* the values of a row that a lane should take, for one quad of queries */
    LANE_RUN_BITS =
        128, /* the longest run of wide codes; a longer one would put neighbouring lanes on one bank */
    LANE_TILE_RUNS = 8,  /* the runs that a lane decodes in a tile, all unrolled */
    LANE_CHUNKS = 10,    /* the chunks that a lane keeps in flight */
    LANE_FEW_CHUNKS = 4, /* the same where registers are tight, and one row takes the whole team */
};

/* Which lane takes which runs of a tile. It is known at generation. */
typedef struct {
    row_runs row;
    uint32_t lanes;        /* the lanes that share a row: at least four */
    uint32_t lane_runs;    /* the runs of a row that each lane takes */
    uint32_t rows_at_once; /* the rows that the team works on at once */
} lane_map;

static inline row_runs row_runs_narrowed(const ek_format *format, uint32_t head_dim, uint32_t longest) {
    row_runs row = row_runs_of(format, head_dim, longest);
    EK_UNROLL while (row.code_bits > 8 * row.point_slots && run_bits(&row) > LANE_RUN_BITS) {
        row = row_runs_of(format, head_dim, row.length / 2);
    }
    return row;
}

static inline lane_map lane_map_of(const ek_format *format, uint32_t head_dim, uint32_t quads,
                                   uint32_t slots) {
    const uint32_t width = ek_target(EK_TEAM_WIDTH), values = basis_length(format, EK_STORED, head_dim);
    const uint32_t wanted =
        min_u32(width, max_u32(QUAD, power_of_two_at_least(ceil_div_u32(values * quads, slots))));
    const row_runs row = row_runs_narrowed(
        format, head_dim, min_u32(slots, power_of_two_at_least(ceil_div_u32(values, wanted))));
    const uint32_t lanes = min_u32(width, max_u32(QUAD, power_of_two_at_least(row.count)));
    ek_require(width >= QUAD, "teams have {} lanes; this operator needs at least {}", width, QUAD);
    return (lane_map){row, lanes, ceil_div_u32(row.count, lanes), width / lanes};
}

/* The most rows that a tile should have, for the code's size and the registers. A tile needs at least
 * `rows_at_once`. */
static inline uint32_t lane_map_most_rows(const lane_map *map) {
    const uint32_t width = ek_target(EK_TEAM_WIDTH);
    const bool tight = ek_target(EK_TIGHT_REGISTERS);
    const uint32_t turns = map->row.code_bits && target_has_warps() ? LANE_TILE_RUNS >> tight : 2;
    /* Codes that are read by whole words take the registers of two chunks. */
    const bool by_words = !ek_target(EK_NARROW_SHARED) && map->row.code_bits <= 8;
    const uint32_t chunks = tight && map->rows_at_once == 1 ? LANE_FEW_CHUNKS : LANE_CHUNKS - 2 * by_words;
    const uint32_t by_code = map->rows_at_once * max_u32(1, turns / map->lane_runs);
    const uint32_t by_registers = chunks * width / chunks_around(map->row.bytes, 2);
    return 1u << log2_u32(
               max_u32(1, min_u32(min_u32(by_code, by_registers), ek_option("tile_tokens", width))));
}

static inline uint32_t lane_slots(const lane_map *map) {
    return map->lane_runs * map->row.length;
}

/* The first row of a tile that this lane takes. Its others follow at steps of `rows_at_once`. */
static inline uint32_t lane_first_row(const lane_map *map) {
    return ek_lane() / map->lanes;
}

/* Whether lane `place` has a run i. A row may have too few runs for all its lanes. */
static inline bool lane_has_run(const lane_map *map, uint32_t place, uint32_t i) {
    return i * map->lanes + place % map->lanes < map->row.count;
}

/* The number of run i of lane `place`. A lane that has no such run gets the row's last, so that it can
 * execute the same code, and the caller discards the result. */
static inline uint32_t lane_run(const lane_map *map, uint32_t place, uint32_t i) {
    return lane_has_run(map, place, i) ? i * map->lanes + place % map->lanes : map->row.count - 1;
}

static inline row_place lane_row(const lane_map *map, const staged_tile *tile, uint32_t turn) {
    return tile_row(tile->source, tile->index, tile->shared, tile->team_at, lane_first_row(map),
                    turn * map->rows_at_once);
}

#endif
