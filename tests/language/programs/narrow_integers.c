/* Integers of 8 and 16 bits, bool and enums: promotion, truncation and updates in place. */
#define NAME narrow_integers
#include "serial.h"

typedef enum { BELOW = -2, LEVEL, ABOVE = 5 } height;

static int8_t halve(int8_t x) {
    return (int8_t)(x >> 1);
}

static void program(const uint32_t *in, uint32_t *out) {
    const uint32_t a = awkward_word(in[0]), b = awkward_word(in[1]);
    uint8_t byte = (uint8_t)a;
    int8_t tiny = (int8_t)b;
    uint16_t half = (uint16_t)a;
    int16_t small = (int16_t)b;
    *out++ = (uint32_t)(byte - tiny);
    *out++ = (uint32_t)(~byte >> 4);
    *out++ = (uint32_t)(small * tiny);
    *out++ = (uint32_t)(small / (byte + 1));
    *out++ = (half > small) + 2 * (byte == tiny) + 4 * (a > (uint32_t)tiny);
    *out++ = (uint16_t)tiny + (uint32_t)(int8_t)half;
    *out++ = (uint32_t)halve((int8_t)a);
    *out++ = byte++;
    *out++ = ++byte;
    *out++ = (uint32_t)tiny--;
    *out++ = (uint32_t)--tiny;
    *out++ = byte += 200;
    *out++ = byte <<= 3;
    *out++ = (uint32_t)(tiny >>= 1);
    *out++ = (uint32_t)(tiny /= 3u);
    *out++ = (uint32_t)(small %= -5);
    *out++ = half -= b;
    *out++ = half *= 0.5f;
    *out++ = (uint32_t)(tiny = (int8_t)(half = (uint16_t)b));

    bool flag = a & 0x100;
    *out++ = flag + flag;
    flag ^= 2;
    *out++ = flag;
    const float fraction = small_float(in[2]) * 0.0078125f;
    flag = fraction;
    *out++ = (uint32_t)-flag;
    flag &= b;
    *out++ = flag;

    const height h = a % 3 == 0 ? BELOW : a % 3 == 1 ? LEVEL : ABOVE;
    *out++ = (uint32_t)(h / 2 + (h < 0));
}
