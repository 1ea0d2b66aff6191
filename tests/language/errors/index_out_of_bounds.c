/* A known index past the end. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    uint32_t values[4] = {n};
    EK_UNROLL for (uint32_t i = 0; i <= 4; i++) {
        out[i] = values[i];
    }
}
