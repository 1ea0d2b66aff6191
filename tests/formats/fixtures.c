/* The native formats against the vectors that ggml's own encoders and decoders produced. */
#include "tests/formats/native.h"

#include <cJSON.h>
#include <stdio.h>

static double number(const cJSON *object, const char *key) {
    const cJSON *item = cJSON_GetObjectItem(object, key);
    assert_true(cJSON_IsNumber(item));
    return item->valuedouble;
}

static const char *string(const cJSON *object, const char *key) {
    const char *value = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
    assert_non_null(value);
    return value;
}

static float *floats(const cJSON *object, const char *key, size_t count) {
    const cJSON *array = cJSON_GetObjectItem(object, key), *item;
    assert_int_equal(cJSON_GetArraySize(array), count);
    float *values = ARENA_ARRAY(test_memory(), float, count), *next = values;
    cJSON_ArrayForEach(item, array) {
        *next++ = (float)item->valuedouble;
    }
    return values;
}

static uint8_t *bytes(const cJSON *object, const char *key, size_t count) {
    const float *values = floats(object, key, count);
    uint8_t *result = arena_alloc(test_memory(), count);
    for (size_t i = 0; i < count; i++)
        result[i] = (uint8_t)values[i];
    return result;
}

static void check_encoding(const ek_format *format, const cJSON *vector) {
    const uint32_t length = (uint32_t)number(vector, "n");
    const size_t count = native_row_bytes(format, length);
    const uint8_t *expected = bytes(vector, "expected_blocks", count);
    const uint8_t *got =
        native_encode(format, native_serial_encoder(format), floats(vector, "x", length), length);
    for (size_t i = 0; i < count; i++)
        if (got[i] != expected[i])
            fail_msg("%s: byte %zu is %u, not %u", string(vector, "name"), i, got[i], expected[i]);
}

static void check_decoding(const ek_format *format, const cJSON *vector, double tolerance) {
    if (cJSON_GetNumberValue(cJSON_GetObjectItem(vector, "use_qjl")) == 1)
        format = native_format("q4_polar_qjl");
    /* The fork's decoder leaves this one rotated. */
    const ek_basis basis = format == native_format("tbq3_tcq") ? EK_STORED : EK_NATURAL;
    const uint32_t length = (uint32_t)number(vector, "n");
    const float *expected = floats(vector, "expected", length);
    const float *got =
        native_decode(format, basis, bytes(vector, "blocks", native_row_bytes(format, length)), length);
    float peak = 0;
    for (uint32_t i = 0; i < length; i++)
        peak = fmaxf(peak, fabsf(expected[i]));
    for (uint32_t i = 0; i < length; i++)
        if (!(fabs((double)got[i] - expected[i]) <= tolerance * peak))
            fail_msg("%s: value %u is %.9g, not %.9g", string(vector, "name"), i, got[i], expected[i]);
}

static void check_file(void **name) {
    cJSON *file = cJSON_Parse(test_read(path_join(test_memory(), test_fixtures(), "fork"), *name));
    const ek_format *format = native_format(string(file, "format"));
    assert_int_equal(format->ggml_type, (int)number(file, "ggml_type"));
    assert_int_equal(format->values, (int)number(file, "block_elems"));
    assert_int_equal(format->bytes, (int)number(file, "block_bytes"));
    const cJSON *vectors = cJSON_GetObjectItem(file, "cases"), *vector;
    assert_true(cJSON_GetArraySize(vectors) > 0);
    cJSON_ArrayForEach(vector, vectors) {
        if (strcmp(string(file, "kernel"), "encode") == 0)
            check_encoding(format, vector);
        else
            check_decoding(format, vector,
                           cJSON_IsTrue(cJSON_GetObjectItem(file, "exact")) ? 0 : number(file, "tol"));
    }
    cJSON_Delete(file);
}

int main(void) {
    if (!test_fixtures()) {
        puts("skipped: the fixtures are absent");
        return TEST_SKIPPED;
    }
    string_list names = {0};
    LIST(struct CMUnitTest) tests = {0};
    directory_list(test_memory(), path_join(test_memory(), test_fixtures(), "fork"), &names);
    for (uint32_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (strncmp(name, "encode_", 7) != 0 && strncmp(name, "decode_", 7) != 0) continue;
        LIST_PUSH(test_memory(), tests,
                  (struct CMUnitTest){.name = name, .test_func = check_file, .initial_state = (void *)name});
    }
    return tests.count == 0 || _cmocka_run_group_tests("fixtures", tests.items, tests.count, NULL, NULL) != 0;
}
