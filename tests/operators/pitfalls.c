/* Faults that have shipped in kernels like these, each with a small input and its known right result.
 * docs/testing.md lists them all; some are tests of their own. */
#include "dsl/ek.h"
#include "runtime/evaluate.h"
#include "tests/operators/rig.h"

#include <sys/mman.h>

#define ATTENTION "attention_f16_f16_d64"
#define UNEVEN_ATTENTION "attention_q8_0_q8_0_d192_v128"
#define SCORE "score_f16_d64"

enum { HEAD = 64, HALF_ONE = 0x3c00 };

static void fill_halves(const trial *t, const char *name, float value) {
    for (size_t i = 0; i < trial_find(t, name)->size / sizeof(ek_f16); i++)
        ((ek_f16 *)trial_bytes(t, name))[i] = ek_f32_to_f16(value);
}

static void clear(const trial *t, const char *name) {
    memset(trial_bytes(t, name), 0, trial_find(t, name)->size);
}

static void a_row_with_every_key_masked_is_zero(void **state) {
    (void)state;
    trial t = rig_trial(ATTENTION, "n_tokens=64 n_positions=2 mask=rows");
    fill_halves(&t, "v", 1);
    expected_float *out =
        trial_expect(&t, trial_find(&t, "out"), (expected_run){.place = "", .count = 2 * HEAD});
    for (int i = HEAD; i < 2 * HEAD; i++)
        out[i] = (expected_float){1, 1e-6};
    rig_check(ATTENTION, &t);
}

static void check_last_value_row(const char *words, int64_t splits) {
    trial t = rig_trial(ATTENTION, words);
    const ek_f16 *last = (const ek_f16 *)trial_bytes(&t, "v") + (trial_int(&t, "n_tokens", 0) - 1) * HEAD;
    float row[HEAD];
    for (int i = 0; i < HEAD; i++)
        row[i] = ek_f16_to_f32(last[i]);
    trial_expect_near(&t, trial_find(&t, "out"), row, 1e-6);
    assert_true(instance_has_tunable(ekrt_find_instance(rig.sites.items[0].bundle, ATTENTION), "splits"));
    LIST_PUSH(test_memory(), rig.tuning, ekrt_tuning("splits", splits));
    rig_check(ATTENTION, &t);
    rig.tuning.count = 0;
}

static void empty_tiles_and_splits_have_no_effect(void **state) {
    (void)state;
    check_last_value_row("n_tokens=1024 mask=last", 1);
    check_last_value_row("n_tokens=1024 mask=last", 8);
    check_last_value_row("n_tokens=1", 8);
}

static void sums_and_products_exceed_binary16(void **state) {
    (void)state;
    trial sum = rig_trial(ATTENTION, "n_tokens=4096"), product = rig_trial(SCORE, "n_tokens=1");
    clear(&sum, "q");
    fill_halves(&sum, "v", 100);
    rig_expect_all(&sum, "out", 100, 1e-6);
    rig_check(ATTENTION, &sum);

    clear(&product, "q");
    ((float *)trial_bytes(&product, "q"))[5] = 300;
    fill_halves(&product, "k", 300);
    rig_expect_all(&product, "scores", 90000, 0);
    rig_check(SCORE, &product);
}

/* The row's value is its first code, so that rows cannot stand in for each other. */
static void more_rows_than_a_grid_has_workgroups(void **state) {
    (void)state;
    enum { ROWS = 65537 * 8 };
    trial t = rig_trial("mul_mv_q4_0", arena_printf(test_memory(), "n_rows=%d row_length=32", ROWS));
    clear(&t, "x");
    *(float *)trial_bytes(&t, "x") = 1;
    float *y = ARENA_ARRAY(t.memory, float, ROWS);
    for (size_t row = 0; row < ROWS; row++) {
        ek_put_bits((uint8_t *)trial_bytes(&t, "matrix") + 18 * row, 0, 20,
                    HALF_ONE | (uint32_t)(row % 13) << 16);
        y[row] = (float)(row % 13) - 8;
    }
    trial_expect_near(&t, trial_find(&t, "y"), y, 1e-5);
    rig_check("mul_mv_q4_0", &t);
}

