/* Some teams decode a tile of rows to binary16 in shared memory, where the tensor cores of a whole workgroup
 * then read it. Decoding is thus shared by many more rows of the other operand than one team could hold.
 *
 * A row's values stay in the order in which they are decoded, so a *position* in a row is not the number of
 * its value. The tile is swizzled, as ek_warpgroup_start describes. Each team copies and decodes a
 * few rows on its own. Rows that are binary16 already are copied straight to their places. */
#ifndef EK_TILE_LOAD_HALVES_H
#define EK_TILE_LOAD_HALVES_H

#include "tile/load/async.h"
#include "tile/product/qk_mma_layout.h"

enum { CHUNK_HALVES = 8, LINE_CHUNKS = 8, LINE_HALVES = CHUNK_HALVES * LINE_CHUNKS };

/* ---- Known at generation */

typedef struct {
    uint32_t rows, teams; /* of a tile, and that load it */
    uint32_t stages;      /* the decoded tiles that shared memory holds */
    uint32_t ahead;       /* the tiles whose copies a team has in flight */
} half_pipeline;

typedef struct {
    row_runs row;
    f16_lookup f16;
    half_pipeline pipeline;
    bool direct;   /* whether rows are copied and not decoded */
    bool trailing; /* whether a second tile holds what rounding took from the first */
} half_schedule;

static inline bool format_is_binary16(const ek_format *format) {
    const ek_f16 one = ek_f32_to_f16(1.0f);
    return format->values == 1 && format->bytes == sizeof one && format->alignment == sizeof one &&
           format->params_bytes == 0 && ek_analysed(format, EK_CODE_BITS) &&
           ek_analysed(format, EK_LEVELS_HALF) && ek_decode(format, &one, 0, NULL) == 1.0f;
}

static inline bool halves_are_direct(const ek_format *format) {
    return format_is_binary16(format) && target_copies_async();
}

/* A `precise` operand can be split into a leading and a trailing part, whose sum has 22 bits. */
static inline half_schedule half_schedule_of(const ek_format *format, uint32_t length, half_pipeline pipeline,
                                             bool precise, uint32_t table_budget) {
    const uint32_t share =
        ceil_div_u32(basis_length(format, EK_STORED, length) * pipeline.rows, pipeline.teams * WARP);
    const bool binary16 = format_is_binary16(format);
    /* Runs that are split or looked up take more registers, of which loading teams have few. */
    const bool affine = ek_analysed(format, EK_CODE_BITS) && ek_analysed(format, EK_LEVELS_AFFINE);
    const uint32_t longest = precise && !affine ? RUN_MAX_LENGTH / 2 : RUN_MAX_LENGTH;
    const row_runs row =
        row_runs_narrowed(format, length, min_u32(longest, max_u32(CHUNK_HALVES, 1u << log2_u32(share))));
    f16_lookup f16 = f16_choose(&row, SCALES_EARLY, F16_BEST, table_budget);
    if (row.code_bits && ek_analysed(format, EK_WEIGHTED))
        f16 = f16_choose(&row, SCALES_EARLY, F16_FLOATS, table_budget);
    return (half_schedule){row, f16, pipeline, halves_are_direct(format), precise && !binary16};
}

/* Whether a table of the levels' trailing parts follows that of their leading ones. */
static inline bool halves_have_two_tables(const half_schedule *h) {
    return h->trailing && h->f16.kind == F16_TABLE && !table_is_exact(&h->row, h->f16.gain);
}

static inline uint32_t halves_table_floats(const half_schedule *h) {
    return lookup_table_floats(&h->f16.how) * (1 + halves_have_two_tables(h));
}

/* A *panel* has one line of every row. */
static inline uint32_t halves_panel_bytes(const half_schedule *h) {
    return h->pipeline.rows * LINE_CHUNKS * CHUNK;
}

static inline uint32_t halves_tile_bytes(const half_schedule *h) {
    return ceil_div_u32(h->row.values, LINE_HALVES) * halves_panel_bytes(h);
}

static inline uint32_t halves_stage_bytes(const half_schedule *h) {
    return halves_tile_bytes(h) * (1 + h->trailing);
}

/* The offset within a tile of a row's eight positions from 8 * `chunk` on. Offsets add up where one of them
 * is that of a multiple of eight rows and eight chunks. */
static inline uint32_t halves_offset(const half_schedule *h, uint32_t row, uint32_t chunk) {
    return chunk / LINE_CHUNKS * halves_panel_bytes(h) +
           (row * LINE_CHUNKS + (chunk ^ row) % LINE_CHUNKS) * CHUNK;
}

