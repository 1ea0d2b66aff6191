/* The Metal target: Metal Shading Language 2.3, with the pragmas of 3.2. */
#include "emitters/print/printer.h"

#include <string.h>

static uint32_t variants(target_facts facts[EMITTER_MAX_VARIANTS], uint32_t team_width) {
    if (!team_width) team_width = EMITTER_DEFAULT_TEAM_WIDTH;
    const target_facts baseline = {.name = "metal",
                                   .prints = true,
                                   .variant = "baseline",
                                   .team_width = team_width < 32 ? team_width : 32,
                                   .byte_addressed = true,
                                   .narrow_buffers = true,
                                   .exact_half = true,
                                   .vector_lanes = 4,
                                   .max_inline_table = 4096,
                                   .max_lanes = 512,
                                   .max_shared_bytes = 16 << 10,
                                   .max_nesting = 250, /* clang allows 256 open braces */
                                   .max_bindings = 30, /* and one for the push block */
                                   .max_push_bytes = 4096};
    target_facts simd = baseline;
    simd.variant = "simd";
    simd.team_width = team_width;
    simd.subgroups = true;
    simd.max_lanes = 1024;
    simd.max_shared_bytes = 32 << 10;
    facts[0] = facts[1] = simd;
    facts[0].variant = "matrix";
    facts[0].team_width = 32;
    facts[0].matrices = true;
    facts[2] = baseline;
    return 3;
}

static void abi_variant(target_facts *facts) {
    target_facts all[EMITTER_MAX_VARIANTS];
    *facts = all[variants(all, EMITTER_DEFAULT_TEAM_WIDTH) - 1];
    facts->variant = EMITTER_ABI_VARIANT;
    facts->max_inline_table = 0;
}

/* ---- The frame */

static void declare_specs(printer *p, text *out) {
    for (uint32_t i = 0; i < p->compiled->specs.count; i++)
        if (leaf_is_used(p, p->specs[i]))
            text_printf(out,
                        "constant uint ek_spec%u [[function_constant(%u)]];\n"
                        "constant uint %s = is_function_constant_defined(ek_spec%u) ? ek_spec%u : %uu;\n",
                        i, i, p->specs[i], i, i, p->compiled->specs.items[i].default_value);
}

/* Declares the push block, and takes from it what the body uses. */
static void declare_push_block(printer *p, text *types, text *locals) {
    text fields = {.memory = p->memory};
    print_push_fields(p, &fields, "$T $0;");
    if (fields.length) text_printf(types, "struct ek_push {\n%s};\n", fields.chars);
    for (const leaf_info *leaf = p->leaves.items; leaf < p->leaves.items + p->leaves.count; leaf++)
        if (leaf->node->op == IR_BASE && p->for_abi)
            text_printf(locals, "    const uint %s = 0u;\n", leaf->name);
        else if (leaf->node->op == IR_SCALAR || leaf->node->op == IR_BASE)
            text_printf(locals, "    const %s %s = ek_pushed.%s;\n", spell_type(p, leaf->node->type),
                        leaf->name, leaf->name);
}

static void declare_root(printer *p, text *tables, text *locals, const ir_root *root) {
    const root_info *info = root_info_of(p, root);
    if (root->space == IR_SHARED) {
        const char *start = "(threadgroup char *)ek_shared";
        if (!ir_equals(root->offset, 0)) start = FILL(p, "$0 + $1", start, spell_value(p, root->offset));
        text_printf(locals, "    threadgroup char *const %s = %s;\n", info->name, start);
    } else if (root->space == IR_PRIVATE) {
        text_printf(locals, "    alignas(16) char %s[%s];\n", info->name, spell_value(p, root->bytes));
    } else if (root->space == IR_TABLE) {
        const char *array = print_table_array(p, tables, "alignas(16) constant", root);
        text_printf(locals, "    constant char *const %s = (constant char *)%s;\n", info->name, array);
    }
}

