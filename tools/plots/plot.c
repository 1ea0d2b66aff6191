/* Draws scatter plots. Labels stand in a column beside the frame, in their points' order, so they cannot
 * collide; a line and a colour tie each to its point. */
#include "tools/plots/plot.h"

#include "tools/plots/svg.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In pixels. */
enum {
    HEADER = 66,
    ABOVE = 30, /* a panel's frame: room for its title, its axes and its footnote */
    LEFT = 50,
    BELOW = 62,
    GAP = 16,
    WIDTH = 250,
    LEAST_HEIGHT = 360,
    INSET = 16, /* of the outermost points */
    LINE = 15
};

static const char *const colours[] = {"#bf3989", "#1a7f37", "#bc4c00", "#8250df",
                                      "#57606a", "#1b7c83", "#cf222e", "#7d6608"};

typedef struct {
    int x, y, width, height;
} box;

typedef struct {
    double low, high;
    int from, to; /* where those are */
} axis;

typedef struct {
    const plot_point *point;
    const char *colour;
    int x, y, label_y;
} mark;

typedef LIST(mark) mark_list;

static bool has_place(const plot_point *point) {
    return point->y > 0 && isfinite(point->y);
}

static int pixel(const axis *a, double value) {
    return (int)lround(a->from + (a->to - a->from) * (value - a->low) / (a->high - a->low));
}

/* ---- Axes */

static void print_line(text *out, int x1, int y1, int x2, int y2, const char *colour) {
    text_printf(out, "<path d=\"M%d %dL%d %d\" stroke=\"%s\"/>\n", x1, y1, x2, y2, colour);
}

/* At most five steps, of 1, 2 or 5 times a power of ten, so that their labels stay apart. */
static void print_x_axis(text *out, const axis *x, box frame) {
    const double least = (x->high - x->low) / 5, power = pow(10, floor(log10(least)));
    const double step = power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
    for (int i = (int)ceil(x->low / step); i * step <= x->high; i++) {
        const int at = pixel(x, i * step);
        print_line(out, at, frame.y, at, frame.y + frame.height, "#eaeef2");
        svg_text(out, at, frame.y + frame.height + 16, " text-anchor=\"middle\"" SVG_QUIET,
                 arena_printf(out->memory, "%g", i * step));
    }
}

/* Ticks at 1, 2 and 5 times the powers of ten, less those that would crowd. */
static void print_y_axis(text *out, const axis *y, box frame) {
    static const double multiples[] = {1, 2, 5};
    const double decade = (y->from - y->to) / (y->high - y->low);
    const int stride = (int)ceil(2 * LINE / decade);
    for (int power = (int)floor(y->low); power <= y->high; power += stride) {
        for (size_t i = 0; i < (decade >= 5 * LINE ? COUNT_OF(multiples) : 1); i++) {
            const double value = multiples[i] * pow(10, power);
            const int at = pixel(y, log10(value));
            if (at < frame.y || at > frame.y + frame.height) continue;
            print_line(out, frame.x, at, frame.x + frame.width, at, "#eaeef2");
            svg_text(out, frame.x - 6, at + 4, " text-anchor=\"end\"" SVG_QUIET,
                     arena_printf(out->memory, "%g", value));
        }
    }
}

static void cover(axis *a, double value) {
    a->low = fmin(a->low, value);
    a->high = fmax(a->high, value);
}

static void stretch(axis *a, double least) {
    const double middle = a->low <= a->high ? (a->low + a->high) / 2 : 0;
    cover(a, middle - least / 2);
    cover(a, middle + least / 2);
}

/* ---- Labels */

static int compare_heights(const void *left, const void *right) {
    const plot_point *a = ((const mark *)left)->point, *b = ((const mark *)right)->point;
    return a->y != b->y ? (a->y < b->y) - (a->y > b->y) : (a > b) - (a < b);
}

/* Labels that would crowd become a stack, whose middle is that of their points. */
static void stack_labels(mark *marks, int count, box frame) {
    for (int end = 1; end <= count; end++) {
        for (int first = end - 1, sum = 0;; first--) {
            const int height = (end - 1 - first) * LINE;
            sum += marks[first].y;
            const int top = (int)fmax(
                frame.y, fmin(sum / (double)(end - first) - height / 2.0, frame.y + frame.height - height));
            if (first > 0 && top < marks[first - 1].label_y + LINE) continue;
            for (int i = first; i < end; i++)
                marks[i].label_y = top + (i - first) * LINE;
            break;
        }
    }
}

