/* <math.h> as ekgen reads it. The float functions are built in or come from the prelude. */
#ifndef EK_MATH_H
#define EK_MATH_H

#define INFINITY __builtin_inff()
#define HUGE_VALF __builtin_inff()
#define NAN __builtin_nanf("")

#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401

#ifdef EK_WITHOUT_PRELUDE /* the host compiler, for a file whose names clash with the host's own headers */
#define ek_is_nan __builtin_isnan
#define ek_is_infinite(x) (__builtin_isinf(x) != 0)
#define ek_is_finite __builtin_isfinite
#define ek_is_normal __builtin_isnormal
#define ek_sign_bit(x) (__builtin_signbit(x) != 0)
#else
int ek_is_nan(float x), ek_is_infinite(float x), ek_is_finite(float x), ek_is_normal(float x);
int ek_sign_bit(float x);
#endif
#define isnan(x) ek_is_nan((float)(x))
#define isinf(x) ek_is_infinite((float)(x))
#define isfinite(x) ek_is_finite((float)(x))
#define isnormal(x) ek_is_normal((float)(x))
#define signbit(x) ek_sign_bit((float)(x))

float fabsf(float), copysignf(float, float), fminf(float, float), fmaxf(float, float), fdimf(float, float);
float floorf(float), ceilf(float), truncf(float), roundf(float), rintf(float), nearbyintf(float);
/* C's results are long, which kernels do not have. */
int lrintf(float), lroundf(float);
float fmaf(float, float, float), fmodf(float, float), modff(float, float *);
float ldexpf(float, int), scalbnf(float, int), frexpf(float, int *);
int ilogbf(float);
float sqrtf(float), cbrtf(float), hypotf(float, float), powf(float, float);
float expf(float), exp2f(float), expm1f(float), logf(float), log2f(float), log10f(float), log1pf(float);
float sinf(float), cosf(float), tanf(float), asinf(float), acosf(float), atanf(float), atan2f(float, float);
float sinhf(float), coshf(float), tanhf(float), erff(float);

/* For host code. */
double fabs(double), copysign(double, double), fmin(double, double), fmax(double, double);
double floor(double), ceil(double), trunc(double), round(double), rint(double), nearbyint(double);
long lrint(double), lround(double);
double fma(double, double, double), fmod(double, double), ldexp(double, int), frexp(double, int *);
double sqrt(double), cbrt(double), hypot(double, double), pow(double, double);
double exp(double), exp2(double), expm1(double), log(double), log2(double), log10(double), log1p(double);
double sin(double), cos(double), tan(double), asin(double), acos(double), atan(double), atan2(double, double);
double sinh(double), cosh(double), tanh(double), erf(double), erfc(double);

#endif
