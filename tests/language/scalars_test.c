/* Checks the small floats and bit fields of <ek.h> against their definitions. */
#include "tests/support/testing.h"

#include <ek.h>

typedef struct {
    int fraction_bits, bias;
    uint32_t sign, largest,
        overflow; /* codes: the sign bit, the largest finite one, what larger values get */
    float (*widen)(uint32_t code);
    uint32_t (*narrow)(float x);
} small_float;

#define CONVERSIONS(name, storage)                                                                           \
    static float widen_##name(uint32_t code) {                                                               \
        return ek_##name##_to_f32((ek_##name){(storage)code});                                               \
    }                                                                                                        \
    static uint32_t narrow_##name(float x) {                                                                 \
        return ek_f32_to_##name(x).bits;                                                                     \
    }

CONVERSIONS(f16, uint16_t)
CONVERSIONS(bf16, uint16_t)
CONVERSIONS(e5m2, uint8_t)
CONVERSIONS(e4m3, uint8_t)

static const small_float small_floats[] = {
    {10, 15, 0x8000, 0x7bff, 0x7c00, widen_f16, narrow_f16},
    {7, 127, 0x8000, 0x7f7f, 0x7f80, widen_bf16, narrow_bf16},
    {2, 15, 0x80, 0x7b, 0x7c, widen_e5m2, narrow_e5m2},
    {3, 7, 0x80, 0x7e, 0x7e, widen_e4m3, narrow_e4m3},
};

static double value_of(const small_float *f, uint32_t code) {
    const int exponent = (int)(code >> f->fraction_bits);
    const double fraction = ldexp(code & ((1u << f->fraction_bits) - 1), -f->fraction_bits);
    return exponent ? ldexp(1 + fraction, exponent - f->bias) : ldexp(fraction, 1 - f->bias);
}

static void check_narrowing(const small_float *f, float x, uint32_t code) {
    if (code > f->largest) code = f->overflow;
    assert_int_equal(f->narrow(x), code);
    assert_int_equal(f->narrow(-x), code | f->sign);
}

static void every_code_and_every_tie(void **state) {
    (void)state;
    for (const small_float *f = small_floats; f < small_floats + COUNT_OF(small_floats); f++) {
        for (uint32_t code = 0; code <= f->largest; code++) {
            const float value = (float)value_of(f, code);
            const float tie = (float)((value_of(f, code) + value_of(f, code + 1)) / 2);
            assert_int_equal(ek_f32_to_bits(f->widen(code)), ek_f32_to_bits(value));
            assert_int_equal(ek_f32_to_bits(f->widen(code | f->sign)), ek_f32_to_bits(-value));
            check_narrowing(f, value, code);
            check_narrowing(f, nextafterf(tie, 0), code);
            check_narrowing(f, tie, code + code % 2);
            check_narrowing(f, nextafterf(tie, INFINITY), code + 1);
        }
    }
}

static void values_out_of_range(void **state) {
    (void)state;
    for (const small_float *f = small_floats; f < small_floats + COUNT_OF(small_floats); f++) {
        check_narrowing(f, INFINITY, f->overflow);
        check_narrowing(f, 0x1.fffffep127f, f->overflow);
        check_narrowing(f, 0x1p-149f, 0);
        assert_true(f->overflow == f->largest || f->widen(f->overflow) == INFINITY);
        assert_true(isnan(f->widen(f->narrow(NAN))));
        assert_true(isnan(f->widen(f->narrow(ek_bits_to_f32(0xff800001)))));
    }
    assert_int_equal(narrow_f16(1 + 3.0f / 4096), 0x3c01);
}

static void powers_of_two(void **state) {
    (void)state;
    for (int code = 0; code < 255; code++)
        assert_true(ek_e8m0_to_f32((ek_e8m0){(uint8_t)code}) == ldexpf(1, code - 127));
    assert_true(isnan(ek_e8m0_to_f32((ek_e8m0){255})));
}

static void check_field(uint32_t at, uint32_t n, uint32_t value, uint8_t background) {
    uint8_t bytes[8];
    memset(bytes, background, sizeof bytes);
    ek_put_bits(bytes, at, n, value);
    for (uint32_t bit = 0; bit < 8 * sizeof bytes; bit++) {
        const uint32_t expected = bit >= at && bit < at + n ? value >> (bit - at) : background;
        assert_int_equal(bytes[bit / 8] >> bit % 8 & 1, expected & 1);
    }
    assert_int_equal(ek_bits(bytes, at, n), value & ((UINT64_C(1) << n) - 1));
}

static void fields_of_every_width_and_place(void **state) {
    (void)state;
    for (uint32_t at = 0; at < 24; at++) {
        for (uint32_t n = 0; n <= 32; n++) {
            check_field(at, n, 0x9e3779b9, 0);
            check_field(at, n, ~0x9e3779b9, 0xff);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_and_every_tie),
        cmocka_unit_test(values_out_of_range),
        cmocka_unit_test(powers_of_two),
        cmocka_unit_test(fields_of_every_width_and_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
