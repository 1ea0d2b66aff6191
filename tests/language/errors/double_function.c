/* The double form of a math function. */
#include <ek.h>

EK_KERNEL kernel(float *out) {
    out[0] = sqrt(out[1]);
}
