/* Checks the prelude's math, built natively, against libm's double-precision functions and the processor's
 * own division, square root and fused multiply-add. */
#include "tests/support/testing.h"

#include "dsl/include/math.h"

#include <string.h>

float ek_exact_divide(float a, float b);
float ek_exact_sqrt(float x);
float ek_exact_fma(float a, float b, float c);
uint32_t ek_trailing_zeros(uint32_t x);

enum { SAMPLES = 400000 };

static const float corners[] = {
    0,
    0x1p-149f,
    0x3p-149f,
    0x1.fffffcp-127f,
    0x1p-126f,
    0x1p-75f,
    0x1p-24f,
    0x1.fffffep-2f,
    0.5f,
    0x1.fffffep-1f,
    1,
    0x1.000002p0f,
    1.5f,
    2,
    2.5f,
    3,
    50,
    88.7f,
    89.4f,
    103.9f,
    0x1.fffffep22f,
    0x1.000002p23f,
    0x1p24f,
    0x1p64f,
    0x1.f37c8ap95f, /* of all floats, the nearest to a multiple of pi / 2 */
    0x1.fffffep127f,
    INFINITY,
    NAN,
};

enum { CORNERS = 2 * COUNT_OF(corners) };

static uint32_t bits_of(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static uint32_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32);
}

/* Any float, one of moderate size, one with few bits (which makes ties), or one near 1. */
static float random_float(void) {
    const uint32_t bits = random_bits(), moderate = (bits & 0x87ffffff) + (119u << 23);
    switch (random_bits() % 4) {
    case 0: return float_of(bits);
    case 1: return float_of(moderate);
    case 2: return float_of(moderate & (~0u << random_bits() % 24));
    default: return float_of(0x3f800000 + (uint32_t)((int32_t)bits >> (8 + random_bits() % 20)));
    }
}

/* Operand `which` of sample i. The first samples are all triples of corners. */
static float operand(uint32_t i, uint32_t which) {
    if (i >= CORNERS * CORNERS * CORNERS) return random_float();
    for (; which > 0; which--)
        i /= CORNERS;
    return float_of(bits_of(corners[i % CORNERS / 2]) | i << 31);
}

/* Zeros, infinities and NaN must be exactly right, as must everything where `ulps` is 0. */
static void check(const char *name, float x, float y, float got, double exact, double ulps) {
    const float rounded = (float)exact;
    if (bits_of(got) == bits_of(rounded) || (got != got && rounded != rounded)) return;
    int exponent = 0;
    frexp(fmax(fabs(exact), 0x1p-126), &exponent);
    const double error = fabs(got - exact) / ldexp(1, exponent - 24);
    if (ulps == 0 || exact == 0 || !(error <= ulps))
        fail_msg("%s(%a, %a) is %a, not %a: %.2f ulp", name, x, y, got, exact, error);
}

static void functions_of_one_argument(void **state) {
    (void)state;
#define UNARY(name, ulps) {#name "f", name##f, name, ulps}
    static const struct {
        const char *name;
        float (*ours)(float);
        double (*exact)(double);
        double ulps;
    } functions[] = {
        UNARY(exp, 2),   UNARY(exp2, 2),      UNARY(expm1, 2),
        UNARY(log, 2),   UNARY(log2, 3),      UNARY(log10, 3),
        UNARY(log1p, 2), UNARY(sin, 3),       UNARY(cos, 3),
        UNARY(tan, 5),   UNARY(asin, 4),      UNARY(acos, 4),
        UNARY(atan, 3),  UNARY(sinh, 3),      UNARY(cosh, 2),
        UNARY(tanh, 3),  UNARY(erf, 3),       UNARY(cbrt, 2),
        UNARY(round, 0), UNARY(nearbyint, 0), {"ek_exact_sqrt", ek_exact_sqrt, sqrt, 0},
    };
    for (size_t f = 0; f < COUNT_OF(functions); f++) {
        for (uint32_t i = 0; i < SAMPLES; i++) {
            const float x = i < CORNERS ? operand(i, 0) : random_float();
            check(functions[f].name, x, 0, functions[f].ours(x), functions[f].exact(x), functions[f].ulps);
        }
    }
}

