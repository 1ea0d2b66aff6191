/* A default that is no constant. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, EK_SPEC(many) uint32_t n) {
    out[0] = n;
}
