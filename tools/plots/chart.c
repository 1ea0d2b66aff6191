/* Reads peers' results, and draws the chart. */
#include "tools/plots/chart.h"

#include "runtime/reader.h"
#include "support/files.h"
#include "tools/plots/svg.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { PEERS_SCHEMA = 1 };

/* In pixels. */
enum { HEADER = 86, ROW = 24, BAR = 16, PANEL = 210, PANEL_GAP = 14, FIGURE_ROOM = 52, PANEL_COLUMNS = 4 };

/* ---- Peers */

typedef struct {
    arena *memory;
    chart *chart;
} destination;

ITEM_READER(read_peer) {
    const destination *to = context;
    const char *label = arena_string(to->memory, ekrt_read_string(reader, json, "instance"));
    const char *size = cJSON_IsNumber(ekrt_member(json, "size"))
                           ? arena_printf(to->memory, "%.15g", ekrt_read_number(reader, json, "size"))
                           : arena_string(to->memory, ekrt_read_string(reader, json, "size"));
    if (!ekrt_member(json, "median_us") && ekrt_member(json, "reason")) return;
    const double time = ekrt_read_number(reader, json, "median_us");
    if (time <= 0) ekrt_fault_at(reader, "median_us", "expected a positive number");
    LIST_PUSH(to->memory, to->chart->bars,
              {.label = label, .size = size, .microseconds = time, .peer = true});
}

const char *chart_read_peers(arena *memory, const char *path, chart *c) {
    size_t length = 0;
    const char *contents = file_read(memory, path, &length);
    if (!contents) return arena_printf(memory, "cannot read %s: %s", path, strerror(errno));
    struct ekrt_block *owned = NULL;
    ekrt_reader reader = {.file = path, .owned = &owned};
    cJSON *document = ekrt_parse_document(&reader, contents, length);
    ekrt_check_schema(&reader, document, "schema", PEERS_SCHEMA);
    ekrt_read_list(&reader, document, "results", &(ekrt_list_type){.read = read_peer},
                   &(destination){memory, c}, NULL);
    cJSON_Delete(document);
    ekrt_blocks_free(owned);
    return reader.status == EKRT_OK ? NULL : arena_string(memory, ekrt_error());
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
    const int panels = (int)d.sizes.count, panel_columns = panels < PANEL_COLUMNS ? panels : PANEL_COLUMNS;
    const int bands = (panels + PANEL_COLUMNS - 1) / PANEL_COLUMNS, band = ROW * ((int)d.labels.count + 2);
    const int left = SVG_MARGIN + d.label_width + PANEL_GAP,
              height = HEADER + bands * band - 2 * ROW + SVG_MARGIN;
    svg_begin(out, left + panel_columns * (PANEL + PANEL_GAP), height, c->title,
              "Microseconds a call; shorter is faster");
    for (int panel = 0; panel < panels; panel++) {
        const int column = panel % PANEL_COLUMNS, top = HEADER + panel / PANEL_COLUMNS * band;
        for (uint32_t row = 0; column == 0 && row < d.labels.count; row++)
            svg_text(out, left - PANEL_GAP, top + ROW * (int)row + BAR - 3, " text-anchor=\"end\"",
                     d.labels.items[row]);
        print_panel(&d, d.sizes.items[panel], left + column * (PANEL + PANEL_GAP), top);
    }
    text_add(out, "</svg>\n");
}
