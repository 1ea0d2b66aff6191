/* Describes a format, as text or as JSON. */
#include "tools/explain/explain.h"

#include "compiler/fast_path.h"
#include "support/files.h"
#include "support/json_layout.h"
#include "tools/explain/block_map.h"
#include "tools/explain/lookups.h"
#include "tools/native.h"

#include <stdio.h>
#include <string.h>

enum { EXPLAIN_SCHEMA = 1, USUAL_HEAD_DIM = 128, LISTED_CODE_BITS = 4, LISTED_DEFAULTS = 16 };

typedef struct {
    arena *memory;
    const format_info *format;
    format_findings found;
    block_map map;
    lookup_survey survey;
    const native_format *native; /* for its basis and its defaults; may be null */
} explanation;

static double bits_per_value(const format_info *format) {
    return 8.0 * format->bytes / format->values;
}

/* ---- Text */

static void print_basis(const explanation *e) {
    static const char *const names[] = {[EK_STEP_DIAGONAL] = "diagonal",
                                        [EK_STEP_HADAMARD] = "Hadamard",
                                        [EK_STEP_PERMUTE] = "permutation",
                                        [EK_STEP_BLOCK_MATRIX] = "matrix",
                                        [EK_STEP_PROJECTION] = "projection"};
    printf("  basis       %s", e->native ? "" : "yes");
    for (uint32_t i = 0; e->native && i < basis_step_count(e->native->definition); i++) {
        const ek_basis_step *step = &e->native->definition->basis[i];
        if (i) printf(", then ");
        if (step->kind == EK_STEP_GAIN)
            printf("gain of %.6g", step->gain);
        else
            printf("%s of %u", names[step->kind], step->inputs);
        if (step->outputs != step->inputs) printf(" to %u", step->outputs);
    }
    printf("; a block holds %u stored values\n", e->format->stored);
}

/* The members of the parameters that are short arrays of floats, as a codebook is. */
static void print_defaults(const explanation *e) {
    const ast_type *params = NULL, *descriptor = e->format->descriptor->type;
    for (uint32_t i = 0; i < descriptor->fields.count; i++)
        if (!strcmp(descriptor->fields.items[i].name, "defaults"))
            params = descriptor->fields.items[i].type->element->parameters.items[0]->element;
    for (uint32_t i = 0; params && i < params->fields.count; i++) {
        const ast_field *field = &params->fields.items[i];
        if (field->type->kind != AST_ARRAY || field->type->element->kind != AST_REAL ||
            field->type->element->size != sizeof(float) || field->type->count > LISTED_DEFAULTS)
            continue;
        printf("              %s", field->name);
        for (uint32_t j = 0; j < field->type->count; j++) {
            float entry;
            memcpy(&entry, e->native->params + field->offset + j * sizeof entry, sizeof entry);
            printf("%s %.4g", j ? "," : ":", entry);
        }
        printf("\n");
    }
}

static void print_heading(const explanation *e) {
    const format_info *f = e->format;
    printf("%s: %u value%s in %u byte%s, %.6g bits per value\n", f->name, f->values,
           f->values == 1 ? "" : "s", f->bytes, f->bytes == 1 ? "" : "s", bits_per_value(f));
    printf("  source      %s:%u\n", f->descriptor->at.file->path, f->descriptor->at.line);
    if (f->span > 1) printf("  rows        any multiple of %u values\n", f->span);
    if (f->has_basis) print_basis(e);
    if (f->params_bytes)
        printf("  parameters  %u bytes, %s\n", f->params_bytes,
               f->has_defaults ? "with defaults" : "which every call must give");
    if (f->has_defaults && e->native) print_defaults(e);
    printf("  encoder     %s\n", f->has_encoder ? "yes" : "none, so there is no set_rows");
}

static void print_remark(const explanation *e, diag_severity severity, const char *opening,
                         format_remark remark) {
    diagnostics plain = {.messages = {.memory = e->memory}};
    report_remark(&plain, severity, opening, remark);
    fputs(text_string(&plain.messages), stdout);
}

