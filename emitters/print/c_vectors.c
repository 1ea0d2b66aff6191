/* Wide vectors in C: as arrays, as AVX2 registers, and as pairs of NEON registers. Each operation's three
 * spellings stand side by side. */
#include "emitters/print/c_vectors.h"

#define U "ek_u32x8"
#define F "ek_f32x8"

/* A function's body in portable C: element i of the result. */
#define EACH(type, element) type " r;\n    EK_EACH(r.e[i] = " element ");\n    return r;"
/* With NEON: the two halves of the result, or an intrinsic for the same halves of a and b. */
#define HALVES(type, low, high) "return (" type "){{" low ",\n        " high "}};"
#define PAIRED(type, intrinsic)                                                                              \
    HALVES(type, intrinsic "(a.val[0], b.val[0])", intrinsic "(a.val[1], b.val[1])")
#define MAPPED(type, intrinsic) HALVES(type, intrinsic "(a.val[0])", intrinsic "(a.val[1])")
/* Puts a narrow vector's bits into x. */
#define COPIED(type) type " x;\n    memcpy(&x, &a, sizeof a);\n    "
#define BYTES_AS_M128 "long long x;\n    memcpy(&x, &a, sizeof a);\n    "

/* X(result, name, parameters, portable body, AVX2 body, NEON body) */

#define BINARY(X, type, name, symbol, avx2, neon)                                                            \
    X(type, type "_" name, type " a, " type " b", EACH(type, "a.e[i] " symbol " b.e[i]"),                    \
      "return " avx2 "(a, b);", PAIRED(type, neon))

#define ELEMENTS(X, type, kind, scalar, suffix, neon)                                                        \
    X(type, "ek_load_" kind, "const unsigned char *at",                                                      \
      type " r;\n    memcpy(&r, at, sizeof r);\n    return r;",                                              \
      type " r;\n    memcpy(&r, at, sizeof r);\n    return r;",                                              \
      HALVES(type, "vreinterpretq_" neon "_u8(vld1q_u8(at))",                                                \
             "vreinterpretq_" neon "_u8(vld1q_u8(at + 16))"))                                                \
    X("void", "ek_store_" kind, "unsigned char *at, " type " a", "memcpy(at, &a, sizeof a);",                \
      "memcpy(at, &a, sizeof a);",                                                                           \
      "vst1q_u8(at, vreinterpretq_u8_" neon "(a.val[0]));\n"                                                 \
      "    vst1q_u8(at + 16, vreinterpretq_u8_" neon "(a.val[1]));")                                         \
    X(type, type "_splat", scalar " x", EACH(type, "x"), "return _mm256_set1_" suffix "(x);",                \
      HALVES(type, "vdupq_n_" neon "(x)", "vdupq_n_" neon "(x)"))                                            \
    X(type, type "_compose",                                                                                 \
      scalar " a, " scalar " b, " scalar " c, " scalar " d,\n    " scalar " e, " scalar " f, " scalar        \
             " g, " scalar " h",                                                                             \
      "return (" type "){{a, b, c, d, e, f, g, h}};",                                                        \
      "return _mm256_setr_" suffix "(a, b, c, d, e, f, g, h);",                                              \
      HALVES(type, "{a, b, c, d}", "{e, f, g, h}"))                                                          \
    X(scalar, type "_extract", type " a, int i", "return a.e[i];",                                           \
      scalar " e[8];\n    memcpy(e, &a, sizeof e);\n    return e[i];", "return a.val[i / 4][i % 4];")

#define NEON_SIGNED(half, of) "vreinterpretq_s32_u32(" of ".val[" half "])"
#define NEON_SHL(half) "vshlq_u32(a.val[" half "], " NEON_SIGNED(half, "b") ")"
#define NEON_USHR(half) "vshlq_u32(a.val[" half "], vnegq_s32(" NEON_SIGNED(half, "b") "))"
#define NEON_SSHR(half)                                                                                      \
    "vreinterpretq_u32_s32(vshlq_s32(" NEON_SIGNED(half, "a") ", vnegq_s32(" NEON_SIGNED(half, "b") ")))"
