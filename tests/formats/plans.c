/* What the plans of get_rows, set_rows, istft and bandwidth accept, and what they say when they refuse. */
#include "runtime/ekrt.h"
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ARGUMENTS = 16 };

static ekrt_device *device;
static ekrt_bundle *bundle;
static uint64_t extents[MOST_ARGUMENTS];

static int open_bundle(void **state) {
    (void)state;
    const char *directory = test_directory();
    test_write(directory, "ekgen.json",
               "{\"schema\": 1, \"instances\": ["
               "{\"operator\": \"get_rows\", \"constants\": {\"format\": \"q4_0\"}},"
               "{\"operator\": \"set_rows\", \"constants\": {\"format\": \"q4_0\"}},"
               "{\"operator\": \"set_rows\", \"constants\": {\"format\": \"turbo3_split\"}},"
               "{\"operator\": \"istft\"}, {\"operator\": \"bandwidth\"}]}");
    test_expect(0, "cd '%s' && ekgen emit --target c -o .", directory);
    return ekrt_device_open("c", NULL, &device) ||
           ekrt_bundle_open(path_join(test_memory(), directory, "c"), &bundle);
}

static int close_bundle(void **state) {
    (void)state;
    ekrt_bundle_close(bundle);
    ekrt_device_close(device);
    return 0;
}

/* Gives the refusal, or "". `words` are buffers' names and integers' NAME=VALUE. */
static const char *query(const char *instance, const char *words) {
    ekrt_argument arguments[MOST_ARGUMENTS];
    ekrt_request request = {.size = sizeof request, .instance = instance, .arguments = arguments};
    for (char *word = strtok(arena_string(test_memory(), words), " "); word; word = strtok(NULL, " ")) {
        char *value = strchr(word, '=');
        if (value) *value++ = 0;
        arguments[request.argument_count++] =
            value ? ekrt_int(word, strtoll(value, NULL, 10)) : ekrt_view(word, NULL, 0);
    }
    return ekrt_query(device, bundle, &request, NULL, extents) == EKRT_OK ? "" : ekrt_error();
}

/* Two batch entries of 5 rows of 36 bytes, of which 3 are picked. */
#define ROWS "rows values indices row_length=64 n_rows=5 n_indices=3 n_batch=2 "

static void strides_default_to_dense(void **state) {
    (void)state;
    assert_string_equal(query("get_rows_q4_0", ROWS), "");
    assert_memory_equal(extents, ((uint64_t[]){2 * 5 * 36, 2 * 3 * 256, 2 * 3 * 4}), 3 * sizeof *extents);
    assert_string_equal(query("get_rows_q4_0", ROWS "row_stride=40 index_bytes=8 index_batch_stride=0"), "");
    assert_memory_equal(extents, ((uint64_t[]){9 * 40 + 36, 2 * 3 * 256, 3 * 8}), 3 * sizeof *extents);
}

static void only_written_rows_must_lie_apart(void **state) {
    (void)state;
    assert_string_equal(query("get_rows_q4_0", ROWS "row_stride=18 batch_stride=0"), "");
    assert_string_equal(query("set_rows_q4_0", ROWS "values_row_stride=0"), "");
    assert_string_equal(query("set_rows_q4_0", ROWS "row_stride=72 batch_stride=36"), "");
    assert_contains(query("set_rows_q4_0", ROWS "row_stride=70 batch_stride=36"), "overlap");
    assert_contains(query("set_rows_q4_0", ROWS "row_stride=34"), "overlap");
    assert_contains(query("set_rows_q4_0", ROWS "batch_stride=178"), "overlap");
    assert_contains(query("get_rows_q4_0", ROWS "values_row_stride=252"), "overlap");
}

static void refusals_name_the_value(void **state) {
    (void)state;
    static const char *const refusals[][3] = {
        {"get_rows_q4_0", "rows values row_length=48 n_rows=1 n_indices=1",
         "row_length is 48; it must be a multiple of 32"},
        {"set_rows_turbo3_split", ROWS, "row_length is 64; it must be a multiple of 128"},
        {"get_rows_q4_0", "rows values row_length=32 n_rows=-1 n_indices=1", "n_rows is -1"},
        {"get_rows_q4_0", ROWS "row_stride=37", "row_stride is 37; it must be a multiple of 2"},
        {"get_rows_q4_0", ROWS "batch_stride=-180", "batch_stride is -180"},
        {"set_rows_q4_0", ROWS "values_row_stride=258",
         "values_row_stride is 258; it must be a multiple of 4"},
        {"set_rows_q4_0", ROWS "index_bytes=2", "index_bytes is 2; it must be 4 or 8"},
        {"set_rows_q4_0", ROWS "batch_stride=4294967296", "4294967476"},
        {"istft", "mag_phase out n_fft=20 hop=0 window_length=20 n_frames=1", "hop is 0"},
        {"istft", "mag_phase out n_fft=16777217 hop=5 window_length=20 n_frames=1", "n_fft is 16777217"},
        {"bandwidth", "data sums bytes=24", "bytes is 24; it must be a multiple of 16"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        assert_contains(query(refusals[i][0], refusals[i][1]), refusals[i][2]);
}

static void an_unused_stride_may_be_huge(void **state) {
    (void)state;
    assert_string_equal(
        query("set_rows_q4_0", "rows values row_length=32 n_rows=1 n_indices=1 row_stride=8589934592"), "");
    assert_string_equal(query("istft", "mag_phase out n_fft=20 hop=8589934592 window_length=20 n_frames=1"),
                        "");
}

static void writing_needs_an_encoder(void **state) {
    (void)state;
    assert_contains(
        test_expect(1, "ekgen emit --target c -o '%s' --op set_rows --format iq2_s", test_directory()).err,
        "encoder");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strides_default_to_dense), cmocka_unit_test(only_written_rows_must_lie_apart),
        cmocka_unit_test(refusals_name_the_value),  cmocka_unit_test(an_unused_stride_may_be_huge),
        cmocka_unit_test(writing_needs_an_encoder),
    };
    return cmocka_run_group_tests(tests, open_bundle, close_bundle);
}
