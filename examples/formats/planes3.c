/* planes3: 3-bit codes in two bit planes, with a 4-bit scale for each 16 values. 3.5 bits per value.
 *
 * decode joins the planes and multiplies the two scales in the plain way. That is enough for the fast path:
 * `ekgen explain planes3.c` shows where it found each bit. */
#include <ek.h>

enum { VALUES = 64, GROUP = 16, GROUPS = VALUES / GROUP, MAX_UNITS = 16 };

typedef struct {
    ek_f16 unit;               /* every group's step is a multiple of this */
    uint8_t units[GROUPS / 2]; /* 4 bits for each group: that multiple, less 1 */
    uint8_t low[VALUES / 4];   /* bits 0 and 1 of each code */
    uint8_t high[VALUES / 8];  /* bit 2 */
} planes3;

static float decode(const planes3 *block, uint32_t i) {
    const uint32_t code = ek_bits(block->low, 2 * i, 2) | ek_bits(block->high, i, 1) << 2;
    const uint32_t units = ek_bits(block->units, 4 * (i / GROUP), 4) + 1;
    return ek_f16_to_f32(block->unit) * (float)units * ((float)code - 3.5f);
}

/* The step at which eight equal bins, four on each side of zero, just cover n values. */
static float step_for(const float *x, uint32_t n) {
    float peak = 0.0f;
    for (uint32_t i = 0; i < n; i++)
        peak = fmaxf(peak, fabsf(x[i]));
    return peak / 4.0f;
}

static float clamp(float x, float least, float most) {
    return fminf(fmaxf(x, least), most);
}

static void encode(const float *x, planes3 *block) {
    block->unit = ek_f32_to_f16(step_for(x, VALUES) / MAX_UNITS);
    const float unit = ek_f16_to_f32(block->unit); /* rounded, as decode will see it */
    if (unit == 0.0f) return;
    for (uint32_t group = 0; group < GROUPS; group++) {
        const uint32_t first = GROUP * group;
        const float units = clamp(roundf(step_for(x + first, GROUP) / unit), 1.0f, MAX_UNITS);
        ek_put_bits(block->units, 4 * group, 4, (uint32_t)units - 1);
        for (uint32_t i = first; i < first + GROUP; i++) {
            const uint32_t code = (uint32_t)clamp(x[i] / (unit * units) + 4.0f, 0.0f, 7.0f);
            ek_put_bits(block->low, 2 * i, 2, code & 3);
            ek_put_bits(block->high, i, 1, code >> 2);
        }
    }
}

EK_FORMAT(planes3, .values = VALUES, .decode = decode, .encode = encode);
