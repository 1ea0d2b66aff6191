/* y = silu(gate * x) * (up * x): an operator with no kernel of its own, whose plan calls three others. */
#include <kernels/gated_activation/gated_activation.c>
#include <kernels/mul_mv/mul_mv.c>

EK_OPERATOR gated_layer(EK_CONST const ek_format *format, const uint8_t *gate, const uint8_t *up,
                        const uint8_t *params, const float *x, float *y, ek_int n_rows, ek_int row_length) {
    ek_default_params(params, format);
    float *gated = ek_scratch(4 * n_rows), *raised = ek_scratch(4 * n_rows);
    mul_mv(format, EK_NATURAL, 1, EK_EXACT, gate, params, x, gated, n_rows, row_length, 1, EK_OMITTED,
           EK_OMITTED, EK_OMITTED, NO_BATCH);
    mul_mv(format, EK_NATURAL, 1, EK_EXACT, up, params, x, raised, n_rows, row_length, 1, EK_OMITTED,
           EK_OMITTED, EK_OMITTED, NO_BATCH);
    gated_activation(EK_SILU, gated, raised, y, n_rows);
}

EK_CASES(gated_layer, "n_rows=37 row_length=1024");
