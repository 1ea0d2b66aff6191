/* What the charts share. Each has its own background and no script, so that it looks the same on any page. */
#ifndef TOOLS_PLOTS_SVG_H
#define TOOLS_PLOTS_SVG_H

#include "support/text.h"

/* In pixels. Fonts differ, so the widths of characters are generous. */
enum { SVG_MARGIN = 20, SVG_CHARACTER = 8, SVG_TITLE_CHARACTER = 10 };

#define SVG_STYLE                                                                                            \
    "role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"13\" fill=\"#1f2328\""
#define SVG_OURS "#0b62d6"
#define SVG_OTHERS "#9aa4b1"
#define SVG_QUIET " fill=\"#59636e\""

/* Opens the picture, which it widens to hold the two lines at its top. */
void svg_begin(text *out, int width, int height, const char *title, const char *subtitle);
/* Any bytes stay text. `attributes` is empty, or starts with a space. */
void svg_text(text *out, int x, int y, const char *attributes, const char *string);

#endif
