/* No option that names an output replaces an input, or a file of another kind. */
#include "tests/support/testing.h"

#define SELECTION " --target c --op get_rows --format q8_0 "

static const char *directory;

static process_result expect(int status, const char *command, const char *file) {
    return test_expect(status, "cd %s && %s %s", directory, command, file);
}

/* Each but the last few is followed by a file of the kind that it writes. */
static const char *const commands[][2] = {
    {"ekrun verify --bundle generated --random 0" SELECTION "--report", "report.json"},
    {"ekgen emit --no-binaries -o text" SELECTION "--depfile", "kernels.d"},
    {"ekrun bench --bundle generated --rows 16 --bandwidth 10" SELECTION "--svg", "chart.svg"},
    {"ekrun contract --bundle generated -o", "contract.json"},
    {"ekgen eval --format q8_0 --tokens 16 --plot"},
    {"ekrun tune --bundle generated" SELECTION "-o"},
    {"ekgen new mine -o"},
    {"ekrun run path.json --bundle generated --model . --prompt 1 --logits"},
    {"ekrun run path.json --bundle generated --model . --prompt 1 --dump"},
    {"ekrun run path.json --bundle generated --model . --write-config"},
    {"ekrun verify --unknown-option --report"}};

enum { WITH_A_FILE = 4 };

static int make_project(void **state) {
    (void)state;
    directory = test_directory();
    expect(0, "ekgen emit" SELECTION, "");
    test_write(directory, "mine.c", "#include <ek.h>\n");
    test_write(directory, "ekgen.json", "{\"schema\": 1, \"files\": [\"mine.c\"]}\n");
    test_write(directory, "Makefile", "all: manifest.json\n\tcc mine.c\n");
    test_write(directory, "logo.svg", "<svg xmlns=\"http://www.w3.org/2000/svg\"/>\n");
    for (size_t i = 0; i < WITH_A_FILE; i++)
        expect(0, commands[i][0], commands[i][1]);
    return 0;
}

static void an_earlier_output_or_an_empty_file_is_replaced(void **state) {
    (void)state;
    for (size_t i = 0; i < WITH_A_FILE; i++) {
        expect(0, commands[i][0], commands[i][1]);
        test_write(directory, "empty", "");
        expect(0, commands[i][0], "empty && test -s empty");
    }
}

static void no_other_file_is(void **state) {
    (void)state;
    static const char *const files[] = {"mine.c",   "link.c",   "ekgen.json",
                                        "Makefile", "logo.svg", "generated/c/manifest.json"};
    const char *before =
        expect(0, "ln -s mine.c link.c && cksum", "*.* Makefile generated/c/manifest.json").out;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const bool parses = i + 1 < COUNT_OF(commands);
        for (size_t f = 0; f < COUNT_OF(files); f++)
            assert_contains(expect(parses ? 1 : 2, commands[i][0], files[f]).err,
                            parses ? "choose another file" : "unknown option");
    }
    for (size_t i = 0; i < WITH_A_FILE; i++)
        expect(1, commands[i][0], commands[(i + 1) % WITH_A_FILE][1]);
    assert_string_equal(expect(0, "cksum", "*.* Makefile generated/c/manifest.json").out, before);
}

static void nor_is_one_that_the_command_names_twice(void **state) {
    (void)state;
    assert_contains(
        expect(1, "ekrun contract --bundle generated --requirements contract.json -o", "./contract.json").err,
        "which --requirements also names");
    assert_contains(
        expect(1, "ekrun run p --bundle generated --model . --prompt 1 --logits new --dump", "./new").err,
        "which --dump also names");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_earlier_output_or_an_empty_file_is_replaced),
                                       cmocka_unit_test(no_other_file_is),
                                       cmocka_unit_test(nor_is_one_that_the_command_names_twice)};
    return cmocka_run_group_tests(tests, make_project, NULL);
}
