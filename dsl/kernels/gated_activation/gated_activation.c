/* gated_activation: y = activation(gate) * up, element by element. */
#include "tile/plan.h"

enum { ELEMENT_LANES = 128 };

typedef enum { EK_SILU, EK_GELU, EK_GELU_TANH } activation_kind;

/* 1 / (1 + e^-x). It never takes the exponential of a positive number, which could overflow. */
static float logistic(float x) {
    const float small = expf(-fabsf(x));
    return (x < 0.0f ? small : 1.0f) / (1.0f + small);
}

/* Each activation is x times a step from 0 to 1. */
static float step_of(activation_kind activation, float x) {
    if (activation == EK_SILU) return logistic(x);
    if (activation == EK_GELU) return 0.5f + 0.5f * erff(x * (float)M_SQRT1_2);
    /* (1 + tanh z) / 2 is the logistic function of 2z. It is flat long before the cube would overflow. */
    const float near = fminf(fmaxf(x, -32.0f), 32.0f);
    return logistic((float)(2 * M_2_SQRTPI * M_SQRT1_2) * (near + 0.044715f * near * near * near));
}

EK_KERNEL gate_values(EK_CONST activation_kind activation, const float *gate, const float *up, float *y,
                      uint32_t n_values) {
    ek_workgroup(ELEMENT_LANES);
    const uint32_t i = folded_group_id() * ELEMENT_LANES + ek_local_id();
    if (i < n_values) y[i] = gate[i] * step_of(activation, gate[i]) * up[i];
}

EK_OPERATOR gated_activation(EK_CONST EK_DEFAULT(EK_SILU) activation_kind activation, const float *gate,
                             const float *up, float *y, ek_int n_values) {
    REQUIRE_AT_LEAST(n_values, 0);
    ek_extent(gate, 4 * n_values);
    ek_extent(up, 4 * n_values);
    ek_extent(y, 4 * n_values);
    folded_grid(ceil_div(n_values, ELEMENT_LANES));
    gate_values(activation, gate, up, y, (uint32_t)n_values);
}
