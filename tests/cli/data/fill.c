/* The smallest kernel, with an option and a spec constant. */
#include <ek_experimental.h>

EK_KERNEL fill(uint32_t *out, uint32_t n, EK_SPEC(8) uint32_t lanes) {
    ek_workgroup(lanes);
    for (uint32_t i = ek_local_id(); i < n; i += lanes)
        out[i] = ek_option("value", 7);
}
