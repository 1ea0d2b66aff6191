/* The primitives through which the DSL sees an analysis; dsl/ek_experimental.h defines them. */
#include "codegen/analysis/analysis.h"

#include <math.h>
#include <string.h>

static format_analysis *analysis_of(specialiser *s, const primitive_call *c) {
    return analyse_format(s->program, format_pointed_at(s, c->given.values[0]));
}

format_analysis *successful_analysis(specialiser *s, const primitive_call *c) {
    format_analysis *a = analysis_of(s, c);
    if (!a->code_bits)
        fail(s, "test EK_CODE_BITS first", "the format '%s' could not be analysed", a->format->name);
    return a;
}

uint32_t index_argument(specialiser *s, const primitive_call *c, uint32_t argument, uint32_t count) {
    const char *name = c->function->parameters.items[argument]->name;
    const int64_t index = known_integer(s, c->given.values[argument], name);
    if (index >= count) fail(s, NULL, "%s is %lld, and must be below %u", name, (long long)index, count);
    return (uint32_t)index;
}

static uint32_t length_argument(specialiser *s, const primitive_call *c) {
    return (uint32_t)known_integer(s, c->given.values[1], "a run's length");
}

static const run_layout *runs_of(specialiser *s, const primitive_call *c) {
    const run_layout *runs = find_runs(successful_analysis(s, c), length_argument(s, c));
    if (!runs->count)
        fail(s, "test ek_run_count first", "the format has no runs of length %u", length_argument(s, c));
    return runs;
}

/* values[index] */
static value pick(specialiser *s, value index, const uint32_t *values, uint32_t count) {
    if (in_plan(s)) known_integer(s, index, "in a plan, this index");
    ir_node *picked = ir_pick(s->b, index.node, values, count);
    return ir_is_const(picked) ? integer_of(s, &type_u32, (int64_t)picked->bits) : number(picked);
}

static value analysed(specialiser *s, const primitive_call *c) {
    const format_analysis *a = analysis_of(s, c);
    /* In the order of ek_format_fact. */
    const uint32_t facts[] = {
        a->code_bits,   a->terms,         a->weighted,
        a->finite,      a->affine,        a->flip,
        a->half,        a->one_scale,     a->half_scales,
        a->zero_point,  a->cancels,       a->levels != NULL,
        a->point_slots, a->point_values,  a->points && a->points * a->point_slots != a->format->stored,
        a->books,       a->mantissa_bits, a->finite_magnitudes,
        a->wide_scales};
    const uint32_t fact = index_argument(s, c, 1, COUNT_OF(facts));
    return integer_of(s, &type_u32, a->code_bits ? facts[fact] : 0);
}

static ir_node *apply(specialiser *s, const format_analysis *a, ir_node *level, ir_node *code, value params) {
    replayer r = {.s = s, .analysis = a, .params = params, .lanes = code->type.lanes};
    LIST_PUSH(s->memory, r.done, {a->code, ir_with(s->b, IR_AND, code, ~a->code->zeros)});
    return ir_is_wide(code->type) ? replay_wide(&r, level) : replay(&r, level);
}

static ir_node *level_of(specialiser *s, const format_analysis *a, ir_node *code, value params) {
    if (a->points) fail(s, "use ek_point_level", "a code of '%s' decodes several values", a->format->name);
    return apply(s, a, a->level, code, params);
}

static value level(specialiser *s, const primitive_call *c) {
    const format_analysis *a = successful_analysis(s, c);
    ir_node *code = c->given.values[1].node;
    if (in_plan(s)) code = ir_i32(s->b, (uint32_t)known_integer(s, number(code), "in a plan, a code"));
    return number(level_of(s, a, code, c->given.values[2]));
}

static value levels(specialiser *s, const primitive_call *c) {
    const format_analysis *a = successful_analysis(s, c);
    ir_node *codes = c->given.values[1].node;
    if (a->level && can_replay_wide(a, a->level, &(uint32_t){MAX_WIDENED_NODES}))
        return number(level_of(s, a, codes, c->given.values[2]));
    ir_node *elements[IR_WIDE_LANES];
    for (uint32_t i = 0; i < IR_WIDE_LANES; i++)
        elements[i] = level_of(s, a, ir_extract(s->b, codes, i), c->given.values[2]);
    return number(ir_compose(s->b, elements, IR_WIDE_LANES));
}

static value point_level(specialiser *s, const primitive_call *c) {
    const format_analysis *a = successful_analysis(s, c);
    const uint32_t book = index_argument(s, c, 1, a->books), member = index_argument(s, c, 3, a->point_slots);
    if (member >= a->point_values) return number(ir_real(s->b, IR_F32, 0));
    const uint32_t bits = a->code_bits / a->books;
    ir_node *code = ir_with(s->b, IR_SHL, ir_with(s->b, IR_AND, c->given.values[2].node, (1ull << bits) - 1),
                            (uint64_t)book * bits);
    return number(apply(s, a, a->points ? a->members[book][member] : a->level, code, c->given.values[4]));
}