/* A lane's offset that is a multiple of CHUNK. Where shared memory is an array of words, a driver joins the
 * four accesses of a chunk only if it cannot simplify their indices. */
static inline uint32_t halves_opaque(uint32_t offset) {
    return ek_target(EK_NARROW_SHARED) ? offset : CHUNK * computed_once(offset / CHUNK);
}

/* Which of a row's stored values a position holds. */
static inline uint32_t halves_value(const half_schedule *h, uint32_t position) {
    const uint32_t length = h->row.length;
    return run_value(&h->row, position / length,
                     pair_slot(h->f16.pair_distance, position % length / 2, position % 2));
}

/* The constant factor that all the binary16 numbers lack. */
static inline float halves_weight(const half_schedule *h) {
    return f16_weight(&h->row, &h->f16, 0, 0);
}

static inline uint32_t halves_team_rows(const half_schedule *h) {
    return h->pipeline.rows / h->pipeline.teams;
}

/* The shape of a team's share of a tile, before it is decoded. */
static inline tile_shape halves_team_shape(const half_schedule *h) {
    tile_shape shape = tile_shape_of(&h->row, halves_team_rows(h), false);
    shape.odd = !rows_are_long(shape.row_bytes);
    return shape;
}

/* The shared bytes in which a team's packed rows wait. */
static inline uint32_t halves_staging_bytes(const half_schedule *h) {
    const tile_shape shape = halves_team_shape(h);
    return h->direct ? 0 : h->pipeline.ahead * tile_shared_bytes(&shape);
}

static inline uint32_t halves_prefetched_chunks(const half_schedule *h) {
    const tile_shape shape = halves_team_shape(h);
    return tile_rounds(&shape);
}

/* The lanes that share a row. Neighbouring lanes take different rows, and so write to different banks. */
static inline uint32_t halves_lanes_across(const half_schedule *h) {
    return WARP / halves_team_rows(h);
}

static inline uint32_t halves_lane_runs(const half_schedule *h) {
    return ceil_div_u32(h->row.count, halves_lanes_across(h));
}

/* The sizes that a half_loader adds up for each row. */
static inline uint32_t halves_row_sizes(const half_schedule *h) {
    return halves_lanes_across(h) * (h->direct ? 1 : halves_lane_runs(h));
}

/* ---- In a lane */

typedef struct {
    const half_schedule *schedule;
    tile_source source; /* its tiles are teams' shares */
    f16_decoder decoder;
    uint8_t *shared;
    uint32_t stages_at, staging_at; /* in `shared`: the decoded tiles, and this team's packed rows */
    ek_u32x4 *prefetched;
    float largest, total; /* of the sizes of the runs that the lane has decoded */
} half_loader;

/* In the place of decoder_build_table. */
static inline void halves_build_tables(const half_loader *l) {
    const half_schedule *h = l->schedule;
    float *table = l->decoder.floats.table;
    if (!halves_have_two_tables(h)) {
        f16_decoder_build_table(&l->decoder);
        return;
    }
    f16_fill_table(&l->decoder, LEVEL_LEADING, table);
    f16_fill_table(&l->decoder, LEVEL_TRAILING, table + lookup_table_floats(&h->f16.how));
}

static inline uint8_t *halves_stage(const half_loader *l, uint32_t stage) {
    return l->shared + (l->stages_at + stage * halves_stage_bytes(l->schedule));
}

/* The first of this team's rows in a tile. */
static inline uint32_t halves_team_row(const half_schedule *h) {
    return ek_team_id() % h->pipeline.teams * halves_team_rows(h);
}

/* This team's share of a tile. A team whose rows do not exist takes the last that do. */
static inline uint32_t halves_share(const half_loader *l, uint32_t tile) {
    const uint32_t teams = l->schedule->pipeline.teams;
    return min_u32(tile * teams + ek_team_id() % teams, (l->source.rows.count - 1) / l->source.shape->rows);
}

/* Run i of this lane, in the team's row `row`. A lane that has none gets the row's last. */
typedef struct {
    uint32_t row, run;
    bool exists;
} lane_run_place;

static inline lane_run_place halves_lane_run(const half_schedule *h, uint32_t i) {
    const uint32_t rows = halves_team_rows(h), run = ek_lane() / rows + i * halves_lanes_across(h);
    const bool exists = h->row.count % halves_lanes_across(h) == 0 || run < h->row.count;
    return (lane_run_place){ek_lane() % rows, exists ? run : h->row.count - 1, exists};
}

static inline void halves_note_size(half_loader *l, float size) {
    l->largest = fmaxf(l->largest, size);
    l->total += size;
}

/* ---- Rows that are binary16 already */

