/* gated_activation: y = activation(gate) * up, element by element. */
#include "kernels/elementwise/elementwise.c"

EK_OPERATOR gated_activation(EK_CONST EK_DEFAULT(EK_SILU) value_function activation, const float *gate,
                             const float *up, float *y, ek_int n_values) {
    ek_require(activation == EK_SILU || activation == EK_GELU || activation == EK_GELU_TANH,
               "activation must be silu, gelu or gelu_tanh; elementwise has the other functions");
    REQUIRE_AT_LEAST(n_values, 0);
    elementwise_rows(activation, EK_MULTIPLY, gate, up, y, n_values, 1, EK_OMITTED);
}
