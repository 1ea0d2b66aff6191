/* `run` on the c target. One bundle serves all that runs, through ekrun. */
#include "tests/paths/runs.h"
#include "tests/reference/subjects.h"

#include <math.h>
#include <string.h>

/* Keys and values in the last layer of the model with heads of 128. */
static const char *const lossy[][2] = {{"qjl1_256", "q4_polar"}, {"tbq3_tcq", "q4_polar"}};

static tiny_model llama, qwen2, qwen3;
static const char *bundle, *ekrun;

static const char *scratch_file(const char *name) {
    return path_join(test_memory(), test_directory(), name);
}

static void add_instances(cJSON *all, const tiny_model *model, const char *options) {
    const char *file = scratch_file("ekgen.json");
    const cJSON *config =
        test_json(0, "ekgen run " LLAMA_PATH " --model '%s' %s --write-config '%s' && cat '%s'",
                  model->directory, options, file, file);
    for (const cJSON *item = cJSON_GetObjectItem(config, "instances")->child; item; item = item->next)
        cJSON_AddItemToArray(all, cJSON_Duplicate(item, true));
}

static int emit_bundle(void **state) {
    (void)state;
    llama = tiny_write(tiny_llama);
    qwen2 = tiny_write(tiny_qwen2);
    qwen3 = tiny_write(tiny_qwen3);
    cJSON *config = cJSON_Parse("{\"schema\": 1, \"instances\": []}"),
          *all = cJSON_GetObjectItem(config, "instances");
    add_instances(all, &llama, "--k f32");
    add_instances(all, &qwen2, "--k f32");
    add_instances(all, &qwen3, "--baseline f32 --k qjl1_256,tbq3_tcq --v q4_polar");
    char *printed = cJSON_Print(config);
    bundle = test_directory();
    test_expect(0, "ekgen emit --target c --config '%s' -o '%s'", test_write(bundle, "ekgen.json", printed),
                bundle);
    cJSON_free(printed);
    cJSON_Delete(config);
    ekrun = arena_printf(test_memory(), "ekrun run " LLAMA_PATH " --bundle '%s'", bundle);
    return 0;
}

/* ---- Results */

static void generation_matches_the_reference(void **state) {
    (void)state;
    check_generation(&llama, ekrun, 1, 3);
    check_generation(&llama, ekrun, 20, 8);
    check_generation(&qwen2, ekrun, 9, 4);
    check_generation(&qwen3, arena_printf(test_memory(), "%s --batch 3", ekrun), 7, 8);
    check_generation(&qwen3, arena_printf(test_memory(), "%s --batch 1", ekrun), 4, 1);
}

static double log_probability(const double *logits, int token) {
    double total = 0;
    for (int i = 0; i < TINY_VOCABULARY; i++)
        total += exp(logits[i]);
    return logits[token] - log(total);
}

static void each_window_is_scored_afresh(void **state) {
    (void)state;
    enum { WINDOW = 10 };
    const char *file = scratch_file("logits");
    const cJSON *results =
        test_json(0, "%s --model '%s' --k f32 --score '%s' --context %d --batch 3 --logits '%s' --json",
                  ekrun, llama.directory, token_file(TEXT_TOKENS), WINDOW, file);
    const double *got = read_doubles(file, "logits", TEXT_TOKENS * TINY_VOCABULARY);
    double loss = 0;
    for (int first = 0; first < TEXT_TOKENS; first += WINDOW) {
        const int count = (int)fmin(WINDOW, TEXT_TOKENS - first);
        const double *logits = tiny_logits(&llama, text_tokens + first, count, NULL);
        assert_near(got + first * TINY_VOCABULARY, logits, count * TINY_VOCABULARY);
        for (int i = 0; i + 1 < count; i++)
            loss -= log_probability(logits + i * TINY_VOCABULARY, text_tokens[first + i + 1]);
    }
    assert_true(json_number(results, "predictions") == 20);
    assert_near((double[]){json_number(results, "perplexity")}, (double[]){exp(loss / 20)}, 1);
    assert_true(json_number(results, "kl_divergence") > 0 && json_number(results, "kl_divergence") < 1e-4);
    assert_string_equal(json_string(cJSON_GetObjectItem(results, "results")->child, "k"), "f16");
}

