/* An operator with two tunables and a choice, some values of which are wrong. */
#include <ek.h>
#include <ek_experimental.h>

enum { STYLE_PLAIN, STYLE_PLAIN_TOO, STYLE_SUMS, STYLE_WRONG, STYLE_COUNT };
enum { WRONG_LANES = 32, LANES_WRONG_FOR_ONE_VALUE = 2, MOST_GROUPS = 100 };

EK_KERNEL triple_values(const float *x, float *y, float *spare, uint32_t n, uint32_t groups,
                        EK_SPEC(8) uint32_t lanes) {
    ek_workgroup(lanes);
    const uint32_t style = ek_choice("style", STYLE_PLAIN, STYLE_COUNT);
    const bool wrong = style == STYLE_WRONG || ek_local_size() == WRONG_LANES ||
                       (ek_local_size() == LANES_WRONG_FOR_ONE_VALUE && n == 1);
    if (ek_local_id() == 0) spare[ek_group_id(0)] = 0;
    for (uint32_t i = ek_group_id(0) * ek_local_size() + ek_local_id(); i < n; i += groups * ek_local_size())
        y[i] = wrong ? x[i] : style == STYLE_SUMS ? x[i] + x[i] + x[i] : 3 * x[i];
}

EK_OPERATOR triple(const float *x, float *y, ek_int n, ek_int boost) {
    const ek_int groups = ek_tunable("groups", 4 * ek_or_default(boost, 1));
    ek_require(groups >= 1 && groups <= MOST_GROUPS, "{} groups are too few or too many", groups);
    ek_extent(x, 4 * n);
    ek_extent(y, 4 * n);
    ek_grid(groups, 1, 1);
    triple_values(x, y, ek_scratch(16 * groups), (uint32_t)n, (uint32_t)groups,
                  (uint32_t)ek_tunable("lanes", 8));
}
EK_CASES(triple, "n=50 boost=1");

#ifndef EK_COMPILER
void triple_reference(const float *x, float *y, ek_int n, ek_int boost) {
    (void)boost;
    for (ek_int i = 0; i < n; i++)
        y[i] = 3 * x[i];
}
#endif
