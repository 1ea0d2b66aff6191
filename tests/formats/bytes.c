/* Pins each built-in format's bytes, with no fixtures: caches outlive the program that wrote them. */
#include "tests/formats/native.h"
#include "tests/formats/noise.h"

enum { ROW = 8192 };

/* The hashes are of this code's results, taken while it passed every fixture and agreed with ggml's
 * functions; turbo3_split's encoder matched a separate implementation of its definition, and those that
 * search for scales were as accurate as ggml's. One that changes means that old data is read differently, or
 * that new data differs from ggml's. */
static const struct {
    const char *name;
    uint32_t values, bytes;
    uint32_t decoded, encoded; /* hashes; the second is 0 without an encoder */
    double error;              /* the published relative error on normal rows, or 0 */
} pins[] = {
    {"f32", 1, 4, 0x9af5884b, 0x61533816, 0},
    {"f16", 1, 2, 0x55c09b2d, 0x5b9d97ef, 0},
    {"bf16", 1, 2, 0x9d30aab5, 0x5220a5c2, 0},
    {"q8_0", 32, 34, 0xc7cad004, 0xec866e62, 0},
    {"q4_0", 32, 18, 0x9699f978, 0x5c35d8d1, 0.087},
    {"q4_1", 32, 20, 0x4befefac, 0x91b3c3cd, 0},
    {"q5_0", 32, 22, 0x50c43fb5, 0x7b8c8227, 0},
    {"q5_1", 32, 24, 0xbbb268ae, 0x59433949, 0},
    {"iq4_nl", 32, 18, 0xbf483916, 0x187daaf5, 0},
    {"mxfp4", 32, 17, 0x52a8dfbf, 0x153a8ce2, 0},
    {"q4_K", 256, 144, 0x17e1d363, 0x8a34e23f, 0},
    {"q6_K", 256, 210, 0x52f80bd5, 0x23ef8f4a, 0},
    {"tbq3_0", 32, 14, 0xaf9b7f72, 0x209ba9bd, 0.18},
    {"tbq4_0", 32, 18, 0x2c99c347, 0xe0247770, 0.094},
    {"tbq3_tcq", 128, 52, 0x75ea3911, 0x14bd0054, 0.147},
    {"qjl1_256", 128, 34, 0x550308f7, 0x548c92cb, 0.89},
    {"q4_polar", 128, 82, 0x47690fe6, 0xca215712, 0.097},
    {"q4_polar_qjl", 128, 82, 0x9abd3e2e, 0xca215712, 0.104},
    {"turbo3_split", 32, 14, 0xf2300856, 0xa1325d1a, 0},
    {"q2_K", 256, 84, 0x48fcd9e0, 0x6fe65772, 0},
    {"q3_K", 256, 110, 0xbf75c67b, 0x32e3cbf5, 0},
    {"q5_K", 256, 176, 0x3809fb99, 0x14184ebc, 0},
    {"iq4_xs", 256, 136, 0x96d52f5e, 0x4b0bde93, 0},
    {"iq3_s", 256, 110, 0x5a7b38dd, 0, 0},
    {"iq3_xxs", 256, 98, 0x1d011e76, 0, 0},
    {"iq2_s", 256, 82, 0x0a8a3fe3, 0, 0},
    {"iq2_xs", 256, 74, 0xa8becfbc, 0, 0},
    {"iq2_xxs", 256, 66, 0x7da72769, 0, 0},
    {"iq1_s", 256, 50, 0x93489970, 0, 0},
    {"iq1_m", 256, 56, 0xc9c3328d, 0, 0},
    {"nvfp4", 64, 36, 0x2d58b857, 0, 0},
    {"tq1_0", 256, 54, 0xf39a9120, 0, 0},
    {"tq2_0", 256, 66, 0x62bcb7d8, 0, 0},
    {"q1_0", 128, 18, 0xb4604745, 0x903d6745, 0},
    {"q2_0", 64, 18, 0x1baf96e7, 0x94151944, 0},
    {"q1_0_g32", 32, 6, 0x54319a85, 0xfcff69ae, 0},
    {"q1_0_g128", 128, 18, 0xb4604745, 0x903d6745, 0},
    {"tbq3_k", 256, 98, 0xd4058982, 0x80fbf8e5, 0},
    {"tbq4_k", 256, 130, 0x00ed185e, 0x5b19aa7f, 0},
};

/* FNV-1a */
static uint32_t hash(const void *bytes, size_t count) {
    uint32_t sum = 2166136261u;
    for (size_t i = 0; i < count; i++)
        sum = (sum ^ ((const uint8_t *)bytes)[i]) * 16777619u;
    return sum;
}

static const float *normal_row(void) {
    float *x = ARENA_ARRAY(test_memory(), float, ROW);
    uint32_t seed = 1;
    for (int i = 0; i < ROW; i++)
        x[i] = noise_normal(&seed);
    return x;
}

static const uint8_t *encode(const char *name, const float *x, uint32_t length) {
    const ek_format *format = native_format(name);
    return native_encode(format, native_serial_encoder(format), x, length);
}

