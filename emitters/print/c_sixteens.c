/* Vectors of sixteen in C, with their comparisons and their operations on bytes.
 *
 * Such a vector is one register of AVX-512. Elsewhere it is two vectors of eight (c_vectors.c), and each
 * operation is that of its halves. */
#include "emitters/print/c_vectors.h"

#define U8 "ek_u32x8"
#define F8 "ek_f32x8"
#define U "ek_u32x16"
#define F "ek_f32x16"

#define DEFINE(qualifiers, result, name, parameters, body)                                                   \
    {name, qualifiers " " result " " name "(" parameters ") {\n    " body "\n}"},
#define NATIVE(result, name, parameters, body)                                                               \
    DEFINE("EK_TARGET static inline", result, name, parameters, body)

/* ---- On vectors of eight. X(result, name, parameters, portable body, AVX2 body, NEON body) */

#define TWO U8 " a, " U8 " b"
#define THREE TWO ", " U8 " c"
#define NEON_BOTH(half) "return (" U8 "){{" half("0") ",\n        " half("1") "}};"
#define NEON_ZIP_LOW(i) "vzip1q_u32(a.val[" i "], b.val[" i "])"
#define NEON_ZIP_HIGH(i) "vzip2q_u32(a.val[" i "], b.val[" i "])"
#define NEON_LOOKUP(i)                                                                                       \
    "vreinterpretq_u32_u8(vqtbl1q_u8(" NEON_UNSIGNED("a", i) ", " NEON_UNSIGNED("b", i) "))"
#define NEON_UNSIGNED(of, i) "vreinterpretq_u8_u32(" of ".val[" i "])"
#define NEON_BLEND(i)                                                                                        \
    "vreinterpretq_u32_u8(vbslq_u8(vceqzq_u8(" NEON_UNSIGNED("a", i) "), " NEON_UNSIGNED(                    \
        "c", i) ",\n            " NEON_UNSIGNED("b", i) "))"
#define NEON_HALVES(i) "vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(a.val[" i "])))"

#define NEON_WORDS(of, i) "vreinterpretq_s32_u32(" of ".val[" i "])"
#define NEON_SLT(i) "vcltq_s32(" NEON_WORDS("a", i) ", " NEON_WORDS("b", i) ")"
#define NEON_F2S(i) "vreinterpretq_u32_s32(vcvtq_s32_f32(a.val[" i "]))"
#define EACH(type, value) type " r;\n    EK_EACH(r.e[i] = " value ");\n    return r;"
#define FLOAT_MASK(X, name, symbol, predicate, neon)                                                         \
    X(U8, U8 "_" name, F8 " a, " F8 " b", EACH(U8, "0u - (a.e[i] " symbol " b.e[i])"),                       \
      "return _mm256_castps_si256(_mm256_cmp_ps(a, b, " predicate "));",                                     \
      "return (" U8 "){{" neon "(a.val[0], b.val[0]), " neon "(a.val[1], b.val[1])}};")