static ekrt_buffer *adopt(void *memory, uint64_t bytes) {
    ekrt_buffer *buffer;
    assert_int_equal(ekrt_buffer_adopt(rig.sites.items[0].device, (uintptr_t)memory, bytes, &buffer),
                     EKRT_OK);
    return buffer;
}

/* Scores two heads of one token on the CPU. The pages between them are never touched, and so cost nothing. */
static ekrt_status score_distant_heads(uint64_t distance, float *scores) {
    const site cpu = rig.sites.items[0];
    const uint64_t bytes = distance + HEAD * sizeof(ek_f16);
    uint8_t *keys =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(keys != MAP_FAILED);
    *(ek_f16 *)keys = ek_f32_to_f16(3);
    *(ek_f16 *)(keys + distance) = ek_f32_to_f16(5);
    float q[2][HEAD] = {{1}, {1}};
    ekrt_buffer *buffers[] = {adopt(q, sizeof q), adopt(keys, bytes), adopt(scores, 2 * sizeof(float))};
    const ekrt_argument arguments[] = {ekrt_view("q", buffers[0], 0),
                                       ekrt_view("k", buffers[1], 0),
                                       ekrt_view("scores", buffers[2], 0),
                                       ekrt_int("n_heads", 2),
                                       ekrt_int("n_kv_heads", 2),
                                       ekrt_int("n_tokens", 1),
                                       ekrt_int("k_head_stride", (int64_t)distance)};
    const ekrt_request request = {.size = sizeof request,
                                  .instance = SCORE,
                                  .arguments = arguments,
                                  .argument_count = COUNT_OF(arguments)};
    ekrt_call *call = NULL;
    ekrt_status status = ekrt_prepare(cpu.device, cpu.bundle, &request, NULL, &call);
    if (status == EKRT_OK) status = ekrt_launch(call, NULL);
    assert_int_equal(ekrt_device_wait(cpu.device), EKRT_OK);
    ekrt_call_destroy(call);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        ekrt_buffer_destroy(buffers[i]);
    munmap(keys, bytes);
    return status;
}

static void distant_heads_are_right_or_refused(void **state) {
    (void)state;
    float scores[2] = {0};
    assert_int_equal(score_distant_heads(UINT64_C(1) << 31, scores), EKRT_OK);
    assert_true(scores[0] == 3 && scores[1] == 5);
    assert_int_equal(score_distant_heads(UINT64_C(1) << 32, scores), EKRT_UNSUPPORTED);
    assert_contains(ekrt_error(), SCORE);
    assert_contains(ekrt_error(), " 4294967");
}

static void a_tensor_over_the_binding_limit_is_refused(void **state) {
    (void)state;
    ekrt_device_info info = {.size = sizeof info};
    assert_int_equal(ekrt_device_describe(rig.sites.items[1].device, &info), EKRT_OK);
    trial t = rig_trial(SCORE, "n_kv_heads=2 n_tokens=1");
    trial_add_int(&t, "k_head_stride", (int64_t)(info.max_binding_bytes / 16 + 1) * 16);
    assert_int_equal(trial_query(&t, rig.sites.items[1], &(launch_choice){.instance = SCORE}, NULL, NULL),
                     EKRT_UNSUPPORTED);
    assert_contains(ekrt_error(), "at most");
}

static void an_unaligned_view_gives_the_same_result(void **state) {
    (void)state;
    trial t = rig_trial("mul_mv_q4_0", "n_rows=9 row_length=96 data=codes");
    rig_expect_oracle(&t, "mul_mv_q4_0");
    rig_check("mul_mv_q4_0", &t);
    trial_find(&t, "matrix")->offset = 18;
    trial_find(&t, "y")->offset = 4;
    rig_check("mul_mv_q4_0", &t);
}

/* Only the last element of a key decides which token wins, and only the last of a value is not zero. */
static void the_last_element_of_a_head_counts(void **state) {
    (void)state;
    trial t = rig_trial(UNEVEN_ATTENTION, "n_tokens=3");
    clear(&t, "q");
    clear(&t, "k");
    clear(&t, "v");
    ((float *)trial_bytes(&t, "q"))[191] = 100;
    for (size_t token = 0; token < 3; token++) {
        uint8_t *key = (uint8_t *)trial_bytes(&t, "k") + (6 * token + 5) * 34;
        uint8_t *value = (uint8_t *)trial_bytes(&t, "v") + (4 * token + 3) * 34;
        key[1] = value[1] = HALF_ONE >> 8;
        key[33] = token == 1 ? 100 : 0;
        value[33] = (uint8_t)(10 + token);
    }
    trial_expect_near(&t, trial_find(&t, "out"), (const float[128]){[127] = 11}, 1e-6);
    rig_check(UNEVEN_ATTENTION, &t);
}

