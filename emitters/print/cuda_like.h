/* What the dialects of CUDA and HIP share. */
#ifndef EMITTERS_PRINT_CUDA_LIKE_H
#define EMITTERS_PRINT_CUDA_LIKE_H

#include "emitters/print/printer.h"

#define CUDA_FUNCTION "static __device__ __forceinline__ "

extern const snippet cuda_like_snippets[];

void cuda_like_frame(printer *p, text *out);
/* Some of a node's operands, as an ek_parts. */
const char *cuda_like_spell_parts(printer *p, const ir_node *node, uint32_t first, uint32_t count);

/* The end of ek_bytes_dot, for processors without the instruction. */
#define CUDA_LIKE_PLAIN_DOT                                                                                  \
    "#else\n    for (int shift = 0; shift < 32; shift += 8) c += (signed char)(a >> shift) * (signed "       \
    "char)(b >> shift);\n"                                                                                   \
    "    return c;\n#endif\n}"

/* A dialect's own snippets define the functions here that start with ek_. */
#define CUDA_LIKE_FORMS                                                                                      \
    [IR_GROUP_ID] = "blockIdx.$a", [IR_GROUP_COUNT] = "gridDim.$a", [IR_LOCAL_ID] = "threadIdx.x",           \
    [IR_FUNNEL] = "__funnelshift_r($0, $1, $2)", [IR_COUNT_ONES] = "unsigned(__popc($0))",                   \
    [IR_LEADING_ZEROS] = "unsigned(__clz($0))", [IR_FMIN] = "fminf($0, $1)", [IR_FMAX] = "fmaxf($0, $1)",    \
    [IR_FMA] = "fmaf($0, $1, $2)", [IR_FABS] = "fabsf($0)", [IR_SQRT] = "sqrtf($0)",                         \
    [IR_FLOOR] = "floorf($0)", [IR_CEIL] = "ceilf($0)", [IR_TRUNC] = "truncf($0)", [IR_RINT] = "rintf($0)",  \
    [IR_EXP2] = "ek_exp2($0)", [IR_LOG2] = "ek_log2($0)", [IR_RECIPROCAL] = "ek_rcp($0)",                    \
    [IR_SIN] = "ek_sin($0)", [IR_COS] = "ek_cos($0)", [IR_WIDEN_HALF] = "ek_widen_half($0)",                 \
    [IR_PACK_HALVES] = "ek_pack_halves($0, $1)", [IR_HALVES_MUL] = "ek_halves_multiply($0, $1)",             \
    [IR_HALVES_SUB] = "ek_halves_subtract($0, $1)", [IR_HALVES_FMA] = "ek_halves_fma($0, $1, $2)",           \
    [IR_PART] = "$0.parts[$i]", [IR_BYTES_DOT] = "ek_bytes_dot($0, $1, $2)",                                 \
    [IR_BARRIER] = "__syncthreads()"

#define CUDA_LIKE_FIELDS                                                                                     \
    .words = {[1] = "unsigned", [2] = "uint2", [4] = "uint4"}, .signed_words = {[1] = "int"},                \
    .floats = {[1] = "float", [2] = "float2", [4] = "float4"}, .float_suffix = "f", .value = "$T $0",        \
    .variable = "$T $0", .constant = "constexpr $T $0", .function = CUDA_FUNCTION "$T $0($1)",               \
    .threads = "$0", .sums = "auto $0", .keep_rolled = "#pragma unroll 1", .as_signed = "int($0)",           \
    .as_float = "__uint_as_float($0)", .as_bits = "__float_as_uint($0)", .compose = "$T{$0}",                \
    .splat = "ek_$T($0)", .load = "ek_load_$K($0)", .load_constant = "ek_fetch_$K($0)",                      \
    .store = "ek_store_$K($0, $1)",                                                                          \
    .atomics =                                                                                               \
        {                                                                                                    \
            [IR_ATOMIC_ADD] = "atomicAdd((unsigned *)$0, $1)",                                               \
            [IR_ATOMIC_MIN] = "atomicMin((unsigned *)$0, $1)",                                               \
            [IR_ATOMIC_MAX] = "atomicMax((unsigned *)$0, $1)",                                               \
            [IR_ATOMIC_AND] = "atomicAnd((unsigned *)$0, $1)",                                               \
            [IR_ATOMIC_OR] = "atomicOr((unsigned *)$0, $1)",                                                 \
            [IR_ATOMIC_XOR] = "atomicXor((unsigned *)$0, $1)",                                               \
            [IR_ATOMIC_EXCHANGE] = "atomicExch((unsigned *)$0, $1)",                                         \
    },                                                                                                       \
    .snippets = cuda_like_snippets, .frame = cuda_like_frame

#endif
