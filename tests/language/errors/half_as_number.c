/* A half used as a number. */
#include <ek.h>

EK_KERNEL kernel(float *out, const ek_f16 *in) {
    out[0] = in[0] * 2.0f;
}
