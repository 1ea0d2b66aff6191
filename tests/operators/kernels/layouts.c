/* Formats whose codes lie in ways that no built-in one's do, for the runs and slices of the GPU schedules. */
#include <ek.h>

/* Twin runs at odd addresses: two groups in the nibbles of the same bytes. */
typedef struct {
    uint8_t gains[3];
    uint8_t codes[16];
} odd_twins;

static float odd_twins_decode(const odd_twins *b, uint32_t i) {
    const uint32_t group = i / 16;
    return (float)b->gains[group] * ((float)ek_bits(b->codes, 8 * (i % 16) + 4 * group, 4) - 7.5f);
}

EK_FORMAT(odd_twins, .values = 32, .decode = odd_twins_decode);

/* Four groups to a byte, with levels from a table, and three such stretches to a block. */
typedef struct {
    ek_f16 scales[12];
    uint8_t codes[48];
} planes;

static const float planes_levels[4] = {-1.5f, -0.25f, 0.5f, 1.25f};

static float planes_decode(const planes *b, uint32_t i) {
    const uint32_t code = ek_bits(b->codes, 8 * (16 * (i / 64) + i % 16) + 2 * (i / 16 % 4), 2);
    return ek_f16_to_f32(b->scales[i / 16]) * planes_levels[code];
}

EK_FORMAT(planes, .values = 192, .decode = planes_decode);

/* Codes in two pieces that join a byte at a time, with a minimum. */
typedef struct {
    ek_f16 scales[8], minimum;
    uint8_t high[16], low[64];
} pieces;

static float pieces_decode(const pieces *b, uint32_t i) {
    const uint32_t group = i / 16;
    const uint32_t low = ek_bits(b->low, 8 * (16 * (group / 2) + i % 16) + 4 * (group % 2), 4);
    const uint32_t high = ek_bits(b->high, 8 * (i % 16) + group, 1);
    return ek_f16_to_f32(b->scales[group]) * (float)(low | high << 4) + ek_f16_to_f32(b->minimum);
}

EK_FORMAT(pieces, .values = 128, .decode = pieces_decode);

/* More runs in a block than a team has lanes, and runs that are not stretches of values. */
typedef struct {
    ek_f16 scales[37];
    int8_t codes[37][8];
} combed;

static float combed_decode(const combed *b, uint32_t i) {
    const uint32_t group = i % 37, place = i / 37;
    return ek_f16_to_f32(b->scales[group]) * (float)b->codes[group][place];
}

EK_FORMAT(combed, .values = 296, .decode = combed_decode);

/* Five digits to a byte: a block that is no multiple of a vector. */
typedef struct {
    uint8_t digits;
} ternary;

static float ternary_decode(const ternary *b, uint32_t i) {
    static const uint32_t powers[5] = {1, 3, 9, 27, 81};
    return (float)(b->digits / powers[i] % 3) - 1.0f;
}

EK_FORMAT(ternary, .values = 5, .decode = ternary_decode);
