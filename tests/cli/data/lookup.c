/* A table that is too large for a shader's text, and so becomes a binding. */
#include <ek.h>

static const uint32_t entries[8192] = {[1] = 0x04030201, [8191] = 0xfffefdfc};

EK_KERNEL read_entry(uint32_t *out, uint32_t index) {
    *out = entries[index % 8192];
}

EK_OPERATOR lookup(uint32_t *out, ek_int index) {
    ek_extent(out, 4);
    ek_grid(1, 1, 1);
    read_entry(out, (uint32_t)index);
}
