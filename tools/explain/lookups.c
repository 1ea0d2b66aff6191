/* Builds a format's kernels as emit would, and collects what they report through dsl/tile/decode/report.h. */
#include "tools/explain/lookups.h"
#include "emitters/collect.h"
#include "support/progress.h"

#include "runtime/manifest.h"
#include <stdio.h>
#include <string.h>

enum { MOST_GPU_INSTRUCTIONS = 14, MOST_CPU_INSTRUCTIONS = 4 };

/* A block may be too long for any head, and still serve mul_mv. Targets tend to refuse in the same words. */
static void note_refusal(workspace *work, const instance *request, const char *target,
                         lookup_survey *survey) {
    diagnostics *diag = &work->build->diag;
    const char *reason = text_string(&diag->messages);
    if (string_list_has(&survey->refusals, reason)) {
        diag->messages = (text){.memory = work->memory};
        return;
    }
    LIST_PUSH(work->memory, survey->refusals, reason);
    workspace_note(work, "%s cannot be built for %s, because:", request->name, target);
}

static bool differs_when_fast(const bundle *b, const compiled_variant *variant) {
    return variant->target->matrices || bundle_needs(b, variant).integer_dot;
}

static void survey_instance(workspace *work, bundle *b, const instance *request, lookup_survey *survey) {
    arena memory = {0};
    bundle_instance compiled = {.request = request};
    progress_show("generating %s for %s", request->name, b->emitter->target);
    const bool fast = instance_is_fast(request), good = bundle_compile(b, &memory, &compiled);
    progress_clear();
    if (!good) note_refusal(work, request, b->emitter->target, survey);
    build_flush(work);
    for (uint32_t i = 0; good && i < compiled.variants.count; i++) {
        const compiled_variant *variant = compiled.variants.items[i];
        for (uint32_t j = 0; j < variant->lookups.count && (!fast || differs_when_fast(b, variant)); j++)
            LIST_PUSH(work->memory, survey->uses,
                      {b->emitter->target, variant->target->variant, request->op->name,
                       fast ? "fast" : "exact", variant->lookups.items[j]});
    }
    arena_release(&memory);
}

static bool has_matrix_variant(const bundle *b) {
    for (uint32_t i = 0; i < b->variant_count; i++)
        if (b->variants[i].matrices) return true;
    return false;
}

static void survey_target(workspace *work, const format_info *format, const emitter *target,
                          lookup_survey *survey) {
    program *p = work->build->program;
    setting heads[] = {{"k_format", format->name},
                       {"v_format", format->name},
                       {"head_dim", arena_printf(work->memory, "%u", survey->head_dim)},
                       {"precision", "fast"}},
            rows[] = {{"format", format->name}, {"precision", "fast"}}, costs[] = {{"report_costs", "1"}};
    const instance requests[] = {
        {.name = "mul_mv",
         .op = program_operator(p, "mul_mv"),
         .constants = {rows, 1, 1},
         .options = {costs, 1, 1}},
        {.name = "attention", .op = program_operator(p, "attention"), .constants = {heads, 3, 3}},
        {.name = "attention", .op = program_operator(p, "attention"), .constants = {heads, 4, 4}}};
    bundle *b = bundle_begin(work->memory, p, target, EMITTER_DEFAULT_TEAM_WIDTH);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (!instance_is_fast(&requests[i]) || has_matrix_variant(b))
            survey_instance(work, b, &requests[i], survey);
    const instance integers = {.name = "mul_mv", .op = requests[0].op, .constants = {rows, 2, 2}};
    if (b->variants[0].serial_lanes) {
        b->processor = MANIFEST_AVX2; /* the other variants would say the same */
        survey_instance(work, b, &integers, survey);
    }
    bundle_finish(b);
}

void lookups_survey(workspace *work, const format_info *format, const char *target, lookup_survey *survey) {
    for (const emitter *const *each = emitters; *each; each++)
        if (!strcmp(target, "all") || !strcmp(target, (*each)->target))
            survey_target(work, format, *each, survey);
}