static void print_levels(const format_findings *found, bool has_params) {
    const char *kind = found->affine          ? "evenly spaced"
                       : found->mantissa_bits ? "a minifloat's"
                                              : "unevenly spaced";
    if (!found->levels)
        kind = has_params ? "computed from the code and the parameters" : "computed from the code";
    printf("  levels      %s", kind);
    for (uint32_t code = 0;
         found->levels && found->code_bits <= LISTED_CODE_BITS && code < 1u << found->code_bits; code++)
        printf("%s %.4g", code ? "," : ":", found->levels[code]);
    printf("\n");
}

static void print_findings(const explanation *e) {
    const format_findings *found = &e->found;
    if (found->obstacle.message) {
        printf("Slow path: the kernels are right, but call decode for every value.\n");
        print_remark(e, DIAG_NOTE, "in the way", found->obstacle);
        return;
    }
    printf("%s: value = %s%s%s",
           lookups_are_slow(&e->survey) ? "Analysed, but slow where the table below says so" : "Fast path",
           found->scale_groups ? "scale * " : "", found->zero_point ? "(level(code) - zero)" : "level(code)",
           found->weighted ? " * weight[i]" : "");
    for (uint32_t term = 1; term < found->terms; term++)
        printf(" + offset");
    printf("\n  codes       %u bit%s", found->code_bits, found->code_bits == 1 ? "" : "s");
    if (found->point_values > 1)
        printf(" for %u values%s", found->point_values,
               found->signs ? ", which have signs of their own" : "");
    printf("\n");
    print_levels(found, e->format->params_bytes);
    if (found->scale_groups) printf("  scales      %u in a block\n", found->scale_groups);
    printf("  runs        up to %u values, from %u stretch%s of the block\n", found->run_length,
           found->segments, found->segments == 1 ? "" : "es");
    if (found->caution.message) print_remark(e, DIAG_NOTE, "slower than it could be", found->caution);
}

static void print_explanation(const explanation *e, bool whole) {
    print_heading(e);
    printf("\n");
    block_map_print_members(&e->map);
    printf("\n");
    block_map_print_bits(&e->map, whole);
    if (e->map.analysed)
        printf("vN[H:L] is bits H to L of the code of value N.\n\n");
    else
        printf("vN is read for value N.\n\n");
    block_map_print_unread(&e->map);
    printf("\n");
    print_findings(e);
    if (!e->survey.uses.count) return;
    printf("\nLook-ups, with attention at a head size of %u:\n", e->survey.head_dim);
    lookups_print(e->memory, &e->survey);
    if (e->map.analysed && lookups_include(&e->survey, "decode"))
        printf("The CPU calls decode unless each 8 values share their scales, and their codes lie alike in "
               "their bytes.\n");
}

/* ---- JSON */

static void describe_remark(cJSON *json, const char *key, format_remark remark) {
    if (!remark.message) return;
    cJSON *object = cJSON_AddObjectToObject(json, key);
    cJSON_AddStringToObject(object, "file", remark.at.file->path);
    cJSON_AddNumberToObject(object, "line", remark.at.line);
    cJSON_AddNumberToObject(object, "column", remark.at.column);
    cJSON_AddStringToObject(object, "message", remark.message);
    cJSON_AddStringToObject(object, "advice", remark.advice);
}

static void describe_findings(cJSON *json, const format_findings *found) {
    cJSON_AddBoolToObject(json, "fast_path", !found->obstacle.message);
    describe_remark(json, "obstacle", found->obstacle);
    if (found->obstacle.message) return;
    cJSON *analysis = cJSON_AddObjectToObject(json, "analysis");
    cJSON_AddNumberToObject(analysis, "code_bits", found->code_bits);
    cJSON_AddNumberToObject(analysis, "values_per_code", found->point_values);
    cJSON_AddBoolToObject(analysis, "signs", found->signs);
    cJSON_AddBoolToObject(analysis, "affine", found->affine);
    if (found->levels)
        cJSON_AddItemToObject(analysis, "levels",
                              cJSON_CreateFloatArray(found->levels, 1 << found->code_bits));
    cJSON_AddNumberToObject(analysis, "terms", found->terms);
    cJSON_AddBoolToObject(analysis, "zero_point", found->zero_point);
    cJSON_AddBoolToObject(analysis, "weighted", found->weighted);
    cJSON_AddNumberToObject(analysis, "scales", found->scale_groups);
    cJSON_AddNumberToObject(analysis, "run_length", found->run_length);
    cJSON_AddNumberToObject(analysis, "segments", found->segments);
    describe_remark(analysis, "caution", found->caution);
}

