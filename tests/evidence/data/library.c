/* What an author might have had before nested.c: row functions in ggml's style, some of them with a
 * difference. */
#include <ek.h>

enum { VALUES = 16, BYTES = 10 };

static void decode_row(const uint8_t *x, float *y, int64_t k, float sign, int64_t stride, int64_t swap) {
    for (int64_t i = 0; i < k; i++) {
        const uint8_t *block = x + i / VALUES * stride;
        const int64_t at = i % VALUES < 8 ? i % VALUES : i % VALUES ^ swap;
        ek_f16 d;
        memcpy(&d, block, sizeof d);
        y[i] = sign * ek_f16_to_f32(d) * (float)((block[2 + at / 2] >> 4 * (at % 2) & 15) - 8);
    }
}

static void encode_row(const float *x, uint8_t *y, int64_t k, float (*to_whole)(float), int64_t swap) {
    for (; k > 0; k -= VALUES, x += VALUES, y += BYTES) {
        float peak = 0;
        for (int i = 0; i < VALUES; i++)
            peak = fmaxf(peak, fabsf(x[i]));
        const ek_f16 d = ek_f32_to_f16(peak / 7);
        memcpy(y, &d, sizeof d);
        /* A block of zeros is left with other codes than the format's, which does not count. */
        for (int64_t i = 0; i < VALUES && peak > 0; i++) {
            const int64_t at = i < 8 ? i : i ^ swap;
            y[2 + at / 2] |= (uint8_t)((int)(8 + to_whole(-x[i] * 7 / peak)) << 4 * (at % 2));
        }
    }
}

#define DECODER(name, ...)                                                                                   \
    void name(const void *x, float *y, int64_t k) {                                                          \
        decode_row(x, y, k, __VA_ARGS__);                                                                    \
    }
#define ENCODER(name, ...)                                                                                   \
    void name(const float *x, void *y, int64_t k) {                                                          \
        encode_row(x, y, k, __VA_ARGS__);                                                                    \
    }

DECODER(decode, -1, BYTES, 0)
DECODER(decode_swapped, -1, BYTES, 1)
DECODER(decode_stored, 1, BYTES, 0)
DECODER(decode_padded, -1, BYTES + 2, 0)
DECODER(decode_wildly, -1, INT64_C(1) << 44, 0)
ENCODER(encode, roundf, 0)
ENCODER(encode_swapped, roundf, 1)
ENCODER(encode_ties_to_even, rintf, 0)
