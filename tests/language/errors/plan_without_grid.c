/* A launch before any grid. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    out[0] = n;
}

EK_OPERATOR plan(uint32_t *out) {
    kernel(out, 1);
}