#define EIGHTS(X)                                                                                            \
    FLOAT_MASK(X, "flt_mask", "<", "_CMP_LT_OQ", "vcltq_f32")                                                \
    FLOAT_MASK(X, "fle_mask", "<=", "_CMP_LE_OQ", "vcleq_f32")                                               \
    X(U8, U8 "_slt_mask", TWO, EACH(U8, "0u - ((int32_t)a.e[i] < (int32_t)b.e[i])"),                         \
      "return _mm256_cmpgt_epi32(b, a);", NEON_BOTH(NEON_SLT))                                               \
    X(U8, U8 "_f2s", F8 " a", EACH(U8, "(uint32_t)(int32_t)a.e[i]"), "return _mm256_cvttps_epi32(a);",       \
      NEON_BOTH(NEON_F2S)) X(F8, F8 "_rint", F8 " a", EACH(F8, "rintf(a.e[i])"),                             \
                             "return _mm256_round_ps(a, 8);",                                                \
                             "return (" F8 "){{vrndnq_f32(a.val[0]), vrndnq_f32(a.val[1])}};")               \
        X(F8, F8 "_fdiv", F8 " a, " F8 " b", EACH(F8, "a.e[i] / b.e[i]"), "return _mm256_div_ps(a, b);",     \
          "return (" F8 "){{vdivq_f32(a.val[0], b.val[0]), vdivq_f32(a.val[1], b.val[1])}};")                \
            X(U8, U8 "_join", "ek_u32x4 a, ek_u32x4 b",                                                      \
              "return (" U8 "){{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};",                                  \
              "return _mm256_loadu2_m128i((const void *)&b, (const void *)&a);",                             \
              U8                                                                                             \
              " r;\n    memcpy(&r.val[0], &a, sizeof a);\n    memcpy(&r.val[1], &b, sizeof b);\n    return " \
              "r;") X(U8, U8 "_even_fours", TWO, "memcpy(&a.e[4], &b.e[0], 16);\n    return a;",             \
                      "return _mm256_permute2x128_si256(a, b, 0x20);",                                       \
                      "return (" U8                                                                          \
                      "){{a.val[0], b.val[0]}};") X(U8, U8 "_odd_fours", TWO,                                \
                                                    "memcpy(&b.e[0], &a.e[4], 16);\n    return b;",          \
                                                    "return _mm256_permute2x128_si256(a, b, 0x31);",         \
                                                    "return (" U8 "){{a.val[1], b.val[1]}};")                \
                X(U8, U8 "_zip_low", TWO,                                                                    \
                  "return (" U8 "){{a.e[0], b.e[0], a.e[1], b.e[1], a.e[4], b.e[4], a.e[5], b.e[5]}};",      \
                  "return _mm256_unpacklo_epi32(a, b);", NEON_BOTH(NEON_ZIP_LOW))                            \
                    X(U8, U8 "_zip_high", TWO,                                                               \
                      "return (" U8 "){{a.e[2], b.e[2], a.e[3], b.e[3], a.e[6], b.e[6], a.e[7], b.e[7]}};",  \
                      "return _mm256_unpackhi_epi32(a, b);", NEON_BOTH(NEON_ZIP_HIGH))                       \
                        X(U8, U8 "_lookup_bytes", TWO,                                                       \
                          "unsigned char *to = (unsigned char *)&b;\n    for (int i = 0; i < 32; i++) "      \
                          "to[i] = ((unsigned char *)&a)[i / 16 * 16 + to[i] % 16];\n    return b;",         \
                          "return _mm256_shuffle_epi8(a, b);", NEON_BOTH(NEON_LOOKUP))                       \
                            X(U8, U8 "_blend_bytes", THREE,                                                  \
                              "for (int i = 0; i < 32; i++)\n        if (((unsigned char *)&a)[i]) "         \
                              "((unsigned char *)&c)[i] = ((unsigned char *)&b)[i];\n    return c;",         \
                              "return _mm256_blendv_epi8(b, c, _mm256_cmpeq_epi8(a, "                        \
                              "_mm256_setzero_si256()));",                                                   \
                              NEON_BOTH(NEON_BLEND))                                                         \
                                X(F8, F8 "_low_halves", U8 " a", EACH(F8, "ek_half(a.e[i])"),                \
                                  "const __m256i x = _mm256_and_si256(a, _mm256_set1_epi32(0xffff));\n    "  \
                                  "return _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(x), "      \
                                  "_mm256_extracti128_si256(x, 1)));",                                       \
                                  "return (" F8 "){{" NEON_HALVES("0") ",\n        " NEON_HALVES("1") "}};")

/* Two dot products: of bytes up to 127 with signed ones, and of any unsigned bytes with signed ones. */
#define DOTS(qualifiers, small, any)                                                                         \
    DEFINE(qualifiers, U8, U8 "_small_dot", THREE, small)                                                    \
    DEFINE(qualifiers, U8, U8 "_unsigned_dot", THREE, any)
#define SAME_AS_SMALL "return " U8 "_small_dot(a, b, c);"
/* The top bits have products of their own, so that no sum of two leaves 16 bits. */
#define BY_SEVEN_BITS                                                                                        \
    "const " U8 " top = " U8 "_and(" U8 "_ushr(a, " U8 "_splat(7u)), " U8 "_splat(0x01010101u));\n    "      \
    "const " U8 " tops = " U8 "_shl(" U8 "_small_dot(top, b, " U8 "_splat(0u)), " U8 "_splat(7u));\n    "    \
    "return " U8 "_small_dot(" U8 "_and(a, " U8 "_splat(0x7f7f7f7fu)), b, " U8 "_add(c, tops));"
