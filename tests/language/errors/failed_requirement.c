/* A requirement that the instance breaks. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    out[0] = n;
}

EK_OPERATOR plan(EK_CONST EK_DEFAULT(3) uint32_t side, uint32_t *out) {
    ek_require(side % 2 == 0, "side is {}, and must be even", side);
    ek_grid(1, 1, 1);
    kernel(out, side);
}