/* Starts to copy the team's rows. Rows that do not exist get copies of the last. Eight lanes copy a line. */
static inline void halves_copy(const half_loader *l, uint32_t tile, uint8_t *stage) {
    const half_schedule *h = l->schedule;
    const strided_rows *from = &l->source.rows;
    const uint32_t rows = halves_team_rows(h), chunks = h->row.bytes / CHUNK, share = halves_share(l, tile);
    const uint32_t start = tile_start(&l->source, share), last = from->count - 1 - share * rows;
    if (h->row.bytes % CHUNK == 0 && (start | from->stride) % CHUNK == 0) {
        EK_UNROLL for (uint32_t first = 0; first < rows; first += WARP / LINE_CHUNKS) {
            const uint32_t row = first + ek_lane() / LINE_CHUNKS, chunk = ek_lane() % LINE_CHUNKS;
            const uint8_t *source =
                from->memory + (start + min_u32(row, last) * from->stride + CHUNK * chunk);
            uint8_t *target = stage + halves_offset(h, halves_team_row(h) + row, chunk);
            EK_UNROLL for (uint32_t line = 0; line < chunks; line += LINE_CHUNKS) {
                if (row < rows && line + chunk < chunks)
                    ek_copy_async(target + halves_offset(h, 0, line), source + CHUNK * line);
            }
        }
        return;
    }
    for (uint32_t i = ek_lane(); i < rows * h->row.values / 2; i += WARP) {
        const uint32_t row = i / (h->row.values / 2), pair = i % (h->row.values / 2);
        const uint16_t *halves =
            (const uint16_t *)(from->memory + (start + min_u32(row, last) * from->stride));
        ((uint32_t *)(stage + halves_offset(h, halves_team_row(h) + row, pair / 4)))[pair % 4] =
            halves[2 * pair] | (uint32_t)halves[2 * pair + 1] << 16;
    }
}

/* Notes the sizes of the rows that the team has copied. */
static inline void halves_measure(half_loader *l, const uint8_t *stage) {
    const half_schedule *h = l->schedule;
    const uint32_t rows = halves_team_rows(h), chunks = ceil_div_u32(h->row.bytes, CHUNK);
    float size = 0.0f;
    EK_UNROLL for (uint32_t first = 0; first < chunks; first += halves_lanes_across(h)) {
        const uint32_t chunk = min_u32(first + ek_lane() / rows, chunks - 1);
        const ek_u32x4 pairs =
            *(const ek_u32x4 *)(stage + halves_offset(h, halves_team_row(h) + ek_lane() % rows, chunk));
        size = larger_f16(size, (const uint32_t *)&pairs, 4);
    }
    halves_note_size(l, ek_native_widen_half(ek_f32_to_bits(size) >> 16));
}

/* ---- Rows that are decoded */

static inline void halves_store_run(const half_schedule *h, lane_run_place at, const uint32_t *pairs,
                                    uint8_t *tile) {
    const uint32_t row = halves_team_row(h) + at.row, count = h->row.length / 2;
    EK_UNROLL for (uint32_t i = 0; count < 4 && i < count; i++) {
        const uint32_t pair = at.run * count + i;
        if (at.exists) ((uint32_t *)(tile + halves_offset(h, row, pair / 4)))[pair % 4] = pairs[i];
    }
    EK_UNROLL for (uint32_t i = 0; i < count / 4; i++) {
        const uint32_t offset = halves_opaque(halves_offset(h, row, at.run * (count / 4)) ^ CHUNK * i);
        if (at.exists)
            *(ek_u32x4 *)(tile + offset) =
                (ek_u32x4){pairs[4 * i], pairs[4 * i + 1], pairs[4 * i + 2], pairs[4 * i + 3]};
    }
}

/* As f16_decode_pairs, and also gives what rounding took from the pairs. */
static inline float halves_split_codes(const half_loader *l, row_place place, uint32_t run, bool wanted,
                                       uint32_t *pairs, uint32_t *trailing) {
    const f16_decoder *d = &l->decoder;
    const row_runs *row = d->floats.row;
    f16_decoder rest = *d;
    rest.floats.table += lookup_table_floats(&d->lookup->how);
    run_codes codes;
    run_load(row, place, run, &codes);
    const float bare = run_bare_scale(row, place, run, 0, d->floats.params),
                scale = wanted ? bare * scale_factor(row) : 0.0f;
    const bool narrow = ek_analysed(row->format, EK_SCALES_HALF);
    const ek_u32x2 scales = narrow ? (ek_u32x2){ek_pack_halves(scale, scale)} : f16_split_pair(scale, scale);
    EK_UNROLL for (uint32_t i = 0; i < row->length / 2; i++) {
        const uint32_t levels =
            wanted || ek_analysed(row->format, EK_LEVELS_FINITE) ? unscaled_pair(d, &codes, i) : 0;
        pairs[i] = ek_halves_multiply(levels, scales[0]);
        trailing[i] = ek_halves_fma(levels, scales[0], ek_halves_multiply(levels, scales[0] ^ 0x80008000));
        if (!narrow) trailing[i] = ek_halves_fma(levels, scales[1], trailing[i]);
        if (halves_have_two_tables(l->schedule))
            trailing[i] = ek_halves_fma(unscaled_pair(&rest, &codes, i), scales[0], trailing[i]);
    }
    return fabsf(scale) * (d->lookup->kind == F16_RAW ? F16_MAX : 1.0f);
}

