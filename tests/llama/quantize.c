/* `ekgen quantize` on GGUF files, judged by ggml's own reader, decoders and quantisers. */
#include "tests/llama/model.h"
#include "tests/support/testing.h"

#include <gguf.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MATRIX "blk.1.ffn_up.weight"
enum { LENGTH = 256, COUNT = LENGTH * LENGTH };

static const char *directory;
static float original[COUNT], importance[LENGTH];

static const char *in_directory(const char *name) {
    return path_join(test_memory(), directory, name);
}

/* Returns the matrix's type. */
static enum ggml_type read_matrix(const char *name, float *values) {
    struct ggml_context *tensors = NULL;
    struct gguf_context *file =
        gguf_init_from_file(in_directory(name), (struct gguf_init_params){.ctx = &tensors});
    assert_non_null(file);
    const struct ggml_tensor *t = ggml_get_tensor(tensors, MATRIX);
    const enum ggml_type type = t->type;
    ggml_get_type_traits(type)->to_float(t->data, values, COUNT);
    gguf_free(file);
    ggml_free(tensors);
    return type;
}

static void write_importance(const char *name, int64_t length) {
    struct ggml_context *tensors = ggml_init((struct ggml_init_params){.mem_size = 1 << 20});
    struct ggml_tensor *t =
        ggml_set_name(ggml_new_tensor_1d(tensors, GGML_TYPE_F32, length), MATRIX ".in_sum2");
    memcpy(t->data, importance, ggml_nbytes(t));
    struct gguf_context *file = gguf_init_empty();
    gguf_add_tensor(file, t);
    gguf_write_to_file(file, in_directory(name), false);
    gguf_free(file);
    ggml_free(tensors);
}

static int write_files(void **state) {
    (void)state;
    directory = test_directory();
    model_write(&(model_recipe){.architecture = "llama", .weights = GGML_TYPE_F16}, in_directory("f16.gguf"));
    read_matrix("f16.gguf", original);
    for (int i = 0; i < LENGTH; i++)
        importance[i] = expf((float)(i * 37 % 11) - 5.0f);
    write_importance("importance.gguf", LENGTH);
    write_importance("other.gguf", LENGTH / 2);
    return 0;
}

static double error_of(const float *values, const float *weights) {
    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += (weights ? weights[i % LENGTH] : 1) * pow(values[i] - original[i], 2);
    return sqrt(sum);
}

static void compare_with_ggml(enum ggml_type type, const float *weights) {
    static float ours[COUNT], theirs[COUNT];
    static uint8_t blocks[COUNT];
    test_expect(0, "cd '%s' && ekgen quantize f16.gguf --format %s %s -o out.gguf", directory,
                ggml_type_name(type), weights ? "--importance importance.gguf" : "");
    assert_int_equal(read_matrix("out.gguf", ours), type);
    ggml_quantize_chunk(type, original, blocks, 0, LENGTH, LENGTH, weights);
    ggml_get_type_traits(type)->to_float(blocks, theirs, COUNT);
    const double ratio = error_of(ours, weights) / error_of(theirs, weights);
    if (!(ratio <= 1.01))
        fail_msg("%s loses %.3f times what ggml's %s quantiser does", ggml_type_name(type), ratio,
                 weights ? "weighted" : "plain");
}

static void each_encoder_is_as_good_as_ggmls(void **state) {
    (void)state;
    static const enum ggml_type types[] = {GGML_TYPE_Q2_K,   GGML_TYPE_Q3_K, GGML_TYPE_Q4_K,
                                           GGML_TYPE_Q5_K,   GGML_TYPE_Q6_K, GGML_TYPE_IQ4_XS,
                                           GGML_TYPE_IQ4_NL, GGML_TYPE_Q4_0, GGML_TYPE_Q5_1};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        compare_with_ggml(types[i], NULL);
        compare_with_ggml(types[i], importance);
    }
}

static void run_model(const char *name, float *outputs) {
    const model_recipe recipe = {.architecture = "llama"};
    struct llama_model *model = model_load(&recipe, in_directory(name));
    struct llama_context *context = context_create(model, &recipe);
    assert_non_null(context);
    assert_int_equal(context_run(context, 1, 0, PROMPT, outputs), 0);
    llama_free(context);
    llama_model_free(model);
}

static void llama_cpp_runs_the_result(void **state) {
    (void)state;
    const char *table = test_expect(0,
                                    "cd '%s' && ekgen quantize f16.gguf --format q5_K --tensor "
                                    "'*attn_v*=q8_0' --tensor 'blk.0.ffn_up*=keep' -o q5.gguf | tr -s ' '",
                                    directory)
                            .out;
    assert_contains(table, "output.weight [96, 256] f32 q6_K");
    assert_contains(table, "blk.1.attn_v.weight [128, 256] f16 q8_0");
    assert_contains(table, MATRIX " [256, 256] f16 q5_K");
    assert_lacks(table, "blk.0.ffn_up");
    float expected[VOCABULARY], got[VOCABULARY];
    run_model("f16.gguf", expected);
    run_model("q5.gguf", got);
    assert_true(relative_error(got, expected, VOCABULARY) < 0.15);
    test_expect(0, "cd '%s' && ekgen eval --format q4_0 --keys f16.gguf:" MATRIX, directory);
}

static void bad_input_is_named_and_nothing_is_lost(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"f16.gguf --format q4_0 -o f16.gguf", "would replace f16.gguf"},
        {"f16.gguf --format q4_0 -o other.gguf", "is not a model that ekgen quantised"},
        {"f16.gguf --format q4_0 -o new.safetensors", "so will the output be"},
        {"f16.gguf --format iq2_s -o new.gguf", "has no encoder"},
        {"f16.gguf --format turbo3_split -o new.gguf", "no .ggml_type"},
        {"f16.gguf --format q4_0 --tensor 'absent*=q8_0' -o new.gguf", "'absent*' matches"},
        {"f16.gguf --format q4_0 --importance other.gguf -o new.gguf", "another model's"},
        {"f16.gguf --format q4_0 -o absent/new.gguf", "cannot write absent/new.gguf"},
        {"cut.gguf --format q4_0 -o new.gguf", "cut short"},
    };
    test_expect(0, "cd '%s' && head -c -100 f16.gguf >cut.gguf", directory);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(test_expect(1, "cd '%s' && ekgen quantize %s", directory, cases[i][0]).err,
                        cases[i][1]);
    assert_lacks(test_expect(0, "ls '%s'", directory).out, "new");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_encoder_is_as_good_as_ggmls),
        cmocka_unit_test(llama_cpp_runs_the_result),
        cmocka_unit_test(bad_input_is_named_and_nothing_is_lost),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
