/* Help, versions, and what a wrong call or a wrong ekgen.json is told. */
#include "tests/support/testing.h"

static void help_and_version_go_to_stdout(void **state) {
    (void)state;
    assert_string_equal(test_expect(0, "ekgen --version").out, "ekgen " EKGEN_VERSION "\n");
    assert_string_equal(test_expect(0, "ekrun --version").out, "ekrun " EKGEN_VERSION "\n");
    const char *overview = test_expect(0, "ekgen --help").out;
    static const char *const commands[] = {"emit", "verify", "bench", "list", "devices"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_contains(overview, commands[i]);
        assert_contains(test_expect(0, "ekgen %s --help", commands[i]).out,
                        arena_printf(test_memory(), "usage: ekgen %s", commands[i]));
    }
    assert_lacks(test_expect(0, "ekrun verify -h").out, "--config");
}

static void wrong_calls_exit_with_2(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"ekgen", "usage: ekgen COMMAND"},
        {"ekgen emti", "did you mean 'emit'?"},
        {"ekrun emit", "unknown command 'emit'"},
        {"ekrun verify --target c", "--bundle DIR is needed"},
        {"ekgen emit", "--target is needed"},
        {"ekgen emit --target", "--target needs a value"},
        {"ekgen emit --target --check", "--target needs a value"},
        {"ekgen emit --target vulcan", "did you mean 'vulkan'?"},
        {"ekgen emit --target c --target=cuda", "--target is given twice"},
        {"ekgen emit --target c --chekc", "did you mean '--check'?"},
        {"ekgen emit --target c --check=no", "--check takes no value"},
        {"ekgen emit --target c --check --dump-ir", "either --check or --dump-ir"},
        {"ekgen emit --target c -o ''", "-o needs a value"},
        {"ekgen emit --target c --head-dim 12x", "takes a whole number from 1 to"},
        {"ekgen emit --target c --head-dim 99999999999999999999", "takes a whole number"},
        {"ekgen emit --target c --basis rotated", "expected natural or stored"},
        {"ekgen emit --target c --team-width 12", "a power of two"},
        {"ekgen emit --target c --set tile_rows", "KEY=VALUE"},
        {"ekgen emit --target c --set 'a=b c'", "KEY=VALUE"},
        {"ekgen emit --target c --format f16 --k f16", "either --format, or --k and --v"},
        {"ekgen emit --target c --op score --k f16 --v f32", "does not take two formats"},
        {"ekgen verify --bundle b my.c", "already compiled"},
        {"ekgen devices extra", "unexpected argument 'extra'"},
    };
    const char *directory = test_directory();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const process_result result = test_expect(2, "cd %s && %s", directory, cases[i][0]);
        assert_contains(result.err, cases[i][1]);
        assert_string_equal(result.out, "");
    }
    assert_string_equal(test_expect(0, "ls -A %s", directory).out, "");
}

static void rejected_inputs_exit_with_1(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"ekgen emit --target c --format tqb3_0", "unknown format 'tqb3_0'; did you mean 'tbq3_0'?"},
        {"ekgen emit --target c --k f16 --v q4K", "did you mean 'q4_K'?"},
        {"ekgen emit --target c --op atention", "did you mean 'attention'?"},
        {"ekgen emit --target c --op get_rows --format f16 --set bassis=1", "did you mean 'basis'?"},
        {"ekgen emit --target c --set vaule=1 \"$ROOT\"/tests/cli/data/fill.c", "did you mean 'value'?"},
        {"ekgen emit --target c --op set_rows --format iq2_s", "no encoder"},
        {"ekgen emit --target c absent.c", "there is no file absent.c"},
        {"ekgen emit --target c empty.c", "empty.c defines no format, kernel or operator"},
        {"ekgen emit --target c --config absent.json", "cannot read absent.json"},
        {"ekrun verify --target c --bundle absent", "absent"},
        {"EKGEN_LIBRARY=absent ekgen list", "set EKGEN_LIBRARY"},
        {"ekgen --version >/dev/full", "cannot write the output"},
    };
    const char *directory = test_directory();
    test_write(directory, "empty.c", "#include <ek.h>\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(test_expect(1, "cd %s && %s", directory, cases[i][0]).err, cases[i][1]);
    assert_string_equal(test_expect(0, "ls -A %s", directory).out, "empty.c\n");
}

#define INSTANCES(...) "{'schema': 1, 'instances': [" __VA_ARGS__ "]}"

static void configuration_errors_give_the_field(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "ekgen.json: line 1, column 1: not valid JSON"},
        {"{'schema': 1,\n  'instances': [}", "ekgen.json: line 2, column 17: not valid JSON"},
        {"{'schema': 1} x", "not valid JSON"},
        {"[]", "ekgen.json: expected an object"},
        {"{}", "ekgen.json: schema: it is missing"},
        {"{'schema': 2, 'later': 1}", "schema: 2 needs a newer ekgen"},
        {"{'schema': 1, 'instanses': []}", "instanses: unknown key; did you mean 'instances'?"},
        {"{'schema': 1, 'files': [], 'files': []}", "files: the key is given twice"},
        {"{'schema': 1, 'files': ['absent.c']}", "files[0]: there is no file absent.c"},
        {"{'schema': 1, 'instances': {}}", "instances: expected a list"},
        {"{'schema': 1, 'default_set': 1}", "default_set: expected true or false"},
        {"{'schema': 1}", "no instance is selected"},
        {INSTANCES("{'operator': 'istft'}, {}"), "instances[1].operator: it is missing"},
        {INSTANCES("{'operator': 'istft', 'name': '../x'}"), "instances[0].name: expected a letter"},
        {INSTANCES("{'operator': 'istft', 'options': {'x': 1.5}}"),
         "instances[0].options.x: expected a name or"},
        {INSTANCES("{'operator': 'scores'}"),
         "instances[0].operator: unknown operator 'scores'; did you mean 'score'?"},
        {INSTANCES("{'operator': 'get_rows', 'constants': {'formt': 'f16'}}"),
         "instances[0].constants.formt: get_rows has no such constant; did you mean 'format'?"},
        {INSTANCES("{'operator': 'get_rows', 'constants': {'format': 'bf61'}}"),
         "instances[0].constants.format: unknown format 'bf61'; did you mean 'bf16'?"},
        {INSTANCES("{'operator': 'istft', 'name': 'x'}, {'operator': 'bandwidth', 'name': 'x'}"),
         "two instances are named x"},
    };
    const char *directory = test_directory();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *json = arena_string(test_memory(), cases[i][0]);
        for (char *c = json; *c; c++)
            if (*c == '\'') *c = '"';
        test_write(directory, "ekgen.json", json);
        assert_contains(test_expect(1, "cd %s && ekgen emit --target c", directory).err, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_and_version_go_to_stdout),
        cmocka_unit_test(wrong_calls_exit_with_2),
        cmocka_unit_test(rejected_inputs_exit_with_1),
        cmocka_unit_test(configuration_errors_give_the_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