/* The most that a launch asks of a device with Vulkan's smallest limits, for 16 heads and one KV head. */
static int64_t shared_bytes_asked(const manifest_instance *instance, const manifest_variant *variant) {
    const ekrt_device_info smallest = {.compute_units = 8,
                                       .max_lanes = 128,
                                       .max_shared_bytes = 16384,
                                       .max_groups = {65535, 65535, 65535},
                                       .max_loop_trips = INT32_MAX};
    const ekrt_argument counts[] = {ekrt_int("n_heads", 16), ekrt_int("n_kv_heads", 1),
                                    ekrt_int("n_tokens", 999)};
    const ekrt_argument **given = ARENA_ARRAY(test_memory(), const ekrt_argument *, instance->argument_count);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        given[ekrt_find_argument(instance, counts[i].name) - instance->arguments] = &counts[i];
    ekrt_value *values = ARENA_ARRAY(test_memory(), ekrt_value, variant->node_count);
    ekrt_evaluate(variant, &(ekrt_plan_inputs){.instance = instance, .given = given, .device = &smallest},
                  values);
    int64_t most = 0;
    for (const manifest_step *step = variant->steps; step < variant->steps + variant->step_count; step++)
        if (step->kind == MANIFEST_LAUNCH && values[step->launch.shared_bytes].number > most)
            most = values[step->launch.shared_bytes].number;
    return most;
}

static void a_large_tile_fits_the_baseline_or_is_refused(void **state) {
    (void)state;
    const char *directory = test_directory();
    const process_result emitted = test_expect(0,
                                               "ekgen emit --target vulkan --op attention --format f16 "
                                               "--head-dim 512 --set tile_rows=16 --no-binaries -o %s",
                                               directory);
    ekrt_bundle *bundle;
    assert_int_equal(ekrt_bundle_open(path_join(test_memory(), directory, "vulkan"), &bundle), EKRT_OK);
    const manifest_variant *baseline = ekrt_find_variant(&bundle->instances[0], "baseline");
    if (!baseline) assert_contains(emitted.err, "16384");
    if (baseline) assert_in_range(shared_bytes_asked(&bundle->instances[0], baseline), 1, 16384);
    ekrt_bundle_close(bundle);
}

static void every_byte_unpacks_at_every_position(void **state) {
    (void)state;
    trial rows = rig_trial("get_rows_q8_0", "n_rows=256 row_length=32");
    trial scores = rig_trial("score_q8_0_d32", "n_heads=32 n_tokens=256");
    uint8_t *blocks = trial_bytes(&rows, "rows");
    static float by_row[256][32], by_position[32][256];
    clear(&scores, "q");
    for (size_t row = 0; row < 256; row++) {
        ek_put_bits(blocks + 34 * row, 0, 16, HALF_ONE);
        for (size_t i = 0; i < 32; i++) {
            blocks[34 * row + 2 + i] = (uint8_t)(row + 37 * i);
            by_row[row][i] = by_position[i][row] = (int8_t)blocks[34 * row + 2 + i];
            ((float *)trial_bytes(&scores, "q"))[33 * i] = 1;
        }
    }
    memcpy(trial_bytes(&scores, "k"), blocks, trial_find(&scores, "k")->size);
    trial_expect_near(&rows, trial_find(&rows, "values"), by_row[0], 0);
    trial_expect_near(&scores, trial_find(&scores, "scores"), by_position[0], 0);
    rig_check("get_rows_q8_0", &rows);
    rig_check("score_q8_0_d32", &scores);
}