static value point_size(specialiser *s, const primitive_call *c) {
    const level_sizes *of = &successful_analysis(s, c)->point_sizes;
    const float sizes[] = {of->unit, of->peak, of->rms, of->mean};
    return number(ir_real(s->b, IR_F32, sizes[index_argument(s, c, 1, COUNT_OF(sizes))]));
}

/* Of the finite levels over a gain: the largest magnitude, the root mean square, and that of what rounding to
 * binary16's 11 bits takes. */
static value level_size(specialiser *s, const primitive_call *c) {
    const format_analysis *a = successful_analysis(s, c);
    const ir_node *gain = c->given.values[2].node;
    if (!a->levels || !ir_is_const(gain))
        fail(s, "test EK_LEVELS_KNOWN first, and pass a constant",
             "the levels of '%s' cannot be measured at generation", a->format->name);
    const uint32_t count = 1u << a->code_bits;
    double peak = 0, squares = 0, losses = 0;
    for (uint32_t code = 0; code < count; code++) {
        const float x = a->levels[code] * (1.0f / (float)ir_real_value(gain));
        if (!isfinite(x)) continue;
        int exponent = 0;
        const double fraction = frexp(x, &exponent),
                     loss = ldexp(round(ldexp(fraction, 11)), exponent - 11) - x;
        peak = fmax(peak, fabsf(x));
        squares += (double)x * x;
        losses += loss * loss;
    }
    const double sizes[] = {peak, sqrt(squares / count), sqrt(losses / count)};
    return number(ir_real(s->b, IR_F32, sizes[index_argument(s, c, 1, COUNT_OF(sizes))]));
}

static value point_bytes(specialiser *s, const primitive_call *c) {
    const format_analysis *a = successful_analysis(s, c);
    if (!a->point_bytes)
        fail(s, "test EK_POINT_UNIT first", "the levels of '%s' are no bytes", a->format->name);
    ir_root *table = ir_table(s->b, "points", a->point_bytes, a->point_slots << a->code_bits);
    const uint32_t bytes = c->detail;
    ir_node *entry =
        ir_with(s->b, IR_AND, c->given.values[1].node, (a->point_slots << a->code_bits) / bytes - 1);
    return number(ir_load(s->b, table, ir_with(s->b, IR_MUL, entry, bytes),
                          (ir_type){IR_I32, (uint8_t)(bytes / 4)}, bytes, bytes));
}

static value weight(specialiser *s, const primitive_call *c) {
    const format_analysis *a = successful_analysis(s, c);
    const uint32_t term = index_argument(s, c, 1, a->terms), stored = a->format->stored;
    uint32_t *weights = ARENA_ARRAY(s->memory, uint32_t, stored);
    for (uint32_t i = 0; i < stored; i++)
        memcpy(&weights[i], &a->values[i].weights[term], sizeof *weights);
    ir_node *in_block = ir_with(s->b, IR_UREM, c->given.values[2].node, stored);
    return number(ir_unary(s->b, IR_BITCAST, ir_pick(s->b, in_block, weights, stored)));
}

static value run_count(specialiser *s, const primitive_call *c) {
    return integer_of(s, &type_u32, find_runs(analysis_of(s, c), length_argument(s, c))->count);
}

static value run_value(specialiser *s, const primitive_call *c) {
    const run_layout *runs = runs_of(s, c);
    const uint32_t length = length_argument(s, c);
    ir_node *first = ir_with(s->b, IR_MUL, c->given.values[2].node, length);
    return pick(s, number(ir_binary(s->b, IR_ADD, first, c->given.values[3].node)), runs->values,
                runs->count * length);
}

static value run_filled(specialiser *s, const primitive_call *c) {
    const run_layout *runs = runs_of(s, c);
    const uint32_t length = length_argument(s, c), slot = index_argument(s, c, 3, length);
    uint32_t *filled = ARENA_ARRAY(s->memory, uint32_t, runs->count);
    for (uint32_t run = 0; run < runs->count; run++)
        filled[run] = runs->filled[run * length + slot];
    return pick(s, c->given.values[2], filled, runs->count);
}

static value run_scale(specialiser *s, const primitive_call *c) {
    const format_analysis *a = successful_analysis(s, c);
    const run_layout *runs = runs_of(s, c);
    const bool zero_point = a->zero_point && ir_equals(c->given.values[3].node, ZERO_POINT);
    const uint32_t term = zero_point ? ZERO_POINT : index_argument(s, c, 3, a->terms);
    ir_node **scales = ARENA_ARRAY(s->memory, ir_node *, runs->count);
    for (uint32_t run = 0; run < runs->count; run++)
        scales[run] =
            a->values[runs->values[(size_t)run * length_argument(s, c)] % a->format->stored].scales[term];
    replayer r = {.s = s, .analysis = a, .block = c->given.values[4], .params = c->given.values[5]};
    return number(replay_one_of(&r, scales, runs->count, c->given.values[2].node));
}

