/* A plan that looks into a buffer. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    out[0] = n;
}

EK_OPERATOR plan(uint32_t *out) {
    ek_grid(1, 1, 1);
    kernel(out, out[1]);
}
