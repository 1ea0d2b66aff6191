/* Vectors of sixteen in C, with their comparisons and their operations on bytes.
 *
 * Such a vector is one register of AVX-512. Elsewhere it is two vectors of eight (c_vectors.c), and each
 * operation is that of its halves. */
#include "emitters/print/c_vectors.h"

#include <string.h>

#define U8 "ek_u32x8"
#define F8 "ek_f32x8"
#define U "ek_u32x16"
#define F "ek_f32x16"
#define ONE(type) type " a"
#define TWO(type) type " a, " type " b"
#define THREE(type) type " a, " type " b, " type " c"

/* ---- On vectors of eight */

typedef struct {
    const char *result, *name, *parameters;
    const char *portable, *avx2; /* bodies */
    const char *neon;            /* a body, or the expression for half # of the result */
} eight_operation;

#define EACH(type, value) type " r;\n    EK_EACH(r.e[i] = " value ");\n    return r;"
#define EACH_BYTE(count, of, value)                                                                          \
    "for (int i = 0; i < " #count "; i++) " BYTE(of) " = " value ";\n    return " #of ";"
#define BYTE(of) "((unsigned char *)&" #of ")[i]"
#define AS(type, of) "vreinterpretq_" #type "_u32(" #of ".val[#])"
#define FROM(type, value) "vreinterpretq_u32_" #type "(" value ")"

static const eight_operation eights[] = {
    {U8, "flt_mask", TWO(F8), EACH(U8, "0u - (a.e[i] < b.e[i])"),
     "return _mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_LT_OQ));", "vcltq_f32(a.val[#], b.val[#])"},
    {U8, "fle_mask", TWO(F8), EACH(U8, "0u - (a.e[i] <= b.e[i])"),
     "return _mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_LE_OQ));", "vcleq_f32(a.val[#], b.val[#])"},
    {U8, "slt_mask", TWO(U8), EACH(U8, "0u - ((int32_t)a.e[i] < (int32_t)b.e[i])"),
     "return _mm256_cmpgt_epi32(b, a);", "vcltq_s32(" AS(s32, a) ", " AS(s32, b) ")"},
    {U8, "f2s", ONE(F8), EACH(U8, "(uint32_t)(int32_t)a.e[i]"), "return _mm256_cvttps_epi32(a);",
     FROM(s32, "vcvtq_s32_f32(a.val[#])")},
    {F8, "rint", ONE(F8), EACH(F8, "rintf(a.e[i])"), "return _mm256_round_ps(a, 8);", "vrndnq_f32(a.val[#])"},
    {F8, "fdiv", TWO(F8), EACH(F8, "a.e[i] / b.e[i]"), "return _mm256_div_ps(a, b);",
     "vdivq_f32(a.val[#], b.val[#])"},
    {F8, "low_halves", ONE(U8), EACH(F8, "ek_half(a.e[i])"),
     "a = _mm256_and_si256(a, _mm256_set1_epi32(0xffff));\n"
     "    return _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, "
     "1)));",
     "vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(a.val[#])))"},
    {U8, "join", TWO("ek_u32x4"), "return (" U8 "){{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};",
     "return _mm256_loadu2_m128i((const void *)&b, (const void *)&a);",
     U8 " r;\n    memcpy(&r.val[0], &a, 16);\n    memcpy(&r.val[1], &b, 16);\n    return r;"},
    {U8, "even_fours", TWO(U8), "memcpy(&a.e[4], &b.e[0], 16);\n    return a;",
     "return _mm256_permute2x128_si256(a, b, 0x20);", "(# ? b : a).val[0]"},
    {U8, "odd_fours", TWO(U8), "memcpy(&b.e[0], &a.e[4], 16);\n    return b;",
     "return _mm256_permute2x128_si256(a, b, 0x31);", "(# ? b : a).val[1]"},
    {U8, "zip_low", TWO(U8), EACH(U8, "(i % 2 ? b : a).e[i / 4 * 4 + i % 4 / 2]"),
     "return _mm256_unpacklo_epi32(a, b);", "vzip1q_u32(a.val[#], b.val[#])"},
    {U8, "zip_high", TWO(U8), EACH(U8, "(i % 2 ? b : a).e[i / 4 * 4 + i % 4 / 2 + 2]"),
     "return _mm256_unpackhi_epi32(a, b);", "vzip2q_u32(a.val[#], b.val[#])"},
    {U8, "lookup_bytes", TWO(U8), EACH_BYTE(32, b, "((unsigned char *)&a)[i / 16 * 16 + " BYTE(b) " % 16]"),
     "return _mm256_shuffle_epi8(a, b);", FROM(u8, "vqtbl1q_u8(" AS(u8, a) ", " AS(u8, b) ")")},
    {U8, "blend_bytes", THREE(U8), EACH_BYTE(32, a, BYTE(a) " ? " BYTE(b) " : " BYTE(c)),
     "return _mm256_blendv_epi8(b, c, _mm256_cmpeq_epi8(a, _mm256_setzero_si256()));",
     FROM(u8, "vbslq_u8(vceqzq_u8(" AS(u8, a) "), " AS(u8, c) ", " AS(u8, b) ")")},
};

