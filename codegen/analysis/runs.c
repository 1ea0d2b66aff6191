/* Cuts a period into runs, and finds the segments that let one piece of code decode any of them. */
#include "codegen/analysis/analysis.h"

#include <stdlib.h>
#include <string.h>

/* The widest gap in a segment. The second is for codes in more bit planes than there are segments. */
enum { NEAR_BITS = 64, PLANE_BITS = 256 };

typedef struct {
    uint32_t value; /* in the period */
    uint32_t group; /* the first value that has the same scales */
    uint32_t place; /* of its code's first bit */
} ranked;

static int compare_ranks(const void *left, const void *right) {
    const ranked *x = left, *y = right;
    if (x->group != y->group) return x->group < y->group ? -1 : 1;
    if (x->place != y->place) return x->place < y->place ? -1 : 1;
    return (x->value > y->value) - (x->value < y->value);
}

/* By their first members. */
static int compare_runs(const void *left, const void *right) {
    const ranked *x = left, *y = right;
    return x->place != y->place ? (x->place > y->place) - (x->place < y->place) : compare_ranks(x, y);
}

static uint32_t place_in_period(const format_analysis *a, uint32_t value, uint32_t bit) {
    const format_info *format = a->format;
    const analysed_value *v = &a->values[value % format->stored];
    return 8 * format->bytes * (value / format->stored) +
           (bit < a->code_bits ? v->code.places[bit] : v->signs.places[bit - a->code_bits]);
}

uint32_t scale_group(const format_analysis *a, uint32_t value) {
    uint32_t group = 0;
    while (memcmp(a->values[group].scales, a->values[value].scales, sizeof a->values->scales) != 0)
        group++;
    return group;
}

bool scales_are_constant(const format_analysis *a) {
    if (a->zero_point) return false;
    for (uint32_t i = 0; i < a->format->stored * a->terms; i++)
        if (!ir_is_const(a->values[i / a->terms].scales[i % a->terms])) return false;
    return true;
}

/* Puts the members of the point that begins with value `first` of the period into its slots. */
static void fill_slots(const format_analysis *a, run_layout *runs, uint32_t at, uint32_t first) {
    const uint32_t stored = a->format->stored, block = first - first % stored;
    for (uint32_t slot = 0; slot < a->point_slots; slot++) {
        runs->values[at + slot] = first;
        runs->filled[at + slot] = slot == 0;
    }
    for (uint32_t i = first % stored + 1; a->points && i < stored; i++) {
        if (block + a->values[i].point != first) continue;
        runs->values[at + a->values[i].member] = block + i;
        runs->filled[at + a->values[i].member] = true;
    }
}

/* Codes that share their scales are taken in the order in which they are stored, and so are the runs: those
 * whose codes interleave become neighbours. False if some are left over. */
static bool cut_into_runs(const format_analysis *a, run_layout *runs, uint32_t length) {
    const uint32_t stored = a->format->stored, codes = length / a->point_slots, total = runs->count * codes;
    ranked *order = ARENA_ARRAY(a->s->memory, ranked, total);
    for (uint32_t i = 0, done = 0; done < total; i++)
        if (a->values[i % stored].member == 0)
            order[done++] = (ranked){i, scale_group(a, i % stored), place_in_period(a, i, 0)};
    qsort(order, total, sizeof *order, compare_ranks);
    qsort(order, runs->count, codes * sizeof *order, compare_runs);
    runs->values = ARENA_ARRAY(a->s->memory, uint32_t, runs->count *length);
    runs->filled = ARENA_ARRAY(a->s->memory, uint32_t, runs->count *length);
    for (uint32_t i = 0; i < total; i++) {
        if (order[i].group != order[i - i % codes].group) return false;
        fill_slots(a, runs, i * a->point_slots, order[i].value);
    }
    return true;
}

