/* Unrolling a loop whose trips are not known. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    EK_UNROLL for (uint32_t i = 0; i < n; i++) {
        out[i] = i;
    }
}
