/* What a layer does with its products:
 *
 *     y = activation(product + bias) * (the product of `up` + up_bias) + residual
 *
 * Everything but the first product is optional. */
#ifndef EK_TILE_TRANSFORM_EPILOGUE_H
#define EK_TILE_TRANSFORM_EPILOGUE_H

#include "tile/load/sixteens.h"
#include "tile/transform/functions.h"

enum { HAS_BIAS = 1, HAS_UP_BIAS = 2, HAS_RESIDUAL = 4, ACCUMULATES = 8 /* y is its own residual */ };

typedef struct {
    uint32_t flags;
    float alpha, beta; /* the activation's parameters */
} epilogue_rules;

#define EPILOGUE_PARAMETERS const float *bias, const float *up_bias, const float *residual, float *y
#define EPILOGUE_ARGUMENTS bias, up_bias, residual, y

typedef struct {
    value_function activation;
    const epilogue_rules *rules;
    bool gated;
    const float *bias, *up_bias, *residual;
    float *y;
} epilogue;

static inline ek_f32x2 epilogue_biases(const epilogue *e, uint32_t at) {
    return (ek_f32x2){e->rules->flags & HAS_BIAS ? e->bias[at] : EMPTY_SUM,
                      e->gated && e->rules->flags & HAS_UP_BIAS ? e->up_bias[at] : EMPTY_SUM};
}

static inline float epilogue_residual(const epilogue *e, uint32_t at) {
    return e->rules->flags & HAS_RESIDUAL  ? e->residual[at]
           : e->rules->flags & ACCUMULATES ? e->y[at]
                                           : EMPTY_SUM;
}

/* `sums` are the two products with their biases. The limited activation comes with a limited gate. */
static inline float epilogue_value(const epilogue *e, ek_f32x2 sums) {
    const float activated = function_value(e->activation, sums[0], e->rules->alpha, e->rules->beta);
    if (!e->gated) return activated;
    return combined(e->activation == EK_LIMITED_SWISH ? EK_LIMITED_GATE : EK_MULTIPLY, activated, sums[1],
                    e->rules->beta);
}

/* All of it on a CPU, for up to sixteen rows. The products of `up` are `apart` further on. */
static inline void epilogue_sixteen(const epilogue *e, const float *products, uint32_t apart,
                                    uint32_t bias_at, uint32_t y_at, uint32_t count) {
    const uint32_t flags = e->rules->flags;
    ek_f32x16 sums = load_some(products, count), ups = {0}, values = {0};
    if (e->gated) ups = load_some(products + apart, count);
    if (flags & HAS_BIAS) sums += load_some(e->bias + bias_at, count);
    if (e->gated && flags & HAS_UP_BIAS) ups += load_some(e->up_bias + bias_at, count);
    EK_UNROLL for (uint32_t i = 0; i < WIDE; i++) {
        values[i] = epilogue_value(e, (ek_f32x2){sums[i], ups[i]});
    }
    values = ek_packed(values);
    if (flags & HAS_RESIDUAL)
        values += load_some(e->residual + y_at, count);
    else if (flags & ACCUMULATES)
        values += load_some(e->y + y_at, count);
    store_some(e->y + y_at, count, values);
}

#endif