#define NEON_BYTES(of, i) "vreinterpretq_s8_u32(" of ".val[" i "])"
#define NEON_SDOT(i)                                                                                         \
    "vreinterpretq_u32_s32(vdotq_s32(vreinterpretq_s32_u32(c.val[" i                                         \
    "]), " NEON_BYTES("a", i) ", " NEON_BYTES("b", i) "))"
#define NEON_USDOT(i)                                                                                        \
    "vreinterpretq_u32_s32(vusdotq_s32(" NEON_WORDS("c", i) ", " NEON_UNSIGNED("a", i) ", " NEON_BYTES(      \
        "b", i) "))"
#define NEON_PAIRS(i)                                                                                        \
    "vreinterpretq_u32_s32(vpadalq_s16(vreinterpretq_s32_u32(c.val[" i                                       \
    "]), vpaddq_s16(\n            vmull_s8(vget_low_s8(" NEON_BYTES("a", i) "), vget_low_s8(" NEON_BYTES(    \
        "b", i) ")),\n            vmull_high_s8(" NEON_BYTES("a", i) ", " NEON_BYTES("b", i) "))))"

/* ---- On vectors of sixteen. X(result, name, parameters, body on two halves, AVX-512 body) */

#define HALVES(type, half, arguments)                                                                        \
    "return (" type "){" half "(" arguments("low") "), " half "(" arguments("high") ")};"
#define OF_ONE(part) "a." part
#define OF_TWO(part) OF_ONE(part) ", b." part
#define OF_THREE(part) OF_TWO(part) ", c." part
#define UNARY(X, type, half, name, from, avx512)                                                             \
    X(type, type "_" name, from " a", HALVES(type, half "_" name, OF_ONE), "return " avx512 ";")
#define BINARY(X, type, half, name, avx512)                                                                  \
    X(type, type "_" name, type " a, " type " b", HALVES(type, half "_" name, OF_TWO),                       \
      "return _mm512_" avx512 "(a, b);")
#define TERNARY(X, type, half, name, avx512)                                                                 \
    X(type, type "_" name, type " a, " type " b, " type " c", HALVES(type, half "_" name, OF_THREE),         \
      "return " avx512 ";")

/* With an operator, unlike an intrinsic, GCC makes a constant count an immediate. */
#define SHIFT(X, name, kind, symbol)                                                                         \
    X(U, U "_" name, U " a, " U " b", HALVES(U, U8 "_" name, OF_TWO),                                        \
      "return (__m512i)((__v16" kind ")a " symbol " (__v16" kind ")b);")
#define MASK(X, name, from, test)                                                                            \
    X(U, U "_" name, from " a, " from " b", HALVES(U, U8 "_" name, OF_TWO),                                  \
      "return _mm512_movm_epi32(" test ");")
#define FOURS(X, name, selector)                                                                             \
    X(U, U "_" name, U " a, " U " b",                                                                        \
      "return (" U "){" U8 "_" name "(a.low, a.high), " U8 "_" name "(b.low, b.high)};",                     \
      "return _mm512_shuffle_i32x4(a, b, " selector ");")

#define EIGHT(prefix, x)                                                                                     \
    prefix x "0, " prefix x "1, " prefix x "2, " prefix x "3, " prefix x "4, " prefix x "5, " prefix x       \
             "6, " prefix x "7"
