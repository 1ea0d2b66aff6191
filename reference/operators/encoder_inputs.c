/* Makes inputs for an encoder, some of them by searching the native one for its decision boundaries. */
#include "reference/operators/encoder_inputs.h"

#include "dsl/ek.h"

#include <math.h>

enum { INPUT_NORMAL, INPUT_TINY, INPUT_HUGE, INPUT_GRID, INPUT_SPECIAL, INPUT_BOUNDARY, INPUT_MIDPOINTS };

encoder_inputs encoder_inputs_start(generator *g, ek_basis basis) {
    return (encoder_inputs){
        g, basis, recipe_choice(&g->words, "data", "normal|tiny|huge|grid|special|boundary|midpoints"), 0};
}

/* Multiples of a half, under a peak that makes the usual scales exactly 1: many values are exact ties. */
static void fill_grid(random_source *random, float *values, int64_t count) {
    static const int peaks[] = {127, 8, 16, 7, 15, 6, 31, 4096};
    const int peak = RANDOM_PICK(random, peaks);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(random_below(random, 4 * peak + 1) - 2 * peak) / 2;
    for (int64_t i = random_below(random, count < 32 ? 1 : 32); count > 1 && i < count; i += 32)
        values[i] = (float)(random_below(random, 2) ? peak : -peak);
}

static void fill_special(random_source *random, int64_t which, float *values, int64_t count) {
    const int64_t chosen = random_below(random, count);
    const float level = (float)random_normal(random);
    for (int64_t i = 0; i < count; i++) {
        const float choices[] = {
            0,                                              /* a block of zeros */
            level,                                          /* a constant one */
            i == chosen ? level : 0,                        /* one value */
            i == count - 1 ? level : 0,                     /* the last one */
            i == chosen ? 1000 * level : values[i],         /* an outlier */
            i % 2 ? level : -level,                         /* peaks that tie */
            fabsf(values[i]) + 1,                           /* nothing near zero */
            i == chosen ? nextafterf(4, 0) : values[i] / 2, /* a peak just below a power of two */
        };
        values[i] = choices[which % (int64_t)COUNT_OF(choices)];
    }
}

/* Each value lies halfway between two binary16 numbers, or one float from there. */
static void move_to_midpoints(random_source *random, float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        values[i] = ek_bits_to_f32((ek_f32_to_bits(values[i]) & ~0x1fffu) + 0xfff +
                                   (uint32_t)random_below(random, 3));
}

/* Moves one value by bisection until the next float up or down would change a byte of the encoding. */
static void move_to_boundary(encoder_inputs *inputs, const void *params, float *values, int64_t count) {
    generator *g = inputs->generator;
    const native_format *format = g->subject->format;
    const int64_t bytes = format_row_bytes(format, format->encode_span);
    uint8_t *before = arena_alloc(g->trial->memory, 2 * (size_t)bytes), *after = before + bytes;
    float *moved = &values[random_below(&g->random, count)];
    float near = *moved, far = near > 0 ? near - 1.3f : near + 1.3f;
    format_encode(format, params, inputs->basis, values, format->encode_span, before);
    *moved = far;
    format_encode(format, params, inputs->basis, values, format->encode_span, after);

    int64_t watched = -1, changed = 0;
    for (int64_t i = 0; i < bytes; i++)
        if (before[i] != after[i] && random_below(&g->random, ++changed) == 0) watched = i;
    for (int step = 0; watched >= 0 && step < 40 && nextafterf(near, far) != far; step++) {
        *moved = (near + far) / 2;
        format_encode(format, params, inputs->basis, values, format->encode_span, after);
        *(after[watched] == before[watched] ? &near : &far) = *moved;
    }
    *moved = random_below(&g->random, 2) ? near : far;
}

void encoder_inputs_fill(encoder_inputs *inputs, const void *params, float *row, int64_t length) {
    random_source *random = &inputs->generator->random;
    const native_format *format = inputs->generator->subject->format;
    const int64_t count = format_length_in(format, inputs->basis, format->encode_span);
    for (int64_t done = 0; done < length; done += format->encode_span, row += count, inputs->made++) {
        double deviation = 1;
        if (inputs->kind == INPUT_TINY) deviation = exp2(-10 - 18 * random_uniform(random));
        if (inputs->kind == INPUT_HUGE) deviation = exp2(8 + 16 * random_uniform(random));
        random_normals(random, row, (size_t)count, deviation);
        if (inputs->kind == INPUT_GRID) fill_grid(random, row, count);
        if (inputs->kind == INPUT_SPECIAL) fill_special(random, inputs->made, row, count);
        if (inputs->kind == INPUT_MIDPOINTS) move_to_midpoints(random, row, count);
        if (inputs->kind == INPUT_BOUNDARY) move_to_boundary(inputs, params, row, count);
    }
}
