/* Runs the JavaScript tests beside this file, with this build's ekgen. */
#include "tests/support/testing.h"

static void run_in_deno(const char *file) {
    if (test_run("command -v deno").status) test_skip_missing("Deno");
    /* scripts/lint checks the types. */
    test_expect(
        0, "cd \"$ROOT\" && NO_COLOR=1 DENO_NO_UPDATE_CHECK=1 deno test --allow-all --no-check tests/web/%s",
        file);
}

static void plans_evaluate(void **state) {
    (void)state;
    run_in_deno("plan_test.js");
}

static void files_are_held_to_their_checksums(void **state) {
    (void)state;
    run_in_deno("files_test.js");
}

static void chromium_runs_the_module_and_the_page(void **state) {
    (void)state;
    if (test_run("command -v chromium").status) test_skip_missing("Chromium");
    run_in_deno("browser_test.js");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(plans_evaluate),
                                       cmocka_unit_test(files_are_held_to_their_checksums),
                                       cmocka_unit_test(chromium_runs_the_module_and_the_page)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