/* Several threads share out the workgroups differently from run to run. */
static void repeated_runs_give_identical_bits(void **state) {
    (void)state;
    static const char *const instances[] = {ATTENTION, UNEVEN_ATTENTION};
    for (size_t i = 0; i < COUNT_OF(instances); i++) {
        trial t = rig_trial(instances[i], "n_heads=6 n_kv_heads=2 n_tokens=333 n_positions=3");
        rig_expect_oracle(&t, instances[i]);
        rig_check(instances[i], &t);
        const launch_choice launch = {.instance = instances[i]};
        for (const site *where = rig.sites.items; where < rig.sites.items + rig.sites.count; where++) {
            const uint8_t *first = rig_run(*where, &launch, &t, "out");
            for (int run = 0; run < 5; run++)
                assert_memory_equal(rig_run(*where, &launch, &t, "out"), first, trial_find(&t, "out")->size);
        }
    }
}

/* The first half pins the layout and the levels; the second hands each target's bytes to every other. */
static void rows_written_on_one_target_read_on_another(void **state) {
    (void)state;
    static const float levels[8] = {0.1283243f, 0.3878412f, 0.6564307f, 0.9419147f,
                                    1.2557391f, 1.6175243f, 2.0685055f, 2.7321365f};
    trial reading = rig_trial("get_rows_tbq4_0_stored", "n_rows=1 row_length=96");
    trial writing = rig_trial("set_rows_tbq4_0_stored", "n_rows=1 row_length=96");
    uint8_t blocks[3][18];
    float values[3][32];
    for (uint32_t i = 0; i < 96; i++) {
        const uint32_t block = i / 32, code = (i + block) % 16;
        ek_put_bits(blocks[block], 0, 16, HALF_ONE + 0x400 * block);
        ek_put_bits(blocks[block] + 2, 8 * (i % 16) + 4 * (i % 32 / 16), 4, code);
        values[block][i % 32] = (float)(1 << block) * (code < 8 ? -levels[7 - code] : levels[code - 8]);
    }
    memcpy(trial_bytes(&reading, "rows"), blocks, sizeof blocks);
    trial_expect_near(&reading, trial_find(&reading, "values"), values[0], 0);
    rig_check("get_rows_tbq4_0_stored", &reading);

    rig_expect_oracle(&writing, "set_rows_tbq4_0_stored");
    for (uint32_t i = 0; i < rig.sites.count; i++) {
        trial crossing = rig_trial("get_rows_tbq4_0_stored", "n_rows=1 row_length=96");
        memcpy(trial_bytes(&crossing, "rows"), trial_find(&writing, "rows")->expected_bytes, sizeof blocks);
        rig_expect_oracle(&crossing, "get_rows_tbq4_0_stored");
        const launch_choice writer = {.instance = "set_rows_tbq4_0_stored"};
        memcpy(trial_bytes(&crossing, "rows"), rig_run(rig.sites.items[i], &writer, &writing, "rows"),
               sizeof blocks);
        rig_check("get_rows_tbq4_0_stored", &crossing);
    }
}

static void check_encoding(const char *instance, const float *values, int count, const uint8_t *bytes) {
    trial t = rig_trial(instance, arena_printf(test_memory(), "n_rows=1 row_length=%d", count));
    memcpy(trial_bytes(&t, "values"), values, (size_t)count * sizeof(float));
    trial_find(&t, "rows")->expected_bytes = bytes;
    rig_check(instance, &t);
}

static void ties_round_away_from_zero(void **state) {
    (void)state;
    check_encoding("set_rows_q8_0", (const float[32]){127, 0.5f, 1.5f, 2.5f, -2.5f}, 32,
                   (const uint8_t[34]){0x00, 0x3c, 127, 1, 2, 3, 256 - 3});
}

static void a_scale_narrows_to_nearest(void **state) {
    (void)state;
    const float scale = 1 + 3 / 4096.0f;
    check_encoding("set_rows_f16", &scale, 1, (const uint8_t[]){0x01, 0x3c});
    check_encoding("set_rows_q8_0", (const float[32]){127 * scale}, 32, (const uint8_t[34]){0x01, 0x3c, 127});
}

/* With one token, the log-sum-exp is its logit. */
static void a_soft_cap_saturates(void **state) {
    (void)state;
    for (const float *x = (const float[]){50, -50, 1e6f, 0}; *x != 0; x++) {
        trial t = rig_trial(ATTENTION, "n_tokens=1 logit_softcap=1 lse=1");
        clear(&t, "q");
        *(float *)trial_bytes(&t, "q") = *x / trial_float(&t, "scale", 0);
        fill_halves(&t, "k", 1);
        fill_halves(&t, "v", 1);
        rig_expect_all(&t, "out", 1, 1e-6);
        rig_expect_all(&t, "lse", copysignf(1, *x), 1e-6);
        rig_check(ATTENTION, &t);
    }
}

