/* A plan that loops on an argument. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    out[0] = n;
}

EK_OPERATOR plan(uint32_t *out, ek_int n) {
    ek_grid(1, 1, 1);
    for (ek_int i = 0; i < n; i++)
        kernel(out, (uint32_t)i);
}
