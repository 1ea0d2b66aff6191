/* A jump. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    if (n) goto end;
    out[0] = 1;
end:;
}
