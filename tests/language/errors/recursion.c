/* A function that calls itself. */
#include <ek.h>

static uint32_t factorial(uint32_t n) {
    return n ? n * factorial(n - 1) : 1;
}

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    out[0] = factorial(n);
}
