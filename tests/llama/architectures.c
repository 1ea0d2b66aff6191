/* Each architecture runs wholly on the back end, and gives the outputs of llama.cpp's CPU code. */
#include "tests/llama/model.h"
#include "tests/llama/trace.h"
#include "tests/support/testing.h"

#include <stdio.h>

enum { STEPS = 4 };

/* The differences are mostly the CPU code's: it sums attention in binary16, and rounds to 8 bits whatever
 * meets a quantised type. */
#define PLAIN_LIMIT 5e-3
#define QUANTISED_LIMIT 5e-2

#define EXPERTS "expert_count=4 expert_used_count=2 expert_feed_forward_length=64 "
#define WINDOW "attention.sliding_window=8 attention.sliding_window_pattern=2 "
#define YARN "rope.scaling.type=yarn rope.scaling.factor=4.0 rope.scaling.original_context_length=64 "

static const struct named_recipe {
    const char *name;
    model_recipe recipe;
    int calls; /* the most that one token may take */
} recipes[] = {
    {"llama", {.architecture = "llama"}, 19},
    {"llama_with_biases", {.architecture = "llama", .keeps = "bias rope_freqs"}, 25},
    {"llama_without_flash_attention", {.architecture = "llama", .no_flash_attention = true}, 40},
    {"llama_quantised",
     {.architecture = "llama", .weights = GGML_TYPE_Q4_K, .k = GGML_TYPE_Q8_0, .v = GGML_TYPE_Q8_0},
     20},
    {"llama_with_experts",
     {.architecture = "llama", .metadata = EXPERTS "expert_feed_forward_length=256"},
     25},
    {"qwen3", {.architecture = "qwen3", .keeps = "q_norm k_norm"}, 19},
    {"qwen3_with_mixed_caches", {.architecture = "qwen3", .keeps = "q_norm k_norm", .k = GGML_TYPE_Q8_0}, 19},
    {"qwen3moe", {.architecture = "qwen3moe", .keeps = "q_norm k_norm", .metadata = EXPERTS}, 25},
    {"gemma3",
     {.architecture = "gemma3", .keeps = "q_norm k_norm", .metadata = WINDOW "final_logit_softcapping=3.0"},
     28},
    {"gemma4",
     {.architecture = "gemma4",
      .keeps = "q_norm k_norm scale rope_freqs",
      .metadata =
          WINDOW "attention.sliding_window_pattern=1,0 embedding_length_per_layer_input=32 "
                 "attention.shared_kv_layers=0 attention.key_length=128 attention.value_length=128 "
                 "attention.key_length_swa=64 attention.value_length_swa=64 rope.dimension_count_swa=64"},
     88},
    {"bert",
     {.architecture = "bert",
      .keeps = "bias",
      .metadata = "attention.head_count_kv=4 attention.causal=false",
      .embeds = true},
     35},
    {"embeddinggemma",
     {.architecture = "gemma-embedding", .keeps = "q_norm k_norm", .metadata = WINDOW, .embeds = true},
     44},
    {"gpt_oss", {.architecture = "gpt-oss", .keeps = "bias", .metadata = EXPERTS WINDOW YARN}, 44},
    {"deepseek2",
     {.architecture = "deepseek2",
      .keeps = "bias gate_up",
      .metadata = EXPERTS YARN
      "leading_dense_block_count=1 expert_shared_count=1 expert_gating_func=2 expert_weights_scale=2.0 "
      "expert_weights_norm=true attention.head_count_kv=1 attention.q_lora_rank=64 "
      "attention.kv_lora_rank=512 attention.key_length=576 attention.value_length=512 "
      "attention.key_length_mla=128 attention.value_length_mla=64 rope.dimension_count=64"},
     58},
    {"qwen35",
     {.architecture = "qwen35",
      .keeps = "q_norm k_norm attn_qkv bias",
      .metadata =
          "full_attention_interval=2 rope.dimension_count=32 rope.dimension_sections=6,5,5,0 "
          "ssm.conv_kernel=4 ssm.inner_size=256 ssm.state_size=64 ssm.time_step_rank=4 ssm.group_count=2"},
     47},
};

/* A prompt, and then single tokens: the first is prepared, the second recorded and the third replayed. */
static int run(const model_recipe *recipe, int calls, float outputs[STEPS][VOCABULARY]) {
    struct llama_model *model = model_create(recipe);
    struct llama_context *context = context_create(model, recipe);
    assert_non_null(context);
    for (int step = 0; step < STEPS; step++) {
        trace_start();
        const int status =
            context_run(context, 1, step ? PROMPT + step - 1 : 0, step ? 1 : PROMPT, outputs[step]);
        const char *trace = trace_stop();
        if (status != 0 || trace_count(trace, "without fusion") ||
            (step && trace_count(trace, "\n    ") > calls))
            fail_msg("step %d has the status %d, and may take %d calls:\n%s", step, status, calls, trace);
    }
    llama_free(context);
    llama_model_free(model);
    return context_graph_splits();
}

static void gives_the_cpus_outputs(void **state) {
    const struct named_recipe *named = *state;
    model_recipe recipe = named->recipe;
    float expected[STEPS][VOCABULARY], got[STEPS][VOCABULARY];
    run(&recipe, 0, expected);
    recipe.devices = 1;
    assert_in_range(run(&recipe, named->calls, got), 1, 2);
    for (int step = 0; step < STEPS; step++) {
        const double error = relative_error(got[step], expected[step], VOCABULARY);
        if (!(error <= (recipe.k ? QUANTISED_LIMIT : PLAIN_LIMIT)))
            fail_msg("step %d is off by %g", step, error);
    }
}

int main(int argc, char **argv) {
    if (argc < 2 || !back_end_load(argv[1])) return test_missing("a device");
    if (argc > 2) cmocka_set_test_filter(argv[2]);
    struct CMUnitTest tests[COUNT_OF(recipes)];
    for (size_t i = 0; i < COUNT_OF(recipes); i++)
        tests[i] = (struct CMUnitTest){.name = recipes[i].name,
                                       .test_func = gives_the_cpus_outputs,
                                       .initial_state = (void *)&recipes[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
