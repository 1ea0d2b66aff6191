/* Two formats: one with default parameters and an encoder, and one with neither and an unusual block. */
#include <ek.h>

typedef struct {
    uint8_t codes[8];
} coded;

typedef struct {
    float levels[4];
} coded_params;

static void coded_defaults(coded_params *p) {
    for (int i = 0; i < 4; i++)
        p->levels[i] = (float)i - 1.5f;
}

static float coded_decode(const coded *b, uint32_t i, const coded_params *p) {
    return p->levels[ek_bits(b->codes, 2 * i, 2)];
}

static void coded_encode(const float *x, coded *b, const coded_params *p) {
    for (uint32_t i = 0; i < 32; i++) {
        uint32_t code = 0;
        for (uint32_t level = 1; level < 4; level++)
            if (x[i] >= p->levels[level]) code = level;
        ek_put_bits(b->codes, 2 * i, 2, code);
    }
}

EK_FORMAT_WITH_PARAMS(coded, coded_params, .values = 32, .decode = coded_decode, .encode = coded_encode,
                      .defaults = coded_defaults);

typedef struct {
    int8_t values[96];
} wide;

static float wide_decode(const wide *b, uint32_t i) {
    return (float)b->values[i];
}

EK_FORMAT(wide, .values = 96, .decode = wide_decode);
