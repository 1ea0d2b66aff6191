/* More shared memory than any device has. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    ek_workgroup(64);
    EK_SHARED uint32_t cache[100000];
    cache[ek_local_id()] = n;
    ek_barrier();
    out[ek_local_id()] = cache[n];
}
