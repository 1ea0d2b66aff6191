/* The generators make the inputs they claim to, for any format, and the bounds are tight enough to matter. */
#include "dsl/ek.h"
#include "reference/models.h"
#include "reference/pool.h"
#include "tests/reference/subjects.h"

static const char *const awkward_formats[] = {"f16",         "mxfp4",      "q6_K",     "qjl1_256",
                                              "many_scales", "calibrated", "odd_bytes"};

static const char *constants_for(const char *format) {
    return arena_printf(test_memory(), "format=%s k_format=%s v_format=%s head_dim=%d", format, format,
                        format, strcmp(format, "q6_K") ? 128 : 256);
}

static const char *compare(const trial *t, const char *name, const float *result) {
    double worst = 0;
    return trial_compare(t->memory, t, trial_find(t, name), (const uint8_t *)result, &worst);
}

/* Only an empty softmax's logarithm may be infinite, and a rounded result must pass. */
static void check_satisfiable(const trial *t, const char *what) {
    for (uint32_t i = 0; i < t->arguments.count; i++) {
        const trial_argument *output = t->arguments.items[i];
        if (!output->output) continue;
        for (const expected_run *run = output->runs.items; run < output->runs.items + output->runs.count;
             run++)
            for (const expected_float *x = run->floats; x < run->floats + run->count && !run->undefined; x++)
                if (!isfinite(x->bound) ||
                    !(isfinite(x->value) || (x->value < 0 && !strcmp(output->name, "lse"))))
                    fail_msg("%s: %s%s is %g within %g", what, output->name, run->place, x->value, x->bound);
        const char *fault = compare(t, output->name, test_ideal_result(t->memory, output));
        if (fault) fail_msg("%s: %s", what, fault);
    }
}

static void check_all_cases(const char *operator_name, const char *constants) {
    const subject s = test_subject(operator_name, constants);
    if (s.model->encodes && !format_can_encode(s.format)) return;
    const string_list cases = subject_cases(test_memory(), &s, 1, 3);
    assert_true(cases.count > 3);
    for (uint32_t i = 0; i < cases.count; i++) {
        arena memory = {0};
        const trial t = test_trial(&memory, &s, cases.items[i], 1);
        check_satisfiable(&t, arena_printf(&memory, "%s, %s", constants, cases.items[i]));
        arena_release(&memory);
    }
}

static void every_case_works_with_any_format(void **state) {
    (void)state;
    static const char *const operators[] = {"score", "attention", "mul_mv", "get_rows", "set_rows"};
    for (size_t i = 0; i < COUNT_OF(awkward_formats); i++)
        for (size_t j = 0; j < COUNT_OF(operators); j++)
            check_all_cases(operators[j], constants_for(awkward_formats[i]));
    check_all_cases("attention_merge", "");
    check_all_cases("istft", "");
}

static void a_seed_and_the_words_fix_the_inputs(void **state) {
    (void)state;
    const subject s = test_subject("attention", constants_for("q4_1"));
    const char *words = "n_heads=2 n_tokens=9 data=wide mask=random";
    const trial first = test_trial(test_memory(), &s, words, 5);
    test_trial(test_memory(), &s, "data=tiny", 5);
    const trial again = test_trial(test_memory(), &s, words, 5),
                other = test_trial(test_memory(), &s, words, 6);
    for (const char *const *name = (const char *const[]){"q", "k", "v", NULL}; *name; name++) {
        const size_t size = trial_find(&first, *name)->size;
        assert_memory_equal(trial_bytes(&first, *name), trial_bytes(&again, *name), size);
        assert_memory_not_equal(trial_bytes(&first, *name), trial_bytes(&other, *name), size);
    }
}

/* The kinds of binary16 scale at the start of a format's blocks: 1 subnormal, 2 at least 2^14, 4 negative. */
static int scales_seen(const char *name, pool_kind kind) {
    native_format *format = test_subject("get_rows", constants_for(name)).format;
    random_source random = random_start(1, name);
    int seen = 0;
    for (int draw = 0; draw < 40; draw++) {
        const block_band *band = pool_band(format, kind, &random);
        for (uint32_t i = 0; i < band->count; i++) {
            const uint32_t bits = ek_bits(band->spans + i * format_row_bytes(format, format->span), 0, 16);
            const uint32_t magnitude = bits & 0x7fff;
            assert_true(magnitude < 0x7c00);
            seen |=
                (magnitude > 0 && magnitude < 0x400) | (magnitude >= 0x7400) << 1 | (int)(bits >> 15) << 2;
        }
    }
    return seen;
}

static void scales_reach_both_ends_of_binary16(void **state) {
    (void)state;
    for (const char *const *name = (const char *const[]){"q8_0", "q4_K", "tbq3_0", "q4_polar", NULL}; *name;
         name++) {
        assert_int_equal(scales_seen(*name, POOL_TINY) & 5, 5);
        assert_int_equal(scales_seen(*name, POOL_HUGE) & 6, 6);
    }
}

/* Of the scales of q8_0, whose values are up to 128 times as large. */
static void random_blocks_have_every_code_and_about_unit_size(void **state) {
    (void)state;
    random_source random = random_start(1, "");
    const block_band *band = pool_band(test_subject("get_rows", "format=q8_0").format, POOL_CODES, &random);
    bool seen[256] = {false};
    for (uint32_t i = 0; i < band->count * 34; i++)
        seen[band->spans[i]] |= i % 34 >= 2;
    for (int code = 0; code < 256; code++)
        assert_true(seen[code]);
    for (size_t i = 0; i < COUNT_OF(awkward_formats); i++) {
        band = pool_band(test_subject("get_rows", constants_for(awkward_formats[i])).format, POOL_CODES,
                         &random);
        assert_true(band->rms > 0.05 && band->rms < 4);
    }
}