/* The dot product of bytes up to 127 with signed ones, and whether it is right for larger bytes too. */
static const struct {
    const char *body;
    bool takes_any;
} dots[] = {
    [C_PORTABLE] = {"for (int i = 0; i < 32; i++) c.e[i / 4] += (uint32_t)(" BYTE(
                        a) " * ((signed char *)&b)[i]);\n    return c;",
                    true},
    [C_AVX2] =
        {"return _mm256_add_epi32(c, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1)));",
         false},
    [C_AVXVNNI] = {"return _mm256_dpbusd_avx_epi32(c, a, b);", true},
    [C_AVX512] = {"return _mm256_dpbusd_epi32(c, a, b);", true},
    [C_NEON] = {FROM(s32,
                     "vpadalq_s16(" AS(s32, c) ", vpaddq_s16(vmull_s8(vget_low_s8(" AS(
                         s8, a) "), vget_low_s8(" AS(s8, b) ")), vmull_high_s8(" AS(s8, a) ", " AS(s8,
                                                                                                   b) ")))"),
                false},
    [C_DOTPROD] = {FROM(s32, "vdotq_s32(" AS(s32, c) ", " AS(s8, a) ", " AS(s8, b) ")"), false},
    [C_I8MM] = {FROM(s32, "vusdotq_s32(" AS(s32, c) ", " AS(u8, a) ", " AS(s8, b) ")"), true},
};

/* For the others, the top bits have a product of their own. */
static const char by_seven_bits[] =
    "const ek_u32x8 tops = ek_u32x8_and(ek_u32x8_ushr(a, ek_u32x8_splat(7u)), ek_u32x8_splat(0x01010101u));\n"
    "    c = ek_u32x8_add(c, ek_u32x8_shl(ek_u32x8_small_dot(tops, b, ek_u32x8_splat(0u)), "
    "ek_u32x8_splat(7u)));\n"
    "    return ek_u32x8_small_dot(ek_u32x8_and(a, ek_u32x8_splat(0x7f7f7f7fu)), b, c);";

/* ---- On vectors of sixteen */

typedef struct {
    const char *result, *name, *parameters;
    const char *avx512; /* a body, or an expression */
    const char *halves; /* a body, or null for the same operation on each half */
} sixteen_operation;

/* With the intrinsic, GCC gives a broadcast an instruction of its own. */
#define DOT_512                                                                                              \
    "\n#if !defined(__clang__) && __GNUC__ >= 11\n"                                                          \
    "    __asm__(\"vpdpbusd %2, %1, %0\" : \"+v\"(c) : \"v\"(a), \"vmBr\"((__v16si)b));\n    return c;\n"    \
    "#else\n    return _mm512_dpbusd_epi32(c, a, b);\n#endif"

#define LIST_OF_8(x) x "0, " x "1, " x "2, " x "3, " x "4, " x "5, " x "6, " x "7"
#define COMPOSED(type, half, scalar, suffix)                                                                 \
    {type, "compose", "\n    " LIST_OF_8(scalar " a") ",\n    " LIST_OF_8(scalar " b"),                      \
     "_mm512_setr_" suffix "(" LIST_OF_8("a") ", " LIST_OF_8("b") ")",                                       \
     "return (" type "){" half "_compose(" LIST_OF_8("a") "), " half "_compose(" LIST_OF_8("b") ")};"}
#define SPLAT(type, half, scalar, suffix)                                                                    \
    {type, "splat", scalar " x", "_mm512_set1_" suffix "(x)",                                                \
     "return (" type "){" half "_splat(x), " half "_splat(x)};"}
#define ACROSS(name) "return (" U "){" U8 "_" name "(a.low, a.high), " U8 "_" name "(b.low, b.high)};"

