/* Packs a vector codebook into fewer bytes, for a processor that can keep those in registers. Most codebooks
 * use only a few levels, so a level's *rank* among them takes two or four bits. ek_experimental.h has the
 * layout. */
#include "codegen/analysis/analysis.h"

#include <string.h>

enum { LEAST_PLANE_BYTES = 128 };

static int level_of(const format_analysis *a, uint32_t code, uint32_t member) {
    return a->point_bytes[code * a->point_slots + member];
}

/* What the code's top bit adds to every level, or 0 if it does something else. */
static int top_bit_shift(const format_analysis *a) {
    const uint32_t half = 1u << (a->code_bits - 1);
    const int shift = level_of(a, half, 0) - level_of(a, 0, 0);
    for (uint32_t code = 0; code < half; code++)
        for (uint32_t member = 0; member < a->point_values; member++)
            if (level_of(a, half + code, member) - level_of(a, code, member) != shift) return 0;
    return shift;
}

/* MAX_RANKS if there is no room for it. */
static uint32_t rank_of(point_ranking *r, int level) {
    const uint8_t *found = memchr(r->levels, level, r->count);
    if (found) return (uint32_t)(found - r->levels);
    if (r->count == MAX_RANKS) return MAX_RANKS;
    r->levels[r->count] = (uint8_t)level;
    return r->count++;
}

void rank_points(format_analysis *a) {
    point_ranking r = {.shift = top_bit_shift(a)};
    const uint32_t codes = 1u << (a->code_bits - (r.shift != 0)), members = a->point_values;
    for (uint32_t i = 0; i < codes * members; i++)
        if (rank_of(&r, level_of(a, i / members, i % members)) == MAX_RANKS) return;
    r.bits = r.count <= 4 ? 2 : 4;
    const uint32_t plane_bytes = codes < LEAST_PLANE_BYTES ? LEAST_PLANE_BYTES : codes;
    r.bytes = (members * r.bits + 7) / 8 * plane_bytes;
    uint8_t *planes = ARENA_ARRAY(a->s->memory, uint8_t, r.bytes);
    for (uint32_t i = 0; i < codes * members; i++) {
        const uint32_t code = i / members, bit = i % members * r.bits;
        planes[bit / 8 * plane_bytes + code] |=
            (uint8_t)(rank_of(&r, level_of(a, code, i % members)) << bit % 8);
    }
    r.planes = planes;
    a->ranking = r;
}

static const point_ranking *ranking_of(specialiser *s, const primitive_call *c) {
    return &successful_analysis(s, c)->ranking;
}

static value ranking(specialiser *s, const primitive_call *c) {
    const point_ranking *r = ranking_of(s, c);
    const uint32_t facts[] = {r->bits, r->bytes, (uint32_t)r->shift};
    return integer_of(s, &type_u32, facts[index_argument(s, c, 1, COUNT_OF(facts))]);
}

static value rank_level(specialiser *s, const primitive_call *c) {
    const point_ranking *r = ranking_of(s, c);
    const uint32_t rank = index_argument(s, c, 1, MAX_RANKS);
    return integer_of(s, &type_u32, r->levels[rank < r->count ? rank : 0]);
}

static value point_ranks(specialiser *s, const primitive_call *c) {
    const point_ranking *r = ranking_of(s, c);
    const uint32_t bytes = 4 * IR_MAX_LANES, at = bytes * index_argument(s, c, 1, r->bytes / bytes);
    return number(ir_load(s->b, ir_table(s->b, "ranks", r->planes, r->bytes), ir_i32(s->b, at),
                          ir_type_of(s, c->function->result), bytes, bytes));
}

const primitive rank_primitives[] = {{"ek_point_ranking", ranking, 0},
                                     {"ek_rank_level", rank_level, 0},
                                     {"ek_point_ranks", point_ranks, 0},
                                     {NULL, NULL, 0}};