#define NEON_S2F(half) "vcvtq_f32_s32(" NEON_SIGNED(half, "a") ")"
#define NEON_MULTIPLY_ADD(half) "vfmaq_f32(c.val[" half "], a.val[" half "], b.val[" half "])"
#define NEON_LARGER(half)                                                                                    \
    "vbslq_f32(vcgtq_f32(a.val[" half "], b.val[" half "]), a.val[" half "], b.val[" half "])"
#define NEON_BLEND(half) "vbslq_f32(vcltzq_s32(" NEON_SIGNED(half, "a") "), b.val[" half "], c.val[" half "])"
/* An element's number becomes those of its four bytes. */
#define NEON_PERMUTE(half)                                                                                   \
    "vreinterpretq_f32_u8(vqtbl2q_u8(table, vreinterpretq_u8_u32(\n            vmlaq_n_u32(vdupq_n_u32("     \
    "0x03020100u), vandq_u32(b.val[" half "], vdupq_n_u32(7u)), 0x04040404u))))"
#define BOTH(type, half) HALVES(type, half("0"), half("1"))

#define OPERATIONS(X)                                                                                        \
    ELEMENTS(X, U, "u32x8", "uint32_t", "epi32", "u32")                                                      \
    ELEMENTS(X, F, "f32x8", "float", "ps", "f32")                                                            \
    BINARY(X, U, "add", "+", "_mm256_add_epi32", "vaddq_u32")                                                \
    BINARY(X, U, "sub", "-", "_mm256_sub_epi32", "vsubq_u32")                                                \
    BINARY(X, U, "mul", "*", "_mm256_mullo_epi32", "vmulq_u32")                                              \
    BINARY(X, U, "and", "&", "_mm256_and_si256", "vandq_u32")                                                \
    BINARY(X, U, "or", "|", "_mm256_or_si256", "vorrq_u32")                                                  \
    BINARY(X, U, "xor", "^", "_mm256_xor_si256", "veorq_u32")                                                \
    BINARY(X, F, "fadd", "+", "_mm256_add_ps", "vaddq_f32")                                                  \
    BINARY(X, F, "fsub", "-", "_mm256_sub_ps", "vsubq_f32")                                                  \
    BINARY(X, F, "fmul", "*", "_mm256_mul_ps", "vmulq_f32")                                                  \
    X(U, U "_shl", U " a, " U " b", EACH(U, "a.e[i] << b.e[i]"),                                             \
      "return (__m256i)((__v8su)a << (__v8su)b);", BOTH(U, NEON_SHL))                                        \
    X(U, U "_ushr", U " a, " U " b", EACH(U, "a.e[i] >> b.e[i]"),                                            \
      "return (__m256i)((__v8su)a >> (__v8su)b);", BOTH(U, NEON_USHR))                                       \
    X(U, U "_sshr", U " a, " U " b", EACH(U, "(uint32_t)((int32_t)a.e[i] >> b.e[i])"),                       \
      "return (__m256i)((__v8si)a >> (__v8si)b);", BOTH(U, NEON_SSHR))                                       \
    X(U, U "_bitcast", F " a", COPIED(U) "return x;", "return _mm256_castps_si256(a);",                      \
      MAPPED(U, "vreinterpretq_u32_f32"))                                                                    \
    X(F, F "_bitcast", U " a", COPIED(F) "return x;", "return _mm256_castsi256_ps(a);",                      \
      MAPPED(F, "vreinterpretq_f32_u32"))                                                                    \
    X(F, F "_s2f", U " a", EACH(F, "(float)(int32_t)a.e[i]"), "return _mm256_cvtepi32_ps(a);",               \
      BOTH(F, NEON_S2F))                                                                                     \
    X(F, F "_multiply_add", F " a, " F " b, " F " c", EACH(F, "a.e[i] * b.e[i] + c.e[i]"),                   \
      "return _mm256_fmadd_ps(a, b, c);", BOTH(F, NEON_MULTIPLY_ADD))                                        \
    X(F, F "_larger", F " a, " F " b", EACH(F, "a.e[i] > b.e[i] ? a.e[i] : b.e[i]"),                         \
      "return _mm256_max_ps(a, b);", BOTH(F, NEON_LARGER))                                                   \
    X(F, F "_permute", F " a, " U " b", EACH(F, "a.e[b.e[i] % 8]"),                                          \
      "return _mm256_permutevar8x32_ps(a, b);",                                                              \
      "const uint8x16x2_t table = {{vreinterpretq_u8_f32(a.val[0]), vreinterpretq_u8_f32(a.val[1])}};\n"     \
      "    " BOTH(F, NEON_PERMUTE))                                                                          \
    X(F, F "_blend", U " a, " F " b, " F " c", EACH(F, "(a.e[i] >> 31 ? b.e : c.e)[i]"),                     \
      "return _mm256_blendv_ps(c, b, _mm256_castsi256_ps(a));", BOTH(F, NEON_BLEND))                         \
    X(F, F "_pair_sums", F " a, " F " b",                                                                    \
      "return (" F "){{a.e[0] + a.e[1], a.e[2] + a.e[3], b.e[0] + b.e[1], b.e[2] + b.e[3],\n"                \
      "        a.e[4] + a.e[5], a.e[6] + a.e[7], b.e[4] + b.e[5], b.e[6] + b.e[7]}};",                       \
      "return _mm256_add_ps(_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xdd));",                 \
      PAIRED(F, "vpaddq_f32"))                                                                               \
    X(F, F "_half_sums", F " a, " F " b",                                                                    \
      "return (" F "){{a.e[0] + a.e[4], a.e[1] + a.e[5], a.e[2] + a.e[6], a.e[3] + a.e[7],\n"                \
      "        b.e[0] + b.e[4], b.e[1] + b.e[5], b.e[2] + b.e[6], b.e[3] + b.e[7]}};",                       \
      "return _mm256_add_ps(_mm256_blend_ps(a, b, 0xf0), _mm256_permute2f128_ps(a, b, 0x21));",              \
      HALVES(F, "vaddq_f32(a.val[0], a.val[1])", "vaddq_f32(b.val[0], b.val[1])"))                           \
    X(U, U "_widen_bytes", "ek_u32x2 a", COPIED("struct { uint8_t e[8]; }") EACH(U, "x.e[i]"),               \
      BYTES_AS_M128 "return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(x));",                                    \
      COPIED("uint8x8_t") HALVES(U, "vmovl_u16(vget_low_u16(vmovl_u8(x)))", "vmovl_high_u16(vmovl_u8(x))"))  \
    X(U, U "_widen_signed_bytes", "ek_u32x2 a",                                                              \
      COPIED("struct { int8_t e[8]; }") EACH(U, "(uint32_t)x.e[i]"),                                         \
      BYTES_AS_M128 "return _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(x));",                                    \
      COPIED("int8x8_t") HALVES(U, "vreinterpretq_u32_s32(vmovl_s16(vget_low_s16(vmovl_s8(x))))",            \
                                "vreinterpretq_u32_s32(vmovl_high_s16(vmovl_s8(x)))"))                       \
    X(U, U "_widen_shorts", "ek_u32x4 a", COPIED("struct { uint16_t e[8]; }") EACH(U, "x.e[i]"),             \
      COPIED("__m128i") "return _mm256_cvtepu16_epi32(x);",                                                  \
      COPIED("uint16x8_t") HALVES(U, "vmovl_u16(vget_low_u16(x))", "vmovl_high_u16(x)"))                     \
    X(F, F "_splat_half", "uint32_t bits", "return " F "_splat(ek_half(bits));",                             \
      "return _mm256_cvtph_ps(_mm_set1_epi16((short)bits));", "return " F "_splat(ek_half(bits));")          \
    X(F, F "_widen_halves", "ek_u32x4 a", COPIED("struct { uint16_t e[8]; }") EACH(F, "ek_half(x.e[i])"),    \
      COPIED("__m128i") "return _mm256_cvtph_ps(x);",                                                        \
      COPIED("float16x8_t") HALVES(F, "vcvt_f32_f16(vget_low_f16(x))", "vcvt_high_f32_f16(x)"))

