/* Formats through the compiler: unusual ones, where many lanes share a change of basis, and the manual's own.
 */
#include "tests/support/testing.h"

#include <string.h>

/* Several tiles, the last one partly filled, from blocks that start on odd addresses where they can. */
#define ROWS_CASE                                                                                            \
    "--case 'n_rows=9 n_indices=7 n_batch=2 row_length=300 indices=shuffled layout=padded offset=1'"

static void need_vulkan(void) {
    if (test_run("ekgen devices | grep '^vulkan 0:'").status) test_skip_missing("a Vulkan device");
}

static void verify_unusual(const char *options) {
    test_expect(0, "ekgen verify %s \"$ROOT/tests/formats/unusual.c\"", options);
}

static void unusual_formats_on_c(void **state) {
    (void)state;
    verify_unusual("--target c --instance '?et_rows_*' " ROWS_CASE);
}

static void unusual_formats_on_vulkan(void **state) {
    (void)state;
    need_vulkan();
    verify_unusual("--target vulkan --team-width 8 --instance '?et_rows_*' " ROWS_CASE);
}

/* This format takes a workgroup for each 40 values. */
static void a_grid_too_long_for_one_axis(void **state) {
    (void)state;
    verify_unusual(
        "--target vulkan --variant baseline --instance set_rows_paired --case 'n_rows=65537 row_length=40'");
}

static void the_manuals_example(void **state) {
    (void)state;
    char *code =
        strstr(arena_string(test_memory(), test_read(test_source("docs"), "formats.md")), "#include");
    *strstr(code, "```") = 0;
    test_expect(0, "ekgen verify --target c --instance '?et_rows_*' '%s'",
                test_write(test_directory(), "example.c", code));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unusual_formats_on_c),
        cmocka_unit_test(unusual_formats_on_vulkan),
        cmocka_unit_test(a_grid_too_long_for_one_axis),
        cmocka_unit_test(the_manuals_example),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
