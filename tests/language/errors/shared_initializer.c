/* Shared memory with a starting value. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    EK_SHARED uint32_t total = 0;
    out[0] = total + n;
}
