/* Plans: grids on three axes, scalars of each type, optional arguments, scratch, and launches that depend on
 * arguments. Some names here are keywords in a target's language. */
#include "inputs.h"

typedef enum { ADD, MULTIPLY } operation;

EK_KERNEL place(float *output, float scale, int32_t shift, uint8_t sample, bool flat) {
    const uint32_t x = ek_group_id(0), y = ek_group_id(1), z = ek_group_id(2);
    const uint32_t class = (z * ek_group_count(1) + y) * ek_group_count(0) + x;
    const int32_t vec4 = (int32_t)(x + 10 * y + 100 * z + 1000 * ek_group_count(2)) + shift / 2 + sample;
    output[class] = flat ? scale : scale * (float)vec4;
}

EK_KERNEL combine(EK_CONST operation how, const float *input, float *output, float uniform) {
    const uint32_t threadIdx = ek_group_id(0);
    const float größe = input[threadIdx];
    output[threadIdx] = how == ADD ? größe + uniform : größe * uniform;
}

EK_OPERATOR plans(EK_CONST EK_DEFAULT(MULTIPLY) operation how, float *out, ek_int x, ek_int y, ek_int z,
                  float scale, ek_int shift) {
    const ek_int n = x * y * z;
    ek_extent(out, 4 * n);
    float *first = ek_scratch(4 * n), *second = ek_scratch(4 * n + 12);
    ek_grid(x, y, z);
    place(first, scale, (int32_t)ek_or_default(shift, 0), 200, z == 1);
    ek_grid(n, 1, 1);
    if (y > x) {
        combine(ADD, first, second + 3, 0.5f);
        combine(how, second + 3, out, 3.0f);
    } else {
        combine(how, first, out, scale);
    }
}

EK_CASES(plans, "x=3 y=4 z=5 scale=0.25 shift=-7", "x=7 y=2 z=2 scale=-2", "x=1 y=1 z=1 scale=8",
         "x=2 y=0 z=2 scale=1");

#ifndef EK_COMPILER
void plans_reference(float *out, ek_int x, ek_int y, ek_int z, float scale, ek_int shift) {
    for (ek_int i = 0; i < x * y * z; i++) {
        const ek_int place = i % x + 10 * (i / x % y) + 100 * (i / x / y) + 1000 * z + shift / 2 + 200;
        const float value = z == 1 ? scale : scale * (float)place;
        out[i] = y > x ? (value + 0.5f) * 3 : value * scale;
    }
}
#endif