/* What the format's own code makes of rows of 128 values. */
static const double *round_trip(const char *name, const double *values, int rows) {
    const native_format *format =
        test_subject("set_rows", arena_printf(test_memory(), "format=%s", name)).format;
    double *kept = ARENA_ARRAY(test_memory(), double, rows * 128);
    for (int first = 0; first < rows * 128; first += 128) {
        float row[128];
        uint8_t blocks[128];
        measured stored[256];
        for (int i = 0; i < 128; i++)
            row[i] = (float)values[first + i];
        format_encode(format, format->params, EK_NATURAL, row, 128, blocks);
        format_decode(format, format->params, blocks, 128, stored);
        const measured *natural = basis_to_natural(test_memory(), format, format->params, stored, 128);
        for (int i = 0; i < 128; i++)
            kept[first + i] = natural[i].value;
    }
    return kept;
}

/* The reference encodes the dumped floats, not its own, since the last bit of a value can change its code. */
static void a_lossy_layer_gives_what_its_formats_keep(void **state) {
    (void)state;
    const int n = TEXT_TOKENS;
    const double *exact = tiny_logits(&qwen3, text_tokens, n, NULL);
    for (size_t pair = 0; pair < COUNT_OF(lossy); pair++) {
        const char *dump = scratch_file("dump"), *file = scratch_file("logits");
        const cJSON *results =
            test_json(0,
                      "%s --model '%s' --baseline f32 --k f32 --layer 1=%s,%s --score '%s' --batch 11 --dump "
                      "'%s' --dump-layer 1 --logits '%s' --json",
                      ekrun, qwen3.directory, lossy[pair][0], lossy[pair][1], token_file(n), dump, file);
        const double *k = read_doubles(dump, "k", n * 128), *v = read_doubles(dump, "v", n * 128);
        tiny_attention last = {.cached_k = round_trip(lossy[pair][0], k, n),
                               .cached_v = round_trip(lossy[pair][1], v, n)};
        const double *logits = tiny_logits(&qwen3, text_tokens, n, &last);
        assert_near(read_doubles(dump, "q", 2 * n * 128), last.q, 2 * n * 128);
        assert_near(k, last.k, n * 128);
        assert_near(v, last.v, n * 128);
        assert_near(read_doubles(file, "logits", n * TINY_VOCABULARY), logits, n * TINY_VOCABULARY);

        double divergence = 0;
        for (int at = 0; at < (n - 1) * TINY_VOCABULARY; at++) {
            const int token = at % TINY_VOCABULARY;
            const double p = log_probability(exact + at - token, token);
            divergence += exp(p) * (p - log_probability(logits + at - token, token)) / (n - 1);
        }
        assert_true(divergence > 1e-3 && fabs(json_number(results, "kl_divergence") / divergence - 1) < 1e-4);
        assert_string_equal(json_string(results, "v"), "f32+q4_polar");
    }
}

static void formats_in_a_list_score_as_they_do_alone(void **state) {
    (void)state;
    const char *command = arena_printf(
        test_memory(), "%s --model '%s' --baseline f32 --score '%s' --batch 8 --v q4_polar --json", ekrun,
        qwen3.directory, token_file(TEXT_TOKENS));
    const cJSON *rows = cJSON_GetObjectItem(test_json(0, "%s --k qjl1_256,tbq3_tcq", command), "results");
    const cJSON *alone = test_json(0, "%s --k tbq3_tcq", command);
    assert_int_equal(cJSON_GetArraySize(rows), 3);
    assert_true(json_number(cJSON_GetArrayItem(rows, 2), "kl_divergence") ==
                json_number(alone, "kl_divergence"));
    assert_true(json_number(alone, "bits_per_value") == (3.25 + 5.125) / 2);
}

