/* The prelude's inexact functions. In strict mode they give the bits of their native build, which
 * prelude_test.c compares with libm. Otherwise they stay within a few ulp of those. */
#include "inputs.h"

#ifndef EK_COMPILER
#include "native_prelude.h"
#endif

enum { FUNCTIONS = 21, LANES = 32, MAX_ULPS = 8 };

static float normal_float(uint32_t random) {
    const float x = awkward_float(random);
    return (ek_f32_to_bits(x) & 0x7f800000) < 0x01000000 ? 0.0f : x;
}

static void evaluate(const uint32_t *in, uint32_t *out) {
    const float x = normal_float(in[0]), y = normal_float(in[1]);
    const float results[FUNCTIONS] = {expf(x),   exp2f(x),     expm1f(x), logf(x),  log2f(x), log10f(x),
                                      log1pf(x), sinf(x),      cosf(x),   tanf(x),  asinf(x), acosf(x),
                                      atanf(x),  atan2f(x, y), sinhf(x),  coshf(x), tanhf(x), erff(x),
                                      cbrtf(x),  hypotf(x, y), powf(x, y)};
    EK_UNROLL for (uint32_t i = 0; i < FUNCTIONS; i++) {
        out[i] = value_bits(results[i]);
    }
}

EK_KERNEL evaluate_strictly(const uint32_t *in, uint32_t *strict) {
    ek_workgroup(LANES);
    ek_strict();
    const uint32_t i = ek_group_id(0) * LANES + ek_local_id();
    evaluate(in + 2 * i, strict + FUNCTIONS * i);
}

EK_KERNEL measure_excess(const uint32_t *in, const uint32_t *strict, uint32_t *excess) {
    ek_workgroup(LANES);
    const uint32_t i = ek_group_id(0) * LANES + ek_local_id();
    uint32_t relaxed[FUNCTIONS];
    evaluate(in + 2 * i, relaxed);
    EK_UNROLL for (uint32_t f = 0; f < FUNCTIONS; f++) {
        const uint32_t a = relaxed[f], b = strict[FUNCTIONS * i + f], ulps = a > b ? a - b : b - a;
        excess[FUNCTIONS * i + f] = ulps > MAX_ULPS ? ulps : 0;
    }
}

EK_OPERATOR math(const uint32_t *in, uint32_t *strict, uint32_t *excess, ek_int groups) {
    ek_extent(in, 4 * 2 * LANES * groups);
    ek_extent(strict, 4 * FUNCTIONS * LANES * groups);
    ek_extent(excess, 4 * FUNCTIONS * LANES * groups);
    ek_grid(groups, 1, 1);
    evaluate_strictly(in, strict);
    measure_excess(in, strict, excess);
}

EK_CASES(math, "groups=500");

#ifndef EK_COMPILER
void math_reference(const uint32_t *in, uint32_t *strict, uint32_t *excess, ek_int groups) {
    for (ek_int i = 0; i < LANES * groups; i++)
        evaluate(in + 2 * i, strict + FUNCTIONS * i);
    memset(excess, 0, (size_t)(FUNCTIONS * LANES * groups) * sizeof *excess);
}
#endif