static value run_scales(specialiser *s, const primitive_call *c) {
    const format_analysis *a = successful_analysis(s, c);
    const run_layout *runs = runs_of(s, c);
    const value *given = c->given.values;
    const bool zero_point = a->zero_point && ir_equals(given[3].node, ZERO_POINT);
    const uint32_t term = zero_point ? ZERO_POINT : index_argument(s, c, 3, a->wide_scales ? a->terms : 0);
    const uint32_t first = runs->values[(size_t)index_argument(s, c, 2, runs->count) * length_argument(s, c)];
    replayer r = {.s = s,
                  .analysis = a,
                  .block = given[4],
                  .params = given[6],
                  .lanes = IR_MAX_LANES,
                  .block_offset = index_argument(s, c, 5, UINT32_MAX),
                  .word_type = c->given.types[4]->element};
    return number(replay_wide(&r, a->values[first % a->format->stored].scales[term]));
}

static value run_group(specialiser *s, const primitive_call *c) {
    const format_analysis *a = successful_analysis(s, c);
    const run_layout *runs = runs_of(s, c);
    const uint32_t first = runs->values[(size_t)index_argument(s, c, 2, runs->count) * length_argument(s, c)];
    return integer_of(s, &type_u32, scale_group(a, first % a->format->stored));
}

static value run_segments(specialiser *s, const primitive_call *c) {
    return integer_of(s, &type_u32, runs_of(s, c)->segments);
}

static value segment_bits(specialiser *s, const primitive_call *c) {
    const run_layout *runs = runs_of(s, c);
    return integer_of(s, &type_u32, runs->bits[index_argument(s, c, 2, runs->segments)]);
}

static value segment_start(specialiser *s, const primitive_call *c) {
    const run_layout *runs = runs_of(s, c);
    return pick(s, c->given.values[2], runs->starts[index_argument(s, c, 3, runs->segments)], runs->count);
}

static value segment_lead(specialiser *s, const primitive_call *c) {
    const run_layout *runs = runs_of(s, c);
    const uint32_t *starts = runs->starts[index_argument(s, c, 2, runs->segments)];
    uint32_t bounds[2] = {7, 0};
    for (uint32_t run = 0; run < runs->count; run++) {
        if (starts[run] % 8 < bounds[0]) bounds[0] = starts[run] % 8;
        if (starts[run] % 8 > bounds[1]) bounds[1] = starts[run] % 8;
    }
    count_steps(s, runs->count / 8);
    return integer_of(s, &type_u32, bounds[index_argument(s, c, 3, 2)]);
}

static value sign_bits(specialiser *s, const primitive_call *c) {
    return integer_of(s, &type_u32, runs_of(s, c)->sign_bits[index_argument(s, c, 2, length_argument(s, c))]);
}

static value code_bit(specialiser *s, const primitive_call *c) {
    const run_layout *runs = runs_of(s, c);
    const uint32_t slot = index_argument(s, c, 2, length_argument(s, c));
    const uint32_t bit =
        index_argument(s, c, 3, successful_analysis(s, c)->code_bits + runs->sign_bits[slot]);
    return integer_of(s, &type_u32, runs->sources[slot][bit]);
}

static value code_stretch(specialiser *s, const primitive_call *c) {
    const uint32_t bits = successful_analysis(s, c)->code_bits, first = index_argument(s, c, 3, bits);
    const uint32_t *sources = runs_of(s, c)->sources[index_argument(s, c, 2, length_argument(s, c))];
    uint32_t end = first + 1;
    while (end < bits && sources[end] == sources[end - 1] + 1)
        end++;
    return integer_of(s, &type_u32, end - first);
}

static value analysed_bound(specialiser *s, const primitive_call *c) {
    const bool analysing = s->b->mode == IR_BUILD_EXPRESSION;
    return number(ir_i32(s->b, (uint32_t)(analysing ? ir_upper_bound(c->given.values[0].node) : INT32_MAX)));
}

const primitive run_primitives[] = {
    {"ek_analysed", analysed, 0},
    {"ek_level", level, 0},
    {"ek_levels", levels, 0},
    {"ek_point_level", point_level, 0},
    {"ek_level_size", level_size, 0},
    {"ek_point_size", point_size, 0},
    {"ek_point_bytes", point_bytes, 4},
    {"ek_point_eight_bytes", point_bytes, 8},
    {"ek_weight", weight, 0},
    {"ek_run_count", run_count, 0},
    {"ek_run_value", run_value, 0},
    {"ek_run_filled", run_filled, 0},
    {"ek_run_scale", run_scale, 0},
    {"ek_run_scales", run_scales, 0},
    {"ek_run_group", run_group, 0},
    {"ek_run_segments", run_segments, 0},
    {"ek_segment_lead", segment_lead, 0},
    {"ek_segment_bits", segment_bits, 0},
    {"ek_segment_start", segment_start, 0},
    {"ek_sign_bits", sign_bits, 0},
    {"ek_code_bit", code_bit, 0},
    {"ek_code_stretch", code_stretch, 0},
    {"ek_analysed_bound", analysed_bound, 0},
    {NULL, NULL, 0},
};
