/* ekgen eval: how much formats lose, as tables, JSON and a plot. */
#include "tools/eval/eval.h"
#include "support/files.h"
#include "support/json_layout.h"
#include "tools/plots/plot.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EVAL_SCHEMA = 1 };

static double bits_of(const eval_codec *codec) {
    return 8.0 * codec->info->bytes / codec->info->values;
}

/* Of keys and values together. */
static double bits_per_value(const eval_entry *entry, const eval_data *data) {
    const double k = (double)data->k.length, v = (double)data->v.length;
    return (k * bits_of(entry->k) + v * bits_of(entry->v)) / (k + v);
}

static int compare_entries(const void *left, const void *right) {
    const eval_entry *x = left, *y = right;
    const double more = bits_of(x->k) + bits_of(x->v) - bits_of(y->k) - bits_of(y->v);
    return more != 0 ? (more > 0) - (more < 0) : strcmp(x->name, y->name);
}

/* ---- Results */

static const char *counted(arena *memory, int64_t count, const char *noun) {
    return arena_printf(memory, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static const char *shape_text(arena *memory, const eval_data *data) {
    text out = {.memory = memory};
    text_printf(&out, "%s, %s, %s on %s, head size %" PRId64, counted(memory, data->k.rows, "token"),
                counted(memory, data->q.rows, "position"), counted(memory, data->q.heads, "head"),
                counted(memory, data->k.heads, "KV head"), data->k.length);
    if (data->v.length != data->k.length) text_printf(&out, " and %" PRId64, data->v.length);
    return text_string(&out);
}

static void print_error(double error) {
    if (isfinite(error))
        printf(" %#10.3g", error);
    else
        printf(" %10s", "not finite");
}

static void print_table(arena *memory, const eval_field *field, const eval_data *data, uint32_t set) {
    const eval_entry *entries = field->entries.items, *end = entries + field->entries.count;
    int width = (int)strlen("FORMAT");
    for (const eval_entry *entry = entries; entry < end; entry++)
        if ((int)strlen(entry->name) > width) width = (int)strlen(entry->name);
    printf("%s%s: %s\n", set ? "\n" : "", data->name, shape_text(memory, data));
    printf("  %-*s %7s %10s %10s %10s %10s\n", width, "FORMAT", "BITS", "KEYS", "VALUES", "SCORE",
           "ATTENTION");
    for (const eval_entry *entry = entries; entry < end; entry++) {
        printf("%c %-*s %7.3f", entry->is_users ? '*' : ' ', width, entry->name, bits_per_value(entry, data));
        print_error(entry->errors[set].keys);
        print_error(entry->errors[set].values);
        print_error(entry->errors[set].score);
        print_error(entry->errors[set].attention);
        printf("\n");
    }
    fflush(stdout);
}

/* cJSON prints a number that is not finite as null. */
static cJSON *describe(const eval_field *field, const eval_data_list *sets) {
    cJSON *json = cJSON_CreateObject();
    const eval_data *first = sets->items;
    cJSON_AddNumberToObject(json, "schema", EVAL_SCHEMA);
    cJSON_AddNumberToObject(json, "tokens", (double)first->k.rows);
    cJSON_AddNumberToObject(json, "positions", (double)first->q.rows);
    cJSON_AddNumberToObject(json, "heads", (double)first->q.heads);
    cJSON_AddNumberToObject(json, "kv_heads", (double)first->k.heads);
    cJSON_AddNumberToObject(json, "head_dim", (double)first->k.length);
    cJSON_AddNumberToObject(json, "v_head_dim", (double)first->v.length);
    cJSON *results = cJSON_AddArrayToObject(json, "results");
    for (uint32_t i = 0; i < sets->count * field->entries.count; i++) {
        const uint32_t set = i / field->entries.count;
        const eval_entry *entry = &field->entries.items[i % field->entries.count];
        cJSON *result = cJSON_CreateObject();
        cJSON_AddItemToArray(results, result);
        cJSON_AddStringToObject(result, "data", sets->items[set].name);
        cJSON_AddStringToObject(result, "format", entry->name);
        cJSON_AddNumberToObject(result, "bits_per_value", bits_per_value(entry, first));
        cJSON_AddNumberToObject(result, "key_error", entry->errors[set].keys);
        cJSON_AddNumberToObject(result, "value_error", entry->errors[set].values);
        cJSON_AddNumberToObject(result, "score_error", entry->errors[set].score);
        cJSON_AddNumberToObject(result, "attention_error", entry->errors[set].attention);
    }
    return json;
}

/* The first two panels of a row depend on the keys' format alone. */
static bool write_plot(workspace *work, const eval_field *field, const eval_data_list *sets,
                       const char *path) {
    static const char *const titles[] = {"Keys' round trip", "Scores", "Attention's output"};
    arena *memory = work->memory;
    plot p = {"Relative error against size; lower left is better", shape_text(memory, sets->items),
              "bits per value", .panel_columns = COUNT_OF(titles)};
    for (uint32_t i = 0; i < sets->count * p.panel_columns; i++) {
        const uint32_t set = i / p.panel_columns, column = i % p.panel_columns;
        plot_panel panel = {.title = arena_printf(memory, "%s: %s", titles[column], sets->items[set].name)};
        for (const eval_entry *entry = field->entries.items;
             entry < field->entries.items + field->entries.count; entry++) {
            const double errors[] = {entry->errors[set].keys, entry->errors[set].score,
                                     entry->errors[set].attention};
            LIST_PUSH(memory, panel.points,
                      {entry->name, column < 2 ? bits_of(entry->k) : bits_per_value(entry, sets->items),
                       errors[column], entry->is_users});
        }
        LIST_PUSH(memory, p.panels, panel);
    }
    text svg = {.memory = memory};
    plot_print(&svg, &p);
    if (file_replace(memory, path, svg.chars, svg.length)) return true;
    workspace_fail(work, "cannot write %s: %s", path, strerror(errno));
    return false;
}

/* ---- The command */

static bool evaluate(workspace *work, eval_options *options, eval_field *field, eval_data_list *sets,
                     bool as_json) {
    if (reads_tensors(options) && !eval_read(work, options, sets)) return false;
    if (!build_load(work) || !eval_choose_formats(work, options, field)) return false;
    if (!options->head_dim) options->head_dim = eval_usual_head_dim(field);
    if (!reads_tensors(options) && !eval_invent(work, options, sets)) return false;
    if (!eval_fit_formats(work, sets->items, field)) return false;
    qsort(field->entries.items, field->entries.count, sizeof(eval_entry), compare_entries);
    for (uint32_t set = 0; set < sets->count; set++) {
        for (eval_entry *entry = field->entries.items; entry < field->entries.items + field->entries.count;
             entry++) {
            if (!set) entry->errors = ARENA_ARRAY(work->memory, eval_errors, sets->count);
            entry->errors[set] = eval_measure(entry, &sets->items[set]);
        }
        if (!as_json) print_table(work->memory, field, &sets->items[set], set);
    }
    if (as_json)
        print_json(describe(field, sets));
    else
        printf("\nEach figure is the error's L2 norm over the exact result's.\n");
    return true;
}

int eval_run(workspace *work, eval_options *o, const char *plot_path, bool as_json) {
    eval_field field = {0};
    eval_data_list sets = {0};
    if (evaluate(work, o, &field, &sets, as_json) && plot_path) write_plot(work, &field, &sets, plot_path);
    format_shelf_release(&field.shelf);
    return work->status;
}
