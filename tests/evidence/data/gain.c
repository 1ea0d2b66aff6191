/* A kernel whose ABI is small enough to write a shader for by hand. */
#include <ek.h>

EK_KERNEL multiply(const float *x, float *y, uint32_t n, float gain) {
    ek_workgroup(32);
    const uint32_t i = ek_group_id(0) * 32 + ek_local_id();
    if (i < n) y[i] = gain * x[i];
}

EK_OPERATOR amplify(const float *x, float *y, ek_int n, float gain) {
    ek_extent(x, 4 * n);
    ek_extent(y, 4 * n);
    ek_grid((n + 31) / 32, 1, 1);
    multiply(x, y, (uint32_t)n, gain);
}

EK_CASES(amplify, "n=50 gain=1.5", "n=7 gain=-2");
