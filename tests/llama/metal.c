/* A model on the mock of Metal, which computes nothing, but counts its objects and can fail at any of them.
 * A failed device stays failed, so each scenario has a process of its own. */
#include "tests/llama/model.h"
#include "tests/llama/trace.h"
#include "tests/runtime/mock_metal.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { APPLE7 = 1007, CLIENTS = 4 };

/* How a scenario ends. */
typedef enum { RAN, REFUSED = 3, RAN_BEFORE_THE_FAULT, WENT_WRONG } outcome;

static const model_recipe recipe = {.architecture = "llama", .sequences = CLIENTS, .devices = 1};
static const char *path;

typedef outcome (*scenario)(struct llama_context *context);

static outcome play(scenario scene) {
    struct llama_model *model = back_end_load("metal") ? model_load(&recipe, path) : NULL;
    struct llama_context *context = context_create(model, &recipe);
    const outcome result = context ? scene(context) : REFUSED;
    llama_free(context);
    llama_model_free(model);
    if (mock_metal.misuses || mock_metal.open_pools) return WENT_WRONG;
    return mock_metal.made < mock_metal.failing_object ? RAN_BEFORE_THE_FAULT : result;
}

static outcome play_apart(scenario scene, const char **messages) {
    trace_start();
    const pid_t child = fork();
    if (child == 0) _exit((int)play(scene));
    int status = -1;
    waitpid(child, &status, 0);
    *messages = trace_stop();
    if (!WIFEXITED(status) || WEXITSTATUS(status) >= WENT_WRONG) {
        fputs(*messages, stderr);
        fail_msg("with object %u failing, the status is %#x", mock_metal.failing_object, status);
    }
    return (outcome)WEXITSTATUS(status);
}

static bool answers(struct llama_context *context, int clients, int prompt, int tokens) {
    float outputs[CLIENTS * VOCABULARY];
    llama_memory_clear(llama_get_memory(context), false);
    int status = context_run(context, clients, 0, prompt, outputs);
    for (int i = 0; i < tokens && status == 0; i++)
        status = context_run(context, clients, prompt + i, 1, outputs);
    return status == 0;
}

static outcome answer_once(struct llama_context *context) {
    if (!answers(context, 1, PROMPT, 1)) return REFUSED;
    return mock_metal.dispatch_count > 0 && context_graph_splits() <= 2 ? RAN : WENT_WRONG;
}

static void a_model_runs_fused(void **state) {
    (void)state;
    const char *messages = NULL;
    assert_int_equal(play_apart(answer_once, &messages), RAN);
    assert_contains(messages, "linear_qkv");
    assert_lacks(messages, "without fusion");
}

/* The first round makes all that there is to keep. */
static outcome serve(struct llama_context *context) {
    enum { ROUNDS = 3, LONGEST = 24 };
    unsigned live[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int prompt = 9; prompt <= LONGEST; prompt++)
            if (!answers(context, 1 + prompt % CLIENTS, prompt, 3)) return REFUSED;
        live[round] = mock_metal.live;
        fprintf(stderr, "%u objects are live\n", live[round]);
    }
    return live[ROUNDS - 1] == live[0] ? RAN : WENT_WRONG;
}

static void serving_leaks_no_object(void **state) {
    (void)state;
    const char *messages = NULL;
    assert_int_equal(play_apart(serve, &messages), RAN);
}

static outcome lose_the_device(struct llama_context *context) {
    if (!answers(context, 1, PROMPT, 1)) return WENT_WRONG;
    mock_metal.failing_commands = true;
    if (answers(context, 1, PROMPT, 0)) return WENT_WRONG;
    mock_metal.failing_commands = false;
    return answers(context, 1, PROMPT, 0) ? WENT_WRONG : REFUSED;
}

static void a_lost_device_fails_every_later_graph(void **state) {
    (void)state;
    const char *messages = NULL;
    assert_int_equal(play_apart(lose_the_device, &messages), REFUSED);
    assert_contains(messages, "EKGEN0 has failed: a Metal command buffer failed: the mock's page fault");
    assert_contains(messages, "EKGEN0 cannot compute: a Metal command buffer failed: the mock's page fault");
}

static void the_failure_of_any_object_is_named(void **state) {
    (void)state;
    int out_of_memory = 0;
    for (mock_metal.failing_object = 1;; mock_metal.failing_object++) {
        const char *messages = NULL;
        const outcome result = play_apart(answer_once, &messages);
        if (result == RAN_BEFORE_THE_FAULT) break;
        assert_int_equal(result, REFUSED);
        if (strstr(messages, "EKGEN0 is out of memory"))
            out_of_memory++;
        else if (!strstr(messages, "the mock refuses"))
            assert_contains(messages, "Metal made no");
    }
    mock_metal.failing_object = 0;
    assert_true(out_of_memory >= 4); /* for the weights, the cache, the activations and the scratch */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_runs_fused),
        cmocka_unit_test(serving_leaks_no_object),
        cmocka_unit_test(a_lost_device_fails_every_later_graph),
        cmocka_unit_test(the_failure_of_any_object_is_named),
    };
    setenv("EKGEN_METAL", MOCK_LIBRARY, 1);
    mock_metal = (mock_metal_state){.family = APPLE7, .simd_width = 32, .pipeline_lanes = 1024};
    path = path_join(test_memory(), test_directory(), "model.gguf");
    model_write(&recipe, path);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
