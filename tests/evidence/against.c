/* `verify --against` and `bench --against`: a shader is found its place, judged, or refused with a reason. */
#include "reference/spirv.h"
#include "tests/operators/results.h"

#include <string.h>

#define DATA "\"$ROOT/tests/evidence/data\""

/* It holds the bundle of gain.c in `bundle`, and the shaders that the tests write. */
static const char *directory(void) {
    static const char *made;
    require_vulkan();
    if (made) return made;
    made = test_directory();
    test_expect(0, "cd %s && ekgen emit --target vulkan -o bundle " DATA "/gain.c", made);
    return made;
}

/* Runs a command on a copy of the hand-written shader that a sed script has edited. */
static process_result edited(int status, const char *script, const char *command) {
    return test_expect(status,
                       "cd %s && sed -e '%s' " DATA
                       "/amplify.comp >mine.comp && ekgen %s --bundle bundle --against mine.comp",
                       directory(), script, command);
}

static void a_sound_shader_passes_under_validation(void **state) {
    (void)state;
    const process_result run = edited(0, "1s/^/\\xef\\xbb\\xbf/; s/$/\\r/", "verify --validate");
    assert_contains(run.err, "mine.comp takes the place of amplify_multiply");
    assert_contains(run.out, "2 passed, 0 failed");
}

static void a_wrong_shader_fails_with_its_ratio_and_a_command_to_repeat(void **state) {
    (void)state;
    const process_result run = edited(1, "s/= gain/= SIGN * gain/", "verify --define SIGN=-1");
    assert_contains(run.out, "FAILED mine.comp as amplify on vulkan");
    assert_contains(run.out, "all of the wrong values are -1 times the expected");
    assert_contains(run.out, "mine.comp is wrong in 2 of 2 cases. The generated kernel passes all of those.");
    assert_contains(run.out, "2 with no single word to blame");
    const char *repeat = strstr(run.out, "repeat: ") + strlen("repeat: ");
    assert_contains(test_expect(1, "cd %s && %.*s", directory(), (int)strcspn(repeat, "\n"), repeat).out,
                    "0 passed, 1 failed");
    assert_contains(edited(1, "s/= gain/= 0 * gain/", "verify").out, "of the wrong values are 0");
    assert_contains(edited(1, "s/= gain/= 1.0005 * gain/", "verify").out,
                    "near the expected, but not near enough");
}

/* The instance is not a default one, so nothing but the file's name can have led to it. */
static void halved_subnormal_scales_are_found_unprompted(void **state) {
    (void)state;
    const char *file = "get_rows_q4_0_decode_rows.baseline";
    test_expect(
        0,
        "cd %s && ekgen emit --target vulkan --op get_rows --format q4_0 -o rows && "
        "sed 's/5.9604645e-08/2.9802322e-08/' rows/vulkan/%s.comp >%s.comp && grep -q 2.98023 %s.comp",
        directory(), file, file, file);
    const process_result run = test_expect(1, "cd %s && ekgen verify --against %s.comp", directory(), file);
    assert_contains(run.out, "without data=tiny: very small scales, subnormal binary16 ones among them");
    assert_contains(run.out, "of the wrong values are 0.5 times the expected");
    assert_lacks(run.out, "no single word");
    test_expect(1, "cd %s && ekgen verify --bundle rows --against %s.comp --case 'data=tiny band=3'",
                directory(), file);
    test_expect(0, "cd %s && ekgen verify --bundle rows --against %s.comp --case 'data=huge band=3'",
                directory(), file);
    test_expect(0, "cd %s && ekrun verify --bundle rows --against rows/vulkan/bin/%s.spv", directory(), file);
}

static const char plain_file[] = "get_rows_f32_decode_rows.baseline.comp";

/* Runs a command on a copy of the simplest generated kernel, which stores this expression instead of `value`.
 */
static process_result storing(int status, const char *expression, const char *command) {
    test_expect(
        0,
        "cd %s && { test -d plain || ekgen emit --target vulkan --op get_rows --format f32 -o plain; } && "
        "sed 's/] = value;/] = %s;/' plain/vulkan/%s >%s",
        directory(), expression, plain_file, plain_file);
    return test_expect(status, "cd %s && ekgen %s --bundle plain --against %s", directory(), command,
                       plain_file);
}