/* `scope` starts the name of the push block's type. */
static void declare_signature(printer *p, text *out, const text *locals, const char *scope) {
    static const snippet built_ins[] = {
        {"ek_shared", "threadgroup uint4 *ek_shared [[threadgroup(0)]]"},
        {"ek_group", "uint3 ek_group [[threadgroup_position_in_grid]]"},
        {"ek_groups", "uint3 ek_groups [[threadgroups_per_grid]]"},
        {"ek_size", "uint3 ek_size [[threads_per_threadgroup]]"},
        {"ek_thread", "uint ek_thread [[thread_index_in_threadgroup]]"},
        {"ek_simd_group", "uint ek_simd_group [[simdgroup_index_in_threadgroup]]"},
        {"ek_simd_lane", "uint ek_simd_lane [[thread_index_in_simdgroup]]"}};
    word_set used = {.memory = p->memory};
    words_add(&used, text_string(locals));
    const uint32_t count = p->compiled->bindings.count;
    text_printf(out, "kernel void %s(", emitter_entry(p->memory, p->compiled, p->facts));
    for (uint32_t i = 0; i < count; i++) {
        const ir_root *root = p->bindings[i].root;
        if (!root || !root->access_widths) continue;
        print_item(out,
                   arena_printf(p->memory, "device %schar *%s [[buffer(%u)]]", root->written ? "" : "const ",
                                p->bindings[i].name, i),
                   INDENT);
    }
    if (words_have(&used, "ek_pushed"))
        print_item(out, arena_printf(p->memory, "constant %sek_push &ek_pushed [[buffer(%u)]]", scope, count),
                   INDENT);
    /* An ABI's host gives no threadgroup memory, which is the first of them. */
    for (size_t i = p->for_abi; i < COUNT_OF(built_ins); i++)
        if (words_have(&used, built_ins[i].words)) print_item(out, built_ins[i].source, INDENT);
    text_add(out, ") {\n");
}

/* What an entry point's host does not set: threadgroup memory, and a spec constant that is the group's size.
 */
static void declare_unset(printer *p, text *locals) {
    text_printf(locals, "    using namespace %s_parts;\n", p->compiled->name);
    if (p->kernel->shared_bytes->bits)
        text_printf(locals, "    threadgroup uint4 ek_shared[%u];\n",
                    (uint32_t)p->kernel->shared_bytes->bits / 16);
    if (p->compiled->specs.count) text_printf(locals, "    const uint %s = ek_size.x;\n", p->specs[0]);
    print_constants(p, locals, 1);
}

static void frame(printer *p, text *out) {
    text types = {.memory = p->memory}, tables = {.memory = p->memory}, locals = {.memory = p->memory};
    if (p->for_abi) declare_unset(p, &locals);
    declare_push_block(p, &types, &locals);
    for (uint32_t i = 0; i < p->kernel->roots.count; i++)
        declare_root(p, &tables, &locals, p->kernel->roots.items[i]);
    print_leaves(p, &locals);

    text_printf(out, "#pragma METAL fp contract(%s)\n\n", p->kernel->strict ? "off" : "fast");
    /* An ABI's kernels share a file, and the files a library. */
    if (p->for_abi) {
        text_printf(out, "namespace %s_parts {\n", p->compiled->name);
    } else {
        declare_specs(p, out);
        print_constants(p, out, 0);
    }
    print_section(out, &types);
    print_section(out, &tables);
    print_section(out, &p->functions);
    if (p->for_abi) text_add(out, "}\n");
    print_gap(out);
    declare_signature(p, out, &locals, p->for_abi ? FILL(p, "$0_parts::", p->compiled->name) : "");
    print_section(out, &locals);
    print_section(out, &p->body);
    text_add(out, "}\n");
}

/* ---- The dialect */

/* Metal's compiler assumes that scalars of different types never overlap, and makes no such assumption of
 * bytes and vectors. So the only scalar in memory is uint. */
