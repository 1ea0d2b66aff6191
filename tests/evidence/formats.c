/* `verify` holds a format's encoder to its decoder, and both to the author's own library. */
#include "support/files.h"
#include "tests/operators/results.h"

#include <string.h>

#define DATA "\"$ROOT/tests/evidence/data\""

/* ---- The round trip */

static const char *reason_for(const cJSON *results, const char *format) {
    for (const cJSON *c = cJSON_GetObjectItem(results, "cases")->child; c; c = c->next)
        if (!strcmp(json_string(c, "instance") + strlen("set_rows_"), format))
            return json_string(c, "reason");
    return "";
}

/* Formats that start with good_ must pass, and the others fail with these words. Gives their bundle. */
static const char *check_round_trips(const char *file, int good, const char *const (*faults)[2],
                                     size_t count) {
    const char *bundle = test_directory();
    test_expect(0, "ekgen emit --target c --op set_rows -o %s " DATA "/%s", bundle, file);
    for (int seed = 1; seed <= 3; seed++) {
        const cJSON *results =
            test_json(1, "ekrun verify --bundle %s --case round_trip --seed %d --json", bundle, seed);
        assert_int_equal(count_cases(results, "passed", "set_rows_good"), good);
        assert_int_equal(count_cases(results, "failed", "set_rows_bad"), count);
        for (size_t i = 0; i < count; i++)
            assert_contains(reason_for(results, faults[i][0]), faults[i][1]);
    }
    return bundle;
}

static void a_mistaken_encoder_fails_and_a_crude_one_does_not(void **state) {
    (void)state;
    static const char *const faults[][2] = {
        {"bad_nibbles", "Stored value 0 comes back as value 1"},
        {"bad_gain", "The basis is not orthonormal"},
        {"bad_sign", "values come back with the other sign"},
        {"bad_scale", "values come back 0.87"},
        {"bad_scale_one_bit", "times as large"},
        {"bad_no_scale", "Does the encoder store the scale?"},
        {"bad_infinite", "infinite or NaN"},
        {"bad_no_basis", "Compare the encoder's packing and levels with decode"},
        {"bad_unrotated", "without the basis applied: make it .encode_stored"},
        {"bad_rotated_twice", "undoes the basis or applies it again"},
    };
    const char *bundle = check_round_trips("encoders.c", 14, faults, COUNT_OF(faults));
    assert_contains(test_expect(1, "ekrun verify --bundle %s --format bad_sign", bundle).out,
                    "the encoder of bad_sign disagrees with its decoder");
    test_expect(0, "ekrun verify --bundle %s --format bad_sign --no-round-trip", bundle);
}

static void a_misplaced_bit_plane_or_scale_fails(void **state) {
    (void)state;
    static const char *const faults[][2] = {
        {"bad_plane_repeated", "where the encoder puts each bit"},
        {"bad_no_low_plane", "where the encoder puts each bit"},
        {"bad_no_middle_plane", "where the encoder puts each bit"},
        {"bad_no_high_plane", "disagrees with its decoder"},
        {"bad_low_planes_swapped", "disagrees with its decoder"},
        {"bad_high_planes_swapped", "disagrees with its decoder"},
        {"bad_scales_swapped", "disagrees with its decoder"},
        {"bad_scales_reversed", "disagrees with its decoder"},
        {"bad_scales_overwritten", "disagrees with its decoder"},
    };
    check_round_trips("planes.c", 1, faults, COUNT_OF(faults));
}

static void a_singular_basis_fails(void **state) {
    (void)state;
    static const char *const faults[][2] = {
        {"bad_short_table", "in .basis[0], EK_DIAGONAL, entry 3 of 4 is zero. Is the table short?"},
        {"bad_zero_sign", "in .basis[1], EK_DIAGONAL, entry 1 of 4 is zero"},
        {"bad_flat_matrix", "row 1 (entries 2 to 3) is a combination of the rows before it"},
        {"bad_order", "EK_PERMUTE of the parameters, entries 1 and 3 are both 0"},
    };
    check_round_trips("bases.c", 1, faults, COUNT_OF(faults));
}

static void every_built_in_encoder_makes_the_round_trip(void **state) {
    (void)state;
    const cJSON *results = test_json(
        0, "ekgen verify --target c --sweep all --op set_rows --basis natural --case round_trip --json");
    assert_true(json_number(results, "passed") >= 17 && json_number(results, "skipped") == 0);
}

static void only_made_up_parameters_excuse_an_encoder(void **state) {
    (void)state;
    const char *folder = test_directory();
    test_write(
        folder, "gained.c",
        "#include <ek.h>\n"
        "typedef struct { float value; } gained;\n"
        "typedef struct { float gain, inverse; } gains;\n"
        "static float get(const gained *b, uint32_t i, const gains *p) { return b->value * p->gain; }\n"
        "static void put(const float *x, gained *b, const gains *p) { b->value = x[0] * p->inverse; }\n"
        "EK_FORMAT_WITH_PARAMS(gained, gains, .values = 1, .decode = get, .encode = put);\n");
    static const float sets[] = {4, 0.25f, 4, 0.5f};
    assert_true(file_write(path_join(test_memory(), folder, "right"), sets, 8) &&
                file_write(path_join(test_memory(), folder, "wrong"), sets + 2, 8) &&
                file_write(path_join(test_memory(), folder, "both"), sets, 16));
#define VERIFY "cd %s && ekgen verify --target c --op set_rows gained.c"
    assert_contains(test_expect(0, VERIFY, folder).out, "case 'round_trip': with made-up parameters");
    assert_contains(test_expect(0, VERIFY " --params gained=right", folder).out, "0 failed, 0 skipped");
    const char *failure = test_expect(1, VERIFY " --params gained=wrong", folder).out;
    assert_contains(failure, "values come back 2 times as large");
    assert_contains(failure, "--params gained=wrong");
    assert_contains(test_expect(1, VERIFY " --params gained=both", folder).err,
                    "both holds 2 sets of parameters, and verify takes one");
    assert_contains(test_expect(2, VERIFY " --params gained=right --fixture .", folder).err,
                    "give either --params or --fixture");
}