static const char *sampled(const char *options) {
    return test_expect(0, "%s --model '%s' --prompt 1,2,3 %s", ekrun, llama.directory, options).out;
}

static void the_seed_fixes_what_is_sampled(void **state) {
    (void)state;
    assert_string_equal(sampled("--top-k 20 --seed 7"), sampled("--top-k 20 --seed 7"));
    assert_string_not_equal(sampled("--top-k 20 --seed 7"), sampled("--top-k 20 --seed 8"));
    assert_string_equal(sampled("--top-k 20 --temperature 0"), sampled(""));
}

/* ---- Resolution */

/* Runs the example with the first `from` replaced. */
static process_result run_edited(int status, const char *from, const char *to, const char *options) {
    const char *source = test_read(test_source("examples/paths"), "llama.json"), *at = strstr(source, from);
    assert_non_null(at);
    const char *edited =
        arena_printf(test_memory(), "%.*s%s%s", (int)(at - source), source, to, at + strlen(from));
    return test_expect(status, "ekrun run '%s' --bundle '%s' --model '%s' --prompt 1,2 --generate 2 %s",
                       test_write(test_directory(), "edited.json", edited), bundle, llama.directory, options);
}

static void a_path_may_choose_formats_by_layer(void **state) {
    (void)state;
    const char *out = run_edited(0, "{\"k\": \"f16\", \"v\": \"f16\"}",
                                 "{\"k\": \"{L ? 'f16' : 'f32'}\", \"v\": \"{L ? 'f16' : 'f32'}\"}", "--json")
                          .out;
    assert_contains(out, "\"f32+f16\"");
}

static void a_remap_needs_the_policy_and_is_reported(void **state) {
    (void)state;
#ifdef __aarch64__
    const char *foreign = "\"kernel\": \"mul_mv\", \"variant\": \"avx2\"";
#else
    const char *foreign = "\"kernel\": \"mul_mv\", \"variant\": \"neon\"";
#endif
    const process_result refused = run_edited(1, "\"kernel\": \"mul_mv\"", foreign, "");
    assert_contains(refused.err, "decode[1] (q_proj), layer 0: mul_mv_bf16: variant ");
    const process_result remapped =
        run_edited(0, "\"kernel\": \"mul_mv\"", foreign, "--on-mismatch remap --json");
    assert_contains(remapped.err, "remapped mul_mv_bf16 to its variant ");
    assert_contains(remapped.out, "\"decode[1] (q_proj)\"");
}

