/* An array whose length is an ordinary argument. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    uint32_t values[n];
    values[0] = 1;
    out[0] = values[0];
}
