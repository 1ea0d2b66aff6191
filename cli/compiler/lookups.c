/* Builds a format's kernels as emit would, and collects what they report through dsl/lib/report.h. */
#include "cli/compiler/lookups.h"
#include "support/progress.h"

#include <stdio.h>
#include <string.h>

static bool survey_instance(cli *self, bundle *b, const instance *request, lookup_survey *survey) {
    arena memory = {0};
    bundle_instance compiled = {.request = request};
    const bool fast = instance_is_fast(request), good = bundle_compile(b, &memory, &compiled);
    for (uint32_t i = 0; good && i < compiled.variants.count; i++) {
        const compiled_variant *variant = compiled.variants.items[i];
        for (uint32_t j = 0; j < variant->lookups.count && (!fast || variant->target->matrices); j++)
            LIST_PUSH(self->memory, survey->uses,
                      {b->emitter->target, variant->target->variant, request->op->name,
                       fast ? "fast" : "exact", variant->lookups.items[j]});
    }
    arena_release(&memory);
    return good;
}

static bool has_matrix_variant(const bundle *b) {
    for (uint32_t i = 0; i < b->variant_count; i++)
        if (b->variants[i].matrices) return true;
    return false;
}

static bool survey_target(cli *self, const format_info *format, const emitter *target,
                          lookup_survey *survey) {
    program *p = self->build->program;
    setting heads[] = {{"k_format", format->name},
                       {"v_format", format->name},
                       {"head_dim", arena_printf(self->memory, "%u", survey->head_dim)},
                       {"precision", "fast"}},
            rows[] = {{"format", format->name}};
    const instance requests[] = {
        {.name = "mul_mv", .op = program_operator(p, "mul_mv"), .constants = {rows, 1, 1}},
        {.name = "attention", .op = program_operator(p, "attention"), .constants = {heads, 3, 3}},
        {.name = "attention", .op = program_operator(p, "attention"), .constants = {heads, 4, 4}}};
    bundle *b = bundle_begin(self->memory, p, target, EMITTER_DEFAULT_TEAM_WIDTH);
    bool good = true;
    for (size_t i = 0; good && i < COUNT_OF(requests); i++)
        if (!instance_is_fast(&requests[i]) || has_matrix_variant(b))
            good = survey_instance(self, b, &requests[i], survey);
    bundle_finish(b);
    return good;
}

bool lookups_survey(cli *self, const format_info *format, const char *target, lookup_survey *survey) {
    bool good = true;
    for (uint32_t i = 0; emitters[i] && good; i++) {
        if (strcmp(target, "all") != 0 && strcmp(target, emitters[i]->target) != 0) continue;
        progress_show("generating kernels for %s", emitters[i]->target);
        good = survey_target(self, format, emitters[i], survey);
        progress_clear();
        build_flush(self);
        if (!good)
            cli_fail(self, "cannot generate the kernels of %s for %s", format->name, emitters[i]->target);
    }
    return good;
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

void lookups_print(arena *memory, const lookup_survey *survey) {
    printf("%-7s %-9s %-10s %-23s %-23s %s\n", "TARGET", "VARIANT", "PRECISION", "KEYS", "VALUES", "MUL_MV");
    for (const lookup_use *use = survey->uses.items; use < survey->uses.items + survey->uses.count; use++) {
        const lookup_use *first = survey->uses.items;
        while (!same_row(first, use))
            first++;
        if (first != use) continue;
        printf("%-7s %-9s %-10s %-23s %-23s %s\n", use->target, use->variant, use->precision,
               cell_text(memory, survey, use, "keys"), cell_text(memory, survey, use, "values"),
               cell_text(memory, survey, use, "matrix"));
    }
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
    }
}