#define ELEMENTS(X, type, half, kind, scalar, suffix)                                                        \
    X(type, "ek_load_" kind "16", "const unsigned char *at",                                                 \
      "return (" type "){ek_load_" kind "8(at), ek_load_" kind "8(at + 32)};",                               \
      type " r;\n    memcpy(&r, at, sizeof r);\n    return r;")                                              \
    X("void", "ek_store_" kind "16", "unsigned char *at, " type " a",                                        \
      "ek_store_" kind "8(at, a.low);\n    ek_store_" kind "8(at + 32, a.high);",                            \
      "memcpy(at, &a, sizeof a);")                                                                           \
    X(type, type "_splat", scalar " x", "return (" type "){" half "_splat(x), " half "_splat(x)};",          \
      "return _mm512_set1_" suffix "(x);")                                                                   \
    X(type, type "_compose", "\n    " EIGHT(scalar " ", "a") ",\n    " EIGHT(scalar " ", "b"),               \
      "return (" type "){" half "_compose(" EIGHT("", "a") "), " half "_compose(" EIGHT("", "b") ")};",      \
      "return _mm512_setr_" suffix "(" EIGHT("", "a") ", " EIGHT("", "b") ");")                              \
    X(scalar, type "_extract", type " a, int i", "return " half "_extract(i < 8 ? a.low : a.high, i % 8);",  \
      scalar " e[16];\n    memcpy(e, &a, sizeof e);\n    return e[i];")

#define SIXTEENS(X)                                                                                          \
    ELEMENTS(X, U, U8, "u32x", "uint32_t", "epi32")                                                          \
    ELEMENTS(X, F, F8, "f32x", "float", "ps")                                                                \
    BINARY(X, U, U8, "add", "add_epi32")                                                                     \
    BINARY(X, U, U8, "sub", "sub_epi32")                                                                     \
    BINARY(X, U, U8, "mul", "mullo_epi32")                                                                   \
    BINARY(X, U, U8, "and", "and_si512") BINARY(X, U, U8, "or", "or_si512") BINARY(                          \
        X, U, U8, "xor", "xor_si512") SHIFT(X, "shl", "su", "<<") SHIFT(X, "ushr", "su",                     \
                                                                        ">>") SHIFT(X, "sshr", "si", ">>")   \
        BINARY(X, U, U8, "zip_low", "unpacklo_epi32") BINARY(X, U, U8, "zip_high", "unpackhi_epi32") BINARY( \
            X, U, U8, "lookup_bytes",                                                                        \
            "shuffle_epi8") BINARY(X, F, F8, "fadd", "add_ps") BINARY(X, F, F8, "fsub", "sub_ps")            \
            BINARY(X, F, F8, "fmul", "mul_ps") BINARY(X, F, F8, "larger", "max_ps") BINARY(                  \
                X, F, F8, "fdiv", "div_ps") UNARY(X, F, F8, "rint", F, "_mm512_roundscale_ps(a, 8)")         \
                UNARY(X, U, U8, "f2s", F,                                                                    \
                      "_mm512_cvttps_epi32(a)") MASK(X, "slt_mask", U, "_mm512_cmplt_epi32_mask(a, b)")      \
                    MASK(X, "flt_mask", F, "_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ)")                           \
                        MASK(X, "fle_mask", F, "_mm512_cmp_ps_mask(a, b, _CMP_LE_OQ)") FOURS(                \
                            X, "even_fours", "0x88") FOURS(X, "odd_fours", "0xdd")                           \
                            UNARY(X, U, U8, "bitcast", F, "_mm512_castps_si512(a)") UNARY(                   \
                                X, F, F8,                                                                    \
                                "bitcast", U,                                                                \
                                "_mm512_castsi512_ps(a)") UNARY(X, F, F8, "s2f", U, "_mm512_cvtepi32_ps(a)") \
                                UNARY(X, F, F8, "low_halves", U,                                             \
                                      "_mm512_cvtph_ps(_mm512_cvtepi32_epi16(a))")                           \
                                    TERNARY(X, F, F8, "multiply_add", "_mm512_fmadd_ps(a, b, c)") TERNARY(   \
                                        X, U, U8, "blend_bytes",                                             \
                                        "_mm512_mask_blend_epi8(_mm512_test_epi8_mask(a, a), c, b)")         \
                                        X(U, U "_pick_fields", U " a, " U " b",                              \
                                          "uint64_t from[8];\n    memcpy(from, &a, sizeof from);\n    "      \
                                          "unsigned char *to = (unsigned char *)&b;\n    for (int i = 0; i " \
                                          "< 64; i++) to[i] = (unsigned char)(from[i / 8] >> to[i] % 64 | "  \
                                          "from[i / 8] << (64 - to[i] % 64) % 64);\n    return b;",          \
                                          "return _mm512_multishift_epi64_epi8(b, a);")                      \
                                            X(U, U "_lookup_128", U " a, " U " b, " U " c",                  \
                                              "const " U                                                     \
                                              " table[] = {a, b};\n    unsigned char *to = (unsigned char "  \
                                              "*)&c;\n    for (int i = 0; i < 64; i++) to[i] = ((const "     \
                                              "unsigned char *)table)[to[i] % 128];\n    return c;",         \
                                              "return _mm512_permutex2var_epi8(a, c, b);")                   \
                                                TERNARY(X, U, U8, "small_dot",                               \
                                                        "_mm512_dpbusd_epi32(c, a, b)")                      \
                                                    TERNARY(X, U, U8, "unsigned_dot",                        \
                                                            "_mm512_dpbusd_epi32(c, a, b)")                  \
                                                        X(U, U "_join", TWO, "return (" U "){a, b};",        \
                                                          "return "                                          \
                                                          "_mm512_inserti64x4(_mm512_castsi256_si512(a), "   \
                                                          "b, 1);")

