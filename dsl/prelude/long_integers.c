/* Arithmetic on 64-bit integers that depend on data. Each is two words, the low one first. The word that a
 * kernel never uses costs nothing, and neither does a test whose outcome is known at generation. */
#include <ek_experimental.h>

typedef ek_u32x2 words;

static uint32_t sign_word(uint32_t x) {
    return (uint32_t)((int32_t)x >> 31);
}

words ek_long_add(words a, words b) {
    const uint32_t low = a[0] + b[0];
    return (words){low, a[1] + b[1] + (low < a[0])};
}

words ek_long_subtract(words a, words b) {
    return (words){a[0] - b[0], a[1] - b[1] - (a[0] < b[0])};
}

words ek_long_multiply(words a, words b) {
    const uint32_t a0 = a[0] & 0xffff, a1 = a[0] >> 16, b0 = b[0] & 0xffff, b1 = b[0] >> 16;
    const uint32_t first = a1 * b0 + (a0 * b0 >> 16), second = a0 * b1 + (first & 0xffff);
    return (words){a[0] * b[0], a1 * b1 + (first >> 16) + (second >> 16) + a[0] * b[1] + a[1] * b[0]};
}

bool ek_long_less(words a, words b, bool is_signed) {
    const bool below = is_signed ? (int32_t)a[1] < (int32_t)b[1] : a[1] < b[1];
    return a[1] == b[1] ? a[0] < b[0] : below;
}

/* Counts are taken modulo 64. */
words ek_long_shift_left(words a, uint32_t count) {
    const uint32_t low = a[0] << count, high = a[1] << count | a[0] >> 1 >> ~count;
    return (words){count & 32 ? 0 : low, count & 32 ? low : high};
}

words ek_long_shift_right(words a, uint32_t count, bool is_signed) {
    const uint32_t low = a[0] >> count | a[1] << 1 << ~count;
    const uint32_t high = is_signed ? (uint32_t)((int32_t)a[1] >> count) : a[1] >> count;
    return (words){count & 32 ? high : low, count & 32 ? (is_signed ? sign_word(a[1]) : 0) : high};
}

/* `sign` is all ones or zero. */
static words negated_if(uint32_t sign, words a) {
    return ek_long_subtract(a ^ sign, (words){sign, sign});
}

/* Long division, a bit at a time. Like that of words, it gives 0 for a divisor of 0. */
static words unsigned_quotient(words a, words b) {
    if ((a[1] | b[1]) == 0) return (words){a[0] / b[0], 0};
    words rest = {0, 0};
    for (uint32_t bit = 0; bit < 64; bit++) {
        const bool overflows = rest[1] >> 31;
        rest = ek_long_shift_left(rest, 1);
        rest[0] |= a[1] >> 31;
        const bool fits = overflows | !ek_long_less(rest, b, false);
        rest = ek_long_subtract(rest, b & (0 - (uint32_t)fits));
        a = ek_long_shift_left(a, 1);
        a[0] |= fits;
    }
    return (b[0] | b[1]) == 0 ? b : a;
}

words ek_long_divide(words a, words b, bool is_signed) {
    if (!is_signed) return unsigned_quotient(a, b);
    const uint32_t a_sign = sign_word(a[1]), b_sign = sign_word(b[1]);
    return negated_if(a_sign ^ b_sign, unsigned_quotient(negated_if(a_sign, a), negated_if(b_sign, b)));
}

words ek_long_remainder(words a, words b, bool is_signed) {
    if ((a[1] | b[1]) == 0) return (words){a[0] % b[0], 0};
    return ek_long_subtract(a, ek_long_multiply(ek_long_divide(a, b, is_signed), b));
}

/* The leading 32 bits round as the whole number does, once their last stands for all that follow. */
static float unsigned_to_float(words a) {
    if (a[1] == 0) return (float)a[0];
    const uint32_t zeros = ek_leading_zeros(a[1]);
    const words leading = ek_long_shift_left(a, zeros);
    return (float)(leading[1] | (leading[0] != 0)) * ek_bits_to_f32((127 + 32 - zeros) << 23);
}

float ek_long_to_float(words a, bool is_signed) {
    if (!is_signed || a[1] == 0) return unsigned_to_float(a);
    if (a[1] == sign_word(a[0])) return (float)(int32_t)a[0];
    const float size = unsigned_to_float(negated_if(sign_word(a[1]), a));
    return a[1] >> 31 ? -size : size;
}

/* Truncates and clamps; NaN gives 0. */
words ek_long_from_float(float x, bool is_signed) {
    const uint32_t bits = ek_f32_to_bits(x), exponent = bits >> 23 & 255, sign = sign_word(bits);
    if ((bits & 0x7fffffff) > 0x7f800000 || exponent < 127 || (sign && !is_signed)) return (words){0, 0};
    if (exponent >= 127 + 64 - is_signed) return (words){~0u, ~0u >> is_signed} ^ sign;
    return negated_if(sign,
                      ek_long_shift_right((words){0, bits << 8 | 0x80000000}, 127 + 63 - exponent, false));
}
