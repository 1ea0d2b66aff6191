/* The CUDA target: source for NVRTC, with no headers. */
#include "emitters/print/cuda_warpgroups.h"

static uint32_t variants(target_facts facts[EMITTER_MAX_VARIANTS], uint32_t team_width) {
    (void)team_width;
    facts[0] = (target_facts){.name = "cuda",
                              .prints = true,
                              .variant = "sm",
                              .team_width = 32,
                              .subgroups = true,
                              .byte_addressed = true,
                              .narrow_buffers = true,
                              .exact_division = true,
                              .exact_half = true,
                              .permutes_bytes = true,
                              .byte_dots = true,
                              .overlaps_launches = true,
                              .ascii_names = true,
                              .vector_lanes = 4,
                              .max_lanes = 1024,
                              .max_shared_bytes = 227 << 10,
                              /* libekrt's limits; the target's own are higher. */
                              .max_bindings = 32,
                              .max_push_bytes = 512};
    facts[1] = facts[0];
    facts[0].variant = "matrix";
    facts[0].matrices = facts[0].async_copies = facts[0].warpgroups = true;
    /* Pascal has 48 KiB and Turing 64, which large tables do not leave room in. */
    facts[2] = facts[1];
    facts[2].variant = "compact";
    facts[2].max_shared_bytes = 48 << 10;
    facts[2].only_if_crowded = true;
    return 3;
}

/* A launcher asks for no more shared memory than the last variant has. */
static void abi_variant(target_facts *facts) {
    target_facts all[EMITTER_MAX_VARIANTS];
    *facts = all[variants(all, EMITTER_DEFAULT_TEAM_WIDTH) - 1];
    facts->variant = EMITTER_ABI_VARIANT;
}

#define FUNCTION CUDA_FUNCTION

#define APPROXIMATION(name, instruction)                                                                     \
    {name, FUNCTION "float " name "(float x) {\n"                                                            \
                    "    float y;\n"                                                                         \
                    "    asm(\"" instruction ".approx.ftz.f32 %0, %1;\" : \"=f\"(y) : \"f\"(x));\n"          \
                    "    return y;\n}"}

#define ON_HALVES(name, instruction)                                                                         \
    {name, FUNCTION "unsigned " name "(unsigned a, unsigned b) {\n"                                          \
                    "    unsigned y;\n"                                                                      \
                    "    asm(\"" instruction ".rn.f16x2 %0, %1, %2;\" : \"=r\"(y) : \"r\"(a), \"r\"(b));\n"  \
                    "    return y;\n}"}

/* Turing lacks asynchronous copies, the deeper matrix instruction and the conversion of a pair. */
#define FROM_SM_80(body, otherwise) "#if __CUDA_ARCH__ >= 800\n" body otherwise "#endif\n"

#define COPY(name, caching)                                                                                  \
    {name, FUNCTION "void " name "(char *to, const char *from) {\n" FROM_SM_80(                              \
               "    asm volatile(\"cp.async." caching ".shared.global.L2::128B [%0], [%1], 16;\"\n"          \
               "                 :: \"r\"((unsigned)__cvta_generic_to_shared(to)), \"l\"(from) : "           \
               "\"memory\");\n",                                                                             \
               "#else\n    ek_store_u32x4(to, ek_load_u32x4(from));\n") "}"}

#define SHALLOW_MMA(a0, a1, b)                                                                               \
    "    asm(\"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, " \
    "%2, %3};\"\n"                                                                                           \
    "        : \"+f\"(c.x), \"+f\"(c.y), \"+f\"(c.z), \"+f\"(c.w) : \"r\"(" a0 "), \"r\"(" a1 "), \"r\"(" b  \
    "));\n"

#define LAUNCH_CONTROL(name, action)                                                                         \
    {name, FUNCTION "void " name "() {\n"                                                                    \
                    "#if __CUDA_ARCH__ >= 900\n"                                                             \
                    "    asm volatile(\"griddepcontrol." action ";\" ::: \"memory\");\n"                     \
                    "#endif\n}"}

