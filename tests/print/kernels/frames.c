/* Kernels that leave parts of the frame unused, and constants of every shape. They only have to compile. */
#include <ek.h>

EK_KERNEL empty(void) {
}

EK_KERNEL only_a_barrier(uint32_t *untouched, uint32_t ignored, EK_SPEC(3) uint32_t lanes) {
    (void)untouched, (void)ignored;
    ek_workgroup(lanes);
    ek_barrier();
}

EK_KERNEL only_leaves(const uint8_t *unread, uint32_t *out) {
    out[0] = ek_misalignment(unread) + ek_group_count(2) + ek_group_id(1);
}

EK_KERNEL computed_length(uint32_t *out, EK_SPEC(3) uint32_t a, EK_SPEC(5) int32_t b) {
    ek_workgroup(a * 2);
    EK_SHARED uint32_t
        words[((b > 2 && a != 4) || !(b < 0) ? b / 2 + (b >> 1) : (a > 1 ? a * 3 : a + 7)) + a % 3 + 8];
    words[ek_local_id()] = a;
    ek_barrier();
    out[0] = words[out[1]];
}

/* Each return puts the rest into a deeper block. */
EK_KERNEL deep_nesting(const uint32_t *in, uint32_t *out) {
    EK_UNROLL for (uint32_t i = 0; i < 100; i++) {
        if (in[i] == 7) return;
        out[i] = i;
    }
}