#define EACH_KIND(X, space, pointee)                                                                         \
    X(space, pointee, "u8", "uint", "uchar", "uchar"), X(space, pointee, "u16", "uint", "ushort", "uchar2"), \
        X(space, pointee, "u32", "uint", "uint", "uint"),                                                    \
        X(space, pointee, "f32", "float", "float", "uint"),                                                  \
        X(space, pointee, "u32x2", "uint2", "uint2", "uint2"),                                               \
        X(space, pointee, "f32x2", "float2", "float2", "float2"),                                            \
        X(space, pointee, "u32x4", "uint4", "uint4", "uint4"),                                               \
        X(space, pointee, "f32x4", "float4", "float4", "float4")

/* A value of `type` is `narrowed` to the width of the access, and has the type `stored` in memory. */
#define LOAD(space, pointee, kind, type, narrowed, stored)                                                   \
    {"ek_load_" space "_" kind,                                                                              \
     "static inline " type " ek_load_" space "_" kind "(" pointee " char *at) {\n"                           \
     "    return as_type<" narrowed ">(*(" pointee " " stored " *)at);\n}"}

#define STORE(space, pointee, kind, type, narrowed, stored)                                                  \
    {"ek_store_" space "_" kind,                                                                             \
     "static inline void ek_store_" space "_" kind "(" pointee " char *at, " type " value) {\n"              \
     "    *(" pointee " " stored " *)at = as_type<" stored ">((" narrowed ")value);\n}"}

#define ACCESSES(space) EACH_KIND(LOAD, space, space " const"), EACH_KIND(STORE, space, space)

#define ON_HALVES(name, parameters, result)                                                                  \
    {name, "static inline uint " name "(" parameters ") {\n    return as_type<uint>(" result ");\n}"}
#define PAIR(word) "as_type<half2>(" word ")"

static const snippet snippets[] = {
    {"ek_printf", "#ifndef ek_printf\n#define ek_printf(...)\n#endif"},
    ACCESSES("device"),
    ACCESSES("threadgroup"),
    ACCESSES("thread"),
    EACH_KIND(LOAD, "constant", "constant"),
    {"ek_funnel", "static inline uint ek_funnel(uint low, uint high, uint count) {\n"
                  "    return uint(as_type<ulong>(uint2(low, high)) >> count);\n}"},
    {"ek_widen_half", "static inline float ek_widen_half(uint bits) {\n"
                      "    return float(as_type<half>(ushort(bits)));\n}"},
    ON_HALVES("ek_pack_halves", "float low, float high", "half2(float2(low, high))"),
    ON_HALVES("ek_halves_multiply", "uint a, uint b", PAIR("a") " * " PAIR("b")),
    ON_HALVES("ek_halves_subtract", "uint a, uint b", PAIR("a") " - " PAIR("b")),
    ON_HALVES("ek_halves_fma", "uint a, uint b, uint c",
              "metal::fma(" PAIR("a") ", " PAIR("b") ", " PAIR("c") ")"),
    /* Lanes are numbered so that lane 4g + t is the thread with elements [g][2t] and [g][2t + 1] of an 8 x 8
     * matrix. Metal does not promise which thread that is, so the bundle's probe checks. */
    {"ek_lane_of", "static inline uint ek_lane_of(uint index) {\n"
                   "    return (index & 17u) | (index & 6u) << 1 | (index & 8u) >> 2;\n}"},
    {"ek_thread_of", "static inline ushort ek_thread_of(uint lane) {\n"
                     "    return ushort((lane & 17u) | (lane & 12u) >> 1 | (lane & 2u) << 2);\n}"},
    {"ek_fill", "static inline void ek_fill(thread metal::simdgroup_half8x8 &matrix, uint pair) {\n"
                "    matrix.thread_elements()[0] = as_type<half2>(pair).x;\n"
                "    matrix.thread_elements()[1] = as_type<half2>(pair).y;\n}"},
    {"ek_transpose", "static inline uint ek_transpose(uint pair, uint lane) {\n"
                     "    const uint from = lane % 4u * 8u + lane / 8u, shift = (lane & 4u) * 4u;\n"
                     "    const uint low = metal::simd_shuffle(pair, ek_thread_of(from));\n"
                     "    const uint high = metal::simd_shuffle(pair, ek_thread_of(from + 4u));\n"
                     "    return (low >> shift & 0xffffu) | high >> shift << 16;\n}"},
    {"ek_matrix_multiply_add",
     "static inline float4 ek_matrix_multiply_add(uint4 a, uint2 b, float4 c, uint lane) {\n"
     "    metal::simdgroup_half8x8 left, right, top, bottom;\n"
     "    ek_fill(top, ek_transpose(b.x, lane));\n"
     "    ek_fill(bottom, ek_transpose(b.y, lane));\n"
     "    for (uint i = 0; i < 2; i++) {\n"
     "        ek_fill(left, a[i]);\n"
     "        ek_fill(right, a[i + 2]);\n"
     "        metal::simdgroup_float8x8 sum;\n"
     "        sum.thread_elements()[0] = c[2 * i];\n"
     "        sum.thread_elements()[1] = c[2 * i + 1];\n"
     "        metal::simdgroup_multiply_accumulate(sum, left, top, sum);\n"
     "        metal::simdgroup_multiply_accumulate(sum, right, bottom, sum);\n"
     "        c[2 * i] = sum.thread_elements()[0];\n"
     "        c[2 * i + 1] = sum.thread_elements()[1];\n"
     "    }\n"
     "    return c;\n}"},
    {NULL, NULL},
};

