/* A grid of scatter plots, as SVG, with a label at every point and a logarithmic y axis. */
#ifndef TOOLS_PLOTS_PLOT_H
#define TOOLS_PLOTS_PLOT_H

#include "support/text.h"

typedef struct {
    const char *label;
    double x, y; /* a point whose y is 0 or not finite has no place, and is named below the panel */
    bool prominent;
} plot_point;

typedef struct {
    const char *title;
    LIST(plot_point) points;
} plot_panel;

typedef struct {
    const char *title, *subtitle, *x_name;
    uint32_t panel_columns;
    LIST(plot_panel) panels;
} plot;

void plot_print(text *out, const plot *p);

#endif
