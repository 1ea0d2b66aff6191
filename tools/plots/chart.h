/* A bar chart of times, as SVG: a row for each kernel, and a panel for each size. */
#ifndef TOOLS_PLOTS_CHART_H
#define TOOLS_PLOTS_CHART_H

#include "support/text.h"

typedef struct {
    const char *label, *size;
    const char *size_name; /* such as "n_tokens", or null */
    double microseconds;
    bool peer; /* somebody else's kernel */
} chart_bar;

typedef struct {
    const char *title;
    LIST(chart_bar) bars;
} chart;

/* Appends the bars of a file of peers' results (docs/testing.md). Null on success, else what is wrong. */
const char *chart_read_peers(arena *memory, const char *path, chart *c);
void chart_print(text *out, const chart *c);

#endif
