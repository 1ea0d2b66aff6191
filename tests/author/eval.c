/* ekgen eval: its figures against theory and against sums done by hand, and what it refuses. */
#include "support/tensor.h"
#include "tests/author/library.h"

#include <cJSON.h>
#include <math.h>
#include <string.h>

#define COARSE "\"$ROOT\"/tests/author/formats/coarse.c"
#define FLOATS(...)                                                                                          \
    (const uint8_t *)(const float[]) {                                                                       \
        __VA_ARGS__                                                                                          \
    }

static const char *directory;

static void write_npy(const char *name, const char *type, const char *shape, const void *bytes, size_t size) {
    text file = {.memory = test_memory()};
    text_append(&file, "\x93NUMPY\1\0\x76\0", 10);
    text_printf(
        &file, "%-117s\n",
        arena_printf(test_memory(), "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", type, shape));
    text_append(&file, bytes, size);
    assert_true(file_write(path_join(test_memory(), directory, name), file.chars, file.length));
}

/* Two tokens, two KV heads with two query heads each, and a head size of 1. */
static int write_inputs(void **state) {
    (void)state;
    use_small_library();
    directory = test_directory();
    const tensor_type *f32 = tensor_type_named("F32");
    const tensor layer[] = {{"q", f32, 3, {2, 4, 1}, FLOATS(1, 1, 1, 1, 1, 2, 3, 4)},
                            {"k", f32, 3, {2, 2, 1}, FLOATS(1.5f, 1, 2, 1.25f)},
                            {"v", f32, 3, {2, 2, 1}, FLOATS(1, 2.5f, 3, 4)},
                            {"turned.q", f32, 4, {1, 4, 2, 1}, FLOATS(1, 1, 1, 2, 1, 3, 1, 4)},
                            {"turned.k", f32, 4, {1, 2, 2, 1}, FLOATS(1.5f, 2, 1, 1.25f)},
                            {"turned.v", f32, 4, {1, 2, 2, 1}, FLOATS(1, 3, 2.5f, 4)},
                            {"line", f32, 1, {2}, FLOATS(1, 2)},
                            {"pairs", f32, 2, {1, 2}, FLOATS(1, 2)},
                            {"three_heads", f32, 3, {1, 3, 1}, FLOATS(1, 2, 3)},
                            {"long", f32, 3, {3, 2, 1}, FLOATS(1, 2, 3, 4, 5, 6)},
                            {"zeros", f32, 2, {1, 2}, FLOATS(0, 0)},
                            {"holed", f32, 3, {2, 1, 2}, FLOATS(1, 2, NAN, 4)},
                            {"ids", tensor_type_named("I32"), 2, {1, 1}, FLOATS(0)}};
    const char *path = path_join(test_memory(), directory, "layer.safetensors");
    write_npy("steps.npy", "<f8", "(2,)", (double[]){0.5, 0.25}, 16);
    write_npy("counts.npy", "<i8", "(1,)", (int64_t[]){1}, 8);
    write_npy("holed.npy", "<f4", "(2,)", FLOATS(1, NAN), 8);
    write_npy("<big> & odd.npy", "<f4", "(2, 1)", FLOATS(1e6f, 1), 8);
    test_write(directory, "three.bin", "123456789012");
    test_write(directory, "five.bin", "12345");
    test_write(directory, "mine.c", "");
    return !safetensors_write(test_memory(), path, layer, COUNT_OF(layer)) ||
           !safetensors_write(test_memory(), path_join(test_memory(), directory, "other.safetensors"),
                              layer + 3, 3);
}

static cJSON *evaluate(const char *arguments) {
    return cJSON_Parse(test_expect(0, "cd %s && ekgen eval --json %s", directory, arguments).out);
}

static double figure(const cJSON *json, const char *data, const char *format, const char *key) {
    for (const cJSON *result = cJSON_GetObjectItem(json, "results")->child; result; result = result->next)
        if (!strcmp(cJSON_GetObjectItem(result, "data")->valuestring, data) &&
            !strcmp(cJSON_GetObjectItem(result, "format")->valuestring, format))
            return cJSON_GetNumberValue(cJSON_GetObjectItem(result, key));
    return NAN;
}

