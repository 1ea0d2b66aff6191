/* The library's change of basis, as one lane, against each step's definition as a matrix. */
#include "tile/transform/basis.h"
#include "tests/formats/native.h"
#include "tests/formats/noise.h"
#include "tests/formats/unusual.c"

static const struct {
    const ek_format *format;
    uint32_t span, room; /* the second is for one span */
    bool needs_spare;
} examples[] = {
    {EK_FORMAT_OF(only_scaled), 12, 12, false},      {EK_FORMAT_OF(hadamard_2), 120, 120, false},
    {EK_FORMAT_OF(hadamard_twice), 960, 960, false}, {EK_FORMAT_OF(hadamard_2048), 2048, 2048, false},
    {EK_FORMAT_OF(permuted), 120, 120, true},        {EK_FORMAT_OF(widened), 32, 48, true},
    {EK_FORMAT_OF(narrowed), 12, 12, true},          {EK_FORMAT_OF(calibrated), 6, 6, true},
    {EK_FORMAT_OF(paired), 40, 40, false},
};

static void sizes(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const ek_format *format = examples[i].format;
        assert_int_equal(basis_span(format), examples[i].span);
        assert_int_equal(basis_floats(format, examples[i].span), examples[i].room);
        assert_int_equal(basis_spare_floats(format, examples[i].span),
                         examples[i].needs_spare ? examples[i].room : 1);
    }
}

static double coefficient(const ek_basis_step *step, const void *params, uint32_t output, uint32_t input) {
    switch (step->kind) {
    case EK_STEP_DIAGONAL: return input == output ? ek_step_entry(step, params, input) : 0;
    case EK_STEP_HADAMARD: return (ek_count_ones(input & output) % 2 ? -1 : 1) / sqrt(step->inputs);
    case EK_STEP_PERMUTE: return ek_step_entry(step, params, output) == (float)input;
    case EK_STEP_BLOCK_MATRIX: return ek_step_entry(step, params, output * step->inputs + input);
    case EK_STEP_PROJECTION: return ek_step_entry(step, params, input * step->outputs + output);
    default: return step->gain;
    }
}

static const double *multiply_out(const ek_format *format, const void *params, const float *x,
                                  uint32_t length) {
    double *values = ARENA_ARRAY(test_memory(), double, length);
    for (uint32_t i = 0; i < length; i++)
        values[i] = x[i];
    for (uint32_t k = 0; k < basis_steps(format); k++) {
        const ek_basis_step *step = &format->basis[k];
        length = length / step->inputs * step->outputs;
        double *next = ARENA_ARRAY(test_memory(), double, length);
        for (uint32_t i = 0; i < length; i++)
            for (uint32_t j = 0; j < step->inputs; j++)
                next[i] += coefficient(step, params, i % step->outputs, j) *
                           values[i / step->outputs * step->inputs + j];
        values = next;
    }
    return values;
}

static float *noise(uint32_t seed, uint32_t count) {
    float *values = ARENA_ARRAY(test_memory(), float, count);
    for (uint32_t i = 0; i < count; i++)
        values[i] = noise_normal(&seed);
    return values;
}

static void to_stored_applies_the_steps(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const ek_format *format = examples[i].format;
        const uint32_t length = 3 * examples[i].span, room = 3 * examples[i].room;
        float *values = noise(1, room);
        const double *expected = multiply_out(format, native_params(format), values, length);
        basis_to_stored(format, native_params(format), values, noise(2, room), length);
        for (uint32_t k = 0; k < basis_length(format, EK_STORED, length); k++)
            if (!(fabs(values[k] - expected[k]) < 1e-5))
                fail_msg("%s: value %u is %g, not %g", format->name, k, values[k], expected[k]);
    }
}

/* ⟨x, My⟩ = ⟨Mᵀx, y⟩ */
static void to_natural_is_its_transpose(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const ek_format *format = examples[i].format;
        const uint32_t length = 3 * examples[i].span, room = 3 * examples[i].room;
        const float *x = noise(1, room), *y = noise(2, room);
        const double *stored = multiply_out(format, native_params(format), x, length);
        float *natural = noise(2, room);
        basis_to_natural(format, native_params(format), natural, noise(3, room), length);
        double difference = 0;
        for (uint32_t k = 0; k < length; k++)
            difference += (double)x[k] * natural[k];
        for (uint32_t k = 0; k < basis_length(format, EK_STORED, length); k++)
            difference -= stored[k] * y[k];
        if (!(fabs(difference) < 1e-6 * sqrt(length)))
            fail_msg("%s: the products differ by %g", format->name, difference);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes),
        cmocka_unit_test(to_stored_applies_the_steps),
        cmocka_unit_test(to_natural_is_its_transpose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
