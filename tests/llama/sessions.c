/* What an engine does to a running model: shifts, saved states, several sequences, threads and devices. */
#include "tests/llama/model.h"
#include "tests/llama/trace.h"
#include "tests/support/testing.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OUTPUTS = 3 * VOCABULARY, THREAD_TOKENS = 12 };

static int device_count;

typedef void (*scenario)(struct llama_context *context, float *outputs);

static void play(const model_recipe *recipe, scenario scene, float *outputs) {
    struct llama_model *model = model_create(recipe);
    struct llama_context *context = context_create(model, recipe);
    assert_non_null(context);
    scene(context, outputs);
    llama_free(context);
    llama_model_free(model);
}

/* Plays it on llama.cpp's CPU code and on the back end. architectures.c explains the limits. */
static void compare(model_recipe recipe, scenario scene) {
    float expected[MOST_OUTPUTS] = {0}, got[MOST_OUTPUTS] = {0};
    const int devices = recipe.devices ? recipe.devices : 1;
    recipe.devices = 0;
    play(&recipe, scene, expected);
    recipe.devices = devices;
    play(&recipe, scene, got);
    const double error = relative_error(got, expected, MOST_OUTPUTS);
    if (!(error <= (recipe.k ? 5e-2 : 5e-3))) fail_msg("the logits are off by %g", error);
}

static void run_tokens(struct llama_context *context, int position, int count, float *outputs) {
    for (int i = 0; i < count; i++)
        assert_int_equal(context_run(context, (int)llama_n_seq_max(context), position + i, 1, outputs), 0);
}

static void prompt_and_tokens(struct llama_context *context, float *outputs) {
    assert_int_equal(context_run(context, (int)llama_n_seq_max(context), 0, PROMPT, outputs), 0);
    run_tokens(context, PROMPT, 3, outputs);
}

static void shift(struct llama_context *context, float *outputs) {
    prompt_and_tokens(context, outputs);
    assert_true(llama_memory_seq_rm(llama_get_memory(context), 0, 2, 12));
    llama_memory_seq_add(llama_get_memory(context), 0, 12, -1, -10);
    run_tokens(context, PROMPT + 3 - 10, 2, outputs);
}

static void the_context_shifts(void **state) {
    (void)state;
    compare((model_recipe){.architecture = "llama"}, shift);
    compare((model_recipe){.architecture = "llama", .k = GGML_TYPE_Q8_0, .v = GGML_TYPE_Q8_0}, shift);
}

static void save_and_restore(struct llama_context *context, float *outputs) {
    prompt_and_tokens(context, outputs);
    const size_t size = llama_state_seq_get_size(context, 0);
    uint8_t *saved = arena_alloc(test_memory(), size);
    assert_int_equal(llama_state_seq_get_data(context, saved, size, 0), size);
    float first[VOCABULARY];
    run_tokens(context, PROMPT + 3, 2, first);
    llama_memory_clear(llama_get_memory(context), true);
    assert_int_equal(llama_state_seq_set_data(context, saved, size, 0), size);
    run_tokens(context, PROMPT + 3, 2, outputs);
    assert_memory_equal(outputs, first, sizeof first);
}

static void a_restored_state_goes_on_alike(void **state) {
    (void)state;
    compare((model_recipe){.architecture = "llama", .k = GGML_TYPE_Q8_0, .v = GGML_TYPE_Q8_0},
            save_and_restore);
    compare((model_recipe){.architecture = "llama", .no_flash_attention = true}, save_and_restore);
}

static void sequences_run_in_parallel(void **state) {
    (void)state;
    compare((model_recipe){.architecture = "llama", .sequences = 3}, prompt_and_tokens);
    compare((model_recipe){.architecture = "llama", .sequences = 3, .unified = true}, prompt_and_tokens);
}

/* The cache's view grows at a multiple of 256 tokens, and then shrinks to a graph that has been kept. */
static void grow_and_shrink(struct llama_context *context, float *outputs) {
    assert_int_equal(context_run(context, 1, 0, CONTEXT - 3, outputs), 0);
    run_tokens(context, CONTEXT - 3, 6, outputs);
    assert_true(llama_memory_seq_rm(llama_get_memory(context), 0, 40, -1));
    run_tokens(context, 40, 2, outputs + VOCABULARY);
}

static void a_kept_list_is_never_stale(void **state) {
    (void)state;
    compare((model_recipe){.architecture = "llama"}, grow_and_shrink);
}

