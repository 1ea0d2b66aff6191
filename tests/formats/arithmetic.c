/* Where an encoder does in binary32 what its format defines in higher precision, the two must agree. */
#include "formats/mxfp4.c"
#include "formats/q4_polar.c"
#include "tests/formats/noise.h"
#include "tests/support/testing.h"

static void mxfp4_rounds_its_logarithm(void **state) {
    (void)state;
    for (int power = -124; power <= 127; power++) {
        const uint32_t bits = ek_f32_to_bits(ldexpf(1, power));
        for (uint32_t near = bits - 200; near < bits + 200; near++) {
            const float x = ek_bits_to_f32(near);
            assert_int_equal(mxfp4_floor_log2(x), (int32_t)floorf((float)log2((double)x)));
        }
    }
}

static void check_polar_norm(const float *x) {
    double sum = 0;
    for (int i = 0; i < 128; i++)
        sum += (double)x[i] * x[i];
    assert_int_equal(ek_f32_to_bits(q4_polar_norm(x)), ek_f32_to_bits((float)sqrt(sum)));
}

static void polar_norm_matches_binary64(void **state) {
    (void)state;
    uint32_t seed = 1;
    for (int row = 0; row < 50000; row++) {
        float x[128];
        for (int i = 0; i < 128; i++)
            x[i] = ldexpf(noise_normal(&seed) / 3, row % 60 - 35 - (row % 2 ? i % 20 : 0));
        check_polar_norm(x);
    }
}

/* The norm of (3k, 4k) is 5k: for these k an odd number of 25 bits, and so halfway between two floats. */
static void polar_norm_sends_ties_to_even(void **state) {
    (void)state;
    for (int k = 3355445; k < 3365445; k += 2)
        check_polar_norm((float[128]){(float)(3 * k), (float)(4 * k)});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mxfp4_rounds_its_logarithm),
        cmocka_unit_test(polar_norm_matches_binary64),
        cmocka_unit_test(polar_norm_sends_ties_to_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
