#include "tests/paths/runs.h"

#include <math.h>
#include <string.h>

/* Of the largest value. */
#define TOLERANCE 2e-5

const int text_tokens[TEXT_TOKENS] = {5, 96, 0,  41, 41, 17, 83, 62, 9,  30, 77, 54,
                                      2, 68, 23, 90, 11, 36, 5,  96, 49, 71, 28};

const char *token_file(int count) {
    text ids = {.memory = test_memory()};
    for (int i = 0; i < count; i++)
        text_printf(&ids, "%d\n", text_tokens[i]);
    return test_write(test_directory(), "tokens.txt", ids.chars);
}

double *read_doubles(const char *file, const char *name, int count) {
    tensor_set set = {.memory = test_memory()};
    assert_null(tensors_open(&set, file));
    const tensor *t = tensors_find(&set, name);
    assert_non_null(t);
    assert_int_equal(tensor_count(t), count);
    double *values = ARENA_ARRAY(test_memory(), double, count);
    for (int i = 0; i < count; i++)
        values[i] = tensor_value(t, (uint64_t)i);
    tensors_close(&set);
    return values;
}

void assert_near(const double *got, const double *expected, int count) {
    double largest = 0;
    for (int i = 0; i < count; i++)
        largest = fmax(largest, fabs(expected[i]));
    for (int i = 0; i < count; i++)
        if (!(fabs(got[i] - expected[i]) <= TOLERANCE * largest))
            fail_msg("value %d of %d is %.9g, expected %.9g", i, count, got[i], expected[i]);
}

const cJSON *check_generation(const tiny_model *model, const char *command, int n_prompt, int n_generated) {
    const char *file = path_join(test_memory(), test_directory(), "logits.safetensors");
    const cJSON *results =
        test_json(0, "%s --model '%s' --k f32 --prompt '%s' --generate %d --logits '%s' --json", command,
                  model->directory, token_file(n_prompt), n_generated, file);
    const cJSON *generated = cJSON_GetObjectItem(results, "tokens");
    assert_int_equal(cJSON_GetArraySize(generated), n_generated);
    int *tokens = ARENA_ARRAY(test_memory(), int, n_prompt + n_generated);
    for (int i = 0; i < n_prompt + n_generated; i++)
        tokens[i] = i < n_prompt ? text_tokens[i] : cJSON_GetArrayItem(generated, i - n_prompt)->valueint;

    const double *logits =
        tiny_logits(model, tokens, n_prompt + n_generated, NULL) + (n_prompt - 1) * TINY_VOCABULARY;
    assert_near(read_doubles(file, "logits", n_generated * TINY_VOCABULARY), logits,
                n_generated * TINY_VOCABULARY);
    for (int i = 0; i < n_generated; i++, logits += TINY_VOCABULARY)
        for (int token = 0; token < TINY_VOCABULARY; token++)
            assert_true(logits[token] <= logits[tokens[n_prompt + i]]);
    return results;
}