static void a_mistake_in_the_path_is_refused_with_its_place(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"\"schema\": 1", "\"schema\": 2, \"new\": 1", "schema: 2 needs a newer ekgen"},
        {"\"f32\"", "\"f16\"", "activationDtype: it must be \"f32\""},
        {"\"when\"", "\"if\"", "decode[2].if: unknown key"},
        {"\"rope\", \"buf", "\"rop\", \"buf",
         "decode[9] (q_rope), layer 0: the kernel 'rop' is not available"},
        {"up_proj.weight", "up.weight", "has no weight 'model.layers.0.mlp.up.weight'"},
        {"\"n_rows\": \"kv_width\"", "\"n_rows\": 64", "k_proj.weight' has the wrong shape: it is [128, 72]"},
        {"\"n_rows\": \"mlp_width\", \"row_length\": \"width\"",
         "\"n_rows\": \"width\", \"row_length\": \"mlp_width\"",
         "it is [100, 72], and the step takes rows of 100 values"},
        {"\"{weights_format}\"", "\"f16\"",
         "preLayer[0] (embed): the format is f16, but the weight is stored as bf16"},
        {"\"{head_dim}\"", "\"{n_positions}\"", "constants.head_dim: it cannot depend on the pass"},
        {"\"n_indices\": 1", "\"n_indexes\": 1", "no argument 'n_indexes'; did you mean 'n_indices'?"},
        {"{\"matrix\":", "{\"n_columns\":", "'n_columns' belongs under arguments"},
        {"n_outputs > 1", "n_outputs > 2", "no step writes 'logits' when n_outputs is 2"},
        {"\"y\": \"gated\"", "\"y\": \"gatd\"", "buffers.y: there is no buffer 'gatd'"},
        {"\"y\": \"gated\"", "\"y\": \"gate\"", "reads the buffer 'gated', which no earlier step writes"},
        {"\"gated\": \"mlp_width\"", "\"gated\": 3", "y needs 400 bytes, and the buffer 'gated' has 48"},
        {"\"x\": \"hidden\", \"addend\": \"update\"", "\"x\": \"hidden\", \"addend\": \"hidden\"", "overlap"},
        {"\"x\": \"hidden\", \"addend\": \"update\"", "\"x\": \"frequencies\", \"addend\": \"update\"",
         "(attention_residual)"},
        {"\"first_position + 1\"", "\"first_position + 1 +\"",
         "(attention), layer 0: n_tokens: in \"first_position + 1 +\""},
        {"\"n_columns\": \"n_positions\"", "\"n_columns\": -1",
         "prefill[1] (q_proj), layer 0: mul_mm_bf16: "},
        {"\"config.hidden_size ?? 4096\"", "\"width\"", "does a definition depend on itself?"},
        {"\"top_k == 1\"", "\"top_k == 0\"", "sampling: no step writes 'next_token'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const process_result result = run_edited(1, cases[i][0], cases[i][1], "");
        assert_contains(result.err, "edited.json: ");
        assert_contains(result.err, cases[i][2]);
        assert_string_equal(result.out, "");
    }
}

static void the_compiler_knows_an_unknown_kernel_in_a_step_that_is_left_out(void **state) {
    (void)state;
    const char *file = scratch_file("typo.json");
    const process_result result = test_expect(
        1, "sed s/residual_add/residual_ad/ " LLAMA_PATH " > '%s' && ekgen run '%s' --model '%s' --prompt 1",
        file, file, llama.directory);
    assert_contains(
        result.err,
        "decode[2] (q_bias): kernel: unknown operator 'residual_ad'; did you mean 'residual_add'?");
}

static void a_model_that_the_path_does_not_cover_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\"model_type\": \"gemma\"", "its model_type is gemma"},
        {"\"rope_scaling\": {\"type\": \"dynamic\"}", "its RoPE scaling is dynamic"},
        {"\"model_type\": \"mistral\", \"sliding_window\": 16",
         "sliding_window of 16 is shorter than the context of 33"},
        {"\"hidden_act\": \"relu\"", "its hidden_act is relu"},
        {"\"attention_bias\": true", "(q_bias), layer 0: "},
        {"\"num_hidden_layers\": 1", "no step reads the weight 'model.layers.1."},
        {"\"num_hidden_layers\": 1.5", "expected a whole number"},
        {"\"rope_scaling\": {\"type\": \"linear\"}", "a number is missing"},
        {"\"vocab_size\": 98", "'model.embed_tokens.weight' has the wrong shape"},
        {"\"tie_word_embeddings\": false", "has no weight 'lm_head.weight'"},
        {",", "config.json: line 1, column"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(
            test_expect(1, "%s --model '%s' --prompt 1", ekrun, tiny_save(&llama, cases[i][0])).err,
            cases[i][1]);
}

