/* Finds *points*: a few values that one code decodes together, as in a vector codebook, or as the digits of a
 * number in base 3.
 *
 * Each value's own factor is tried on all the bits that it reads. A bit that only ever negates it is a sign,
 * and one that never changes it is dropped. The rest are its *index*, and a point's code is the union of its
 * members' indices. */
#include "codegen/analysis/analysis.h"

#include <math.h>
#include <string.h>

/* The most bits of a value that are tried, and the most trials of all values together. */
enum { MAX_TRIED_BITS = 16, MAX_TRIALS = 1 << 20 };
enum { NO_POINT = UINT32_MAX };

/* What the bits of an expression's code do, as masks. */
typedef struct {
    const ir_node *level;
    uint32_t index, signs;
} bit_roles;

typedef struct {
    format_analysis *a;
    place_list *indices, *signs; /* by value */
    uint32_t *points;            /* by value: the first value of its point */
    LIST(bit_roles) known;
    uint32_t trials;
} point_search;

/* ---- Signs */

static bit_roles try_bits(point_search *p, const ir_node *level, uint32_t bits) {
    bit_roles roles = {level, UINT32_MAX, 0};
    if (bits > MAX_TRIED_BITS || p->trials + (1u << bits) > MAX_TRIALS) return roles;
    const float *table = evaluate_levels(p->a, level, bits);
    if (!table) return roles;
    p->trials += 1u << bits;
    for (uint32_t bit = 1; bit < 1u << bits; bit *= 2) {
        bool idle = true, negates = true;
        for (uint32_t code = 0; code < 1u << bits && (idle || negates); code++) {
            idle = idle && table[code] == table[code ^ bit];
            negates = negates && table[code] == -table[code ^ bit];
        }
        if (idle || negates) roles.index &= ~bit;
        if (negates && !idle) roles.signs |= bit;
    }
    return __builtin_popcount(roles.signs) <= MAX_SIGN_BITS ? roles : (bit_roles){level, UINT32_MAX, 0};
}

static bit_roles roles_of(point_search *p, const ir_node *level, uint32_t bits) {
    for (uint32_t i = 0; i < p->known.count; i++)
        if (p->known.items[i].level == level) return p->known.items[i];
    const bit_roles roles = try_bits(p, level, bits);
    LIST_PUSH(p->a->s->memory, p->known, roles);
    return roles;
}

static void sort_bits(point_search *p, uint32_t value) {
    ir_node *own = p->a->values[value].own;
    const place_list read = places_read(p->a, own);
    const bit_roles roles = roles_of(p, as_function_of(p->a, own, &read), read.count);
    for (uint32_t bit = 0; bit < read.count; bit++) {
        if (roles.index >> bit & 1) add_place(&p->indices[value], read.places[bit]);
        if (roles.signs >> bit & 1) add_place(&p->signs[value], read.places[bit]);
    }
}

/* ---- Grouping */

/* Values whose indices share a bit, directly or through others, are one point. */
static void group_by_bits(point_search *p) {
    const uint32_t stored = p->a->format->stored, bits = 8 * p->a->format->bytes;
    uint32_t *readers = ARENA_ARRAY(p->a->s->memory, uint32_t, bits);
    memset(readers, 0xff, bits * sizeof *readers);
    for (uint32_t value = 0; value < stored; value++) {
        p->points[value] = value;
        for (uint32_t bit = 0; bit < p->indices[value].count; bit++) {
            uint32_t *reader = &readers[p->indices[value].places[bit]];
            if (*reader == NO_POINT) *reader = value;
            const uint32_t x = p->points[*reader], y = p->points[value];
            for (uint32_t i = 0; x != y && i <= value; i++)
                if (p->points[i] == x || p->points[i] == y) p->points[i] = x < y ? x : y;
        }
    }
}

static void group_neighbours(point_search *p, uint32_t size) {
    for (uint32_t value = 0; value < p->a->format->stored; value++)
        p->points[value] = value - value % size;
}

static bool same_levels(format_analysis *a, const ir_node *x, const ir_node *y) {
    if (x == y) return true;
    if (a->code_bits > MAX_POINT_TABLE_BITS) return false;
    const float *first = evaluate_levels(a, x, a->code_bits), *second = evaluate_levels(a, y, a->code_bits);
    for (uint32_t code = 0; first && second && code < 1u << a->code_bits; code++)
        if (first[code] != second[code]) return false;
    return first && second;
}

/* Gives a point's members their code and signs. False if it is not like the points before it. */
static bool take_point(point_search *p, uint32_t first, ir_node **spellings) {
    format_analysis *a = p->a;
    uint32_t members[MAX_POINT_VALUES], count = 0;
    place_list code = {0};
    for (uint32_t value = first; value < a->format->stored; value++) {
        if (p->points[value] != first) continue;
        if (count == MAX_POINT_VALUES || scale_group(a, value) != scale_group(a, first)) return false;
        members[count++] = value;
        for (uint32_t bit = 0; bit < p->indices[value].count; bit++)
            if (!add_place(&code, p->indices[value].places[bit])) return false;
    }
    if (!code.count || (first > 0 && code.count != a->code_bits)) return false;
    a->code_bits = code.count;
    for (uint32_t member = 0; member < count; member++) {
        analysed_value *v = &a->values[members[member]];
        const place_list *signs = &p->signs[members[member]];
        v->code = code, v->signs = (place_list){0}, v->point = first, v->member = member;
        for (uint32_t bit = 0; bit < signs->count; bit++)
            if (place_index(&code, signs->places[bit]) < 0) add_place(&v->signs, signs->places[bit]);
        ir_node *level = as_function_of(a, v->own, &code);
        if (member == a->point_values) a->members[0][a->point_values++] = level;
        if (level != spellings[member] && !same_levels(a, a->members[0][member], level)) return false;
        spellings[member] = level;
    }
    a->points++;
    return true;
}

