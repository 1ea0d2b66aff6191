/* A copy of unknown size. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    memcpy(out, out + 64, n);
}
