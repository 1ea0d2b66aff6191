/* A double constant in run-time arithmetic. */
#include <ek.h>

EK_KERNEL kernel(float *out) {
    out[0] = out[1] * 0.1;
}