static void functions_of_two_arguments(void **state) {
    (void)state;
    for (uint32_t i = 0; i < 2 * SAMPLES; i++) {
        const float x = operand(i, 0), y = operand(i, 1);
        check("ek_exact_divide", x, y, ek_exact_divide(x, y), x / y, 0);
        check("fmodf", x, y, fmodf(x, y), fmod(x, y), 0);
        check("copysignf", x, y, copysignf(x, y), copysign(x, y), 0);
        check("fdimf", x, y, fdimf(x, y), x <= y ? 0 : x - y, 0);
        check("atan2f", x, y, atan2f(x, y), atan2(x, y), 3);
        check("hypotf", x, y, hypotf(x, y), hypot(x, y), 2);
        check("powf", x, y, powf(x, y), pow(x, y), 8);
    }
}

static void powers_over_the_whole_range(void **state) {
    (void)state;
    for (uint32_t i = 0; i < SAMPLES; i++) {
        const float x = fabsf(random_float()), y = (float)((int32_t)random_bits() * 0x1p-24 / log2(x));
        check("powf", x, y, powf(x, y), pow(x, y), 8);
    }
}

static void every_square_root(void **state) {
    (void)state;
    for (uint32_t bits = bits_of(1); bits < bits_of(4); bits++) {
        const float x = float_of(bits);
        check("ek_exact_sqrt", x, 0, ek_exact_sqrt(x), sqrtf(x), 0);
    }
}

static void fused_multiply_add(void **state) {
    (void)state;
    for (uint32_t i = 0; i < 8 * SAMPLES; i++) {
        const float x = operand(i, 0), y = operand(i, 1), z = operand(i, 2);
        check("ek_exact_fma", x, y, ek_exact_fma(x, y, z), fmaf(x, y, z), 0);
        const float opposite = float_of(bits_of(-x * y) + i % 5 - 2);
        check("ek_exact_fma", x, y, ek_exact_fma(x, y, opposite), fmaf(x, y, opposite), 0);
    }
}

static void parts_and_classes(void **state) {
    (void)state;
    for (uint32_t i = 0; i < SAMPLES; i++) {
        const float x = operand(i, 0);
        const int step = (int)(random_bits() % 700) - 350;
        const bool is_finite = fabsf(x) < INFINITY;
        int power = 0, exact_power = 0;
        float whole = 0;
        check("ldexpf", x, (float)step, ldexpf(x, step), ldexp(x, step), 0);
        check("frexpf", x, 0, frexpf(x, &power), frexp(x, &exact_power), 0);
        check("modff", x, 0, modff(x, &whole), fabsf(x) == INFINITY ? copysign(0, x) : fmod(x, 1), 0);
        check("modff", x, 0, whole, trunc(x), 0);
        if (is_finite) assert_int_equal(power, exact_power);
        if (is_finite && x != 0) assert_int_equal(ilogbf(x), exact_power - 1);
        if (fabsf(x) < 0x1p30f) assert_true(lrintf(x) == lrint(x) && lroundf(x) == lround(x));
        assert_int_equal(isnan(x), x != x);
        assert_int_equal(isinf(x), fabsf(x) == INFINITY);
        assert_int_equal(isfinite(x), is_finite);
        assert_int_equal(isnormal(x), is_finite && fabsf(x) >= 0x1p-126f);
        assert_int_equal(signbit(x), bits_of(x) >> 31);
    }
}

static void exact_values(void **state) {
    (void)state;
    assert_true(tanhf(50) == 1 && tanhf(-50) == -1 && expf(0) == 1 && cosf(0) == 1);
    for (int i = -149; i < 128; i++)
        assert_true(exp2f((float)i) == ldexp(1, i) && powf(2, (float)i) == ldexp(1, i) &&
                    log2f(ldexpf(1, i)) == i);
    assert_true(ek_trailing_zeros(0) == 32 && ek_trailing_zeros(1) == 0 && ek_trailing_zeros(0x50000) == 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_of_one_argument),
        cmocka_unit_test(functions_of_two_arguments),
        cmocka_unit_test(powers_over_the_whole_range),
        cmocka_unit_test(every_square_root),
        cmocka_unit_test(fused_multiply_add),
        cmocka_unit_test(parts_and_classes),
        cmocka_unit_test(exact_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
