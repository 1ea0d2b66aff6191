/* An ABI of the user's own, and what emit offers to builds: a depfile and a diff. */
#include "support/diff.h"
#include "tests/operators/results.h"

#define ENTRY                                                                                                \
    "{'name': 'first', 'file': 'first.comp', 'plan': 'strided', 'operator': 'score', 'constants': "          \
    "{'host': 'vulkan', 'format': 'q5_1', 'head_dim': 128, 'q_basis': 'natural', 'fold': 6}}"

static const char *directory;

/* Returns the option that names it. Single quotes stand for double ones. */
static const char *write_abi(const char *entries) {
    char *json =
        arena_printf(test_memory(),
                     "{'schema': 1, 'name': 'mine', 'files': ['strided.c'], 'targets': [{'name': 'vulkan', "
                     "'directory': 'shaders', 'entries': [%s]}]}",
                     entries);
    for (char *c = json; *c; c++)
        if (*c == '\'') *c = '"';
    return arena_printf(test_memory(), "--abi '%s'", test_write(directory, "abi.json", json));
}

static int copy_files(void **state) {
    (void)state;
    directory = path_join(test_memory(), test_directory(), "my #1 $abi");
    test_write(directory, "strided.c", test_read(test_source("tests/eliza/data"), "strided.c"));
    return 0;
}

static void other_formats_strides_and_grids_work(void **state) {
    (void)state;
    require_vulkan();
    const char *option = write_abi(ENTRY ", {'name': 'second', 'like': 'first', 'symbol': 'second', 'file': "
                                         "'second.comp', 'constants': {'format': 'turbo3_split'}}");
    const cJSON *results = test_json(0, "ekgen verify --json --random 0 %s", option);
    assert_int_equal(count_cases(results, "passed", ""), 2);
}

static void mistakes_are_named(void **state) {
    (void)state;
    static const char *const mistakes[][2] = {
        {"{'name': 'x', 'like': 'y'}", "entries[1]: \"like\" must name an earlier entry"},
        {"{'name': 'x', 'like': 'first', 'flie': 'x.comp'}", "flie"},
        {"{'name': 'x', 'like': 'first', 'file': '../x.comp'}", "is not a plain name"},
        {"{'name': 'x', 'like': 'first', 'operator': 'sore'}", "\"sore\" is not a built-in operator"},
        {"{'name': 'x', 'like': 'first', 'plan': 'none'}", "unknown operator 'none'"},
        {"{'name': 'x', 'like': 'first', 'symbol': 'x'}", "another shader has its file"},
        {"{'name': 'x', 'like': 'first', 'constants': {'format': 'q4_0'}}", "another kernel has its symbol"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        const char *option = write_abi(arena_printf(test_memory(), ENTRY ", %s", mistakes[i][0]));
        assert_contains(test_expect(1, "ekgen emit --target vulkan --dump-ir %s", option).err,
                        mistakes[i][1]);
    }
    assert_contains(test_expect(1, "ekgen emit --target all --abi elisa").err, "did you mean 'eliza'");
    assert_string_equal(test_expect(1, "ekgen emit --target all --abi eliza --op mul_mv").err,
                        "ekgen: error: no entry point of eliza matches the selection\n");
    assert_contains(test_expect(1, "ekgen emit --target all --abi eliza:alone").err,
                    "has no edition 'alone'");
    assert_contains(test_expect(1, "ekgen emit --target wgsl %s", write_abi(ENTRY)).err,
                    "no entry point for wgsl");
}

static void a_depfile_lists_what_was_read(void **state) {
    (void)state;
    test_expect(0, "cd '%s' && ekgen emit --target all --no-binaries -o 'out put' --depfile deps/all.d %s",
                directory, write_abi(ENTRY));
    const char *rule = test_read(directory, "deps/all.d");
    assert_contains(rule, "out\\ put/vulkan/manifest.json: \\\n");
    assert_contains(rule, "/my\\ \\#1\\ $$abi/abi.json \\\n");
    assert_contains(rule, "/my\\ \\#1\\ $$abi/strided.c \\\n");
    assert_contains(rule, "/eliza/scoring.h");
    assert_contains(rule, "/prelude/team.c");
}

static void check_diff(const char *before, const char *after, uint32_t line, const char *expected) {
    text shown = {.memory = test_memory()};
    assert_int_equal(diff_first_change(&shown, before, after), line);
    assert_string_equal(text_string(&shown), expected);
}

static void a_diff_shows_the_first_change(void **state) {
    (void)state;
    check_diff("a\nb\nc\nd\ne\nf\ng\nh\n", "a\nb\nc\nX\nY\ne\nf\ng\nZ\n", 4,
               "    b\n    c\n  - d\n  + X\n  + Y\n    e\n    f\n    (more changes follow)\n");
    check_diff("a\nb\n", "a\n", 2, "    a\n  - b\n");
    check_diff("a", "a\n", 1, "  - a (no line ending)\n  + a\n");
    check_diff("\033c\n", "1\n2\n3\n4\n5\n6\n7\n8\n", 1,
               "  - ?c\n  + 1\n  + 2\n  + 3\n  + 4\n  + 5\n  + 6\n  + ... 2 more\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_formats_strides_and_grids_work), cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_depfile_lists_what_was_read), cmocka_unit_test(a_diff_shows_the_first_change)};
    return cmocka_run_group_tests(tests, copy_files, NULL);
}