#define PAIR_TYPES                                                                                           \
    {U, "typedef struct {\n    " U8 " low, high;\n} " U ";"},                                                \
        {F, "typedef struct {\n    " F8 " low, high;\n} " F ";"},

/* ---- The sets */

#define PORTABLE(result, name, parameters, portable, avx2, neon)                                             \
    DEFINE("EK_PORTABLE", result, name, parameters, portable)
#define AVX2(result, name, parameters, portable, avx2, neon) NATIVE(result, name, parameters, avx2)
#define NEON(result, name, parameters, portable, avx2, neon) NATIVE(result, name, parameters, neon)
#define PORTABLE_PAIR(result, name, parameters, halves, avx512)                                              \
    DEFINE("EK_PORTABLE", result, name, parameters, halves)
#define PAIR(result, name, parameters, halves, avx512) NATIVE(result, name, parameters, halves)
#define AVX512(result, name, parameters, halves, avx512) NATIVE(result, name, parameters, avx512)

const snippet c_portable_sixteens[] = {
    EIGHTS(PORTABLE) DOTS("EK_PORTABLE",
                          "for (int i = 0; i < 32; i++) c.e[i / 4] += (uint32_t)(((unsigned char *)&a)[i] * "
                          "((signed char *)&b)[i]);\n    return c;",
                          SAME_AS_SMALL) PAIR_TYPES SIXTEENS(PORTABLE_PAIR){NULL, NULL}};

const snippet c_avx2_sixteens[] = {EIGHTS(AVX2) DOTS(
    "EK_TARGET static inline",
    "return _mm256_add_epi32(c, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1)));",
    BY_SEVEN_BITS) PAIR_TYPES SIXTEENS(PAIR){NULL, NULL}};

const snippet c_avxvnni_sixteens[] = {
    EIGHTS(AVX2) DOTS("EK_TARGET static inline", "return _mm256_dpbusd_avx_epi32(c, a, b);", SAME_AS_SMALL)
        PAIR_TYPES SIXTEENS(PAIR){NULL, NULL}};

const snippet c_avx512_sixteens[] = {
    EIGHTS(AVX2){U, "typedef __m512i " U ";"}, {F, "typedef __m512 " F ";"}, SIXTEENS(AVX512){NULL, NULL}};

const snippet c_neon_sixteens[] = {EIGHTS(NEON) DOTS("EK_TARGET static inline", NEON_BOTH(NEON_PAIRS),
                                                     BY_SEVEN_BITS) PAIR_TYPES SIXTEENS(PAIR){NULL, NULL}};

const snippet c_dotprod_sixteens[] = {EIGHTS(NEON) DOTS("EK_TARGET static inline", NEON_BOTH(NEON_SDOT),
                                                        BY_SEVEN_BITS) PAIR_TYPES SIXTEENS(PAIR){NULL, NULL}};

const snippet c_i8mm_sixteens[] = {EIGHTS(NEON) DOTS("EK_TARGET static inline", NEON_BOTH(NEON_USDOT),
                                                     SAME_AS_SMALL) PAIR_TYPES SIXTEENS(PAIR){NULL, NULL}};
