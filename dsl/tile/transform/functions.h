/* Functions of one value, which are activations and their like, and of two. */
#ifndef EK_TILE_TRANSFORM_FUNCTIONS_H
#define EK_TILE_TRANSFORM_FUNCTIONS_H

#include "tile/common.h"

typedef enum {
    EK_IDENTITY,
    EK_SILU,
    EK_GELU,
    EK_GELU_TANH,
    EK_GELU_QUICK,
    EK_RELU,
    EK_ELU,
    EK_SIGMOID,
    EK_TANH,
    EK_SOFTPLUS,
    EK_EXP,
    EK_LOG,
    EK_SQRT,
    EK_SQUARE,
    EK_ABS,
    EK_SIN,
    EK_COS,
    EK_FLOOR,
    EK_CEIL,
    /* These take the parameters alpha and beta. */
    EK_AFFINE,        /* alpha * x + beta */
    EK_CLAMP,         /* x, but from alpha to beta */
    EK_CONSTANT,      /* alpha */
    EK_LIMITED_SWISH, /* z * sigmoid(alpha * z), where z is x, but at most beta */
} value_function;

/* 1 / (1 + e^-x). It never takes the exponential of a positive number, which could overflow. */
static inline float logistic(float x) {
    const float small = expf(-fabsf(x));
    return (x < 0.0f ? small : 1.0f) / (1.0f + small);
}

/* Unlike fminf and fmaxf, this keeps a NaN. */
static inline float clamped(float x, float low, float high) {
    return x < low ? low : x > high ? high : x;
}

/* (1 + tanh z) / 2 is the logistic function of 2z. It is flat long before the cube would overflow. */
static inline float gelu_tanh_step(float x) {
    const float near = clamped(x, -32.0f, 32.0f);
    return logistic((float)(2 * M_2_SQRTPI * M_SQRT1_2) * (near + 0.044715f * near * near * near));
}

static inline float function_value(value_function function, float x, float alpha, float beta) {
    switch (function) {
    case EK_IDENTITY: break;
    case EK_SILU: return x * logistic(x);
    case EK_GELU: return x * (0.5f + 0.5f * erff(x * (float)M_SQRT1_2));
    case EK_GELU_TANH: return x * gelu_tanh_step(x);
    case EK_GELU_QUICK: return x * logistic(1.702f * x);
    case EK_RELU: return x < 0.0f ? 0.0f : x;
    case EK_ELU: return x < 0.0f ? expm1f(x) : x;
    case EK_SIGMOID: return logistic(x);
    case EK_TANH: return tanhf(x);
    case EK_SOFTPLUS: return (x < 0.0f ? 0.0f : x) + log1pf(expf(-fabsf(x)));
    case EK_EXP: return expf(x);
    case EK_LOG: return logf(x);
    case EK_SQRT: return sqrtf(x);
    case EK_SQUARE: return x * x;
    case EK_ABS: return fabsf(x);
    case EK_SIN: return sinf(x);
    case EK_COS: return cosf(x);
    case EK_FLOOR: return floorf(x);
    case EK_CEIL: return ceilf(x);
    case EK_AFFINE: return alpha * x + beta;
    case EK_CLAMP: return clamped(x, alpha, beta);
    case EK_CONSTANT: return alpha;
    case EK_LIMITED_SWISH: return (x > beta ? beta : x) * logistic(alpha * (x > beta ? beta : x));
    }
    return x;
}

/* ALiBi's slope for a head: the factor for its mask entries. */
static inline float alibi_slope(float max_bias, uint32_t head, uint32_t n_heads) {
    const uint32_t n = 1u << log2_u32(n_heads);
    const float steps = head < n ? (float)(head + 1) : (float)(head - n) + 0.5f;
    return ek_native_exp2(-max_bias * steps / (float)n);
}

typedef enum {
    EK_FIRST,
    EK_SECOND,
    EK_ADD,
    EK_SUBTRACT,
    EK_MULTIPLY,
    EK_DIVIDE,
    EK_LIMITED_GATE, /* multiplies by 1 + b, with b kept within ±beta */
} value_combination;

static inline float combined(value_combination combine, float a, float b, float beta) {
    switch (combine) {
    case EK_FIRST: break;
    case EK_SECOND: return b;
    case EK_ADD: return a + b;
    case EK_SUBTRACT: return a - b;
    case EK_MULTIPLY: return a * b;
    case EK_DIVIDE: return a / b;
    case EK_LIMITED_GATE: return a * (1.0f + clamped(b, -beta, beta));
    }
    return a;
}

#endif
