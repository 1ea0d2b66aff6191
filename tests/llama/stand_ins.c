/* Formats that stand in for llama.cpp's types. The back end reads its environment once, so each test runs
 * this program again, and judges what that prints. */
#include "tests/llama/model.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REFUSED = 3, SHIFT = 10 };

#define PLANES "EKGEN_FILES=\"$ROOT\"/examples/formats/planes3.c "

static const char *self, *target;

static bool restore(struct llama_context *context, const uint8_t *state, size_t size) {
    return context && llama_state_seq_set_data(context, state, size, 0) == size;
}

/* A prompt; a shift; a saved state, which a context on `later` takes up; a copy to another sequence; a token.
 */
static bool play(const model_recipe *recipe, const model_recipe *later, float *outputs) {
    struct llama_model *model = model_create(recipe), *other = model_create(later);
    struct llama_context *first = context_create(model, recipe), *second = context_create(other, later);
    float both[2 * VOCABULARY] = {0};
    bool ran = first && !context_run(first, 1, 0, PROMPT, both) &&
               llama_memory_seq_rm(llama_get_memory(first), 0, 2, 2 + SHIFT);
    if (ran) llama_memory_seq_add(llama_get_memory(first), 0, 2 + SHIFT, -1, -SHIFT);
    ran = ran && !context_run(first, 1, PROMPT - SHIFT, 1, both);
    const size_t size = ran ? llama_state_seq_get_size(first, 0) : 0;
    uint8_t *state = arena_alloc(test_memory(), size + 1);
    ran = ran && llama_state_seq_get_data(first, state, size, 0) == size && restore(second, state, size);
    if (ran) llama_memory_seq_cp(llama_get_memory(second), 0, 1, -1, -1);
    ran = ran && !context_run(second, 2, PROMPT - SHIFT + 1, 1, both);
    memcpy(outputs, both + VOCABULARY, VOCABULARY * sizeof *both);
    llama_free(first);
    llama_free(second);
    llama_model_free(model);
    llama_model_free(other);
    return ran;
}

/* Prints how far the back end is from llama.cpp's CPU code with its stock types. */
static int run_model(const char *words) {
    if (!back_end_load(target)) return REFUSED;
    const model_recipe stock = {.architecture = "llama",
                                .weights = strstr(words, "quantised") ? GGML_TYPE_Q8_0 : GGML_TYPE_F16,
                                .k = strstr(words, "q4_0")   ? GGML_TYPE_Q4_0
                                     : strstr(words, "q8_0") ? GGML_TYPE_Q8_0
                                                             : GGML_TYPE_F16,
                                .no_flash_attention = strstr(words, "unfused"),
                                .sequences = 2};
    model_recipe ours = stock;
    ours.devices = 1;
    ours.layers = strstr(words, "partly") ? 2 : 0;
    float expected[VOCABULARY], got[VOCABULARY];
    if (!play(&stock, &stock, expected)) return 1;
    if (!play(&ours, strstr(words, "leaves") ? &stock : &ours, got)) return REFUSED;
    printf("%g\n", relative_error(got, expected, VOCABULARY));
    return 0;
}

static double error_with(const char *variables, const char *words) {
    return strtod(test_expect(0, "%s '%s' %s '%s'", variables, self, target, words).out, NULL);
}

/* The error shows that a format was used, and that it was read as it was written. */
static void assert_between(double error, double least, double most) {
    if (!(error > least && error < most))
        fail_msg("the logits are off by %g, not by %g to %g", error, least, most);
}

static void caches_are_shifted_saved_and_copied(void **state) {
    (void)state;
    assert_between(error_with("EKGEN_K=q8_0 EKGEN_V=q8_0", ""), 1.5e-3, 2e-2);
    assert_between(error_with(PLANES "EKGEN_V=planes3", ""), 0.1, 0.4);
    assert_between(error_with("EKGEN_K=q5_0", "q8_0"), 3e-2, 0.1);
}

static void a_saved_state_opens_without_the_back_end(void **state) {
    (void)state;
    assert_between(error_with("EKGEN_K=q8_0 EKGEN_V=q8_0", "leaves"), 1.5e-3, 2e-2);
}

static void weights_are_encoded_as_they_load(void **state) {
    (void)state;
    assert_between(error_with("EKGEN_WEIGHTS=q6_K", ""), 1e-2, 0.1);
}

static void what_would_be_wrong_is_refused(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"EKGEN_K=q8_0", "unfused", "needs flash attention"},
        {"EKGEN_V=q8_0", "unfused", "needs flash attention"},
        {"EKGEN_K=q8_0", "q4_0", "takes more bytes than q4_0"},
        {"EKGEN_K=q1_0", "", "needs heads of a multiple of 128 values"},
        {"EKGEN_K=q8_0", "partly", "every layer"},
        {"EKGEN_K=absent", "", "there is no such format"},
        {"EKGEN_V=iq2_s", "", "has no encoder"},
        {"EKGEN_WEIGHTS=q4_0", "quantised", "needs a model with f16 or bf16 matrices"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(test_expect(REFUSED, "%s '%s' %s '%s'", cases[i][0], self, target, cases[i][1]).err,
                        cases[i][2]);
}

int main(int argc, char **argv) {
    self = argv[0];
    target = argc > 1 ? argv[1] : "c";
    if (argc > 2) return run_model(argv[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(caches_are_shifted_saved_and_copied),
        cmocka_unit_test(a_saved_state_opens_without_the_back_end),
        cmocka_unit_test(weights_are_encoded_as_they_load),
        cmocka_unit_test(what_would_be_wrong_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
