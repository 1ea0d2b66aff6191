/* Cases for a name that does not exist. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    out[0] = n;
}

EK_CASES(kernal, "n=1");
