/* Exits with 0 if the generated entries for q5_1 do what ggml's own do. */
#include "ggml_q5_1.h"

#include <ggml-cpu.h>
#include <math.h>
#include <string.h>

enum { COUNT = 5 * 1024 + 32 };

static const struct ggml_type_traits ours = EK_TRAITS_q5_1;
static const struct ggml_type_traits_cpu ours_on_cpu = EK_CPU_TRAITS_q5_1;

int main(void) {
    static float x[COUNT], decoded[2][COUNT], blocks[2][COUNT];
    const struct ggml_type_traits *theirs = ggml_get_type_traits(GGML_TYPE_Q5_1);
    for (int i = 0; i < COUNT; i++)
        x[i] = sinf((float)(i * i % 1009));
    theirs->from_float_ref(x, blocks[0], COUNT);
    const size_t bytes = quantize_q5_1(x, blocks[1], 1, COUNT, NULL);
    theirs->to_float(blocks[0], decoded[0], COUNT);
    ours.to_float(blocks[1], decoded[1], COUNT);
    double error = 0, expected = 0;
    for (int i = 0; i < COUNT; i++) {
        error = fmax(error, fabs(decoded[0][i] - decoded[1][i]));
        expected += (double)decoded[0][i] * x[i];
    }
    float sum = 0;
    ours_on_cpu.vec_dot(COUNT, &sum, 0, blocks[1], 0, x, 0, 1);
    return !(ours.blck_size == theirs->blck_size && ours.type_size == theirs->type_size &&
             bytes == ggml_row_size(GGML_TYPE_Q5_1, COUNT) && !memcmp(blocks[0], blocks[1], bytes) &&
             error < 1e-6 && fabs(sum / expected - 1) < 1e-6);
}