/* The same for a format that is decoded to floats. */
static inline float halves_split_floats(const decoder *d, row_place place, uint32_t run, bool wanted,
                                        uint32_t *pairs, uint32_t *trailing) {
    float values[RUN_MAX_LENGTH], size = 0.0f;
    decoder_values(d, place, run, values);
    EK_UNROLL for (uint32_t i = 0; i < d->row->length / 2; i++) {
        const ek_u32x2 parts = f16_split_pair(values[2 * i], values[2 * i + 1]);
        pairs[i] = wanted ? parts[0] : 0;
        trailing[i] = parts[1];
        size = fmaxf(size, fmaxf(fabsf(values[2 * i]), fabsf(values[2 * i + 1])));
    }
    return wanted ? size : 0.0f;
}

/* Decodes the team's staged rows. Rows that do not exist become zeros, with any trailing parts. */
static inline void halves_decode(half_loader *l, uint32_t tile, uint32_t staged_at, uint8_t *stage) {
    const half_schedule *h = l->schedule;
    const uint32_t row = halves_lane_run(h, 0).row;
    const row_place place = tile_row(&l->source, halves_share(l, tile), l->shared, staged_at, row, 0);
    const bool wanted = tile * h->pipeline.rows + halves_team_row(h) + row < l->source.rows.count;
    const bool by_codes = h->trailing && h->f16.kind != F16_FLOATS;
    for (uint32_t i = 0; i < halves_lane_runs(h); i++) {
        const lane_run_place at = halves_lane_run(h, i);
        uint32_t pairs[RUN_MAX_LENGTH / 2], trailing[RUN_MAX_LENGTH / 2];
        halves_note_size(
            l, by_codes      ? halves_split_codes(l, place, at.run, wanted, pairs, trailing)
               : h->trailing ? halves_split_floats(&l->decoder.floats, place, at.run, wanted, pairs, trailing)
                             : f16_decode_pairs(&l->decoder, place, at.run, wanted, pairs));
        halves_store_run(h, at, pairs, stage);
        if (h->trailing) halves_store_run(h, at, trailing, stage + halves_tile_bytes(h));
    }
}

/* ---- The pipeline: a team starts a tile, and later completes it */

/* A tile on its way. It waits in one of the team's `ahead` slots, and ends in a stage. A direct copy needs
 * that stage from the start. */
typedef struct {
    uint32_t index, slot, stage;
} piped_tile;

static inline uint32_t halves_staged_at(const half_loader *l, uint32_t slot) {
    return l->staging_at + slot * (halves_staging_bytes(l->schedule) / l->schedule->pipeline.ahead);
}

/* Commits one group of copies, which is empty unless the tile `exists`. */
static inline void halves_start(const half_loader *l, piped_tile tile, bool exists) {
    if (l->schedule->direct) {
        if (exists) halves_copy(l, tile.index, halves_stage(l, tile.stage));
        ek_copy_commit();
    } else if (target_copies_async()) {
        tile_replace(&l->source, halves_share(l, tile.index), exists, l->shared,
                     halves_staged_at(l, tile.slot));
    } else if (exists) {
        tile_fetch(&l->source, halves_share(l, tile.index), l->prefetched);
    }
}

/* Other teams can read the tile after a barrier. Its copies are the oldest of `groups` in flight. `measured`
 * asks for the sizes even of rows that are not decoded. */
static inline void halves_complete(half_loader *l, piped_tile tile, uint32_t groups, bool measured) {
    uint8_t *stage = halves_stage(l, tile.stage);
    const uint32_t staged_at = halves_staged_at(l, tile.slot);
    tile_wait(&l->source, halves_share(l, tile.index), groups, l->prefetched, l->shared, staged_at);
    if (!l->schedule->direct)
        halves_decode(l, tile.index, staged_at, stage);
    else if (measured)
        halves_measure(l, stage);
}

#endif
