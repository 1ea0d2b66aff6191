/* The HIP target: source for hipRTC or hipcc, from ROCm 6 on. A team has 32 lanes, so a wave of 64 holds two.
 */
#include "emitters/print/cuda_like.h"
#include "emitters/print/hip_matrices.h"

static uint32_t variants(target_facts facts[EMITTER_MAX_VARIANTS], uint32_t team_width) {
    (void)team_width;
    facts[1] = (target_facts){.name = "hip",
                              .prints = true,
                              .variant = "wave",
                              .team_width = 32,
                              .subgroups = true,
                              .byte_addressed = true,
                              .narrow_buffers = true,
                              .exact_division = true,
                              .exact_half = true,
                              .permutes_bytes = true,
                              .byte_dots = true,
                              .ascii_names = true,
                              .tight_registers = true,
                              .vector_lanes = 4,
                              .max_lanes = 1024,
                              .max_shared_bytes = 64 << 10,
                              /* libekrt's limits; the target's own are higher. */
                              .max_bindings = 32,
                              .max_push_bytes = 512};
    facts[0] = facts[1];
    facts[0].variant = "matrix";
    facts[0].matrices = facts[0].shared_products = true;
    return 2;
}

#define FUNCTION CUDA_FUNCTION

#define APPROXIMATION(name, expression)                                                                      \
    {name, FUNCTION "float " name "(float x) {\n    return __builtin_amdgcn_" expression ";\n}"}

/* HIP's __fadd_rn and its like are the plain operators, which the compiler may fuse. */
#define ROUNDED(name, symbol)                                                                                \
    {name, FUNCTION "float " name                                                                            \
                    "(float a, float b) {\n#pragma clang fp contract(off)\n    return a " symbol " b;\n}"}

static const snippet snippets[] = {
    APPROXIMATION("ek_exp2", "exp2f(x)"),
    APPROXIMATION("ek_log2", "logf(x)"),
    APPROXIMATION("ek_rcp", "rcpf(x)"),
    /* These two take whole turns. */
    APPROXIMATION("ek_sin", "sinf(x * 0.15915494f)"),
    APPROXIMATION("ek_cos", "cosf(x * 0.15915494f)"),
    ROUNDED("ek_add", "+"),
    ROUNDED("ek_subtract", "-"),
    ROUNDED("ek_multiply", "*"),
    ROUNDED("ek_divide", "/"),
    {"ek_widen_half", FUNCTION "float ek_widen_half(unsigned bits) {\n"
                               "    return __builtin_bit_cast(_Float16, (unsigned short)bits);\n}"},
    /* The instruction takes the high word first, and a byte of its selector for each byte. */
    {"ek_pick_bytes",
     FUNCTION "unsigned ek_pick_bytes(unsigned low, unsigned high, unsigned digits) {\n"
              "    const unsigned pairs = (digits | digits << 8) & 0x00ff00ffu;\n"
              "    return __builtin_amdgcn_perm(high, low, (pairs | pairs << 4) & 0x07070707u);\n}"},
    {"ek_bytes_dot", FUNCTION "unsigned ek_bytes_dot(unsigned a, unsigned b, unsigned c) {\n"
                              "#if defined(__GFX11__) || defined(__GFX12__)\n"
                              "    return __builtin_amdgcn_sudot4(true, a, true, b, c, false);\n"
                              "#elif defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || "
                              "defined(__gfx942__) || defined(__gfx1030__)\n"
                              "    return __builtin_amdgcn_sdot4(a, b, c, false);\n" CUDA_LIKE_PLAIN_DOT},
    {"ek_team_id", FUNCTION
     "unsigned ek_team_id() {\n"
     "    return warpSize == 32 ? __builtin_amdgcn_readfirstlane(threadIdx.x / 32u) : threadIdx.x / 32u;\n}"},
    {"ek_ballot", "#define ek_ballot(vote) unsigned(__ballot(vote) >> (threadIdx.x & (warpSize - 32u)))"},
    {"ek_team_barrier",
     "#define ek_team_barrier() \\\n"
     "    (__builtin_amdgcn_fence(__ATOMIC_RELEASE, \"wavefront\"), __builtin_amdgcn_wave_barrier(), \\\n"
     "     __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, \"wavefront\"))"},
    {NULL, NULL},
};

static const dialect hip = {
    CUDA_LIKE_FIELDS,
    .forms = {CUDA_LIKE_FORMS, [IR_PICK_BYTES] = "ek_pick_bytes($0, $1, $2)"},
    .strict_forms =
        {
            [IR_FADD] = "ek_add($0, $1)",
            [IR_FSUB] = "ek_subtract($0, $1)",
            [IR_FMUL] = "ek_multiply($0, $1)",
            [IR_FDIV] = "ek_divide($0, $1)",
        },
    .subgroup_forms =
        {
            [IR_TEAM_ID] = "ek_team_id()",
            [IR_TEAM_BARRIER] = "ek_team_barrier()",
            [IR_SHUFFLE] = "__shfl($0, $1, 32)",
            [IR_SHUFFLE_XOR] = "__shfl_xor($0, $1, 32)",
            [IR_BALLOT] = "ek_ballot($0)",
            [IR_ANY] = "ek_ballot($0) != 0u",
        },
    .opening = "#ifndef __HIPCC_RTC__\n#include <hip/hip_runtime.h>\n#endif\n",
    .more_snippets = {snippets, hip_matrix_snippets},
    .spell_sums = hip_spell_shared_product,
};

static void print(text *out, const compiled_kernel *kernel, const target_facts *facts) {
    dialect language = hip;
    if (kernel->multiplies_matrices) hip_number_lanes_as_matrices_do(&language);
    print_kernel(out, kernel, facts, &language);
}

const emitter hip_emitter = {.target = "hip", .extension = ".hip", .variants = variants, .print = print};
