/* With a full disk or no memory, a command fails, says why, and leaves nothing behind. */
#include "cli/cli.h"
#include "tests/support/testing.h"

#include <cJSON.h>

#define ROWS "--target c --op get_rows --format q8_0"

static const char *this_program;

static void output_that_cannot_be_written_is_a_failure(void **state) {
    (void)state;
    static const char *const commands[] = {"ekgen --version", "ekgen list --json", "ekgen verify " ROWS,
                                           "ekgen bench " ROWS " --rows 4 --cols 64 --json"};
    if (test_run("test -c /dev/full").status) test_skip_missing("/dev/full");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_contains(test_expect(1, "%s >/dev/full", commands[i]).err, "cannot write the output");
}

/* Each limit on a file's size stops the run at another stage: a source, an object, a library or the header.
 */
static void a_full_disk_leaves_no_temporary_files(void **state) {
    (void)state;
    static const int blocks[] = {2, 12, 24};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        const char *directory = test_directory();
        const process_result result = test_expect(
            1, "cd %s && ulimit -f %d && TMPDIR=$PWD EKGEN_CACHE= ekgen verify " ROWS, directory, blocks[i]);
        assert_contains(result.err, "error: cannot");
        assert_string_equal(test_expect(0, "ls -A %s", directory).out, "");
    }
}

/* cJSON's builders would leave a value out, and the file would look whole. */
static int exhaust_json(cli *self) {
    (void)self;
    cJSON_free(cJSON_malloc(SIZE_MAX / 2));
    return STATUS_OK;
}

static void json_is_never_written_in_part(void **state) {
    (void)state;
    assert_contains(test_expect(1, "'%s' exhaust", this_program).err, "out of memory");
}

int main(int argc, char **argv) {
    static const cli_command exhaust = {.name = "exhaust", .run = exhaust_json};
    if (argc > 1) return cli_main("test", (const cli_command *const[]){&exhaust, NULL}, NULL, argc, argv);
    this_program = argv[0];
    const struct CMUnitTest tests[] = {cmocka_unit_test(output_that_cannot_be_written_is_a_failure),
                                       cmocka_unit_test(a_full_disk_leaves_no_temporary_files),
                                       cmocka_unit_test(json_is_never_written_in_part)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
