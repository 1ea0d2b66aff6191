/* Runs the steps of format analysis, and says what came of them. */
#include "codegen/analysis/analysis.h"

#include <string.h>

/* The work grows with the square of this. */
enum { MAX_ANALYSED_VALUES = 1024 };

void obstruct(format_analysis *a, const ir_node *node, const char *why) {
    a->obstacle = arena_printf(a->s->memory, "this expression %s", why);
    a->obstacle_at = node->at;
    diag_abort(a->s->diag);
}

static void run_steps(void *context) {
    format_analysis *a = context;
    specialiser *s = a->s;
    const value block = unknown_memory(s, "block", a->format->bytes),
                params = unknown_memory(s, "params", a->format->params_bytes);
    a->block = block.object->root;
    a->params = params.object->root;
    if (a->format->stored > MAX_ANALYSED_VALUES) {
        a->obstacle = arena_printf(s->memory, "a block has more than %d values", MAX_ANALYSED_VALUES);
        a->obstacle_at = a->format->descriptor->at;
        return;
    }
    a->values = ARENA_ARRAY(s->memory, analysed_value, a->format->stored);
    for (uint32_t i = 0; i < a->format->stored; i++)
        a->values[i].decoded = decode_value(s, a->format, block, i, params);
    raise_deferred(s);
    find_terms(a);
    find_codes(a);
    if (!find_runs(a, 1)->count) obstruct(a, a->values[0].own, "takes a code's bits from too many places");
}

format_analysis *analyse_format(program *p, const format_info *format) {
    for (uint32_t i = 0; i < p->analyses.count; i++)
        if (p->analyses.items[i]->format == format) return p->analyses.items[i];
    format_analysis *a = ARENA_NEW(p->memory, format_analysis);
    a->format = format;
    a->s = specialiser_for_expressions(p, p->memory);
    /* What cannot be analysed is no mistake. If it is one too, the kernel that calls `decode` will say so. */
    a->s->diag = ARENA_NEW(p->memory, diagnostics);
    a->s->diag->messages.memory = p->memory;
    if (!diag_try(a->s->diag, run_steps, a) && !a->obstacle) {
        a->obstacle =
            "this is not a plain expression of the block: it loops or indexes by the block's contents";
        a->obstacle_at = a->s->b->at;
    }
    if (a->obstacle) a->code_bits = 0;
    LIST_PUSH(p->memory, p->analyses, a);
    return a;
}

const char *format_summary(program *p, const format_info *format) {
    format_analysis *a = analyse_format(p, format);
    const source_location at = a->obstacle_at.file ? a->obstacle_at : format->descriptor->at;
    if (a->obstacle)
        return arena_printf(p->memory, "slow path: %s:%u:%u: %s", at.file->path, at.line, at.column,
                            a->obstacle);
    uint32_t length = MAX_RUN_LENGTH;
    while (!find_runs(a, length)->count)
        length /= 2;
    const uint32_t segments = find_runs(a, length)->segments;
    text out = {.memory = p->memory};
    text_printf(&out, "%u-bit %scodes, runs of %u", a->code_bits, a->affine ? "affine " : "", length);
    if (segments > 1) text_printf(&out, " in %u segments", segments);
    if (a->terms > 1) text_printf(&out, ", %u terms", a->terms);
    if (a->weighted) text_add(&out, ", weighted");
    return text_string(&out);
}
