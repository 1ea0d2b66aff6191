/* ekgen new: the file that it writes, and what it refuses. */
#include "tests/author/library.h"

static void the_starter_works_under_its_new_name(void **state) {
    (void)state;
    const char *directory = test_directory();
    test_write(directory, "ekgen.json", "{\"schema\": 1, \"files\": [\"my file.c\"]}");
    const char *advice = test_expect(0, "cd %s && ekgen new half -o 'my file.c'", directory).out;
    assert_contains(advice, "ekgen explain half 'my file.c'\n");
    assert_contains(test_read(directory, "my file.c"), "EK_FORMAT(half, ");
    assert_lacks(test_read(directory, "my file.c"), "my_format");
    assert_contains(test_expect(0, "cd %s && ekgen verify --target c --op set_rows", directory).out,
                    " 0 failed");
}

static void nothing_is_overwritten(void **state) {
    (void)state;
    const char *directory = test_directory();
    test_write(directory, "mine.c", "my work");
    assert_contains(test_expect(1, "cd %s && ekgen new mine", directory).err,
                    "mine.c already exists, and stays");
    assert_string_equal(test_read(directory, "mine.c"), "my work");
}

static void a_refusal_gives_its_reason_and_leaves_no_file(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"my-format", "only ASCII letters, digits and _"},
        {"f\xc3\xbcnf", "only ASCII letters, digits and _"},
        {"3bit", "must start with a letter"},
        {"''", "must start with a letter"},
        {"mine.c", "give the format's name alone, and -o FILE"},
        {"EK_mine", "start with ek_ are ekgen's"},
        {"a1234567890123456789012345678901234567890123456789012345678901234", "longer than 64"},
        {"q4_0", "is a built-in format"},
        {"float", "C, its headers or the starter already use that word"},
        {"fabsf", "already use that word"},
        {"mine -o absent/mine.c", "cannot write absent/mine.c: No such file"},
    };
    const char *directory = test_directory();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(test_expect(1, "cd %s && ekgen new %s", directory, cases[i][0]).err, cases[i][1]);
    assert_contains(test_expect(2, "cd %s && ekgen new", directory).err, "NAME is needed");
    assert_string_equal(test_expect(0, "ls -A %s", directory).out, "");
}

int main(void) {
    use_small_library();
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_starter_works_under_its_new_name),
                                       cmocka_unit_test(nothing_is_overwritten),
                                       cmocka_unit_test(a_refusal_gives_its_reason_and_leaves_no_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
