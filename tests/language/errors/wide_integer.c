/* The upper half of a 64-bit product. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    out[0] = (uint32_t)((uint64_t)n * n >> 32);
}
