/* Formats whose checkpoints keep codes, scales and zero points in arrays of their own. `from_planes` gathers
 * those into blocks once, and every operator then runs on the blocks. */
#include <ek.h>

/* ---- 4-bit integers in groups of 128. The planes are the tensors qweight, scales and qzeros. */

typedef struct {
    uint32_t codes[16];
    ek_f16 scale;
    uint16_t zero;
} int4_group;

static float int4_value(const int4_group *b, uint32_t i, int zero) {
    return ek_f16_to_f32(b->scale) * (float)((int)(b->codes[i / 8] >> i % 8 * 4 & 15) - zero);
}

/* GPTQ, without act-order. It packs codes along a row and zero points along a column, and stores those
 * less 1. */
typedef int4_group gptq4;

static float gptq4_decode(const gptq4 *b, uint32_t i) {
    return int4_value(b, i, (b->zero & 15) + 1);
}

EK_FORMAT(gptq4, .values = 128, .decode = gptq4_decode,
          .planes = {EK_PLANE(gptq4, codes, .bits = 32, .transposed = 1),
                     EK_PLANE(gptq4, scale, .transposed = 1),
                     EK_PLANE(gptq4, zero, .bits = 4, .count = 1, .transposed = 1)});

/* AWQ packs both along a column, the even rows of each eight first. */
typedef int4_group awq4;

static float awq4_decode(const awq4 *b, uint32_t i) {
    return int4_value(b, i, b->zero & 15);
}

EK_FORMAT(awq4, .values = 128, .decode = awq4_decode,
          .planes = {EK_PLANE(awq4, codes, .bits = 4, .transposed = 1, .order = 0x73625140),
                     EK_PLANE(awq4, scale, .transposed = 1),
                     EK_PLANE(awq4, zero, .bits = 4, .count = 1, .transposed = 1, .order = 0x73625140)});

/* ---- fp8 with a scale for each row, or for each token of a head of 128. Each of a row's blocks has a copy
 * of it. */

typedef struct {
    float scale;
    ek_e4m3 codes[128];
} fp8_rows;

static float fp8_rows_decode(const fp8_rows *b, uint32_t i) {
    return b->scale * ek_e4m3_to_f32(b->codes[i]);
}

static void fp8_rows_encode(const float *x, fp8_rows *b) {
    float peak = 0x1p-60f;
    for (uint32_t i = 0; i < 128; i++)
        peak = fmaxf(peak, fabsf(x[i]));
    b->scale = peak / 448.0f;
    for (uint32_t i = 0; i < 128; i++)
        b->codes[i] = ek_f32_to_e4m3(x[i] / b->scale);
}

EK_FORMAT(fp8_rows, .values = 128, .decode = fp8_rows_decode, .encode = fp8_rows_encode,
          .planes = {EK_PLANE(fp8_rows, codes, .bits = 8), EK_PLANE(fp8_rows, scale, .scope = EK_EACH_ROW)});
