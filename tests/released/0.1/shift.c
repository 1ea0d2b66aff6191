#include <ek_experimental.h>

EK_KERNEL shift_values(const float *x, float *y, uint32_t n, uint32_t each, float by, EK_CONST uint32_t times) {
    for (uint32_t i = ek_group_id(0) * each; i < n && i < (ek_group_id(0) + 1) * each; i++)
        y[i] = x[i] + (float)times * by;
}

EK_OPERATOR shift(const float *x, float *y, ek_int n, EK_CONST EK_DEFAULT(2) uint32_t times, float by) {
    const ek_int each = ek_tunable("each", 1);
    ek_extent(x, 4 * n);
    ek_extent(y, 4 * n);
    ek_grid((n + each - 1) / each, 1, 1);
    shift_values(x, y, (uint32_t)n, (uint32_t)each, ek_or_default(by, 1.0f), times);
}

EK_CASES(shift, "n=50000 by=0.5");

#ifndef EK_COMPILER
void shift_reference(const float *x, float *y, ek_int n, float by) {
    for (ek_int i = 0; i < n; i++)
        y[i] = x[i] + 2 * by;
}
#endif
