/* A kernel parameter that is neither buffer nor scalar. */
#include <ek.h>

EK_KERNEL kernel(float *out, ek_f16 scale) {
    out[0] = ek_f16_to_f32(scale);
}
