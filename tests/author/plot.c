/* Scatter plots: crowded labels, points with no place, and text that is not ours. */
#include "tools/plots/plot.h"
#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CROWD = 60, FONT_SIZE = 13 };

static const char *draw(plot_panel panel) {
    plot p = {"title", "subtitle", "bits", .panel_columns = 1};
    LIST_PUSH(test_memory(), p.panels, panel);
    text out = {.memory = test_memory()};
    plot_print(&out, &p);
    return text_string(&out);
}

static long attribute_before(const char *place, const char *start) {
    while (strncmp(place, start, strlen(start)) != 0)
        place--;
    return strtol(place + strlen(start), NULL, 10);
}

static void labels_keep_apart_and_in_order(void **state) {
    (void)state;
    plot_panel panel = {.title = "crowd"};
    for (int i = 0; i < CROWD; i++)
        LIST_PUSH(test_memory(), panel.points,
                  {arena_printf(test_memory(), "p%d", i), 4.5,
                   i < 20   ? 1
                   : i < 25 ? 0.1
                            : 1e-6,
                   i == 3});
    const char *svg = draw(panel);
    long previous = 50;
    for (int i = 0; i < CROWD; i++) {
        const char *label = strstr(svg, arena_printf(test_memory(), ">p%d<", i));
        assert_non_null(label);
        assert_true(attribute_before(label, " y=\"") > previous + FONT_SIZE);
        previous = attribute_before(label, " y=\"");
    }
    assert_true(previous < attribute_before(strstr(svg, "viewBox"), " height=\""));
}

static void points_without_a_place_are_named(void **state) {
    (void)state;
    plot_point points[] = {{"exact", 32, 0, false}, {"lost", 4, NAN, true}};
    const char *svg = draw((plot_panel){"none", {points, 2, 2}});
    assert_contains(svg, "0 or not finite: exact, lost");
    assert_lacks(svg, "<circle");
    assert_lacks(svg, "nan");
}

static void any_bytes_stay_text(void **state) {
    (void)state;
    plot_point point = {"<b>&", 4, 0.1, false};
    const char *svg = draw((plot_panel){"\xd0\xba\xff\x01\xed\xa0\x80</text>\xe2\x82", {&point, 1, 1}});
    assert_contains(svg, ">&lt;b&gt;&amp;<");
    assert_contains(svg, ">\xd0\xba     &lt;/text&gt;  <");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(labels_keep_apart_and_in_order),
                                       cmocka_unit_test(points_without_a_place_are_named),
                                       cmocka_unit_test(any_bytes_stay_text)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
