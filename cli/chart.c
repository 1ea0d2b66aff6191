/* Reads peers' results, and draws the chart. */
#include "cli/chart.h"

#include "cli/svg.h"
#include "support/files.h"

#include <cJSON.h>
#include <errno.h>
#include <math.h>
#include <string.h>

enum { PEERS_SCHEMA = 1 };

/* In pixels. */
enum { HEADER = 86, ROW = 24, BAR = 16, PANEL = 210, PANEL_GAP = 14, FIGURE_ROOM = 52, PANELS_ABREAST = 4 };

/* ---- Peers */

static const char *read_peer(arena *memory, const cJSON *row, chart *c) {
    const cJSON *label = cJSON_GetObjectItemCaseSensitive(row, "instance"),
                *size = cJSON_GetObjectItemCaseSensitive(row, "size"),
                *time = cJSON_GetObjectItemCaseSensitive(row, "median_us");
    if (!cJSON_IsString(label)) return "instance: expected a string";
    if (!cJSON_IsString(size) && !cJSON_IsNumber(size)) return "size: expected a number or a string";
    if (!time && cJSON_HasObjectItem(row, "reason")) return NULL;
    if (!time || !cJSON_IsNumber(time) || !(time->valuedouble > 0) || isinf(time->valuedouble))
        return "median_us: expected a positive number";
    LIST_PUSH(memory, c->bars,
              {.label = arena_string(memory, label->valuestring),
               .size = cJSON_IsString(size) ? arena_string(memory, size->valuestring)
                                            : arena_printf(memory, "%.15g", size->valuedouble),
               .microseconds = time->valuedouble,
               .peer = true});
    return NULL;
}

static const char *read_peers(arena *memory, const cJSON *document, chart *c) {
    const cJSON *schema = cJSON_GetObjectItemCaseSensitive(document, "schema"),
                *rows = cJSON_GetObjectItemCaseSensitive(document, "results");
    if (!cJSON_IsObject(document)) return "expected a JSON object";
    if (!cJSON_IsNumber(schema) || schema->valuedouble != PEERS_SCHEMA) return "schema: expected 1";
    if (!cJSON_IsArray(rows)) return "results: expected a list";
    int index = 0;
    for (const cJSON *row = rows->child; row; row = row->next, index++) {
        const char *fault = read_peer(memory, row, c);
        if (fault) return arena_printf(memory, "results[%d].%s", index, fault);
    }
    return NULL;
}

const char *chart_read_peers(arena *memory, const char *path, chart *c) {
    const char *contents = file_read(memory, path, NULL);
    if (!contents) return arena_printf(memory, "cannot read %s: %s", path, strerror(errno));
    cJSON *document = cJSON_ParseWithOpts(contents, NULL, true);
    const char *fault = read_peers(memory, document, c);
    cJSON_Delete(document);
    return fault ? arena_printf(memory, "%s: %s", path, fault) : NULL;
}

/* ---- Drawing */

typedef struct {
    text *out;
    const chart *chart;
    string_list labels, sizes; /* in order of appearance */
    int label_width;
} drawing;

static const chart_bar *find_bar(const chart *c, const char *label, const char *size) {
    for (const chart_bar *bar = c->bars.items; bar < c->bars.items + c->bars.count; bar++)
        if (!strcmp(bar->label, label) && !strcmp(bar->size, size)) return bar;
    return NULL;
}

/* Each panel has its own scale, which starts at 0. */
static void print_panel(const drawing *d, const char *size, int x, int y) {
    arena *memory = d->out->memory;
    const char *heading = strcmp(size, "-") ? size : "";
    double slowest = 0;
    for (const chart_bar *bar = d->chart->bars.items; bar < d->chart->bars.items + d->chart->bars.count;
         bar++) {
        if (strcmp(bar->size, size) != 0) continue;
        slowest = fmax(slowest, bar->microseconds);
        if (bar->size_name) heading = arena_printf(memory, "%s %s", size, bar->size_name);
    }
    svg_text(d->out, x, y - 10, " font-weight=\"600\"", heading);
    for (uint32_t row = 0; row < d->labels.count; row++) {
        const chart_bar *bar = find_bar(d->chart, d->labels.items[row], size);
        if (!bar) continue;
        const double time = bar->microseconds;
        const int top = y + ROW * (int)row,
                  width = (int)fmax(1, round((PANEL - FIGURE_ROOM) * time / slowest));
        text_printf(d->out, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\" fill=\"%s\"/>\n", x,
                    top, width, BAR, bar->peer ? SVG_OTHERS : SVG_OURS);
        svg_text(d->out, x + width + 6, top + BAR - 3, "",
                 arena_printf(memory, "%.*f", time < 10 ? 2 : time < 100, time));
    }
}

static drawing arrange(text *out, const chart *c) {
    drawing d = {.out = out, .chart = c};
    for (const chart_bar *bar = c->bars.items; bar < c->bars.items + c->bars.count; bar++) {
        if (!string_list_has(&d.labels, bar->label)) LIST_PUSH(out->memory, d.labels, bar->label);
        if (!string_list_has(&d.sizes, bar->size)) LIST_PUSH(out->memory, d.sizes, bar->size);
        const int width = SVG_CHARACTER * (int)strlen(bar->label);
        if (width > d.label_width) d.label_width = width;
    }
    return d;
}

void chart_print(text *out, const chart *c) {
    const drawing d = arrange(out, c);
    const int panels = (int)d.sizes.count, abreast = panels < PANELS_ABREAST ? panels : PANELS_ABREAST;
    const int bands = (panels + PANELS_ABREAST - 1) / PANELS_ABREAST, band = ROW * ((int)d.labels.count + 2);
    const int left = SVG_MARGIN + d.label_width + PANEL_GAP,
              height = HEADER + bands * band - 2 * ROW + SVG_MARGIN;
    svg_begin(out, left + abreast * (PANEL + PANEL_GAP), height, c->title,
              "Microseconds a call; shorter is faster");
    for (int panel = 0; panel < panels; panel++) {
        const int column = panel % PANELS_ABREAST, top = HEADER + panel / PANELS_ABREAST * band;
        for (uint32_t row = 0; column == 0 && row < d.labels.count; row++)
            svg_text(out, left - PANEL_GAP, top + ROW * (int)row + BAR - 3, " text-anchor=\"end\"",
                     d.labels.items[row]);
        print_panel(&d, d.sizes.items[panel], left + column * (PANEL + PANEL_GAP), top);
    }
    text_add(out, "</svg>\n");
}