static bool a_neighbour_encodes_differently(const native_format *format, float *values,
                                            const uint8_t *bytes) {
    uint8_t changed[18];
    for (int i = 0; i < 64; i++) {
        const float kept = values[i / 2];
        values[i / 2] = nextafterf(kept, i % 2 ? INFINITY : -INFINITY);
        format_encode(format, NULL, EK_NATURAL, values, 32, changed);
        values[i / 2] = kept;
        if (memcmp(changed, bytes, sizeof changed) != 0) return true;
    }
    return false;
}

static int count_boundary_blocks(const char *data) {
    const subject s = test_subject("set_rows", "format=tbq4_0");
    const trial t = test_trial(test_memory(), &s,
                               arena_printf(test_memory(), "n_rows=50 row_length=32 data=%s", data), 1);
    int count = 0;
    for (size_t i = 0; i < 50; i++)
        count += a_neighbour_encodes_differently(s.format, (float *)trial_bytes(&t, "values") + 32 * i,
                                                 trial_find(&t, "rows")->expected_bytes + 18 * i);
    return count;
}

static void boundary_inputs_are_one_float_from_other_bytes(void **state) {
    (void)state;
    assert_true(count_boundary_blocks("boundary") >= 48);
    assert_true(count_boundary_blocks("normal") <= 2);
}

static void hidden_tokens_hold_garbage(void **state) {
    (void)state;
    const subject s = test_subject("attention", constants_for("f16"));
    const trial t = test_trial(test_memory(), &s, "n_tokens=40 mask=last", 1);
    const ek_f16 *values = trial_bytes(&t, "v");
    int not_finite = 0;
    for (int i = 0; i < 39 * 128; i++)
        not_finite += !isfinite(ek_f16_to_f32(values[i]));
    assert_true(not_finite > 128);
    const float *out = test_ideal_result(t.memory, trial_find(&t, "out"));
    for (int i = 0; i < 128; i++)
        assert_true(out[i] == ek_f16_to_f32(values[39 * 128 + i]));
}

static void each_head_gets_parameters_of_its_own(void **state) {
    (void)state;
    const subject s = test_subject("score", constants_for("calibrated"));
    const trial t = test_trial(test_memory(), &s, "n_kv_heads=2 params=each", 1);
    const uint8_t *params = trial_bytes(&t, "k_params");
    const size_t stride = (size_t)trial_int(&t, "k_params_stride", 0), codebook = 16 * sizeof(float);
    assert_memory_not_equal(params, params + stride, codebook);
    assert_memory_not_equal(params + codebook, params + stride + codebook, stride - codebook);
}

/* The ideal result with only the 11 significant bits of a binary16. */
static const float *coarse_result(const trial *t, const char *name) {
    float *result = test_ideal_result(t->memory, trial_find(t, name));
    for (size_t i = 0; i < trial_find(t, name)->size / sizeof(float); i++)
        result[i] = ek_bits_to_f32((ek_f32_to_bits(result[i]) + 0x1000) & ~0x1fffu);
    return result;
}

static void exact_bounds_reject_binary16_accuracy(void **state) {
    (void)state;
    static const char *const checks[][3] = {
        {"score", "scores", "n_tokens=30"}, {"attention", "out", "n_tokens=1000"},
        {"mul_mv", "y", "row_length=4096"}, {"get_rows", "values", ""},
        {"attention_merge", "out", ""},     {"istft", "out", ""}};
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        const subject s = test_subject(checks[i][0], constants_for("tbq3_0"));
        const trial t = test_trial(test_memory(), &s, checks[i][2], 1);
        assert_non_null(compare(&t, checks[i][1], coarse_result(&t, checks[i][1])));
    }
}

static void fast_precision_is_held_to_the_l2_rule(void **state) {
    (void)state;
    const subject s = test_subject("attention", "k_format=q8_0 v_format=q8_0 head_dim=64 precision=fast");
    const trial t = test_trial(test_memory(), &s, "n_heads=4", 1);
    assert_null(compare(&t, "out", coarse_result(&t, "out")));
    float *result = test_ideal_result(t.memory, trial_find(&t, "out"));
    for (int i = 0; i < 4 * 64; i++)
        result[i] *= 1.002f;
    assert_contains(compare(&t, "out", result), "relative L2 error of 0.002");
}

static void a_wrong_case_says_what_is_wrong(void **state) {
    (void)state;
    static const char *const mistakes[][2] = {
        {"n_token=5", "'n_token' means nothing"},
        {"n_tokens", "not of the form name=value"},
        {"n_tokens=-1", "from 0 to"},
        {"layout=diagonal", "head-major|token-major|padded"},
        {"n_heads=3 n_kv_heads=2", "not a multiple"},
        {"n_tokens=1000000000 n_batch=1000000000", "the limit is"},
    };
    const subject s = test_subject("score", constants_for("f16"));
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        trial t = {.memory = test_memory()};
        assert_contains(subject_generate(&s, &t, mistakes[i][0], 1), mistakes[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_works_with_any_format),
        cmocka_unit_test(a_seed_and_the_words_fix_the_inputs),
        cmocka_unit_test(scales_reach_both_ends_of_binary16),
        cmocka_unit_test(random_blocks_have_every_code_and_about_unit_size),
        cmocka_unit_test(boundary_inputs_are_one_float_from_other_bytes),
        cmocka_unit_test(hidden_tokens_hold_garbage),
        cmocka_unit_test(each_head_gets_parameters_of_its_own),
        cmocka_unit_test(exact_bounds_reject_binary16_accuracy),
        cmocka_unit_test(fast_precision_is_held_to_the_l2_rule),
        cmocka_unit_test(a_wrong_case_says_what_is_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
