/* A barrier that some lanes miss. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    ek_workgroup(64);
    if (ek_local_id() >= n) return;
    ek_barrier();
    out[ek_local_id()] = 1;
}