static cJSON *describe(const explanation *e) {
    const format_info *f = e->format;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "schema", EXPLAIN_SCHEMA);
    cJSON_AddStringToObject(json, "name", f->name);
    cJSON_AddNumberToObject(json, "values", f->values);
    cJSON_AddNumberToObject(json, "stored", f->stored);
    cJSON_AddNumberToObject(json, "span", f->span);
    cJSON_AddNumberToObject(json, "bytes", f->bytes);
    cJSON_AddNumberToObject(json, "bits_per_value", bits_per_value(f));
    cJSON_AddNumberToObject(json, "params_bytes", f->params_bytes);
    cJSON_AddBoolToObject(json, "basis", f->has_basis);
    cJSON_AddBoolToObject(json, "encoder", f->has_encoder);
    describe_findings(json, &e->found);
    block_map_describe(&e->map, json);
    lookups_describe(&e->survey, json);
    return json;
}

/* ---- The command */

/* A file in place of the name stands for the one format that it defines. */
static const format_info *find_format(workspace *work, const char *name) {
    const bool names_file = path_ends_with(name, ".c");
    if (names_file) LIST_PUSH(work->memory, work->selection.files, name);
    const build_state *build = build_load(work);
    if (!build) return NULL;
    if (!names_file) {
        const char *namesake = arena_printf(work->memory, "%s.c", name);
        const format_info *format = build_format(work, "", name);
        if (!format && !work->selection.files.count && file_exists(namesake))
            workspace_note(work, "to explain a format of yours, name its file too: %s", namesake);
        return format;
    }
    const format_info *format = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; i < build->program->formats.count; i++) {
        if (build->program->formats.items[i]->unit != build->named_units.items[build->named_units.count - 1])
            continue;
        format = build->program->formats.items[i];
        count++;
    }
    if (!count) workspace_fail(work, "%s defines no format", name);
    if (count > 1)
        workspace_fail(work, "%s defines %u formats: put a name, such as %s, before it", name, count,
                       format->name);
    return count == 1 ? format : NULL;
}

/* Without a host compiler, or with a file that it refuses, there is still the rest to explain. */
static const native_format *load_natively(workspace *work, const format_info *format, format_shelf *shelf) {
    host_compiler compiler = {0};
    const char *error;
    if (host_compiler_find(work->memory, &compiler) || !native_begin(work, &compiler)) return NULL;
    return native_load(work, &compiler, format, shelf, &error);
}

int explain(workspace *work, const char *name, const explain_options *o) {
    int64_t head_dim = o->head_dim;
    const format_info *format = find_format(work, name);
    if (!format) return work->status;
    if (head_dim % format->span)
        return workspace_fail(work, "--head-dim must be a multiple of %u for %s", format->span, format->name);
    if (!head_dim) head_dim = (int64_t)(USUAL_HEAD_DIM + format->span - 1) / format->span * format->span;

    program *p = work->build->program;
    explanation e = {work->memory, format, format_examine(p, format),
                     .survey = {.head_dim = (uint32_t)head_dim}};
    e.map = (block_map){work->memory, format, format_bit_uses(p, format), !e.found.obstacle.message};
    if (!e.map.uses) return STATUS_FAILED;
    lookups_survey(work, format, o->target, &e.survey);
    if (o->json) {
        print_json(describe(&e));
        return STATUS_OK;
    }
    format_shelf shelf = {0};
    if (format->has_basis || format->has_defaults) e.native = load_natively(work, format, &shelf);
    print_explanation(&e, o->all_bytes);
    format_shelf_release(&shelf);
    return STATUS_OK;
}