static void a_wrong_call_says_what_is_wrong(void **state) {
    (void)state;
    static const struct {
        int status;
        const char *options, *message;
    } cases[] = {{1, "--prompt 1 --k qjl1_256", "multiples of 128 values, and the head size is 64"},
                 {1, "--prompt 1 --k f61", "did you mean 'f16'?"},
                 {1, "--prompt 1 --k f16 --v f32", "has no instance for --op attention --k f16 --v f32"},
                 {1, "--prompt 1,97", "token 1 has the id 97"},
                 {1, "--prompt 1 --layer 1-2=f32", "the model's layers are 0 to 1"},
                 {1, "--prompt 1 --logits missing/file", "cannot write missing/file"},
                 {1, "--score " LLAMA_PATH, "which is not one"},
                 {1, "--prompt '[[1, 2], [3, 4]]'", "several lists"},
                 {2, "--prompt 1 --layer 1-=f32", "--layer takes"},
                 {2, "--prompt 1 --head-dim 128", "unknown option"},
                 {2, "--prompt 1 --seed 3", "need --top-k"},
                 {2, "--prompt 1 --k f16,f32", "only with --score"},
                 {2, "", "give one of"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(
            test_expect(cases[i].status, "%s --model '%s' %s", ekrun, llama.directory, cases[i].options).err,
            cases[i].message);
}

static void a_released_path_runs(void **state) {
    (void)state;
    check_generation(
        &qwen2,
        arena_printf(test_memory(), "ekrun run \"$ROOT\"/tests/released/0.1/path.json --bundle '%s'", bundle),
        5, 2);
}

/* ---- Checkpoints, as transformers reads them */

static void an_lm_head_is_used_even_if_the_embeddings_are_tied(void **state) {
    (void)state;
    tiny_model model = qwen2.tied ? qwen3 : qwen2;
    assert_false(model.tied);
    model.directory = tiny_save(&model, "\"tie_word_embeddings\": true");
    check_generation(&model, ekrun, 4, 2);
}

static void an_unused_tensor_may_have_any_type(void **state) {
    (void)state;
    static const tensor_type unheard_of = {"F4", TENSOR_OPAQUE, 1};
    tiny_model model = llama;
    model.tensors.capacity = model.tensors.count;
    LIST_PUSH(test_memory(), model.tensors,
              {"model.rotary_emb.inv_freq", &unheard_of, 1, {4}, (const uint8_t *)"1234"});
    model.directory = tiny_save(&model, "");
    check_generation(&model, ekrun, 4, 2);
}

static void an_absent_key_has_its_familys_default(void **state) {
    (void)state;
    const char *windowed = tiny_save(&llama, "\"model_type\": \"mistral\"");
    assert_contains(test_expect(1, "%s --model '%s' --prompt 1 --generate 5000", ekrun, windowed).err,
                    "sliding_window of 4096");
    test_expect(0, "sed -i 's/\"num_key_value_heads\"/\"unread\"/' '%s/config.json'", windowed);
    assert_contains(test_expect(1, "%s --model '%s' --prompt 1", ekrun, windowed).err,
                    "k_proj.weight' has the wrong shape");
    const char *unbounded = tiny_save(&llama, "\"model_type\": \"mistral\", \"sliding_window\": null");
    test_expect(0, "ekgen run " LLAMA_PATH " --model '%s' --context 5000 --write-config '%s'", unbounded,
                scratch_file("a.json"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generation_matches_the_reference),
        cmocka_unit_test(each_window_is_scored_afresh),
        cmocka_unit_test(a_lossy_layer_gives_what_its_formats_keep),
        cmocka_unit_test(formats_in_a_list_score_as_they_do_alone),
        cmocka_unit_test(the_seed_fixes_what_is_sampled),
        cmocka_unit_test(a_path_may_choose_formats_by_layer),
        cmocka_unit_test(a_remap_needs_the_policy_and_is_reported),
        cmocka_unit_test(a_mistake_in_the_path_is_refused_with_its_place),
        cmocka_unit_test(the_compiler_knows_an_unknown_kernel_in_a_step_that_is_left_out),
        cmocka_unit_test(a_model_that_the_path_does_not_cover_is_refused),
        cmocka_unit_test(a_wrong_call_says_what_is_wrong),
        cmocka_unit_test(a_released_path_runs),
        cmocka_unit_test(an_lm_head_is_used_even_if_the_embeddings_are_tied),
        cmocka_unit_test(an_unused_tensor_may_have_any_type),
        cmocka_unit_test(an_absent_key_has_its_familys_default),
    };
    return cmocka_run_group_tests(tests, emit_bundle, NULL);
}