#define SHARED "metal::mem_flags::mem_threadgroup"
#define ALL_MEMORY SHARED " | metal::mem_flags::mem_device"
#define ATOMIC(name)                                                                                         \
    "metal::atomic_" name "_explicit(($M metal::atomic_uint *)$0, $1, metal::memory_order_relaxed)"

/* The library's names stay in their namespace, where authors' names cannot clash with them. */
static const dialect metal = {
    .words = {[1] = "uint", [2] = "uint2", [4] = "uint4"},
    .signed_words = {[1] = "int", [2] = "int2", [4] = "int4"},
    .floats = {[1] = "float", [2] = "float2", [4] = "float4"},
    .float_suffix = "f",
    .value = "$T $0",
    .variable = "$T $0",
    .constant = "constant $T $0",
    .function = "static inline $T $0($1)",
    .keep_rolled = "#pragma clang loop unroll(disable)",
    .forms =
        {
            [IR_GROUP_ID] = "ek_group.$a",
            [IR_GROUP_COUNT] = "ek_groups.$a",
            [IR_LOCAL_ID] = "ek_thread",
            [IR_FUNNEL] = "ek_funnel($0, $1, $2)",
            [IR_COUNT_ONES] = "metal::popcount($0)",
            [IR_LEADING_ZEROS] = "metal::clz($0)",
            [IR_FMIN] = "metal::fmin($0, $1)",
            [IR_FMAX] = "metal::fmax($0, $1)",
            [IR_FMA] = "metal::fma($0, $1, $2)",
            [IR_FABS] = "metal::fabs($0)",
            [IR_SQRT] = "metal::precise::sqrt($0)",
            [IR_FLOOR] = "metal::floor($0)",
            [IR_CEIL] = "metal::ceil($0)",
            [IR_TRUNC] = "metal::trunc($0)",
            [IR_RINT] = "metal::rint($0)",
            [IR_EXP2] = "metal::fast::exp2($0)",
            [IR_LOG2] = "metal::fast::log2($0)",
            [IR_SIN] = "metal::fast::sin($0)",
            [IR_COS] = "metal::fast::cos($0)",
            [IR_WIDEN_HALF] = "ek_widen_half($0)",
            [IR_PACK_HALVES] = "ek_pack_halves($0, $1)",
            [IR_HALVES_MUL] = "ek_halves_multiply($0, $1)",
            [IR_HALVES_SUB] = "ek_halves_subtract($0, $1)",
            [IR_HALVES_FMA] = "ek_halves_fma($0, $1, $2)",
            [IR_BARRIER] = "metal::threadgroup_barrier(" SHARED ")",
        },
    /* Nothing promises that a SIMD group's lanes are neighbours in the threadgroup. */
    .subgroup_forms =
        {
            [IR_LOCAL_ID] = "ek_simd_group * $W + ek_simd_lane",
            [IR_TEAM_ID] = "ek_simd_group",
            [IR_LANE] = "ek_simd_lane",
            [IR_TEAM_BARRIER] = "metal::simdgroup_barrier(" SHARED ")",
            [IR_SHUFFLE] = "metal::simd_shuffle($0, ushort($1))",
            [IR_SHUFFLE_XOR] = "metal::simd_shuffle_xor($0, ushort($1))",
            [IR_BALLOT] = "uint(metal::simd_vote::vote_t(metal::simd_ballot($0)))",
            [IR_ANY] = "metal::simd_any($0)",
        },
    .fenced_forms = {[IR_BARRIER] = "metal::threadgroup_barrier(" ALL_MEMORY ")",
                     [IR_TEAM_BARRIER] = "metal::simdgroup_barrier(" ALL_MEMORY ")"},
    .as_signed = "$S($0)",
    .as_float = "as_type<$T>($0)",
    .as_bits = "as_type<$T>($0)",
    .compose = "$T($0)",
    .splat = "$T($0)",
    .vector_forms = true,
    .scalar_only = {[IR_FUNNEL] = true, [IR_WIDEN_HALF] = true},
    .spaces = {[IR_BUFFER] = "device",
               [IR_SHARED] = "threadgroup",
               [IR_PRIVATE] = "thread",
               [IR_TABLE] = "constant"},
    .load = "ek_load_$M_$K($0)",
    .load_constant = "ek_load_$M_$K($0)",
    .store = "ek_store_$M_$K($0, $1)",
    .atomics =
        {
            [IR_ATOMIC_ADD] = ATOMIC("fetch_add"),
            [IR_ATOMIC_MIN] = ATOMIC("fetch_min"),
            [IR_ATOMIC_MAX] = ATOMIC("fetch_max"),
            [IR_ATOMIC_AND] = ATOMIC("fetch_and"),
            [IR_ATOMIC_OR] = ATOMIC("fetch_or"),
            [IR_ATOMIC_XOR] = ATOMIC("fetch_xor"),
            [IR_ATOMIC_EXCHANGE] = ATOMIC("exchange"),
        },
    /* By default Metal reorders sums and assumes that nothing is infinite. The IR allows neither. */
    .opening = "#include <metal_stdlib>\n\n#pragma METAL fp math_mode(safe)\n",
    .snippets = snippets,
    .frame = frame,
};

