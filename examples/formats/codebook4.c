/* codebook4: 4-bit indices into 16 levels that arrive at run time. 4.5 bits per value.
 *
 * A block is divided by its peak, the signed value of largest magnitude, so levels belong in [-1, 1], in any
 * order. The defaults were fitted to normal values by Lloyd's algorithm. To try 16 floats of your own:
 *
 *     ekgen eval --params codebook4=levels.npy codebook4.c
 */
#include <ek.h>

enum { VALUES = 32, LEVELS = 16 };

typedef struct {
    ek_f16 peak;
    uint8_t codes[VALUES / 2];
} codebook4;

typedef struct {
    float levels[LEVELS];
} codebook;

static float decode(const codebook4 *block, uint32_t i, const codebook *book) {
    return ek_f16_to_f32(block->peak) * book->levels[ek_bits(block->codes, 4 * i, 4)];
}

static uint32_t nearest(float x, const codebook *book) {
    uint32_t best = 0;
    for (uint32_t code = 1; code < LEVELS; code++)
        if (fabsf(x - book->levels[code]) < fabsf(x - book->levels[best])) best = code;
    return best;
}

static void encode(const float *x, codebook4 *block, const codebook *book) {
    float peak = 0.0f;
    for (uint32_t i = 0; i < VALUES; i++)
        if (fabsf(x[i]) > fabsf(peak)) peak = x[i];
    if (peak == 0.0f) return;
    block->peak = ek_f32_to_f16(peak);
    for (uint32_t i = 0; i < VALUES; i++)
        ek_put_bits(block->codes, 4 * i, 4, nearest(x[i] / peak, book));
}

/* Runs on the host. Kernels get its result when the caller binds no codebook. */
static void defaults(codebook *book) {
    *book = (codebook){{-0.876f, -0.697f, -0.552f, -0.428f, -0.317f, -0.214f, -0.117f, -0.022f, 0.073f,
                        0.169f, 0.269f, 0.375f, 0.492f, 0.623f, 0.782f, 0.986f}};
}

EK_FORMAT_WITH_PARAMS(codebook4, codebook, .values = VALUES, .decode = decode, .encode = encode,
                      .defaults = defaults);
