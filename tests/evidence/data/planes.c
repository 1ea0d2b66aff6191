/* Codes in bit planes under sub-block scales: an honest encoder, and ones that misplace a plane or a scale.
 */
#include <ek.h>

typedef struct {
    ek_f16 unit;
    uint8_t units[2], planes[3][8];
} block;

/* For each plane, the bit of the code that goes there, 3 being none; for each group, where its scale goes. */
typedef struct {
    uint32_t bits[3], places[4];
} design;

static float decode(const block *b, uint32_t i) {
    const uint32_t code =
        ek_bits(b->planes[0], i, 1) | ek_bits(b->planes[1], i, 1) << 1 | ek_bits(b->planes[2], i, 1) << 2;
    return ek_f16_to_f32(b->unit) * (float)(ek_bits(b->units, i / 16 * 4, 4) + 1) * ((float)code - 3.5f);
}

static float step_for(const float *x, uint32_t count) {
    float peak = 1e-3f;
    for (uint32_t i = 0; i < count; i++)
        peak = fmaxf(peak, fabsf(x[i]));
    return peak / 4;
}

static void encode(const float *x, block *b, design how) {
    const float unit = step_for(x, 64) / 16;
    b->unit = ek_f32_to_f16(unit);
    for (uint32_t first = 0; first < 64; first += 16) {
        const float units = fmaxf(roundf(step_for(x + first, 16) / unit), 1);
        ek_put_bits(b->units, 4 * how.places[first / 16], 4, (uint32_t)units - 1);
        for (uint32_t i = first; i < first + 16; i++) {
            const uint32_t code = (uint32_t)fminf(fmaxf(x[i] / (unit * units) + 4, 0), 7);
            for (uint32_t plane = 0; plane < 3; plane++)
                ek_put_bits(b->planes[plane], i, 1, code >> how.bits[plane]);
        }
    }
}

#define PLANES(name, ...)                                                                                    \
    typedef block name;                                                                                      \
    static void name##_encode(const float *x, name *b) {                                                     \
        encode(x, b, (design){__VA_ARGS__});                                                                 \
    }                                                                                                        \
    EK_FORMAT(name, .values = 64, .decode = decode, .encode = name##_encode)

PLANES(good_planes, {0, 1, 2}, {0, 1, 2, 3});
PLANES(bad_plane_repeated, {0, 1, 1}, {0, 1, 2, 3});
PLANES(bad_no_low_plane, {3, 1, 2}, {0, 1, 2, 3});
PLANES(bad_no_middle_plane, {0, 3, 2}, {0, 1, 2, 3});
PLANES(bad_no_high_plane, {0, 1, 3}, {0, 1, 2, 3});
PLANES(bad_low_planes_swapped, {1, 0, 2}, {0, 1, 2, 3});
PLANES(bad_high_planes_swapped, {0, 2, 1}, {0, 1, 2, 3});
PLANES(bad_scales_swapped, {0, 1, 2}, {1, 0, 3, 2});
PLANES(bad_scales_reversed, {0, 1, 2}, {3, 2, 1, 0});
PLANES(bad_scales_overwritten, {0, 1, 2}, {0, 0, 0, 0});
