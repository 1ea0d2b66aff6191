/* Does what the tutorial says, and builds the whole files among the reference's examples. */
#include "tests/support/testing.h"

#include <string.h>

/* The whole of `verify` takes minutes, so here it gets one operator and one case; and `bench` is told its
 * roofline. */
#define SHORTENED_EKGEN                                                                                      \
    "ekgen() { case $1 in verify) set -- \"$@\" --op set_rows --case n_rows=3;; "                            \
    "bench) set -- \"$@\" --bandwidth 10;; esac; command ekgen \"$@\"; }"

typedef struct {
    const char *language;
    char *body;
} fenced_block;

typedef LIST(fenced_block) fenced_blocks;

static fenced_blocks blocks_of(const char *page) {
    fenced_blocks blocks = {0};
    char *rest = arena_string(test_memory(), test_read(test_source("docs"), page));
    for (rest = strstr(rest, "\n```"); rest; rest = strstr(rest, "\n```")) {
        rest += strlen("\n```");
        const char *language = strsep(&rest, "\n");
        LIST_PUSH(test_memory(), blocks, {language, rest});
        rest = strstr(rest, "\n```");
        assert_non_null(rest);
        rest[1] = '\0';
        rest += strlen("\n```");
    }
    return blocks;
}

/* A `sh` block is run. A `c` block is written to the file that its first line names. The lines of a `text`
 * block, but for "...", must be in what the last commands printed. */
static void the_tutorial_works(void **state) {
    (void)state;
    const fenced_blocks blocks = blocks_of("tutorial.md");
    const char *directory = test_directory(), *printed = "";
    for (fenced_block *block = blocks.items; block < blocks.items + blocks.count; block++) {
        if (!strcmp(block->language, "sh")) {
            printed = test_expect(0, "set -e; cd %s; " SHORTENED_EKGEN "\n%s", directory, block->body).out;
        } else if (!strcmp(block->language, "c")) {
            char *name = arena_string(test_memory(), block->body + strlen("/* "));
            test_write(directory, strsep(&name, " "), block->body);
        } else {
            assert_string_equal(block->language, "text");
            for (const char *line = strsep(&block->body, "\n"); line; line = strsep(&block->body, "\n"))
                if (strcmp(line, "...") != 0) assert_contains(printed, line);
        }
    }
    assert_contains(test_read(directory, "kv3.svg"), ">kv3<");
    assert_string_equal(test_expect(0, "ls %s/kernels", directory).out,
                        "c\ncuda\nhip\nmetal\nvulkan\nwgsl\n");
}

static void the_reference_examples_work(void **state) {
    (void)state;
    const fenced_blocks blocks = blocks_of("formats.md");
    const char *directory = test_directory();
    uint32_t files = 0;
    for (const fenced_block *block = blocks.items; block < blocks.items + blocks.count; block++)
        if (strstr(block->body, "#include <ek.h>"))
            test_write(directory, arena_printf(test_memory(), "example%u.c", files++), block->body);
    assert_true(files >= 3);
    test_expect(0, "cd %s && ekgen emit --target wgsl --op get_rows --no-binaries --require-fast-path *.c",
                directory);
    test_expect(0, "cd %s && ekgen verify --target c --op set_rows *.c", directory);
}

static void the_readme_sample_gets_every_operator(void **state) {
    (void)state;
    const char *file = test_write(test_directory(), "my2.c", blocks_of("../README.md").items[0].body);
    assert_contains(test_expect(0, "ekgen verify --target c --random 0 %s", file).err, "set_rows_my2");
}

/* Its model would need a new build of ekgen, so that is only compiled. */
static void the_contributors_operator_builds(void **state) {
    (void)state;
    const fenced_blocks blocks = blocks_of("../CONTRIBUTING.md");
    const char *directory = test_directory();
    test_expect(0, "cd %s && cp -R \"$ROOT/dsl\" . && mkdir dsl/kernels/at_least", directory);
    test_write(directory, "dsl/kernels/at_least/at_least.c", blocks.items[0].body);
    test_write(directory, "model.c", blocks.items[1].body);
    test_expect(0,
                "cd %s && EKGEN_LIBRARY=dsl ekgen emit --target wgsl --op at_least --no-binaries && "
                "cc -fsyntax-only -Wall -Werror -I\"$ROOT\" -I\"$ROOT/dsl\" -I\"$ROOT/runtime\" $(pkg-config "
                "--cflags libcjson) model.c",
                directory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tutorial_works),
        cmocka_unit_test(the_reference_examples_work),
        cmocka_unit_test(the_readme_sample_gets_every_operator),
        cmocka_unit_test(the_contributors_operator_builds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