static const sixteen_operation sixteens[] = {
    COMPOSED(U, U8, "uint32_t", "epi32"),
    COMPOSED(F, F8, "float", "ps"),
    SPLAT(U, U8, "uint32_t", "epi32"),
    SPLAT(F, F8, "float", "ps"),
    {U, "add", TWO(U), "_mm512_add_epi32(a, b)", NULL},
    {U, "sub", TWO(U), "_mm512_sub_epi32(a, b)", NULL},
    {U, "mul", TWO(U), "_mm512_mullo_epi32(a, b)", NULL},
    {U, "and", TWO(U), "_mm512_and_si512(a, b)", NULL},
    {U, "or", TWO(U), "_mm512_or_si512(a, b)", NULL},
    {U, "xor", TWO(U), "_mm512_xor_si512(a, b)", NULL},
    /* With an operator, unlike an intrinsic, GCC makes a constant count an immediate. */
    {U, "shl", TWO(U), "(__m512i)((__v16su)a << (__v16su)b)", NULL},
    {U, "ushr", TWO(U), "(__m512i)((__v16su)a >> (__v16su)b)", NULL},
    {U, "sshr", TWO(U), "(__m512i)((__v16si)a >> (__v16si)b)", NULL},
    {F, "fadd", TWO(F), "_mm512_add_ps(a, b)", NULL},
    {F, "fsub", TWO(F), "_mm512_sub_ps(a, b)", NULL},
    {F, "fmul", TWO(F), "_mm512_mul_ps(a, b)", NULL},
    {F, "fdiv", TWO(F), "_mm512_div_ps(a, b)", NULL},
    {F, "larger", TWO(F), "_mm512_max_ps(a, b)", NULL},
    {F, "multiply_add", THREE(F), "_mm512_fmadd_ps(a, b, c)", NULL},
    {F, "rint", ONE(F), "_mm512_roundscale_ps(a, 8)", NULL},
    {U, "f2s", ONE(F), "_mm512_cvttps_epi32(a)", NULL},
    {F, "s2f", ONE(U), "_mm512_cvtepi32_ps(a)", NULL},
    {U, "bitcast", ONE(F), "_mm512_castps_si512(a)", NULL},
    {F, "bitcast", ONE(U), "_mm512_castsi512_ps(a)", NULL},
    {F, "low_halves", ONE(U), "_mm512_cvtph_ps(_mm512_cvtepi32_epi16(a))", NULL},
    {U, "slt_mask", TWO(U), "_mm512_movm_epi32(_mm512_cmplt_epi32_mask(a, b))", NULL},
    {U, "flt_mask", TWO(F), "_mm512_movm_epi32(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ))", NULL},
    {U, "fle_mask", TWO(F), "_mm512_movm_epi32(_mm512_cmp_ps_mask(a, b, _CMP_LE_OQ))", NULL},
    {U, "zip_low", TWO(U), "_mm512_unpacklo_epi32(a, b)", NULL},
    {U, "zip_high", TWO(U), "_mm512_unpackhi_epi32(a, b)", NULL},
    {U, "lookup_bytes", TWO(U), "_mm512_shuffle_epi8(a, b)", NULL},
    {U, "blend_bytes", THREE(U), "_mm512_mask_blend_epi8(_mm512_test_epi8_mask(a, a), c, b)", NULL},
    {U, "small_dot", THREE(U), DOT_512, NULL},
    {U, "unsigned_dot", THREE(U), DOT_512, NULL},
    {U, "join", TWO(U8), "_mm512_inserti64x4(_mm512_castsi256_si512(a), b, 1)", "return (" U "){a, b};"},
    {U, "even_fours", TWO(U), "_mm512_shuffle_i32x4(a, b, 0x88)", ACROSS("even_fours")},
    {U, "odd_fours", TWO(U), "_mm512_shuffle_i32x4(a, b, 0xdd)", ACROSS("odd_fours")},
    {U, "lookup_128", THREE(U), "_mm512_permutex2var_epi8(a, c, b)",
     "const " U
     " table[] = {a, b};\n    " EACH_BYTE(64, c, "((const unsigned char *)table)[" BYTE(c) " % 128]")},
    {U, "pick_fields", TWO(U), "_mm512_multishift_epi64_epi8(b, a)",
     "uint64_t x[8];\n    memcpy(x, &a, sizeof x);\n    " EACH_BYTE(
         64, b, "(unsigned char)(x[i / 8] >> " BYTE(b) " % 64 | x[i / 8] << (-" BYTE(b) " & 63))")},
};

