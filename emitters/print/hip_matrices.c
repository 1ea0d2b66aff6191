/* A kernel still compiles for the architectures that lack its instruction, where no plan launches it. */
#include "emitters/print/hip_matrices.h"

#include "emitters/print/cuda_like.h"

#define FUNCTION CUDA_FUNCTION

#define ON_HALVES(name, parameters, result)                                                                  \
    {name, FUNCTION "unsigned " name "(" parameters ") {\n#pragma clang fp contract(off)\n"                  \
                    "    return __builtin_bit_cast(unsigned, " result ");\n}"}

/* MFMA's thread 16t + r has the depths from 4t on, of row or column r, and gets rows 4t to 4t + 3 of column
 * r. A lane wants parts of rows, so the product is transposed. Lane 4g + t is the thread with r = 4(g / 2) +
 * g % 2, and finds its two sums first among those four. The other threads cannot be a second team, which
 * could be in another branch when the instruction overwrites its registers. They return at once, and what
 * they hold reaches only results that no lane reads. */
#define MFMA                                                                                                 \
    FUNCTION "float4 ek_matrix_multiply_add(uint4 a, uint2 b, float4 c) {\n"                                 \
             "#ifdef __GFX9__\n"                                                                             \
             "    typedef _Float16 halves __attribute__((ext_vector_type(4)));\n"                            \
             "    typedef float sums __attribute__((ext_vector_type(4)));\n"                                 \
             "    const halves column = __builtin_bit_cast(halves, (ek_parts<unsigned, 2>{b.x, b.y}));\n"    \
             "    const halves upper = __builtin_bit_cast(halves, (ek_parts<unsigned, 2>{a.x, a.z}));\n"     \
             "    const halves lower = __builtin_bit_cast(halves, (ek_parts<unsigned, 2>{a.y, a.w}));\n"     \
             "    const sums top = __builtin_amdgcn_mfma_f32_16x16x16f16(column, upper, sums{c.x, c.y, 0, "  \
             "0}, 0, 0, 0);\n"                                                                               \
             "    const sums bottom = __builtin_amdgcn_mfma_f32_16x16x16f16(column, lower, sums{c.z, c.w, "  \
             "0, 0}, 0, 0, 0);\n"                                                                            \
             "    c = float4{top[0], top[1], bottom[0], bottom[1]};\n"                                       \
             "#endif\n"                                                                                      \
             "    return c;\n}"

/* WMMA's threads r and 16 + r both have all of row or column r. They get the even and the odd rows of column
 * r. The scheduler would load more operands ahead than the registers hold. */
#define WMMA                                                                                                 \
    "template <int vectors> " FUNCTION "ek_parts<float4, vectors> ek_shared_multiply_add(\n"                 \
    "        const char *a, const char *b, ek_parts<float4, vectors> c) {\n"                                 \
    "#ifdef __GFX11__\n"                                                                                     \
    "    typedef _Float16 halves __attribute__((ext_vector_type(16), aligned(16), may_alias));\n"            \
    "    typedef float sums __attribute__((ext_vector_type(8)));\n"                                          \
    "#pragma unroll\n"                                                                                       \
    "    for (unsigned i = 0; i < vectors; i++) {\n"                                                         \
    "        const unsigned j = 2u * i % vectors, own = threadIdx.x % 16u * ek_line + 2u * i / vectors * "   \
    "32u;\n"                                                                                                 \
    "        const float4 x = c.parts[j], y = c.parts[j + 1u];\n"                                            \
    "        const sums sum = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(\n"                                 \
    "            *(const halves *)(a + own), *(const halves *)(b + own + 8u * j * ek_line),\n"               \
    "            sums{x.x, x.y, x.z, x.w, y.x, y.y, y.z, y.w});\n"                                           \
    "        if (i % 2u) __builtin_amdgcn_sched_barrier(0);\n"                                               \
    "        c.parts[j] = float4{sum[0], sum[1], sum[2], sum[3]};\n"                                         \
    "        c.parts[j + 1u] = float4{sum[4], sum[5], sum[6], sum[7]};\n"                                    \
    "    }\n"                                                                                                \
    "#endif\n"                                                                                               \
    "    return c;\n}"