static void assert_near(double found, double wanted, double share) {
    if (!(fabs(found - wanted) <= share * wanted)) fail_msg("found %.9g, and wanted %.9g", found, wanted);
}

static void synthetic_errors_are_those_of_theory(void **state) {
    (void)state;
    cJSON *json =
        evaluate("--format q4_0,turbo3_split --format qjl1_256/f32 --data all --tokens 96 --positions 8");
    /* Max's table for 8 levels, and the variance of a sign sketch of 128 values in 256 bits. */
    assert_near(figure(json, "normal", "turbo3_split", "key_error"), sqrt(0.03454), 0.03);
    assert_near(figure(json, "normal", "turbo3_split", "score_error"), sqrt(0.03454), 0.06);
    assert_near(figure(json, "normal", "qjl1_256/f32", "key_error"), sqrt(M_PI / 2 * 128 / 256), 0.03);
    assert_near(figure(json, "normal", "qjl1_256/f32", "value_error"), 0, 0);
    assert_near(figure(json, "normal", "qjl1_256/f32", "bits_per_value"), (2.125 + 32) / 2, 0);
    /* A rotation makes all data alike, where a block's peak does not. */
    static const char *const peaked[] = {"heavy-tailed", "outliers", "uneven"};
    const double usual = figure(json, "normal", "q4_0", "key_error");
    for (size_t i = 0; i < COUNT_OF(peaked); i++) {
        assert_near(figure(json, peaked[i], "turbo3_split", "key_error"), sqrt(0.03454), 0.15);
        assert_true(figure(json, peaked[i], "q4_0", "key_error") > 1.25 * usual);
    }
    assert_true(figure(json, "uniform", "q4_0", "key_error") < 0.85 * usual);
    cJSON_Delete(json);
}

static double mix(double q, double k0, double k1, double v0, double v1) {
    return (exp(q * k0) * v0 + exp(q * k1) * v1) / (exp(q * k0) + exp(q * k1));
}

/* The first position sees one token. Truncation makes the keys 1, 1, 2, 1 and the values 1, 2, 3, 4. */
static void grouped_heads_agree_with_sums_by_hand(void **state) {
    (void)state;
    double error = 2 * 0.25, signal = 2 * (1 + 2.5 * 2.5);
    for (int q = 1; q <= 4; q++) {
        const double exact = q <= 2 ? mix(q, 1.5, 2, 1, 3) : mix(q, 1, 1.25, 2.5, 4);
        error += pow((q <= 2 ? mix(q, 1, 2, 1, 3) : mix(q, 1, 1, 2, 4)) - exact, 2);
        signal += exact * exact;
    }
    const double score = sqrt((7 * 0.25 + 25 * 0.0625) / (7 * 2.25 + 5 * 4 + 27 * 1 + 25 * 1.5625));
    static const char *const inputs[] = {"--tensors layer.safetensors",
                                         "--queries layer.safetensors:turned.q --keys "
                                         "layer.safetensors:turned.k --values layer.safetensors:turned.v"};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        cJSON *json = evaluate(arena_printf(
            test_memory(), "--format whole,stepped --params stepped=steps.npy %s " COARSE, inputs[i]));
        assert_near(figure(json, "layer.safetensors", "whole", "key_error"), sqrt(0.3125 / 8.8125), 1e-9);
        assert_near(figure(json, "layer.safetensors", "whole", "value_error"), sqrt(0.25 / 32.25), 1e-9);
        assert_near(figure(json, "layer.safetensors", "whole", "score_error"), score, 1e-9);
        assert_near(figure(json, "layer.safetensors", "whole", "attention_error"), sqrt(error / signal),
                    1e-9);
        /* Only the second head's own step holds 1.25. */
        assert_near(figure(json, "layer.safetensors", "stepped", "attention_error"), 0, 0);
        cJSON_Delete(json);
    }
}