/* ---- --reference */

static const char *directory(void) {
    static const char *made;
    if (made) return made;
    made = test_directory();
    test_expect(
        0, "cd %s && cc -shared -fPIC -ffp-contract=off -I\"$ROOT/dsl\" " DATA "/library.c -o mine.so -lm",
        made);
    test_expect(0, "cd %s && ekgen emit --target c --op get_rows -o bundle " DATA "/nested.c", made);
    return made;
}

static process_result compare(int status, const char *arguments) {
    return test_expect(status,
                       "cd %s && ekgen verify --target c --op get_rows " DATA "/nested.c --reference %s",
                       directory(), arguments);
}

/* Quicker, but it knows no fields. */
static process_result compare_bundle(int status, const char *arguments) {
    return test_expect(status, "cd %s && ekrun verify --bundle bundle --reference %s", directory(),
                       arguments);
}

static void a_library_that_agrees_passes(void **state) {
    (void)state;
    const process_result run = compare(0, "mine.so:decode,encode");
    assert_contains(run.err, "nested against mine.so");
    assert_contains(run.err, "11 passed");
    compare(0, "mine.so:decode_stored --basis stored");
}

static void a_difference_is_traced_to_its_field(void **state) {
    (void)state;
    static const char *const differences[][2] = {
        {"mine.so:decode_swapped", "The format takes it from d, half[1].qs[0] (bits 0x0f); the function from "
                                   "d, half[1].qs[0] (bits 0xf0)"},
        {"mine.so:decode,encode_swapped",
         "blocks differ, in half[1].qs[0] to half[1].qs[3]). Decoded by the format"},
    };
    for (size_t i = 0; i < COUNT_OF(differences); i++) {
        const process_result run = compare(1, differences[i][0]);
        assert_contains(run.out, differences[i][1]);
        assert_contains(run.err, "no kernel was run");
    }
    const cJSON *results = test_json(1,
                                     "cd %s && ekgen verify --target c --op get_rows --json " DATA
                                     "/nested.c --reference mine.so:decode_swapped",
                                     directory());
    const cJSON *failed = last_case(results, "failed");
    assert_string_equal(json_string(failed, "function"), "decode_swapped");
    assert_contains(
        test_expect(1, "cd %s && %s --op get_rows", directory(), json_string(failed, "repeat")).out,
        json_string(failed, "reason"));
}

static void other_causes_are_named(void **state) {
    (void)state;
    static const char *const differences[][2] = {
        {"mine.so:decode_stored", "They agree with --basis stored"},
        {"mine.so:decode_padded", "the function's blocks may not have 10 bytes"},
        {"mine.so:decode,encode_swapped", "in block[6] to block[9]"},
        {"mine.so:decode,encode_ties_to_even", "The two are equally accurate"},
    };
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        assert_contains(compare_bundle(1, differences[i][0]).out, differences[i][1]);
}

static void a_library_that_cannot_be_used_is_refused(void **state) {
    (void)state;
    assert_contains(compare_bundle(1, "absent.so:decode").err, "--reference: absent.so");
    assert_contains(compare_bundle(1, "mine.so:decode,absent").err, "exports no function absent");
    assert_contains(compare_bundle(1, "mine.so:decode_wildly").err, "the function decode_wildly crashed");
    assert_contains(compare(1, "mine.so:decode,encode --format iq2_s").out, "the format has no encoder");
    assert_contains(compare(1, "mine.so:decode \"$ROOT/examples/formats/lloyd2.c\"").err,
                    "name it with --format");
    static const char *const malformed[] = {"mine.so", "mine.so:", ":decode", "mine.so:a,", "mine.so:a,b,c"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_contains(compare(2, malformed[i]).err, "takes LIBRARY:DECODER[,ENCODER]");
    assert_contains(test_expect(2, "ekgen verify --reference mine.so:decode").err, "needs a format");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mistaken_encoder_fails_and_a_crude_one_does_not),
        cmocka_unit_test(a_misplaced_bit_plane_or_scale_fails),
        cmocka_unit_test(a_singular_basis_fails),
        cmocka_unit_test(every_built_in_encoder_makes_the_round_trip),
        cmocka_unit_test(only_made_up_parameters_excuse_an_encoder),
        cmocka_unit_test(a_library_that_agrees_passes),
        cmocka_unit_test(a_difference_is_traced_to_its_field),
        cmocka_unit_test(other_causes_are_named),
        cmocka_unit_test(a_library_that_cannot_be_used_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