static const snippet snippets[] = {
    APPROXIMATION("ek_exp2", "ex2"),
    APPROXIMATION("ek_log2", "lg2"),
    APPROXIMATION("ek_rcp", "rcp"),
    APPROXIMATION("ek_sin", "sin"),
    APPROXIMATION("ek_cos", "cos"),
    {"ek_and_xor",
     FUNCTION "unsigned ek_and_xor(unsigned a, unsigned b, unsigned c) {\n"
              "    unsigned y;\n"
              "    asm(\"lop3.b32 %0, %1, %2, %3, 0x6a;\" : \"=r\"(y) : \"r\"(a), \"r\"(b), \"r\"(c));\n"
              "    return y;\n}"},
    {"ek_widen_half", FUNCTION "float ek_widen_half(unsigned bits) {\n"
                               "    float y;\n"
                               "    asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(y) : \"h\"((unsigned short)bits));\n"
                               "    return y;\n}"},
    {"ek_pack_halves",
     FUNCTION "unsigned ek_pack_halves(float low, float high) {\n"
              "    unsigned y;\n" FROM_SM_80(
                  "    asm(\"cvt.rn.f16x2.f32 %0, %1, %2;\" : \"=r\"(y) : \"f\"(high), \"f\"(low));\n",
                  "#else\n    asm(\"{ .reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 "
                  "%0, {l, h}; }\"\n"
                  "        : \"=r\"(y) : \"f\"(low), \"f\"(high));\n") "    return y;\n}"},
    ON_HALVES("ek_halves_multiply", "mul"),
    ON_HALVES("ek_halves_subtract", "sub"),
    {"ek_halves_fma",
     FUNCTION "unsigned ek_halves_fma(unsigned a, unsigned b, unsigned c) {\n"
              "    unsigned y;\n"
              "    asm(\"fma.rn.f16x2 %0, %1, %2, %3;\" : \"=r\"(y) : \"r\"(a), \"r\"(b), \"r\"(c));\n"
              "    return y;\n}"},
    /* The same fields in a binary16 stand for 1/256 of the value. Only NaN's carry into the exponent's top.
     */
    {"ek_halves_of_e4m3",
     FUNCTION "unsigned ek_halves_of_e4m3(unsigned bytes) {\n"
              "#if __CUDA_ARCH__ >= 890\n"
              "    unsigned y;\n"
              "    asm(\"cvt.rn.f16x2.e4m3x2 %0, %1;\" : \"=r\"(y) : \"h\"((unsigned short)bytes));\n"
              "    return y;\n"
              "#else\n"
              "    const unsigned high = __byte_perm(bytes, 0, 0x1404), fields = high >> 1 & 0x3f803f80;\n"
              "    const unsigned nans = (fields + 0x00800080) & 0x40004000;\n"
              "    return ek_halves_multiply((high & 0x80008000) | fields | nans, 0x5c005c00);\n"
              "#endif\n}"},
    {"ek_bytes_dot",
     FUNCTION "unsigned ek_bytes_dot(unsigned a, unsigned b, unsigned c) {\n"
              "#if __CUDA_ARCH__ >= 610\n"
              "    unsigned y;\n"
              "    asm(\"dp4a.s32.s32 %0, %1, %2, %3;\" : \"=r\"(y) : \"r\"(a), \"r\"(b), \"r\"(c));\n"
              "    return y;\n" CUDA_LIKE_PLAIN_DOT},
    {"ek_matrix_multiply_add",
     FUNCTION "float4 ek_matrix_multiply_add(uint4 a, uint2 b, float4 c) {\n" FROM_SM_80(
         "    asm(\"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 \"\n"
         "        \"{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};\"\n"
         "        : \"+f\"(c.x), \"+f\"(c.y), \"+f\"(c.z), \"+f\"(c.w)\n"
         "        : \"r\"(a.x), \"r\"(a.y), \"r\"(a.z), \"r\"(a.w), \"r\"(b.x), \"r\"(b.y));\n",
         "#else\n" SHALLOW_MMA("a.x", "a.y", "b.x") SHALLOW_MMA("a.z", "a.w", "b.y")) "    return c;\n}"},
    COPY("ek_copy_async", "cg"),
    COPY("ek_copy_async_cached", "ca"),
    {"ek_prefetch", FUNCTION "void ek_prefetch(const char *buffer, unsigned offset) {\n"
                             "    asm volatile(\"prefetch.global.L2 [%0];\" :: \"l\"(buffer + offset));\n}"},
    {"ek_copy_commit", FUNCTION "void ek_copy_commit() {\n" FROM_SM_80(
                           "    asm volatile(\"cp.async.commit_group;\" ::: \"memory\");\n", "") "}"},
    {"ek_copy_wait",
     "template <unsigned pending> " FUNCTION "void ek_copy_wait() {\n" FROM_SM_80(
         "    asm volatile(\"cp.async.wait_group %0;\" :: \"n\"(pending) : \"memory\");\n", "") "}"},
    {"ek_named_barrier",
     "template <unsigned teams> " FUNCTION "void ek_named_barrier(unsigned id) {\n"
     "    asm volatile(\"bar.sync %0, %1;\" :: \"r\"(id + 1u), \"n\"(32u * teams) : \"memory\");\n}"},
    LAUNCH_CONTROL("ek_allow_next_launch", "launch_dependents"),
    LAUNCH_CONTROL("ek_await_previous_launch", "wait"),
    {NULL, NULL},
};

