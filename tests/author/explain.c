/* ekgen explain, and emit --require-fast-path. */
#include "tests/author/library.h"

#include <cJSON.h>
#include <string.h>

#define SLOW "\"$ROOT\"/tests/author/formats/slow.c"

static void the_map_names_members_codes_and_unread_bits(void **state) {
    (void)state;
    const char *out = test_expect(0, "ekgen explain wasteful --target c --head-dim 32 " SLOW).out;
    assert_contains(out, "wasteful: 16 values in 20 bytes, 10 bits per value\n");
    assert_contains(out, "12-15     flags   uint32_t            2  8 scale, 24 unread\n");
    assert_contains(
        out, "0-1       parts[0].d     |                         scale of v0-7                         |\n");
    assert_contains(
        out, "2         parts[0].qs[0] |unread |        v1[2:0]        |unread |        v0[2:0]        |\n");
    assert_contains(out, "...\n");
    assert_contains(
        out, "decode never reads 72 of the 160 bits, which cost 4.5 per value:\n  bit 3 of parts[0].qs[0]\n");
    assert_contains(out, "and 7 more places");
    assert_contains(out, "codes       3 bits\n  levels      evenly spaced: 0, 1, 2, 3, 4, 5, 6, 7\n  scales  "
                         "    2 in a block");
    assert_contains(out,
                    "c       scalar    exact      permute                 permute                 permute ");
}

static void the_heading_has_the_basis_and_the_default_codebook(void **state) {
    (void)state;
    assert_contains(test_expect(0, "ekgen explain --target wgsl \"$ROOT\"/examples/formats/rotated4.c").out,
                    "basis       diagonal of 64, then Hadamard of 64; a block holds 64 stored values\n");
    assert_contains(test_expect(0, "ekgen explain --target wgsl \"$ROOT\"/examples/formats/codebook4.c").out,
                    "levels: -0.876, -0.697, ");
}

static void the_slow_path_shows_its_expression(void **state) {
    (void)state;
    const char *out =
        test_expect(0, "ekgen explain clamped --all-bytes --target wgsl --head-dim 32 " SLOW).out;
    assert_contains(out, "slow.c:8:12: note: in the way: this expression mixes a scale and a code");
    assert_contains(out, "return fminf(x, 6.0f);\n      |            ^\nhelp: apply the function");
    assert_contains(out,
                    "wgsl    baseline  exact      decode                  decode                  decode ");
    assert_contains(out, "qs[17]");
    assert_contains(out, "decode reads every bit.");
    assert_contains(test_expect(0, "ekgen explain short_runs --target c --head-dim 8 " SLOW).out,
                    "The CPU calls decode unless");
}

static void a_block_too_long_for_attention_is_still_explained(void **state) {
    (void)state;
    const process_result result = test_expect(0, "ekgen explain giant --target cuda " SLOW);
    assert_contains(result.err, "attention cannot be built for cuda, because:\n");
    assert_null(strstr(strstr(result.err, "the head size is 2048") + 1, "the head size is 2048"));
    assert_contains(result.out,
                    "cuda    sm        exact      -                       -                       decode ");
}

static const char *string_of(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
}

static int number_of(const cJSON *object, const char *key) {
    return (int)cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

static void json_has_the_map_and_both_precisions(void **state) {
    (void)state;
    cJSON *json = cJSON_Parse(test_expect(0, "ekgen explain q4_polar --target cuda --json").out);
    assert_true(cJSON_IsTrue(cJSON_GetObjectItem(json, "fast_path")));
    assert_int_equal(number_of(cJSON_GetObjectItem(json, "analysis"), "code_bits"), 4);
    const cJSON *unread = cJSON_GetObjectItem(json, "unread"),
                *second = cJSON_GetArrayItem(cJSON_GetObjectItem(json, "bits"), 2);
    assert_int_equal(cJSON_GetArraySize(unread), 1);
    assert_int_equal(number_of(unread->child, "first_bit"), 8 * 66);
    assert_int_equal(number_of(unread->child, "count"), 128);
    assert_string_equal(string_of(second, "member"), "qs[0]");
    assert_int_equal(number_of(second, "first_value"), 1);
    text keys = {.memory = test_memory()};
    for (const cJSON *use = cJSON_GetObjectItem(json, "lookups")->child; use; use = use->next)
        if (!strcmp(string_of(use, "operand"), "keys"))
            text_printf(&keys, "%s: %s; ", string_of(use, "precision"), string_of(use, "method"));
    assert_contains(text_string(&keys), "exact: pair table; ");
    assert_contains(text_string(&keys), "fast: half table; ");
    cJSON_Delete(json);
}

static void mistakes_are_named(void **state) {
    (void)state;
    const char *directory = test_directory();
    use_small_library();
    test_write(directory, "empty.c", "#include <ek.h>\n");
    test_write(directory, "broken.c",
               "#include <ek.h>\ntypedef struct { float x; } broken;\n"
               "static float decode(const broken *b, uint32_t i) { return b->x * 0.1; }\n"
               "EK_FORMAT(broken, .values = 1, .decode = decode);\n");
    static const char *const cases[][2] = {
        {"explain tqb3_0", "unknown format 'tqb3_0'; did you mean 'tbq3_0'?"},
        {"explain broken", "name its file too: broken.c"},
        {"explain empty.c", "empty.c defines no format"},
        {"explain " SLOW, "formats: put a name, such as"},
        {"explain q4_0 --head-dim 48", "--head-dim must be a multiple of 32 for q4_0"},
        {"explain broken.c", "broken.c:3:62: error: this computes in double"},
        {"emit --target c --require-fast-path broken.c", "this computes in double"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(test_expect(1, "cd %s && ekgen %s", directory, cases[i][0]).err, cases[i][1]);
    unsetenv("EKGEN_LIBRARY");
}

static void emit_can_require_the_fast_path(void **state) {
    (void)state;
    const char *directory = test_directory();
    const char *err =
        test_expect(1, "cd %s && ekgen emit --target c --require-fast-path --k f16 --v clamped " SLOW,
                    directory)
            .err;
    assert_contains(err, "slow.c:8:12: error: 'clamped' is on the slow path: this expression mixes");
    assert_contains(err, "--require-fast-path refuses 1 format\n");
    assert_string_equal(test_expect(0, "ls -A %s", directory).out, "");
}

static void a_costly_level_is_not_called_fast(void **state) {
    (void)state;
    const char *cheap = test_expect(0, "ekgen explain q4_0 --target c").out,
               *costly =
                   test_expect(
                       0, "ekgen explain additive --target wgsl \"$ROOT\"/tests/author/formats/families.c")
                       .out;
    assert_contains(cheap, "Fast path");
    assert_contains(cheap, "splice                  1.0\n");
    assert_lacks(costly, "Fast path");
    assert_contains(costly, " slow\n");
    assert_contains(costly, "16 bits for 8 values");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_costly_level_is_not_called_fast),
                                       cmocka_unit_test(the_map_names_members_codes_and_unread_bits),
                                       cmocka_unit_test(the_heading_has_the_basis_and_the_default_codebook),
                                       cmocka_unit_test(the_slow_path_shows_its_expression),
                                       cmocka_unit_test(a_block_too_long_for_attention_is_still_explained),
                                       cmocka_unit_test(json_has_the_map_and_both_precisions),
                                       cmocka_unit_test(mistakes_are_named),
                                       cmocka_unit_test(emit_can_require_the_fast_path)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
