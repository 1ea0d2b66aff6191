/* A call whose function depends on data. */
#include <ek.h>

EK_KERNEL kernel(float *out, uint32_t n) {
    out[0] = (n ? sinf : cosf)(out[1]);
}
