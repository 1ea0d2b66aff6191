/* Finds a basis step that cannot be undone. It loses the same values on every trip, so a second trip does not
 * show it. */
#include "reference/round_trip.h"

#include "support/text.h"

#include <math.h>

/* A row of floats that is this near to a sum of others, relative to its own length, is one. */
#define DEPENDENT 1e-6

static const char *check_diagonal(arena *memory, const ek_basis_step *step, const void *params) {
    for (uint32_t i = 0; i < step->inputs; i++)
        if (ek_step_entry(step, params, i) == 0)
            return arena_printf(memory, "entry %u of %u is zero%s", i, step->inputs,
                                i + 1 == step->inputs || ek_step_entry(step, params, step->inputs - 1) == 0
                                    ? ". Is the table short?"
                                    : "");
    return NULL;
}

static const char *check_permutation(arena *memory, const ek_basis_step *step, const void *params) {
    uint32_t *taken_by = ARENA_ARRAY(memory, uint32_t, step->inputs); /* counting from 1 */
    for (uint32_t i = 0; i < step->inputs; i++) {
        const float index = ek_step_entry(step, params, i);
        if (index < 0 || index >= (float)step->inputs)
            return arena_printf(memory, "entry %u is %.0f, and not from 0 to %u", i, (double)index,
                                step->inputs - 1);
        uint32_t *taker = &taken_by[(uint32_t)index];
        if (*taker)
            return arena_printf(memory, "entries %u and %u are both %.0f", *taker - 1, i, (double)index);
        *taker = i + 1;
    }
    return NULL;
}

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Gram and Schmidt's method: takes from each row its part along those before it. */
static const char *check_matrix(arena *memory, const ek_basis_step *step, const void *params) {
    const size_t n = step->inputs;
    double *rows = ARENA_ARRAY(memory, double, n *n);
    for (size_t i = 0; i < n * n; i++)
        rows[i] = ek_step_entry(step, params, (uint32_t)i);
    for (size_t i = 0; i < n; i++) {
        double *row = rows + i * n;
        const double length = sqrt(dot(row, row, n));
        for (const double *earlier = rows; earlier < row; earlier += n) {
            const double along = dot(row, earlier, n);
            for (size_t j = 0; j < n; j++)
                row[j] -= along * earlier[j];
        }
        const double rest = sqrt(dot(row, row, n));
        if (rest <= DEPENDENT * length)
            return arena_printf(memory, "row %zu (entries %zu to %zu) is %s", i, i * n, i * n + n - 1,
                                length == 0 ? "zero" : "a combination of the rows before it");
        for (size_t j = 0; j < n; j++)
            row[j] /= rest;
    }
    return NULL;
}

/* A projection may lose values by design. */
static const char *check_step(arena *memory, const ek_basis_step *step, const void *params) {
    for (uint32_t i = 0; step->element == EK_ELEMENT_F32 && i < step->table_bytes / sizeof(float); i++)
        if (!isfinite(ek_step_entry(step, params, i)))
            return arena_printf(memory, "entry %u is not finite", i);
    switch (step->kind) {
    case EK_STEP_DIAGONAL: return check_diagonal(memory, step, params);
    case EK_STEP_PERMUTE: return check_permutation(memory, step, params);
    case EK_STEP_BLOCK_MATRIX: return check_matrix(memory, step, params);
    case EK_STEP_GAIN:
        return step->gain != 0 && isfinite(step->gain)
                   ? NULL
                   : arena_printf(memory, "the gain is %g", (double)step->gain);
    default: return NULL;
    }
}

const char *round_trip_check_basis(arena *memory, const native_format *format) {
    static const char *const names[] = {[EK_STEP_DIAGONAL] = "EK_DIAGONAL",
                                        [EK_STEP_GAIN] = "EK_GAIN",
                                        [EK_STEP_PERMUTE] = "EK_PERMUTE",
                                        [EK_STEP_BLOCK_MATRIX] = "EK_BLOCK_MATRIX",
                                        [EK_STEP_PROJECTION] = "EK_PROJECTION"};
    const ek_format *definition = format->definition;
    arena temporary = {0};
    const char *fault = NULL;
    for (uint32_t i = 0; i < basis_step_count(definition) && !fault; i++) {
        const ek_basis_step *step = &definition->basis[i];
        fault = check_step(&temporary, step, format->params);
        if (fault)
            fault = arena_printf(memory, "the basis of %s cannot be undone: in .basis[%u], %s%s, %s",
                                 definition->name, i, names[step->kind],
                                 table_is_in_params(step) ? " of the parameters" : "", fault);
    }
    arena_release(&temporary);
    return fault;
}