static void number_lanes_as_matrices_do(dialect *language) {
    const char **forms = language->subgroup_forms;
    forms[IR_LOCAL_ID] = "ek_simd_group * $W + ek_lane_of(ek_simd_lane)";
    forms[IR_LANE] = "ek_lane_of(ek_simd_lane)";
    forms[IR_SHUFFLE] = "metal::simd_shuffle($0, ek_thread_of($1))";
    forms[IR_SHUFFLE_XOR] = "metal::simd_shuffle_xor($0, ek_thread_of($1))";
    forms[IR_BALLOT] = "uint(metal::simd_vote::vote_t(metal::simd_ballot("
                       "metal::simd_shuffle(uint($0), ek_thread_of(ek_simd_lane)) != 0u)))";
    forms[IR_MATRIX] = "ek_matrix_multiply_add($0, $1, $2, ek_lane_of(ek_simd_lane))";
}

static void print(text *out, const compiled_kernel *kernel, const target_facts *facts) {
    dialect language = metal;
    if (!strcmp(facts->variant, EMITTER_ABI_VARIANT)) language.constant = "const $T $0"; /* they are locals */
    if (facts->matrices) number_lanes_as_matrices_do(&language);
    print_kernel(out, kernel, facts, &language);
}

const emitter metal_emitter = {.target = "metal",
                               .extension = ".metal",
                               .variants = variants,
                               .abi_variant = abi_variant,
                               .print = print};