static void an_output_that_overlaps_an_input_is_refused(void **state) {
    (void)state;
    const trial t = rig_trial("get_rows_q8_0", "n_rows=1 row_length=32");
    for (const site *where = rig.sites.items; where < rig.sites.items + rig.sites.count; where++) {
        ekrt_buffer *buffer;
        assert_int_equal(ekrt_buffer_create(where->device, trial_find(&t, "values")->size, &buffer), EKRT_OK);
        const ekrt_argument arguments[] = {ekrt_view("rows", buffer, 64), ekrt_view("values", buffer, 0),
                                           ekrt_int("n_rows", 1), ekrt_int("n_indices", 1),
                                           ekrt_int("row_length", 32)};
        const ekrt_request request = {.size = sizeof request,
                                      .instance = "get_rows_q8_0",
                                      .arguments = arguments,
                                      .argument_count = COUNT_OF(arguments)};
        ekrt_call *call;
        assert_int_equal(ekrt_prepare(where->device, where->bundle, &request, NULL, &call),
                         EKRT_BAD_ARGUMENT);
        assert_contains(ekrt_error(), "values is written, so it must not overlap rows");
        ekrt_buffer_destroy(buffer);
    }
}

/* The window is 0 at the first sample, and so small at the outermost others that rounding errors are
 * magnified. */
static void an_stft_round_trip_has_unit_gain(void **state) {
    (void)state;
    enum { FFT = 20, HOP = 5, FRAMES = 12, BINS = FFT / 2 + 1, SAMPLES = (FRAMES - 1) * HOP + FFT };
    trial t = rig_trial("istft", "n_fft=20 hop=5 n_frames=12");
    float *pairs = trial_bytes(&t, "mag_phase");
    expected_float *signal =
        trial_expect(&t, trial_find(&t, "out"), (expected_run){.place = "", .count = SAMPLES});
    for (int i = 1; i < SAMPLES; i++)
        signal[i] = (expected_float){sin(0.7 * i) + 0.5, i < FFT || i >= SAMPLES - FFT ? 1e-4 : 2e-6};
    for (size_t i = 0; i < (size_t)FRAMES * BINS; i++) {
        const size_t frame = i / BINS, bin = i % BINS;
        double real = 0, imaginary = 0;
        for (size_t k = 0; k < FFT; k++) {
            const double sample = pow(sin(M_PI * (double)k / FFT), 2) * signal[frame * HOP + k].value;
            real += sample * cos(2 * M_PI * (double)(bin * k) / FFT);
            imaginary -= sample * sin(2 * M_PI * (double)(bin * k) / FFT);
        }
        pairs[2 * i] = (float)hypot(real, imaginary);
        pairs[2 * i + 1] = (float)atan2(imaginary, real);
    }
    rig_check("istft", &t);
}

/* ---- Promises of attention that no single call shows */

static uint64_t scratch_for(site where, int64_t tokens) {
    trial t = rig_trial(ATTENTION, "n_heads=4 n_tokens=1");
    trial_find(&t, "n_tokens")->integer = tokens;
    ekrt_choice choice;
    if (trial_query(&t, where, &(launch_choice){.instance = ATTENTION}, &choice, NULL) != EKRT_OK)
        fail_msg("%s", ekrt_error());
    return choice.scratch_bytes;
}

static void scratch_does_not_grow_with_the_tokens(void **state) {
    (void)state;
    for (const site *where = rig.sites.items; where < rig.sites.items + rig.sites.count; where++)
        assert_int_equal(scratch_for(*where, 200000), scratch_for(*where, 20000));
}

