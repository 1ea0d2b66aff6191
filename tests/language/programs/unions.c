/* Unions and memcpy: the same bytes seen as several types. */
#define NAME unions
#include "serial.h"

typedef union {
    uint32_t word;
    float real;
    int16_t halves[2];
    uint8_t bytes[4];
    struct {
        uint8_t low, middle;
        uint16_t high;
    };
} view;

static view negated(view v) {
    v.real = -v.real;
    return v;
}

static void program(const uint32_t *in, uint32_t *out) {
    view v = {in[0]};
    *out++ = v.bytes[1] + (uint32_t)v.halves[1];
    *out++ = v.bytes[in[1] % 4];
    v.middle = (uint8_t)in[2];
    if (in[3] % 2) v.high ^= 0x8001;
    *out++ = v.word;
    *out++ = negated((view){.real = small_float(in[4]) + 0.125f}).high;

    view w = {.bytes = {1, [3] = 4}};
    for (uint32_t i = 0; i < in[5] % 4; i++)
        w.halves[0] = (int16_t)(w.halves[0] * 3 + w.bytes[3]++);
    *out++ = w.word;

    uint16_t pair[2];
    memcpy(pair, &in[6], sizeof pair);
    *out++ = pair[0] * 3u + pair[1];
    uint32_t word = 0xaabbccdd;
    memcpy(&word, (const uint8_t *)in + in[7] % 29, 3);
    *out++ = word;
    memset((uint8_t *)&word + 1, (int)in[7], 2);
    *out++ = word;
    memcpy((uint8_t *)out + in[6] % 4, (const uint8_t *)in + 5, 11);
    memset((uint8_t *)(out + 4) + in[5] % 4, 0x5a, 6);
}
