/* A workgroup whose size is an ordinary argument. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    ek_workgroup(n);
    out[ek_local_id()] = 1;
}
