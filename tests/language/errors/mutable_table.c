/* A table without const. */
#include <ek.h>

static float levels[2] = {-1, 1};

EK_KERNEL kernel(float *out, uint32_t n) {
    out[0] = levels[n];
}
