/* A workgroup that no device has. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    ek_workgroup(4096);
    out[ek_local_id()] = n;
}
