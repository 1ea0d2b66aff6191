/* 32-bit arithmetic, with the corners that C leaves open. */
#define NAME integers
#include "serial.h"

#include <stdlib.h>

static void program(const uint32_t *in, uint32_t *out) {
    const uint32_t a = awkward_word(in[0]), b = awkward_word(in[1]);
    const int32_t x = (int32_t)a, y = (int32_t)b;
    *out++ = DEFINED_AS((uint32_t)(x + y), a + b);
    *out++ = DEFINED_AS((uint32_t)(x - y), a - b);
    *out++ = DEFINED_AS((uint32_t)(x * y), a * b);
    *out++ = DEFINED_AS((uint32_t)-x, 0 - a);
    *out++ = DEFINED_AS(x + 1 > x, x != INT32_MAX);
    *out++ = DEFINED_AS(a / b, b ? a / b : 0);
    *out++ = DEFINED_AS(a % b, b ? a % b : a);
    *out++ = (uint32_t)DEFINED_AS(x / y, y ? (int64_t)x / y : 0);
    *out++ = (uint32_t)DEFINED_AS(x % y, y ? (int64_t)x % y : x);
    *out++ = DEFINED_AS(a << b, a << b % 32);
    *out++ = DEFINED_AS(a >> b, a >> b % 32);
    *out++ = (uint32_t)DEFINED_AS(x >> y, x >> b % 32);
    *out++ = DEFINED_AS((uint32_t)abs(x), x < 0 ? 0 - a : a);

    /* Constant operands, which invite rewriting. */
    *out++ = (uint32_t)(x / 8);
    *out++ = (uint32_t)(x % 8);
    *out++ = (uint32_t)(x / -7);
    *out++ = (uint32_t)(x % -7);
    *out++ = a * 12 / 4;
    *out++ = a * 6 % 3;
    *out++ = (a * 8 + 5) / 8;
    *out++ = (a + 4) % 12;
    *out++ = (a % 16 * 4 + b % 4) / 4;
    *out++ = a << 9 >> 13;
    *out++ = a >> 9 << 13;
    *out++ = (uint32_t)((int32_t)(a << 20) >> 25);
    *out++ = a >> 20 >> 20;
    *out++ = (a & 0xff0) >> 4 | (b & 0xf) << 8;
    *out++ = (a | 0x80000000) / 0x80000001;
    *out++ = (a ^ b) - (a & ~b) + (a | b);

    *out++ = (a < b) | (a <= b) << 1 | (a > b) << 2 | (a >= b) << 3 | (a == b) << 4 | (a != b) << 5;
    *out++ = (x < y) | (x <= y) << 1 | (x > y) << 2 | (x >= y) << 3 | (x < 0) << 4 | (a - 1 < 7) << 5;
    *out++ = (a % 8 < 8) + 2 * (a % 8 - 1 < 8) + 4 * ((x & 7) - 8 < 0) + 8 * (a + 1 < a);
    *out++ = !a + 2 * !!b + 4 * (a && b) + 8 * (a || b);
    *out++ = ek_count_ones(a) | ek_leading_zeros(a) << 8;
    *out++ = a ? (uint32_t)(__builtin_ctz(a) + __builtin_clz(a) * 64 + __builtin_popcount(a) * 4096) : 0;
    *out++ = a << b % 32 | a >> (32 - b % 32) % 32;
    *out++ = (uint32_t)(sizeof(float) * a + b);
    *out++ = __builtin_expect(a > 5, 0) ? 'a' : '\xff';
}