static bool take_points(point_search *p) {
    format_analysis *a = p->a;
    ir_node *spellings[MAX_POINT_VALUES] = {0}; /* the latest that gave each member's levels */
    a->points = a->point_values = 0;
    for (uint32_t value = 0; value < a->format->stored; value++)
        if (p->points[value] == value && !take_point(p, value, spellings)) return false;
    for (a->point_slots = 1; a->point_slots < a->point_values;)
        a->point_slots *= 2;
    return a->point_values > 1;
}

/* ---- Levels */

/* The largest power of two that divides a number. */
static float lowest_bit(float x) {
    int exponent = 0;
    const uint32_t mantissa = (uint32_t)ldexpf(fabsf(frexpf(x, &exponent)), 24);
    return ldexpf(1.0f, exponent - 24 + __builtin_ctz(mantissa));
}

static void study_points(format_analysis *a) {
    const uint32_t codes = 1u << a->code_bits;
    const float *tables[MAX_POINT_VALUES] = {0};
    float unit = INFINITY, peak = 0;
    double squares = 0, sum = 0;
    for (uint32_t member = 0; member < a->point_values; member++) {
        const float *table = tables[member] = evaluate_levels(a, a->members[0][member], a->code_bits);
        if (!table) return;
        for (const float *level = table; level < table + codes; level++) {
            if (!isfinite(*level)) return;
            if (*level != 0) unit = fminf(unit, lowest_bit(*level));
            peak = fmaxf(peak, fabsf(*level));
            sum += *level;
            squares += (double)*level * *level;
        }
    }
    a->finite = true;
    if (!(unit >= 0x1p-32f && unit <= 0x1p32f) || peak > INT8_MAX * unit) return;
    a->point_sizes = (level_sizes){unit, peak / unit, (float)sqrt(squares / (codes * a->point_values)) / unit,
                                   (float)(sum / (codes * a->point_values)) / unit};
    uint8_t *bytes = ARENA_ARRAY(a->s->memory, uint8_t, codes * a->point_slots);
    for (uint32_t i = 0; i < codes * a->point_slots; i++) {
        const float *table = tables[i % a->point_slots];
        bytes[i] = (uint8_t)(128 + (table ? (int)(table[i / a->point_slots] / unit) : 0));
    }
    a->point_bytes = bytes;
    rank_points(a);
}

/* ---- Sums of codebooks */

/* Whether a value's addends, first to last, each read their own equal share of its code. They go to `parts`.
 */
static bool splits_into_books(format_analysis *a, const analysed_value *v, uint32_t books, ir_node **parts) {
    const uint32_t bits = a->code_bits / books;
    ir_node *sum = v->own;
    for (uint32_t book = books; book-- > 0;) {
        if (book > 0 &&
            (sum->op != IR_FADD || ir_is_const(sum->operands[0]) || ir_is_const(sum->operands[1])))
            return false;
        /* The builder may have swapped the operands. */
        const bool swapped = book > 0 && reads_place(a, sum->operands[0], v->code.places[bits * book]);
        ir_node *part = book > 0 ? sum->operands[!swapped] : sum;
        if (book > 0) sum = sum->operands[swapped];
        for (uint32_t bit = 0; bit < a->code_bits; bit++)
            if (bit / bits != book && reads_place(a, part, v->code.places[bit])) return false;
        parts[book] = as_function_of(a, part, &v->code);
    }
    return true;
}

/* A code that is too wide for a table may be the codes of several, as in additive quantisation. */
static void find_books(format_analysis *a) {
    for (uint32_t books = 2; books <= MAX_BOOKS && a->books == 1; books++) {
        ir_node *parts[MAX_POINT_VALUES][MAX_BOOKS] = {{0}};
        bool splits = a->code_bits % books == 0 && a->code_bits / books <= MAX_POINT_TABLE_BITS;
        for (const analysed_value *v = a->values; splits && v < a->values + a->format->stored; v++)
            if (!parts[v->member][0]) splits = splits_into_books(a, v, books, parts[v->member]);
        for (uint32_t i = 0; splits && i < books * a->point_values; i++)
            a->members[i % books][i / books] = parts[i / books][i % books];
        if (splits) a->books = books;
    }
}

void find_points(format_analysis *a) {
    const uint32_t stored = a->format->stored;
    point_search p = {.a = a,
                      .indices = ARENA_ARRAY(a->s->memory, place_list, stored),
                      .signs = ARENA_ARRAY(a->s->memory, place_list, stored),
                      .points = ARENA_ARRAY(a->s->memory, uint32_t, stored)};
    for (uint32_t value = 0; value < stored; value++)
        sort_bits(&p, value);
    group_by_bits(&p);
    /* A trellis's codes overlap, and codes of unequal widths share no bits. */
    for (uint32_t size = 2; !take_points(&p); size++) {
        if (size > MAX_POINT_VALUES) obstruct(a, a->values->own, OBSTACLE_UNEVEN_LEVELS);
        group_neighbours(&p, size);
    }
    a->code = code_leaf(a, a->code_bits);
    (a->code_bits > MAX_POINT_TABLE_BITS ? find_books : study_points)(a);
}