/* False if a slot's sign has more bits in one run than in another. */
static bool count_signs(const format_analysis *a, run_layout *runs, uint32_t length) {
    runs->sign_bits = ARENA_ARRAY(a->s->memory, uint32_t, length);
    for (uint32_t i = 0; i < runs->count * length; i++) {
        const uint32_t bits = a->values[runs->values[i] % a->format->stored].signs.count;
        if (i >= length && runs->sign_bits[i % length] != bits) return false;
        runs->sign_bits[i % length] = bits;
    }
    return true;
}

/* A bit of a slot's code moves from run to run. It joins a segment that moves alike and lies `near`. */
static bool joins(const run_layout *runs, uint32_t segment, const uint32_t *places, uint32_t near) {
    const uint32_t *starts = runs->starts[segment];
    for (uint32_t run = 1; run < runs->count; run++)
        if (places[run] - places[0] != starts[run] - starts[0]) return false;
    const uint32_t end = starts[0] + runs->bits[segment];
    return places[0] + near >= starts[0] && places[0] < end + near &&
           runs->bits[segment] + near < SEGMENT_SPAN;
}

static bool place_bit(run_layout *runs, uint32_t *places, uint32_t near, uint32_t *segment) {
    for (*segment = 0; *segment < runs->segments && !joins(runs, *segment, places, near);)
        ++*segment;
    if (*segment == MAX_SEGMENTS) return false;
    if (*segment == runs->segments) runs->starts[runs->segments++] = places;
    uint32_t *starts = runs->starts[*segment], *bits = &runs->bits[*segment];
    if (places[0] < starts[0]) {
        *bits += starts[0] - places[0];
        memcpy(starts, places, runs->count * sizeof *starts);
    }
    if (places[0] - starts[0] >= *bits) *bits = places[0] - starts[0] + 1;
    return true;
}

static bool find_segments(const format_analysis *a, run_layout *runs, uint32_t length, uint32_t near) {
    runs->segments = 0;
    memset(runs->bits, 0, sizeof runs->bits);
    runs->sources = arena_alloc(a->s->memory, length * sizeof *runs->sources);
    for (uint32_t slot = 0; slot < length; slot++) {
        for (uint32_t bit = 0; bit < a->code_bits + runs->sign_bits[slot]; bit++) {
            uint32_t *places = ARENA_ARRAY(a->s->memory, uint32_t, runs->count);
            for (uint32_t run = 0; run < runs->count; run++)
                places[run] = place_in_period(a, runs->values[run * length + slot], bit);
            if (!place_bit(runs, places, near, &runs->sources[slot][bit])) return false;
        }
    }
    for (uint32_t slot = 0; slot < length; slot++) {
        for (uint32_t bit = 0; bit < a->code_bits + runs->sign_bits[slot]; bit++) {
            const uint32_t segment = runs->sources[slot][bit];
            runs->sources[slot][bit] = SEGMENT_SPAN * segment + place_in_period(a, runs->values[slot], bit) -
                                       runs->starts[segment][0];
        }
    }
    return true;
}

const run_layout *find_runs(format_analysis *a, uint32_t length) {
    static const run_layout none;
    if (!a->code_bits || length < 1 || length > MAX_RUN_LENGTH || length % a->point_slots) return &none;
    if (a->runs[length]) return a->runs[length];
    run_layout *runs = a->runs[length] = ARENA_NEW(a->s->memory, run_layout);
    const uint32_t block_slots = a->points ? a->points * a->point_slots : a->format->stored;
    uint32_t slots = block_slots;
    while (slots % length)
        slots += block_slots;
    runs->count = slots / length;
    /* A run can span blocks only if they have no scales of their own. */
    const bool possible =
        slots == block_slots || (scales_are_constant(a) && block_slots == a->format->stored);
    if (!possible || !cut_into_runs(a, runs, length) || !count_signs(a, runs, length) ||
        !(find_segments(a, runs, length, NEAR_BITS) || find_segments(a, runs, length, PLANE_BITS)))
        *runs = none;
    return runs;
}
