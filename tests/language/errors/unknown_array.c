/* A pointer into one of two arrays. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *a, uint32_t *b, uint32_t n) {
    uint32_t *chosen = n ? a : b;
    *chosen = 1;
}