static void a_fault_that_depends_on_a_count_is_traced_to_it(void **state) {
    (void)state;
    const char *verify = "verify --case 'n_rows=3 offset=1' --case 'n_rows=301 row_length=8' --case n_rows=4";
    assert_contains(storing(1, "n_rows % 2u == 1u ? 0 : value", verify).out,
                    "2 pass without n_rows=3, n_rows=301: all are odd");
    const process_result run = storing(1, "n_rows > 300u ? 0 : value", verify);
    if (strstr(run.err, "llvmpipe"))
        assert_contains(run.out, "n_rows=301: this device cuts long loops short");
}

static void a_shader_that_does_not_fit_is_refused(void **state) {
    (void)state;
    static const char *const misfits[][2] = {
        {"s/set = 0/set = 1/", "it uses descriptor set 1"},
        {"s/binding = 0/binding = 2/", "it uses binding 2, and there are only 2"},
        {"s/readonly buffer/uniform/", "its binding 0 is not a single storage buffer"},
        {"s/binding = 0/binding = 7/; s/binding = 1/binding = 0/; s/binding = 7/binding = 1/",
         "it cannot write binding 1, the output y"},
        {"s/binding = 0/binding = 1/; s/binding = 1) buffer/binding = 0) writeonly buffer/",
         "its binding 0 is writeonly, and that is the input x"},
        {"s/float gain;/float gain; uvec4 more[2];/", "its push block has 48 bytes, not 16"},
        {"s/^shared/layout(constant_id = 0) const float k = 1; &/; s/= gain/= k * gain/",
         "kept for the workgroup's size"},
        {"s/^shared/layout(constant_id = 0) const uint16_t k = uint16_t(1); &/; s/= gain/= float(k) * gain/",
         "its spec constant 0 does not have 32 bits"},
        {"s/staged.32./staged[1 << 20]/", "it needs 4194304 bytes of shared memory"},
        {"s/x = 32/x = 1024, local_size_y = 64/", "its workgroup has 65536 lanes"},
        {"s/^#extension.*/&\\n#extension GL_EXT_shader_atomic_float : require/; s/barrier();/atomicAdd(y[0], "
         "1.0);/",
         "it needs SPIR-V capability 6033"},
        {"s/= gain/= B_TYPE(gain)/", "mine.comp:15: error"},
    };
    for (size_t i = 0; i < COUNT_OF(misfits); i++)
        assert_contains(edited(1, misfits[i][0], "verify").err, misfits[i][1]);
    assert_contains(edited(1, misfits[0][0], "bench").err,
                    "bindings: 0 x, 1 y (written)\n    push block, 16 bytes: x_offset, y_offset, n, gain");
}

static void includes_are_found_beside_the_file_and_where_told(void **state) {
    (void)state;
    test_write(directory(), "beside.glsl", "#include \"far.glsl\"\n");
    test_write(directory(), "far away/far.glsl", "#define ONE 1.0\n");
    test_write(directory(), "endless.glsl", "#include \"endless.glsl\"\n");
    const char *script = "s/^shared/#include \"beside.glsl\"\\n&/; s/= gain/= ONE * gain/";
    edited(0, script, "verify --include 'far away'");
    assert_contains(edited(1, script, "verify").err, "not found; --include DIR adds a directory");
    assert_contains(edited(1, "s/^shared/#include \"endless.glsl\"\\n&/", "verify").err, "nested too deeply");
}

