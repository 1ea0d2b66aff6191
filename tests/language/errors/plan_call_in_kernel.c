/* A plan's function in a kernel. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    ek_grid(n, 1, 1);
    out[0] = 1;
}
