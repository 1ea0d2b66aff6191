/* One sound operator, and others that each have a fault for the tester to find. */
#include <ek.h>
#include <ek_experimental.h>

typedef enum { SOUND, WRONG_VALUE, SKIPS_LAST, OVERRUNS, READS_SCRATCH, DEPENDS_ON_TARGET } fault;

EK_KERNEL scale_values(EK_CONST fault flaw, const float *x, float *y, float *spare, uint32_t n, float gain) {
    ek_workgroup(32);
    const uint32_t i = ek_group_id(0) * 32 + ek_local_id();
    if (i >= n - (flaw == SKIPS_LAST) + (flaw == OVERRUNS)) return;
    float value = gain * x[i < n ? i : 0];
    if (flaw == WRONG_VALUE && i == 37) value += 0.001f;
    if (flaw == DEPENDS_ON_TARGET && ek_target(EK_SERIAL_LANES)) value += 1;
    if (flaw == READS_SCRATCH) value += 0 * spare[i];
    y[i] = value;
}

#define SCALING(name, flaw)                                                                                  \
    EK_OPERATOR name(const float *x, float *y, ek_int n, float gain) {                                       \
        const ek_int limit = ek_tunable("limit", 100);                                                       \
        ek_require(n <= limit, "n is {}, and must be at most {}", n, limit);                                 \
        ek_extent(x, 4 * n);                                                                                 \
        ek_extent(y, 4 * n);                                                                                 \
        ek_grid(n / 32 + ek_tunable("spare_groups", 1), 1, 1);                                               \
        scale_values(flaw, x, y, ek_scratch(4 * n), (uint32_t)n, gain);                                      \
    }                                                                                                        \
    EK_CASES(name, "n=50 gain=1.5")

#ifdef EK_COMPILER
#define REFERENCE(name) _Static_assert(1, "")
#else
#define REFERENCE(name)                                                                                      \
    void name##_reference(const float *x, float *y, ek_int n, float gain) {                                  \
        for (ek_int i = 0; i < n; i++)                                                                       \
            y[i] = gain * x[i];                                                                              \
    }                                                                                                        \
    _Static_assert(1, "")
#endif

SCALING(sound, SOUND);
REFERENCE(sound);
SCALING(wrong_value, WRONG_VALUE);
REFERENCE(wrong_value);
SCALING(skips_last, SKIPS_LAST);
REFERENCE(skips_last);
SCALING(overruns, OVERRUNS);
REFERENCE(overruns);
SCALING(reads_scratch, READS_SCRATCH);
REFERENCE(reads_scratch);
SCALING(sound_without_reference, SOUND);
SCALING(depends_on_target, DEPENDS_ON_TARGET);