/* Runs the first tokens of a new sequence, and returns the number of graphs that the back end had to lower.
 */
static int graphs_lowered(struct llama_context *context, int tokens) {
    float outputs[VOCABULARY];
    llama_memory_clear(llama_get_memory(context), false);
    trace_start();
    const int status = context_run(context, 1, 0, tokens, outputs);
    const char *trace = trace_stop();
    assert_int_equal(status, 0);
    return trace_count(trace, " nodes as ");
}

static void the_lists_of_prompts_do_not_pile_up(void **state) {
    (void)state;
    enum { SHORTEST = 9, LONGEST = 16 };
    const model_recipe recipe = {.architecture = "llama", .devices = 1};
    struct llama_model *model = model_create(&recipe);
    struct llama_context *context = context_create(model, &recipe);
    assert_int_equal(graphs_lowered(context, PROMPT), 1);
    assert_int_equal(graphs_lowered(context, 1), 1);
    assert_int_equal(graphs_lowered(context, 1), 0);
    for (int tokens = SHORTEST; tokens <= LONGEST; tokens++)
        assert_int_equal(graphs_lowered(context, tokens), 1);
    assert_int_equal(graphs_lowered(context, 1), 0);
    assert_int_equal(graphs_lowered(context, LONGEST - 1), 0);
    assert_int_equal(graphs_lowered(context, SHORTEST), 1);
    llama_free(context);
    llama_model_free(model);
}

static void a_part_of_a_model_is_offloaded(void **state) {
    (void)state;
    compare((model_recipe){.architecture = "llama", .layers = 2}, prompt_and_tokens);
    compare((model_recipe){.architecture = "qwen3moe",
                           .keeps = "q_norm k_norm",
                           .metadata = "expert_count=4 expert_used_count=2 expert_feed_forward_length=64",
                           .experts_on_cpu = true},
            prompt_and_tokens);
}

static void layers_are_split_over_two_devices(void **state) {
    (void)state;
    if (device_count < 2) skip();
    compare((model_recipe){.architecture = "llama", .metadata = "block_count=3", .devices = 2},
            prompt_and_tokens);
    assert_true(context_graph_splits() > 2);
}

typedef struct {
    struct llama_context *context;
    float outputs[VOCABULARY];
    int status;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    for (int i = 0; i < THREAD_TOKENS && w->status == 0; i++)
        w->status = context_run(w->context, 1, i, 1, w->outputs);
    return NULL;
}

static void two_contexts_run_on_two_threads(void **state) {
    (void)state;
    const model_recipe recipe = {.architecture = "llama", .devices = 1};
    struct llama_model *model = model_create(&recipe);
    worker workers[3] = {0};
    for (int i = 0; i < 3; i++)
        workers[i].context = context_create(model, &recipe);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, work, &workers[0]), 0);
    work(&workers[1]);
    pthread_join(other, NULL);
    work(&workers[2]);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(workers[i].status, 0);
        assert_memory_equal(workers[i].outputs, workers[2].outputs, sizeof workers[i].outputs);
        llama_free(workers[i].context);
    }
    llama_model_free(model);
}

/* The loader lists a driver's device once for each file that names it. */
static void double_the_software_driver(void) {
    const char *directory = test_directory();
    if (test_run("cd '%s' && cp /usr/share/vulkan/icd.d/lvp_icd*.json 1.json && driver=$(grep -o "
                 "'/[^\"]*\\.so' 1.json) && cp \"$driver\" libvulkan_lvp_2.so && "
                 "sed \"s|$driver|$PWD/libvulkan_lvp_2.so|\" 1.json >2.json",
                 directory)
            .status == 0)
        setenv("VK_ICD_FILENAMES", arena_printf(test_memory(), "%s/1.json:%s/2.json", directory, directory),
               1);
}

int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[1], "vulkan")) double_the_software_driver();
    device_count = argc == 2 ? back_end_load(argv[1]) : 0;
    if (!device_count) return test_missing("a device");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_context_shifts),
        cmocka_unit_test(a_restored_state_goes_on_alike),
        cmocka_unit_test(sequences_run_in_parallel),
        cmocka_unit_test(a_kept_list_is_never_stale),
        cmocka_unit_test(the_lists_of_prompts_do_not_pile_up),
        cmocka_unit_test(a_part_of_a_model_is_offloaded),
        cmocka_unit_test(layers_are_split_over_two_devices),
        cmocka_unit_test(two_contexts_run_on_two_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