static void keys_alone_give_a_table_and_a_plot(void **state) {
    (void)state;
    const process_result result = test_expect(
        0, "cd %s && ekgen eval --tensors '<big> & odd.npy' --format f16,bf16 --plot errors.svg", directory);
    assert_contains(result.err, "the keys stand in for them");
    assert_contains(result.err, "drawn from a normal distribution");
    assert_contains(result.out, "  bf16    16.000   0.000576   0.000576");
    assert_contains(result.out, "  f16     16.000 not finite");
    assert_contains(test_read(directory, "errors.svg"), ">Scores: &lt;big&gt; &amp; odd.npy<");
}

static void check_refusals(int status, const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++)
        assert_contains(
            test_expect(status, "cd %s && L=layer.safetensors && ekgen eval %s", directory, cases[i][0]).err,
            cases[i][1]);
}

static void wrong_calls_exit_with_2(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"--data outlier", "did you mean 'outliers'?"},
        {"--plot errors.png", "must end in .svg"},
        {"--tensors $L --head-dim 64", "describe synthetic data"},
        {"--queries $L", "need --keys or --tensors"},
        {"$L", "did you mean '--tensors layer.safetensors'?"},
        {"q4_0", "did you mean '--format q4_0'?"},
        {"mine", "did you mean 'mine.c'?"},
        {"--params steps.npy", "--params takes FORMAT=FILE"},
    };
    check_refusals(2, cases, COUNT_OF(cases));
}

static void wrong_tensors_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"--tensors absent.npy", "absent.npy"},
        {"--keys $L:turnd.k", "has no tensor 'turnd.k'; did you mean 'turned.k'?"},
        {"--tensors other.safetensors", "--keys FILE:NAME takes a tensor of any name"},
        {"--keys $L:ids", "the keys are of type I32"},
        {"--keys $L:line", "the keys have the shape [2]"},
        {"--keys $L:zeros", "the keys are all zero"},
        {"--keys $L --values $L:holed", "the values are not finite at token 1, head 0, channel 0"},
        {"--tensors $L --values $L:long",
         "the values are 3 tokens x 2 heads x 1; they need the same tokens and heads"},
        {"--tensors $L --queries $L:pairs", "they need the same head size"},
        {"--tensors $L --queries $L:three_heads", "a whole number of query heads for each KV head"},
        {"--tensors $L --queries $L:long", "a key for each query, or --mask none"},
    };
    check_refusals(1, cases, COUNT_OF(cases));
}

static void wrong_formats_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"--format q4_0/q8_o", "unknown format 'q8_o'; did you mean 'q8_0'?"},
        {"--format iq2_s", "iq2_s has no encoder"},
        {"\"$ROOT\"/tests/author/formats/slow.c", "slow.c defines no format with an encoder"},
        {"--format q4_0 --head-dim 48", "q4_0 encodes multiples of 32 values, and the head size is 48"},
        {"--tensors $L", "no built-in format divides a head size of 1"},
        {"--format stepped " COARSE, "give --params stepped=FILE"},
        {"--format stepped --params steped=steps.npy " COARSE, "did you mean 'stepped'?"},
        {"--format stepped --params stepped=five.bin " COARSE,
         "five.bin holds 5 bytes, and the parameters of stepped take 4"},
        {"--format stepped --params stepped=three.bin " COARSE, "has 3 sets of parameters"},
        {"--format stepped --params stepped=counts.npy " COARSE,
         "step of stepped is of type float, and the array of type I64"},
        {"--format stepped --params stepped=holed.npy " COARSE,
         "holed.npy, at byte 4: step of stepped is NaN"},
        {"--format mine", "name its file too: mine.c"},
        {"--format f16 --tokens 1 --plot absent/errors.svg", "cannot write absent/errors.svg"},
    };
    check_refusals(1, cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(synthetic_errors_are_those_of_theory),
                                       cmocka_unit_test(grouped_heads_agree_with_sums_by_hand),
                                       cmocka_unit_test(keys_alone_give_a_table_and_a_plot),
                                       cmocka_unit_test(wrong_calls_exit_with_2),
                                       cmocka_unit_test(wrong_tensors_are_refused),
                                       cmocka_unit_test(wrong_formats_are_refused)};
    return cmocka_run_group_tests(tests, write_inputs, NULL);
}