static const dialect cuda = {
    CUDA_LIKE_FIELDS,
    .forms =
        {
            CUDA_LIKE_FORMS,
            [IR_AND_XOR] = "ek_and_xor($0, $1, $2)",
            [IR_PICK_BYTES] = "__byte_perm($0, $1, $2)",
            [IR_HALVES_OF_E4M3] = "ek_halves_of_e4m3($0)",
            [IR_PREFETCH] = "ek_prefetch($0, $1)",
            [IR_COPY_COMMIT] = "ek_copy_commit()",
            [IR_COPY_WAIT] = "ek_copy_wait<($0)>()",
            [IR_MBARRIER_INIT] = "ek_mbarrier_init($0, $1)",
            [IR_MBARRIER_ARRIVE] = "ek_mbarrier_arrive($0)",
            [IR_MBARRIER_WAIT] = "ek_mbarrier_wait($0, $1)",
            [IR_CLAIM_REGISTERS] = "ek_claim_registers<($0)>()",
            [IR_RELEASE_REGISTERS] = "ek_release_registers<($0)>()",
            [IR_PROXY_FENCE] = "ek_fence_async_proxy()",
            [IR_BULK_COPY] = "ek_copy_bulk($0, $1, $2, $3)",
            [IR_ALLOW_NEXT] = "ek_allow_next_launch()",
            [IR_AWAIT_PREVIOUS] = "ek_await_previous_launch()",
        },
    .strict_forms =
        {
            [IR_FADD] = "__fadd_rn($0, $1)",
            [IR_FSUB] = "__fsub_rn($0, $1)",
            [IR_FMUL] = "__fmul_rn($0, $1)",
            [IR_FDIV] = "__fdiv_rn($0, $1)",
            [IR_FMA] = "__fmaf_rn($0, $1, $2)",
            [IR_SQRT] = "__fsqrt_rn($0)",
        },
    .subgroup_forms =
        {
            /* The shuffle shows the compiler that branches on it keep a warp together. */
            [IR_TEAM_ID] = "__shfl_sync(~0u, $L / $W, 0)",
            [IR_TEAM_BARRIER] = "__syncwarp()",
            [IR_NAMED_BARRIER] = "ek_named_barrier<($1)>($0)",
            [IR_SHUFFLE] = "__shfl_sync(~0u, $0, $1)",
            [IR_SHUFFLE_XOR] = "__shfl_xor_sync(~0u, $0, $1)",
            [IR_BALLOT] = "__ballot_sync(~0u, $0)",
            [IR_ANY] = "__any_sync(~0u, $0)",
            [IR_MATRIX] = "ek_matrix_multiply_add($0, $1, $2)",
        },
    .shuffle_wraps = true,
    .overloads_operators = true,
    .copies = {"ek_copy_async($0, $1)", "ek_copy_async_cached($0, $1)"},
    .opening = "",
    .more_snippets = {snippets, cuda_warpgroup_snippets},
    .spell_sums = cuda_spell_warpgroup,
};

static void print(text *out, const compiled_kernel *kernel, const target_facts *facts) {
    print_kernel(out, kernel, facts, &cuda);
}

const emitter cuda_emitter = {
    .target = "cuda", .extension = ".cu", .variants = variants, .abi_variant = abi_variant, .print = print};