static void print_marks(text *out, mark_list marks, box frame) {
    const int right = frame.x + frame.width;
    if (marks.count) qsort(marks.items, marks.count, sizeof(mark), compare_heights);
    stack_labels(marks.items, (int)marks.count, frame);
    for (const mark *m = marks.items; m < marks.items + marks.count; m++) {
        text_printf(out, "<path d=\"M%d %dL%d %dh6\" fill=\"none\" stroke=\"%s\" opacity=\"0.4\"/>\n", m->x,
                    m->y, right, m->label_y, m->colour);
        svg_text(out, right + 9, m->label_y + 4,
                 arena_printf(out->memory, " fill=\"%s\"%s", m->colour,
                              m->point->prominent ? " font-weight=\"700\"" : ""),
                 m->point->label);
    }
    for (const mark *m = marks.items; m < marks.items + marks.count; m++)
        text_printf(
            out, "<circle cx=\"%d\" cy=\"%d\" r=\"%d\" fill=\"%s\" stroke=\"%s\" stroke-width=\"2\"/>\n",
            m->x, m->y, m->point->prominent ? 6 : 2, m->point->prominent ? "none" : m->colour, m->colour);
}

/* ---- Panels */

static void print_footnote(text *out, const plot_panel *panel, box frame) {
    text names = {.memory = out->memory};
    uint32_t count = 0;
    for (const plot_point *point = panel->points.items; point < panel->points.items + panel->points.count;
         point++)
        if (!has_place(point)) text_printf(&names, "%s%s", count++ ? ", " : "", point->label);
    const char *note = arena_printf(out->memory, "0 or not finite: %s", text_string(&names));
    if (SVG_CHARACTER * (int)strlen(note) > frame.width)
        note = arena_printf(out->memory, "0 or not finite: %u more", count);
    if (count) svg_text(out, frame.x, frame.y + frame.height + 52, SVG_QUIET, note);
}

static void print_panel(text *out, const plot *p, const plot_panel *panel, box frame) {
    const plot_point *points = panel->points.items, *end = points + panel->points.count;
    axis x = {INFINITY, -INFINITY, frame.x + INSET, frame.x + frame.width - INSET},
         y = {INFINITY, -INFINITY, frame.y + frame.height - INSET, frame.y + INSET};
    for (const plot_point *point = points; point < end; point++)
        if (has_place(point)) cover(&x, point->x), cover(&y, log10(point->y));
    stretch(&x, 1);
    stretch(&y, 0.8);
    svg_text(out, frame.x, frame.y - 10, " font-weight=\"600\"", panel->title);
    print_x_axis(out, &x, frame);
    print_y_axis(out, &y, frame);
    text_printf(out,
                "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"none\" stroke=\"#d1d9e0\"/>\n",
                frame.x, frame.y, frame.width, frame.height);
    svg_text(out, frame.x + frame.width / 2, frame.y + frame.height + 34, " text-anchor=\"middle\"" SVG_QUIET,
             p->x_name);
    print_footnote(out, panel, frame);

    mark_list marks = {0};
    for (const plot_point *point = points; point < end; point++) {
        const char *colour =
            point->prominent ? SVG_OURS : colours[(size_t)(point - points) % COUNT_OF(colours)];
        if (has_place(point))
            LIST_PUSH(out->memory, marks,
                      {point, colour, pixel(&x, point->x), pixel(&y, log10(point->y)), 0});
    }
    print_marks(out, marks, frame);
}

void plot_print(text *out, const plot *p) {
    box frame = {.width = WIDTH, .height = LEAST_HEIGHT};
    double room = 0; /* to the right of a frame */
    for (const plot_panel *panel = p->panels.items; panel < p->panels.items + p->panels.count; panel++) {
        frame.height = (int)fmax(frame.height, LINE * panel->points.count);
        room = fmax(room, SVG_CHARACTER * (double)strlen(panel->title) - WIDTH);
        for (uint32_t i = 0; i < panel->points.count; i++)
            room = fmax(room, SVG_CHARACTER * (double)strlen(panel->points.items[i].label));
    }
    const int across = LEFT + WIDTH + (int)room + GAP, down = ABOVE + frame.height + BELOW;
    const int rows = (int)((p->panels.count + p->panel_columns - 1) / p->panel_columns);
    svg_begin(out, SVG_MARGIN + (int)p->panel_columns * across, HEADER + rows * down, p->title, p->subtitle);
    for (uint32_t i = 0; i < p->panels.count; i++) {
        frame.x = SVG_MARGIN / 2 + LEFT + (int)(i % p->panel_columns) * across;
        frame.y = HEADER + ABOVE + (int)(i / p->panel_columns) * down;
        print_panel(out, p, &p->panels.items[i], frame);
    }
    text_add(out, "</svg>\n");
}
