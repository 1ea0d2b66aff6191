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

/* The values whose codes have this bit in common with the first's. A trellis shares its bits too, but as
 * different bits of the code. */
static uint32_t values_with_code_bit(const format_analysis *a, uint32_t bit) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < a->format->stored; i++)
        count += a->values[i].code.places[bit] == a->values->code.places[bit];
    return count;
}

/* A scale that only integer code touches ends up in every value's code. */
static format_remark find_hidden_scale(format_analysis *a) {
    uint32_t shared = 0;
    for (uint32_t bit = 0; !a->points && a->code_bits > MAX_TABULATED_BITS && bit < a->code_bits; bit++)
        shared += values_with_code_bit(a, bit) >= LEAST_SHARERS;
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
    const uint32_t length = longest_run(a);
    bool signs = false;
    for (uint32_t i = 0; i < a->format->stored; i++)
        signs |= a->values[i].signs.count > 0;
    return (format_findings){.caution = find_hidden_scale(a),
                             .code_bits = a->code_bits,
                             .point_values = a->point_values,
                             .signs = signs,
                             .books = a->books,
                             .mantissa_bits = a->mantissa_bits,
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
    text_printf(&out, "%u-bit %scodes", found.code_bits,
                found.affine          ? "affine "
                : found.mantissa_bits ? "minifloat "
                                      : "");
    if (found.point_values > 1)
        text_printf(&out, " for %u values%s", found.point_values, found.signs ? " with signs" : "");
    if (found.books > 1) text_printf(&out, " in %u codebooks", found.books);
    text_printf(&out, ", runs of %u", found.run_length);
    if (found.segments > 1) text_printf(&out, " in %u segments", found.segments);
    if (found.terms > 1) text_printf(&out, ", %u terms", found.terms);
    if (found.zero_point) text_add(&out, ", a zero point");
    if (found.weighted) text_add(&out, ", weighted");
    return text_string(&out);
}