bool lookups_include(const lookup_survey *survey, const char *method) {
    for (uint32_t i = 0; i < survey->uses.count; i++)
        if (!strcmp(survey->uses.items[i].report.method, method)) return true;
    return false;
}

/* ---- The table has a row for each variant and precision. */

static bool same_row(const lookup_use *x, const lookup_use *y) {
    return !strcmp(x->target, y->target) && !strcmp(x->variant, y->variant) &&
           !strcmp(x->precision, y->precision);
}

static const char *cell_text(arena *memory, const lookup_survey *survey, const lookup_use *row,
                             const char *operand) {
    for (const lookup_use *use = survey->uses.items; use < survey->uses.items + survey->uses.count; use++) {
        const lookup_report *report = &use->report;
        if (!same_row(use, row) || strcmp(report->operand, operand) != 0) continue;
        if (!report->table_bytes) return report->method;
        return arena_printf(memory, "%s, %.3g KiB", report->method, report->table_bytes / 1024.0);
    }
    return "-";
}

/* Above these, decoding takes several times as long as reading the bytes. A CPU's instruction covers 8
 * values. */
static bool is_slow(const lookup_use *use) {
    return use->report.instructions >
           (strcmp(use->target, "c") ? MOST_GPU_INSTRUCTIONS : MOST_CPU_INSTRUCTIONS);
}

bool lookups_are_slow(const lookup_survey *survey) {
    for (uint32_t i = 0; i < survey->uses.count; i++)
        if (is_slow(&survey->uses.items[i])) return true;
    return false;
}

static const char *cost_text(arena *memory, const lookup_survey *survey, const lookup_use *row) {
    for (const lookup_use *use = survey->uses.items; use < survey->uses.items + survey->uses.count; use++)
        if (same_row(use, row) && use->report.instructions > 0)
            return arena_printf(memory, "%.1f%s", use->report.instructions, is_slow(use) ? " slow" : "");
    return "-";
}

void lookups_print(arena *memory, const lookup_survey *survey) {
    printf("%-7s %-9s %-10s %-23s %-23s %-23s %s\n", "TARGET", "VARIANT", "PRECISION", "KEYS", "VALUES",
           "MUL_MV", "COST");
    for (const lookup_use *use = survey->uses.items; use < survey->uses.items + survey->uses.count; use++) {
        const lookup_use *first = survey->uses.items;
        while (!same_row(first, use))
            first++;
        if (first != use) continue;
        printf("%-7s %-9s %-10s %-23s %-23s %-23s %s\n", use->target, use->variant, use->precision,
               cell_text(memory, survey, use, "keys"), cell_text(memory, survey, use, "values"),
               cell_text(memory, survey, use, "matrix"), cost_text(memory, survey, use));
    }
    printf("The cost is mul_mv's instructions to decode one value.\n");
}

void lookups_describe(const lookup_survey *survey, cJSON *json) {
    cJSON_AddNumberToObject(json, "head_dim", survey->head_dim);
    cJSON *array = cJSON_AddArrayToObject(json, "lookups");
    for (const lookup_use *use = survey->uses.items; use < survey->uses.items + survey->uses.count; use++) {
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddItemToArray(array, entry);
        cJSON_AddStringToObject(entry, "target", use->target);
        cJSON_AddStringToObject(entry, "variant", use->variant);
        cJSON_AddStringToObject(entry, "operator", use->op);
        cJSON_AddStringToObject(entry, "precision", use->precision);
        cJSON_AddStringToObject(entry, "operand", use->report.operand);
        cJSON_AddStringToObject(entry, "method", use->report.method);
        cJSON_AddNumberToObject(entry, "run_length", use->report.run_length);
        cJSON_AddNumberToObject(entry, "table_bytes", use->report.table_bytes);
        if (use->report.instructions > 0)
            cJSON_AddNumberToObject(entry, "instructions", use->report.instructions);
    }
}
