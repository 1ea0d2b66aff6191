/* A missing semicolon. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    out[0] = n
}
