/* Pairs of halves and matrix products, for constants and for targets that have no such instructions. */
#include <ek_experimental.h>

static float half_of(uint32_t pair, uint32_t index) {
    const ek_f16 half = {(uint16_t)(pair >> 16 * index)};
    return ek_f16_to_f32(half);
}

uint32_t ek_portable_pack_halves(float low, float high) {
    return ek_f32_to_f16(low).bits | (uint32_t)ek_f32_to_f16(high).bits << 16;
}

/* Binary32 has enough digits that rounding twice gives what rounding once would. */
uint32_t ek_portable_halves_multiply(uint32_t a, uint32_t b) {
    return ek_portable_pack_halves(half_of(a, 0) * half_of(b, 0), half_of(a, 1) * half_of(b, 1));
}

uint32_t ek_portable_halves_subtract(uint32_t a, uint32_t b) {
    return ek_portable_pack_halves(half_of(a, 0) - half_of(b, 0), half_of(a, 1) - half_of(b, 1));
}

uint32_t ek_portable_halves_fma(uint32_t a, uint32_t b, uint32_t c) {
    return ek_portable_pack_halves(half_of(a, 0) * half_of(b, 0) + half_of(c, 0),
                                   half_of(a, 1) * half_of(b, 1) + half_of(c, 1));
}

uint32_t ek_portable_halves_of_e4m3(uint32_t bytes) {
    return ek_portable_pack_halves(ek_e4m3_to_f32((ek_e4m3){(uint8_t)bytes}),
                                   ek_e4m3_to_f32((ek_e4m3){(uint8_t)(bytes >> 8)}));
}

static float pair_dot(uint32_t a, uint32_t b) {
    return half_of(a, 0) * half_of(b, 0) + half_of(a, 1) * half_of(b, 1);
}

/* Four neighbouring lanes hold two rows of A between them, and one column of B. */
ek_f32x4 ek_portable_matrix_multiply_add(ek_u32x4 a, ek_u32x2 b, ek_f32x4 c) {
    const uint32_t rows = ek_lane() / 4 * 4, columns = ek_lane() % 4 * 8;
    for (uint32_t t = 0; t < 4; t++) {
        EK_UNROLL for (uint32_t side = 0; side < 2; side++) {
            const uint32_t upper = ek_shuffle_u32(a[2 * side], rows + t),
                           lower = ek_shuffle_u32(a[2 * side + 1], rows + t);
            const uint32_t even = ek_shuffle_u32(b[side], columns + t),
                           odd = ek_shuffle_u32(b[side], columns + 4 + t);
            c += (ek_f32x4){pair_dot(upper, even), pair_dot(upper, odd), pair_dot(lower, even),
                            pair_dot(lower, odd)};
        }
    }
    return c;
}

int32_t ek_portable_bytes_dot(uint32_t a, uint32_t b, int32_t c) {
    EK_UNROLL for (uint32_t byte = 0; byte < 4; byte++) {
        c += (int8_t)(a >> 8 * byte) * (int8_t)(b >> 8 * byte);
    }
    return c;
}