#define DEFINE(qualifiers, result, name, parameters, body)                                                   \
    {name, qualifiers " " result " " name "(" parameters ") {\n    " body "\n}"},
#define PORTABLE(result, name, parameters, portable, avx2, neon)                                             \
    DEFINE("EK_PORTABLE", result, name, parameters, portable)
#define AVX2(result, name, parameters, portable, avx2, neon)                                                 \
    DEFINE("EK_TARGET static inline", result, name, parameters, avx2)
#define NEON(result, name, parameters, portable, avx2, neon)                                                 \
    DEFINE("static inline", result, name, parameters, neon)

const snippet c_portable_vectors[] = {
    /* Loops would keep the vectors in memory until late, and take compilers three times as long. */
    {"EK_EACH", "#define EK_AT(n, s) do { enum { i = n }; s; } while (0)\n"
                "#define EK_EACH(s) EK_AT(0, s); EK_AT(1, s); EK_AT(2, s); EK_AT(3, s); \\\n"
                "    EK_AT(4, s); EK_AT(5, s); EK_AT(6, s); EK_AT(7, s)"},
    /* Where this variant is only the fallback for old processors, calls cut the time to compile it to a
       quarter. */
    {"EK_PORTABLE", "#if defined(__x86_64__) || defined(__aarch64__)\n"
                    "#define EK_PORTABLE static __attribute__((noinline))\n#else\n#define EK_PORTABLE static "
                    "inline\n#endif"},
    {U, "typedef struct {\n    uint32_t e[8];\n} " U ";"},
    {F, "typedef struct {\n    float e[8];\n} " F ";"},
    {"ek_half", "static inline float ek_half(uint32_t bits) {\n"
                "    const uint32_t size = bits & 0x7fffu, small = 0u - (size < 0x400u);\n"
                "    const uint32_t normal = (size << 13) + (size < 0x7c00u ? 0x38000000u : 0x70000000u);\n"
                "    const uint32_t subnormal = ek_bits((float)(int32_t)size * 0x1p-24f);\n"
                "    return ek_float((subnormal & small) | (normal & ~small) | (bits & 0x8000u) << 16);\n}"},
    OPERATIONS(PORTABLE){NULL, NULL},
};

const snippet c_avx2_vectors[] = {
    {"__m512i __m512 __m256i __m256 __m128i", "#include <immintrin.h>"},
    {U, "typedef __m256i " U ";"},
    {F, "typedef __m256 " F ";"},
    {"ek_half", "EK_TARGET static inline float ek_half(uint32_t bits) {\n"
                "    const __m128i x = _mm_cvtsi32_si128((int)bits);\n"
                "    return _mm_cvtss_f32(_mm_cvtph_ps(x));\n}"},
    OPERATIONS(AVX2){NULL, NULL},
};

const snippet c_neon_vectors[] = {
    {"uint32x4x2_t float32x4x2_t float16x4_t", "#include <arm_neon.h>"},
    {U, "typedef uint32x4x2_t " U ";"},
    {F, "typedef float32x4x2_t " F ";"},
    {"ek_half", "static inline float ek_half(uint32_t bits) {\n"
                "    const float16x4_t x = vreinterpret_f16_u16(vdup_n_u16((uint16_t)bits));\n"
                "    return vgetq_lane_f32(vcvt_f32_f16(x), 0);\n}"},
    OPERATIONS(NEON){NULL, NULL},
};
