/* Puts the prelude's inexact functions in the place of libm's, in a native build. */
#define expf prelude_expf
#define exp2f prelude_exp2f
#define expm1f prelude_expm1f
#define logf prelude_logf
#define log2f prelude_log2f
#define log10f prelude_log10f
#define log1pf prelude_log1pf
#define sinf prelude_sinf
#define cosf prelude_cosf
#define tanf prelude_tanf
#define asinf prelude_asinf
#define acosf prelude_acosf
#define atanf prelude_atanf
#define atan2f prelude_atan2f
#define sinhf prelude_sinhf
#define coshf prelude_coshf
#define tanhf prelude_tanhf
#define erff prelude_erff
#define cbrtf prelude_cbrtf
#define hypotf prelude_hypotf
#define powf prelude_powf

#include <prelude/exponential.c>
#include <prelude/trigonometric.c>

float ek_exact_divide(float a, float b) {
    return a / b;
}
