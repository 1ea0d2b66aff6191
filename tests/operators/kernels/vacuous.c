/* Operators that a careless tester would pass, and right ones that a nervous tester would fail. Each computes
 * y[i] from x = in[i], in a kernel and in its reference. */
#include <ek.h>

#ifdef EK_COMPILER
#define REFERENCE(name, right)
#else
#define REFERENCE(name, right)                                                                               \
    void name##_reference(const float *in, float *y, ek_int n) {                                             \
        for (uint32_t i = 0; i < n; i++) {                                                                   \
            const float x = in[i];                                                                           \
            right;                                                                                           \
        }                                                                                                    \
    }
#endif

#define OPERATOR(name, tested, right)                                                                        \
    EK_KERNEL name##_kernel(const float *in, float *y) {                                                     \
        const uint32_t i = ek_group_id(0);                                                                   \
        const float x = in[i];                                                                               \
        tested;                                                                                              \
    }                                                                                                        \
    EK_OPERATOR name(const float *in, float *y, ek_int n) {                                                  \
        ek_extent(in, 4 * n);                                                                                \
        ek_extent(y, 4 * n);                                                                                 \
        ek_grid(n, 1, 1);                                                                                    \
        name##_kernel(in, y);                                                                                \
    }                                                                                                        \
    REFERENCE(name, right)                                                                                   \
    EK_CASES(name, "n=300", "n=0")

/* clang-format off */
OPERATOR(all_nan, y[i] = 2 * logf(-1 - x * x), y[i] = logf(-1 - x * x));
OPERATOR(all_infinite, y[i] = expf(200 + x), y[i] = expf(100 + x));
OPERATOR(lost_store, (void)x, y[i] = x);
OPERATOR(unwritten_nan, if (x > 0) y[i] = sqrtf(x), y[i] = sqrtf(x));
OPERATOR(one_sentinel, y[i] = i == 7 ? -1e9f : 1.01f * x, y[i] = i == 7 ? -1e9f : x);
OPERATOR(many_sentinels, y[i] = i % 20 ? x - 1e5f : 1.01f * x, y[i] = i % 20 ? x - 1e5f : x);
OPERATOR(sentinel_and_zeros, y[i] = i == 7 ? 1e9f : 0.01f + 0 * x, y[i] = i == 7 ? 1e9f : 0 * x);
OPERATOR(small_beside_sentinel, y[i] = i == 7 ? 1 : 2e-7f * x, y[i] = i == 7 ? 1 : 1e-7f * x);

OPERATOR(sound_with_nan, y[i] = logf(x), y[i] = logf(x));
OPERATOR(sound_with_residues, y[i] = i % 2 ? x : (x + 1) - 1 - x, y[i] = i % 2 ? x : x * 3 / 3 - x);
OPERATOR(sound_and_wide, y[i] = exp2f(8 * x * 1.44269504f), y[i] = expf(8 * x));
/* clang-format on */
