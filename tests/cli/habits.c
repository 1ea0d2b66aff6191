/* What a user expects of any tool: completion, a man page, places in errors, an editor's settings, one-file
 * output. */
#include "tests/support/testing.h"

static const char *completed(const char *words, int index) {
    const char *directory = test_directory();
    test_write(directory, "try",
               arena_printf(test_memory(),
                            "eval \"$(ekgen completion bash)\"\nCOMP_WORDS=(ekgen %s) "
                            "COMP_CWORD=%d\n_ekgen\necho \"${COMPREPLY[*]}\"\n",
                            words, index));
    return test_expect(0, "bash %s/try", directory).out;
}

static void bash_completes_commands_options_and_values(void **state) {
    (void)state;
    assert_string_equal(completed("e", 1), "explain eval emit\n");
    assert_string_equal(completed("emit --em", 2), "--embed\n");
    assert_string_equal(completed("bench --precision ''", 3), "exact fast\n");
    assert_string_equal(completed("emit my", 2), "\n");
    assert_contains(test_expect(0, "ekrun completion fish").out, "from bench' -l target -x -a 'c vulkan");
    assert_contains(test_expect(2, "ekgen completion tcsh").err, "bash, zsh or fish");
}

static void the_man_page_has_each_option(void **state) {
    (void)state;
    if (test_run("command -v groff").status) test_skip_missing("groff");
    const process_result page = test_expect(0, "ekgen manual | groff -man -ww -Tascii -P-cbou -rLL=200n");
    assert_string_equal(page.err, "");
    assert_contains(page.out, "--embed NAME.c");
    assert_contains(page.out, "--instance 'score_*'");
}

static void a_fault_in_json_has_a_line_and_a_column(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{\"schema\": 1, // operator\n \"instances\": [{\"operator\": \"norm\"},\n  {\"name\": \"a\", "
         "\"operator\": 3}]}",
         "(line 3, column 17)"},
        {"\xef\xbb\xbf{\"$schema\": \"\xc3\xa9\", \"schema\": 1, \"fils\": []}", "(line 1, column 31)"},
        {"{\"schema\": 1,\r\n\"instances\": [\r\n\t{}]}", "it is missing (line 3, column 2)"},
        {"{\"schema\": 1, \"instances\": [\n {\"operator\": \"get_row\"}]}", "line 2, column 2"},
        {"{\"schema\": 1,\n  \"files\": [,]}", "line 2, column 13: not valid JSON"}};
    const char *directory = test_directory();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(test_expect(1, "ekgen emit --target c --check --config %s",
                                    test_write(directory, "x.json", cases[i][0]))
                            .err,
                        cases[i][1]);
}

static void new_writes_clangds_flags_unless_there_are_some(void **state) {
    (void)state;
    const char *directory = test_directory();
    test_expect(0, "cd %s && ekgen new one", directory);
    assert_contains(test_read(directory, ".clangd"), test_source("dsl/include"));
    test_write(directory, ".clangd", "# mine\n");
    assert_contains(test_expect(0, "cd %s && ekgen new two", directory).out, test_source("dsl/include"));
    assert_string_equal(test_read(directory, ".clangd"), "# mine\n");
}

static void bench_reports_the_shape_that_ran(void **state) {
    (void)state;
    const char *command = "ekgen bench --target c --bandwidth 9 --op mul_mv --format q8_0 --rows 8 --json";
    assert_contains(test_expect(0, "%s --cols 100", command).out, "\"8x128\"");
    assert_contains(test_expect(0, "%s --case row_length=64", command).out,
                    "\"row_length=64 n_columns=1 n_rows=8\"");
}

static void a_report_has_evidence_and_times(void **state) {
    (void)state;
    const char *directory = test_directory();
    const char *command = arena_printf(
        test_memory(),
        "cd %s && ekgen report --target c --no-sweep --config \"$ROOT/examples/host/ekgen.json\"", directory);
    if (!test_fixtures()) print_message("there are no fixtures, so the report goes without\n");
    test_expect(0, "%s %s", command,
                test_fixtures() ? arena_printf(test_memory(), "--fixture '%s/fork/flash_attn_q8_0_d256.json'",
                                               test_fixtures())
                                : "");
    assert_contains(test_read(directory, "report/bench.json"), "median_us");
    assert_contains(test_read(directory, "report/contract.json"), "report/evidence/verify.json");
    assert_contains(test_expect(1, "%s", command).err, "File exists");
    assert_contains(test_expect(1, "%s -o second --graph-smoke false", command).err,
                    "second/verify.txt failed");
    assert_contains(test_read(directory, "second/bench.json"), "median_us");
}

/* The example's host, with its directory's name ignored. What a driver held looks leaked once it is unloaded.
 */
static void an_embedded_bundle_needs_no_files(void **state) {
    const char *target = *state, *directory = test_directory();
    test_write(directory, "host.c",
               "#include <ekrt.h>\nextern const ekrt_embedded_file kernels[];\n"
               "#define ekrt_bundle_open(directory, bundle) ekrt_bundle_open_embedded(kernels, "
               "bundle)\n#include \"main.c\"\n");
    const char *emit = arena_printf(
        test_memory(), "cd %s && ekgen emit --target %s --config \"$ROOT/examples/host/ekgen.json\" --embed",
        directory, target);
    assert_contains(test_expect(1, "%s host.c", emit).err, "not a bundle that ekgen embedded");
    assert_contains(test_expect(2, "%s my-kernels.c", emit).err, "a C name");
    assert_contains(test_expect(2, "%s int.c", emit).err, "a C name");
    test_write(directory, "kernels.c", "// A bundle, embedded by ekgen 0.1.0\n");
    assert_contains(
        test_expect(
            0,
            "%s kernels.c && cc -std=c11 -Wall -Wextra -Wpedantic -Werror "
            "$EKGEN_TEST_CFLAGS -I\"$ROOT/runtime\" -I\"$ROOT/examples/host\""
            " host.c kernels.c '%s' -lcjson -lm && rm kernels.c && ASAN_OPTIONS=detect_leaks=0 ./a.out none",
            emit, EKRT_ARCHIVE)
            .out,
        "key 617 scores highest");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bash_completes_commands_options_and_values),
        cmocka_unit_test(the_man_page_has_each_option),
        cmocka_unit_test(a_fault_in_json_has_a_line_and_a_column),
        cmocka_unit_test(new_writes_clangds_flags_unless_there_are_some),
        cmocka_unit_test(bench_reports_the_shape_that_ran),
        cmocka_unit_test(a_report_has_evidence_and_times),
        cmocka_unit_test_prestate(an_embedded_bundle_needs_no_files, "c"),
        cmocka_unit_test_prestate(an_embedded_bundle_needs_no_files, "vulkan")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
