/* A function that is only declared. */
#include <ek.h>

float elsewhere(float x);

EK_KERNEL kernel(float *out) {
    out[0] = elsewhere(out[1]);
}
