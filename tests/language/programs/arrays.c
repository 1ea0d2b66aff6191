/* Private arrays and constant tables, at known and run-time indices. */
#define NAME arrays
#include "serial.h"

typedef struct {
    uint8_t shift;
    int16_t offsets[2];
    float scale;
} step;

static const step steps[3] = {{1, {-5, 6}, 0.5f}, [2] = {.offsets[1] = -300, 2.0f}};
static const int8_t signs[2][3] = {{1, -1, -128}, {127}};
static const char digits[] = "0123456789\xe9\n";

#define FOUR(x) x, (x) * 3 + 1, (x) ^ 0x55aa, (x) * 0x01010101u
#define SIXTEEN(x) FOUR(x), FOUR((x) + 17), FOUR((x) * 5), FOUR((x) + 900)
#define MANY(x) SIXTEEN(x), SIXTEEN((x) + 3), SIXTEEN((x) * 7), SIXTEEN((x) + 77), SIXTEEN((x) * 11)
static const uint32_t large[2000] = {MANY(1u), [900] = MANY(2u), [1920] = MANY(3u)};

static void sort(uint16_t *values, uint32_t n) {
    for (uint32_t i = 1; i < n; i++) {
        const uint16_t moved = values[i];
        uint32_t j = i;
        for (; j > 0 && values[j - 1] > moved; j--)
            values[j] = values[j - 1];
        values[j] = moved;
    }
}

static void program(const uint32_t *in, uint32_t *out) {
    const step *s = &steps[in[0] % 3];
    *out++ = (uint32_t)s->offsets[in[1] % 2] << s->shift;
    *out++ = value_bits(s->scale);
    *out++ = (uint32_t)signs[in[2] % 2][in[3] % 3];
    *out++ = (uint8_t)digits[in[4] % sizeof digits] + (uint32_t)"abc"[in[4] % 4];
    *out++ = large[in[5] % 2000] + large[in[5] % 80];
    *out++ = (const uint32_t[]){10, 20, in[6]}[in[7] % 3];

    *out++ = (uint32_t)"\0\1\0\3"[in[0] % 4];
#pragma GCC diagnostic ignored "-Woverride-init"
    const uint32_t replaced[2][2] = {[0][1] = 5, [1][0] = 6, [0] = {in[1]}};
    *out++ = replaced[0][1] + replaced[1][0];

    uint16_t values[INPUTS];
    for (uint32_t i = 0; i < INPUTS; i++)
        values[i] = (uint16_t)in[i];
    sort(values, INPUTS);
    for (uint32_t i = 0; i < INPUTS; i++)
        *out++ = values[i];

    /* Each trip starts from the initializer again. */
    for (uint32_t trip = 0; trip < in[0] % 3 + 1; trip++) {
        uint8_t counts[3][5] = {[1] = {7, 8}};
        for (uint32_t i = trip; i < INPUTS; i++)
            counts[in[i] % 3][in[i] % 5] += 100;
        *out++ = counts[1][0] + counts[1][1] * 256u + counts[in[1] % 3][4] * 65536u;
    }

    uint32_t squares[6];
    EK_UNROLL for (uint32_t i = 0; i < 6; i++) {
        squares[i] = i * i;
    }
    *out++ = squares[in[2] % 6];
    squares[3] = 1;
    *out++ = squares[in[2] % 6];

    /* Long enough to be cleared and copied by loops. */
    struct {
        uint16_t values[130];
    } first = {{[129] = 4}}, second;
    first.values[in[0] % 130] = 5;
    second = first;
    *out++ = second.values[in[1] % 130] + second.values[in[0] % 130] * 8u + second.values[129] * 64u;

    float weights[4] = {0};
    bool seen[4] = {false};
    weights[in[3] % 4] = small_float(in[4]);
    seen[in[5] % 4] = true;
    *out++ = value_bits(weights[1] + weights[in[6] % 4]) + seen[in[7] % 4];
}
