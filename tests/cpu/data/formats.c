/* Formats that reach the ways of decoding on a CPU that the built-in ones do not. */
#include <ek.h>

/* `count` codes of `bits` bits, from bit `lead` on. `level` may use `code` and `i`. */
#define PACKED_FORMAT(name, count, bits, lead, level)                                                        \
    typedef struct {                                                                                         \
        ek_f16 d;                                                                                            \
        uint8_t qs[((lead) + (count) * (bits) + 15) / 16 * 2];                                               \
    } name;                                                                                                  \
    static float name##_decode(const name *b, uint32_t i) {                                                  \
        const uint32_t code = ek_bits(b->qs, (lead) + i * (bits), bits);                                     \
        return ek_f16_to_f32(b->d) * (level);                                                                \
    }                                                                                                        \
    EK_FORMAT(name, .values = (count), .decode = name##_decode)

static const float weights[8] = {0.5f, -1.25f, 2.0f, 1.0f, 0.75f, -3.0f, 1.5f, 0.25f};

/* Spliced from bytes, with flipped codes. */
PACKED_FORMAT(signed_nibbles, 16, 4, 0, (float)((int32_t)(code << 28) >> 28));
/* A table of four vectors, and codes in two windows. */
PACKED_FORMAT(five_bits, 32, 5, 0, (float)(code *code) * 0.01f - 3.0f);
/* Runs of 8 that start within a byte, with weights. */
PACKED_FORMAT(seven_bits, 24, 7, 3, ((float)code - 63.5f) * weights[i % 8]);
/* A segment shorter than a window. */
PACKED_FORMAT(one_bit, 16, 1, 0, code ? 0.5f : -1.0f);
/* Levels that have no wide form. */
PACKED_FORMAT(twelve_bits, 16, 12, 0, weights[code % 8] * (float)(code >> 3));
/* No run of 8, and rows that end within a vector. */
PACKED_FORMAT(odd_blocks, 5, 6, 0, (float)code - 31.0f);