static void layouts(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(pins); i++) {
        const ek_format *format = native_format(pins[i].name);
        assert_int_equal(format->values, pins[i].values);
        assert_int_equal(format->bytes, pins[i].bytes);
        assert_int_equal(native_serial_encoder(format) != NULL, pins[i].encoded != 0);
    }
}

/* Random bytes reach every code, and set the bits that a decoder must ignore. */
static void decoding(void **state) {
    (void)state;
    uint8_t *row = arena_alloc(test_memory(), 4 * ROW);
    uint32_t seed = 2;
    for (int i = 0; i < 4 * ROW; i++)
        row[i] = (uint8_t)(noise_next(&seed) >> 8);
    for (size_t i = 0; i < COUNT_OF(pins); i++) {
        float *values = native_decode(native_format(pins[i].name), EK_NATURAL, row, ROW);
        for (int k = 0; k < ROW; k++)
            if (isnan(values[k])) values[k] = 0; /* a NaN's bits depend on the processor */
        const uint32_t got = hash(values, ROW * sizeof *values);
        if (got != pins[i].decoded) fail_msg("%s decodes to values whose hash is 0x%08x", pins[i].name, got);
    }
}

static void encoding(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(pins); i++) {
        if (!pins[i].encoded) continue;
        const uint32_t got =
            hash(encode(pins[i].name, normal_row(), ROW), ROW / pins[i].values * pins[i].bytes);
        if (got != pins[i].encoded) fail_msg("%s encodes to bytes whose hash is 0x%08x", pins[i].name, got);
    }
}

static void round_trips_have_the_published_error(void **state) {
    (void)state;
    const float *x = normal_row();
    for (size_t i = 0; i < COUNT_OF(pins); i++) {
        if (pins[i].error == 0) continue;
        const float *back =
            native_decode(native_format(pins[i].name), EK_NATURAL, encode(pins[i].name, x, ROW), ROW);
        double noise = 0, signal = 0;
        for (int k = 0; k < ROW; k++) {
            noise += (back[k] - x[k]) * (back[k] - x[k]);
            signal += x[k] * x[k];
        }
        const double error = sqrt(noise / signal);
        if (!(fabs(error / pins[i].error - 1) < 0.05))
            fail_msg("%s has a relative error of %g", pins[i].name, error);
    }
}

static void group_encoders_give_the_serial_bytes(void **state) {
    (void)state;
    const char *const names[] = {"tbq3_tcq", "qjl1_256"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const ek_format *format = native_format(names[i]);
        assert_memory_equal(native_encode(format, format->encode_group, normal_row(), ROW),
                            encode(names[i], normal_row(), ROW), native_row_bytes(format, ROW));
    }
}

static void rounding_ties(void **state) {
    (void)state;
    assert_memory_equal(encode("q8_0", (float[32]){127, 0.5f, 1.5f, 2.5f, -2.5f}, 32),
                        ((uint8_t[34]){0x00, 0x3c, 127, 1, 2, 3, (uint8_t)-3}), 34);
    assert_memory_equal(encode("f16", (float[2]){1 + 3.0f / 4096, 1 + 2.0f / 4096}, 2), "\x01\x3c\x00\x3c",
                        4);
    /* Halfway between two levels, mxfp4 goes towards zero and iq4_nl upwards. */
    assert_memory_equal(encode("mxfp4", (float[32]){6, 5, -5, 0.25f, -0.25f}, 32),
                        ((uint8_t[17]){127, 7, 6, 14}), 17);
    assert_memory_equal(encode("iq4_nl", (float[32]){-127, 7, -16}, 32) + 2, "\x80\x89\x87\x88", 4);
}

static void zero_blocks(void **state) {
    (void)state;
    const float zeros[128] = {0};
    const char *const blank[] = {"q8_0", "q4_1", "q5_1", "iq4_nl", "mxfp4", "tbq3_0", "tbq4_0", "qjl1_256"};
    for (size_t i = 0; i < COUNT_OF(blank); i++)
        assert_memory_equal(encode(blank[i], zeros, 128), zeros,
                            native_row_bytes(native_format(blank[i]), 128));

    uint8_t expected[82] = {0x00, 0x80};
    memset(expected + 2, 0x88, 16);
    assert_memory_equal(encode("q4_0", zeros, 32), expected, 18);
    expected[1] = 0;
    memset(expected + 2, 0x77, 64);
    assert_memory_equal(encode("q4_polar", zeros, 128), expected, 82);
}

static void default_projection(void **state) {
    (void)state;
    const float *projection = native_params(native_format("qjl1_256"));
    uint32_t sum = 0;
    for (int i = 0; i < 128 * 256; i++)
        sum += ek_f32_to_bits(projection[i]);
    assert_int_equal(sum, 280818547);
    assert_true(projection[0] == -0.43040258f && projection[128 * 256 - 1] == -0.57644016f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layouts),
        cmocka_unit_test(decoding),
        cmocka_unit_test(encoding),
        cmocka_unit_test(round_trips_have_the_published_error),
        cmocka_unit_test(group_encoders_give_the_serial_bytes),
        cmocka_unit_test(rounding_ties),
        cmocka_unit_test(zero_blocks),
        cmocka_unit_test(default_projection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
