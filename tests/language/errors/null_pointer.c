/* A read through NULL. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    const uint32_t *nowhere = NULL;
    out[n] = *nowhere;
}