/* ---- Snippets */

typedef struct {
    arena *memory;
    c_instructions set;
    LIST(snippet) made;
} definitions;

/* A `body` that is no statement is an expression to return. */
static void define(definitions *d, const char *result, const char *name, const char *parameters,
                   const char *body) {
    LIST_PUSH(d->memory, d->made,
              {name, arena_printf(d->memory,
                                  strchr(body, ';') ? "%s %s %s(%s) {\n    %s\n}"
                                                    : "%s %s %s(%s) {\n    return %s;\n}",
                                  d->set == C_PORTABLE ? "EK_PORTABLE" : "EK_TARGET static inline", result,
                                  name, parameters, body)});
}

static void define_on_eights(definitions *d, const char *result, const char *name, const char *parameters,
                             const char *body) {
    if (strchr(body, '#')) {
        char *halves[] = {arena_string(d->memory, body), arena_string(d->memory, body)};
        for (int half = 0; half < 2; half++)
            for (char *at = halves[half]; (at = strchr(at, '#'));)
                *at = (char)('0' + half);
        body = arena_printf(d->memory, "(%s){{%s,\n        %s}}", result, halves[0], halves[1]);
    }
    define(d, result, arena_printf(d->memory, "%s_%s", result, name), parameters, body);
}

static const char *on_each_half(definitions *d, const sixteen_operation *op) {
    const int count = 1 + (strstr(op->parameters, " b") != NULL) + (strstr(op->parameters, " c") != NULL);
    const char *half = strcmp(op->result, U) == 0 ? U8 : F8;
    return arena_printf(d->memory, "(%s){%s_%s(%.*s), %s_%s(%.*s)}", op->result, half, op->name,
                        7 * count - 2, "a.low, b.low, c.low", half, op->name, 8 * count - 2,
                        "a.high, b.high, c.high");
}

/* The type, its accesses and its elements. */
static void define_type(definitions *d, const char *kind, const char *scalar, const char *avx512) {
    arena *memory = d->memory;
    const bool whole = d->set == C_AVX512;
    const char *type = arena_printf(memory, "ek_%sx16", kind);
    LIST_PUSH(
        memory, d->made,
        {type, whole ? arena_printf(memory, "typedef %s %s;", avx512, type)
                     : arena_printf(memory, "typedef struct {\n    ek_%sx8 low, high;\n} %s;", kind, type)});
    define(d, type, arena_printf(memory, "ek_load_%sx16", kind), "const unsigned char *at",
           whole ? arena_printf(memory, "%s r;\n    memcpy(&r, at, sizeof r);\n    return r;", type)
                 : arena_printf(memory, "(%s){ek_load_%sx8(at), ek_load_%sx8(at + 32)}", type, kind, kind));
    define(d, "void", arena_printf(memory, "ek_store_%sx16", kind),
           arena_printf(memory, "unsigned char *at, %s a", type),
           whole ? "memcpy(at, &a, sizeof a);"
                 : arena_printf(memory, "ek_store_%sx8(at, a.low);\n    ek_store_%sx8(at + 32, a.high);",
                                kind, kind));
    define(d, scalar, arena_printf(memory, "%s_extract", type), arena_printf(memory, "%s a, int i", type),
           arena_printf(memory, "%s e[16];\n    memcpy(e, &a, sizeof e);\n    return e[i];", scalar));
}

const snippet *c_sixteens(arena *memory, c_instructions set) {
    definitions d = {memory, set, {0}};
    for (const eight_operation *op = eights; op < eights + COUNT_OF(eights); op++)
        define_on_eights(&d, op->result, op->name, op->parameters,
                         set == C_PORTABLE ? op->portable
                         : set < C_NEON    ? op->avx2
                                           : op->neon);
    define_on_eights(&d, U8, "small_dot", THREE(U8), dots[set].body);
    define_on_eights(&d, U8, "unsigned_dot", THREE(U8), dots[set].takes_any ? dots[set].body : by_seven_bits);
    define_type(&d, "u32", "uint32_t", "__m512i");
    define_type(&d, "f32", "float", "__m512");
    for (const sixteen_operation *op = sixteens; op < sixteens + COUNT_OF(sixteens); op++)
        define(&d, op->result, arena_printf(memory, "%s_%s", op->result, op->name), op->parameters,
               set == C_AVX512 ? op->avx512
               : op->halves    ? op->halves
                               : on_each_half(&d, op));
    LIST_PUSH(memory, d.made, {NULL, NULL});
    return d.made.items;
}