_Static_assert(IR_LINE_VECTORS * 16 == 80, "ek_line has the bytes from one line to the next");

const snippet hip_matrix_snippets[] = {
    {"ek_halves", "typedef _Float16 ek_halves __attribute__((ext_vector_type(2)));"},
    {"ek_pair", "#define ek_pair(word) __builtin_bit_cast(ek_halves, word)"},
    ON_HALVES("ek_pack_halves", "float low, float high", "(ek_halves{_Float16(low), _Float16(high)})"),
    ON_HALVES("ek_halves_multiply", "unsigned a, unsigned b", "ek_pair(a) * ek_pair(b)"),
    ON_HALVES("ek_halves_subtract", "unsigned a, unsigned b", "ek_pair(a) - ek_pair(b)"),
    ON_HALVES("ek_halves_fma", "unsigned a, unsigned b, unsigned c",
              "__builtin_elementwise_fma(ek_pair(a), ek_pair(b), ek_pair(c))"),
    {"ek_parts", "template <typename T, int count> struct ek_parts { T parts[count]; };"},
    {"ek_lane_of",
     "#define ek_lane_of(thread) (((thread) >> 4 & 3u) | ((thread) & 12u) << 1 | ((thread) & 1u) << 2)"},
    {"ek_thread_of",
     "#define ek_thread_of(lane) (((lane) & 3u) << 4 | ((lane) & 24u) >> 1 | ((lane) & 4u) >> 2)"},
    {"ek_lanes_of", FUNCTION "unsigned ek_lanes_of(unsigned long long threads) {\n"
                             "    unsigned lanes = 0;\n"
                             "    for (unsigned lane = 0; lane < 32u; lane++) lanes |= unsigned(threads >> "
                             "ek_thread_of(lane) & 1u) << lane;\n"
                             "    return lanes;\n}"},
    {"ek_matrix_multiply_add", MFMA},
    {"ek_line", "#define ek_line 80u"},
    {"ek_shared_multiply_add", WMMA},
    {"ek_store_sums",
     FUNCTION "void ek_store_sums(char *lines, ek_parts<float4, 2> c) {\n"
              "    const float4 x = c.parts[0], y = c.parts[1];\n"
              "    const float sums[] = {x.x, x.y, x.z, x.w, y.x, y.y, y.z, y.w};\n"
              "    char *own = lines + threadIdx.x / 16u % 2u * ek_line + threadIdx.x % 16u * 4u;\n"
              "    for (unsigned i = 0; i < 8u; i++) ek_store_f32(own + 2u * i * ek_line, sums[i]);\n}"},
    {NULL, NULL},
};

const char *hip_spell_shared_product(printer *p, const ir_node *node) {
    const bool stores = node->op == IR_STORE_SUMS;
    const char *first = spell_value(p, node->operands[0]),
               *sums = cuda_like_spell_parts(p, node, stores ? 1 : 2, node->warpgroup.vectors);
    return stores ? arena_printf(p->memory, "ek_store_sums(%s, %s)", first, sums)
                  : arena_printf(p->memory, "ek_shared_multiply_add(%s, %s, %s)", first,
                                 spell_value(p, node->operands[1]), sums);
}

void hip_number_lanes_as_matrices_do(dialect *language) {
    const char **forms = language->subgroup_forms;
    language->threads = "2u * $0";
    language->idle = "threadIdx.x & 2u";
    forms[IR_LOCAL_ID] = "threadIdx.x / 64u * 32u + ek_lane_of(threadIdx.x)";
    forms[IR_TEAM_ID] = "unsigned(__builtin_amdgcn_readfirstlane(threadIdx.x / 64u))";
    forms[IR_LANE] = "ek_lane_of(threadIdx.x)";
    forms[IR_SHUFFLE] = "__shfl($0, ek_thread_of($1), 64)";
    forms[IR_SHUFFLE_XOR] = "__shfl_xor($0, ek_thread_of($1), 64)";
    forms[IR_BALLOT] = "ek_lanes_of(__ballot($0))";
    forms[IR_ANY] = "__ballot($0) != 0u";
    forms[IR_MATRIX] = "ek_matrix_multiply_add($0, $1, $2)";
}
