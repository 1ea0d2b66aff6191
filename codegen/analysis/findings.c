/* Sums up an analysis for people. */
#include "codegen/analysis/analysis.h"

/* A code that is narrow enough to tabulate loses little by holding a few shared bits, such as a table's
 * number. */
enum { LEAST_SHARERS = 8 };

static uint32_t scale_groups(const format_analysis *a) {
    uint32_t groups = 0;
    for (uint32_t i = 0; !scales_are_constant(a) && i < a->format->stored; i++)
        groups += scale_group(a, i) == i;
    return groups;
}

static uint32_t values_with_code_bit(const format_analysis *a, uint32_t place) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < a->format->stored * a->code_bits; i++)
        count += a->values[i / a->code_bits].places[i % a->code_bits] == place;
    return count;
}

/* A scale that only integer code touches ends up in every value's code. */
static format_remark find_hidden_scale(format_analysis *a) {
    uint32_t shared = 0;
    for (uint32_t bit = 0; a->code_bits > MAX_TABULATED_BITS && bit < a->code_bits; bit++)
        shared += values_with_code_bit(a, a->values->places[bit]) >= LEAST_SHARERS;
    if (!shared) return (format_remark){0};
    return (format_remark){
        authors_location(a, a->values->own),
        arena_printf(
            a->s->memory,
            "%u of the %u bits that this expression reads are shared, yet it is computed anew for each value",
            shared, a->code_bits),
        "convert what values share to a float by itself, and multiply by that"};
}

format_findings format_examine(program *p, const format_info *format) {
    format_analysis *a = analyse_format(p, format);
    if (a->obstacle.message) return (format_findings){.obstacle = a->obstacle};
    uint32_t length = MAX_RUN_LENGTH;
    while (!find_runs(a, length)->count)
        length /= 2;
    return (format_findings){.caution = find_hidden_scale(a),
                             .code_bits = a->code_bits,
                             .terms = a->terms,
                             .run_length = length,
                             .segments = find_runs(a, length)->segments,
                             .scale_groups = scale_groups(a),
                             .affine = a->affine,
                             .weighted = a->weighted,
                             .zero_point = a->zero_point,
                             .levels = a->levels};
}

const char *format_summary(program *p, const format_info *format) {
    const format_findings found = format_examine(p, format);
    const source_location at = found.obstacle.at;
    if (found.obstacle.message)
        return arena_printf(p->memory, "slow path: %s:%u:%u: %s", at.file->path, at.line, at.column,
                            found.obstacle.message);
    text out = {.memory = p->memory};
    text_printf(&out, "%u-bit %scodes, runs of %u", found.code_bits, found.affine ? "affine " : "",
                found.run_length);
    if (found.segments > 1) text_printf(&out, " in %u segments", found.segments);
    if (found.terms > 1) text_printf(&out, ", %u terms", found.terms);
    if (found.zero_point) text_add(&out, ", a zero point");
    if (found.weighted) text_add(&out, ", weighted");
    return text_string(&out);
}