static void a_file_that_is_no_shader_is_refused(void **state) {
    (void)state;
    static const char *const files[][2] = {
        {"echo 'some text, of more than twenty bytes' >bad.spv", "it is not SPIR-V"},
        {"head -c 200 bundle/vulkan/bin/*.baseline.spv >bad.spv", "cut short or damaged"},
        {"rm bad.spv", "there is no such file"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_contains(test_expect(1, "cd %s && %s && ekrun verify --bundle bundle --against bad.spv",
                                    directory(), files[i][0])
                            .err,
                        files[i][1]);
}

/* Under a sanitizer, this shows that the reader stays within the module whatever a word says. */
static void the_reader_survives_any_damaged_word(void **state) {
    (void)state;
    size_t size = 0;
    uint32_t *words = (void *)file_read(
        test_memory(),
        path_join(test_memory(), directory(), "bundle/vulkan/bin/amplify_multiply.baseline.spv"), &size);
    assert_non_null(words);
    uint32_t refused = 0;
    for (size_t i = 0; i < size / 4 * 3; i++) {
        const uint32_t damage = (const uint32_t[]){1, 0x30000, 0xff000000}[i % 3];
        arena memory = {0};
        spirv_interface interface;
        words[i / 3] ^= damage;
        refused += spirv_read_interface(&memory, words, size, &interface) != NULL;
        words[i / 3] ^= damage;
        arena_release(&memory);
    }
    assert_true(refused > 0);
    spirv_interface whole;
    assert_null(spirv_read_interface(test_memory(), words, size, &whole));
    assert_true(whole.push_bytes == 16 && whole.bindings.count == 2 && whole.specs.items[0].is_lanes);
}

static void an_unclear_place_is_asked_for(void **state) {
    (void)state;
    static const char *const calls[][2] = {
        {"", "'mine.comp' names none of the"},
        {"--op istft",
         "say with --kernel which of them mine.comp replaces; expected tabulate or overlap_add"},
        {"--bundle bundle --variant baselin", "has no variant 'baselin'; did you mean 'baseline'?"},
    };
    edited(0, "", "verify");
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_contains(
            test_expect(1, "cd %s && ekgen verify --against mine.comp %s", directory(), calls[i][0]).err,
            calls[i][1]);
}

static void a_wrong_call_has_status_2(void **state) {
    (void)state;
    static const char *const calls[][2] = {
        {"ekgen verify --define A", "go with --against FILE"},
        {"ekgen bench --target cuda --against a.comp", "the target is vulkan"},
        {"ekgen verify --against a.spv --define A", "already compiled"},
        {"ekrun verify --bundle . --against a.comp", "takes only a .spv"},
        {"ekgen verify --sweep all --against " DATA "/amplify.comp", "either --sweep or --against"},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_contains(test_expect(2, "%s", calls[i][0]).err, calls[i][1]);
}

static void a_wrong_shader_is_timed_and_marked(void **state) {
    (void)state;
    assert_contains(storing(0, "2 * value", "bench --rows 2 --cols 64 --bandwidth 10 --json >times.json").err,
                    "times as long  WRONG RESULT: values[0][0][0] is ");
    const cJSON *results = test_json(0, "cat %s/times.json", directory());
    const cJSON *ours = cJSON_GetObjectItem(results, "results")->child, *theirs = ours->next;
    assert_string_equal(json_string(ours, "status"), "ok");
    assert_string_equal(json_string(theirs, "status"), "wrong");
    assert_string_equal(json_string(theirs, "against"), plain_file);
    assert_float_equal(json_number(theirs, "times_generated"),
                       json_number(theirs, "median_us") / json_number(ours, "median_us"), 1e-4);
}

/* What `emit --abi` writes stands in for the fork's own file, under the name that its build gives the SPIR-V.
 */
static void a_file_named_after_an_entry_point_finds_its_abi(void **state) {
    (void)state;
    test_expect(0,
                "cd %s && ekgen emit --abi eliza --target vulkan --op get_rows --format q4_polar -o eliza && "
                "cp eliza/vulkan/bin/polar_get_rows*.spv eliza_polar_get_rows.spv",
                directory());
    const cJSON *results = test_json(
        0, "cd %s && ekgen verify --json --random 0 --against eliza_polar_get_rows.spv", directory());
    assert_true(count_cases(results, "passed", "polar_get_rows_qjl") > 0);
    assert_int_equal(count_cases(results, "passed", "polar_get_rows"),
                     2 * count_cases(results, "passed", "polar_get_rows_qjl"));
    assert_contains(edited(0, "s/= gain/= D_TYPE(gain)/", "verify").err,
                    "is compiled with A_TYPE=float and D_TYPE=float");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_shader_passes_under_validation),
        cmocka_unit_test(a_wrong_shader_fails_with_its_ratio_and_a_command_to_repeat),
        cmocka_unit_test(halved_subnormal_scales_are_found_unprompted),
        cmocka_unit_test(a_fault_that_depends_on_a_count_is_traced_to_it),
        cmocka_unit_test(a_shader_that_does_not_fit_is_refused),
        cmocka_unit_test(includes_are_found_beside_the_file_and_where_told),
        cmocka_unit_test(a_file_that_is_no_shader_is_refused),
        cmocka_unit_test(the_reader_survives_any_damaged_word),
        cmocka_unit_test(an_unclear_place_is_asked_for),
        cmocka_unit_test(a_file_named_after_an_entry_point_finds_its_abi),
        cmocka_unit_test(a_wrong_call_has_status_2),
        cmocka_unit_test(a_wrong_shader_is_timed_and_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