static void merged_parts_equal_attention_over_the_whole(void **state) {
    (void)state;
    trial whole = rig_trial(ATTENTION, "n_heads=4 n_tokens=90 lse=1 sinks=1");
    trial merge = rig_trial("attention_merge", "n_parts=2 n_rows=4 row_length=64 lse=1");
    rig_expect_oracle(&whole, ATTENTION);
    for (size_t part = 0; part < 2; part++) {
        const trial t = rig_trial(ATTENTION, part ? "n_heads=4 n_tokens=60 lse=1"
                                                  : "n_heads=4 n_tokens=30 lse=1 sinks=1");
        for (const char *const *name = (const char *const[]){"q", "k", "v", "sinks", NULL}; *name; name++) {
            const size_t skipped = strchr("kv", **name) ? part * 30 * HEAD * sizeof(ek_f16) : 0;
            const trial_argument *argument = trial_find(&t, *name);
            if (argument)
                memcpy(argument->bytes, (uint8_t *)trial_bytes(&whole, *name) + skipped, argument->size);
        }
        const launch_choice launch = {.instance = ATTENTION};
        const size_t out = trial_find(&t, "out")->size, lse = trial_find(&t, "lse")->size;
        memcpy((uint8_t *)trial_bytes(&merge, "parts") + part * out,
               rig_run(rig.sites.items[part], &launch, &t, "out"), out);
        memcpy((uint8_t *)trial_bytes(&merge, "parts_lse") + part * lse,
               rig_run(rig.sites.items[part], &launch, &t, "lse"), lse);
    }
    *trial_find(&merge, "out") = *trial_find(&whole, "out");
    *trial_find(&merge, "lse") = *trial_find(&whole, "lse");
    rig_check("attention_merge", &merge);
}

/* Three weights in four are exactly zero, as 0.25 * 4 - 1, and meet activations of 3e4. */
static void large_activations_on_zero_weights_have_no_effect(void **state) {
    (void)state;
    enum { LENGTH = 256, BLOCK = 32, BLOCK_BYTES = 20 };
    trial t = rig_trial("mul_mv_q4_1", "n_rows=1 row_length=256");
    uint8_t *blocks = trial_bytes(&t, "matrix");
    float *x = trial_bytes(&t, "x");
    double sum = 0;
    for (int i = 0; i < LENGTH; i++) {
        uint8_t *block = blocks + i / BLOCK * BLOCK_BYTES;
        memcpy(block, (const ek_f16[]){ek_f32_to_f16(0.25f), ek_f32_to_f16(-1)}, 2 * sizeof(ek_f16));
        block[4 + i % 16] = i % 4 ? 0x44 : 0x99;
        x[i] = i % 4 ? 3e4f + x[i] : fabsf(x[i]);
        sum += i % 4 ? 0 : 1.25 * x[i];
    }
    rig_expect_all(&t, "y", (float)sum, 1e-6);
    rig_check("mul_mv_q4_1", &t);
}

int main(void) {
    uint32_t count = 0;
    if (ekrt_device_count("vulkan", &count) != EKRT_OK || count == 0) return test_missing("a Vulkan device");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_with_every_key_masked_is_zero),
        cmocka_unit_test(empty_tiles_and_splits_have_no_effect),
        cmocka_unit_test(sums_and_products_exceed_binary16),
        cmocka_unit_test(more_rows_than_a_grid_has_workgroups),
        cmocka_unit_test(distant_heads_are_right_or_refused),
        cmocka_unit_test(a_tensor_over_the_binding_limit_is_refused),
        cmocka_unit_test(an_unaligned_view_gives_the_same_result),
        cmocka_unit_test(the_last_element_of_a_head_counts),
        cmocka_unit_test(a_large_tile_fits_the_baseline_or_is_refused),
        cmocka_unit_test(every_byte_unpacks_at_every_position),
        cmocka_unit_test(repeated_runs_give_identical_bits),
        cmocka_unit_test(rows_written_on_one_target_read_on_another),
        cmocka_unit_test(ties_round_away_from_zero),
        cmocka_unit_test(a_scale_narrows_to_nearest),
        cmocka_unit_test(a_soft_cap_saturates),
        cmocka_unit_test(an_output_that_overlaps_an_input_is_refused),
        cmocka_unit_test(an_stft_round_trip_has_unit_gain),
        cmocka_unit_test(scratch_does_not_grow_with_the_tokens),
        cmocka_unit_test(merged_parts_equal_attention_over_the_whole),
        cmocka_unit_test(large_activations_on_zero_weights_have_no_effect),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
