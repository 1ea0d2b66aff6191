/* Arithmetic that no target may fuse, for the expected-output files. It has one lane. */
#include <ek.h>

EK_KERNEL strict(const float *x, uint32_t *y, uint32_t n) {
    ek_strict();
    float energy = 0;
    for (uint32_t i = 0; i < n; i++)
        energy += x[i] * x[i];
    y[0] = energy * x[0] + x[1] < 1;
    y[n & 0x7fffffff] = ek_f32_to_bits(energy * x[2] - x[3]);
}
