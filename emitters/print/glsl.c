/* The Vulkan target: GLSL compute shaders for Vulkan 1.1. */
#include "emitters/print/glsl_matrices.h"

enum { NARROW_TEAM_WIDTH = 8 };

static uint32_t variants(target_facts facts[EMITTER_MAX_VARIANTS], uint32_t team_width) {
    const bool for_any_device = !team_width;
    if (for_any_device) team_width = EMITTER_DEFAULT_TEAM_WIDTH;
    const target_facts baseline = {.name = "vulkan",
                                   .variant = "baseline",
                                   .team_width = team_width < 32 ? team_width : 32,
                                   .vector_lanes = 4,
                                   .max_inline_table = 1024,
                                   .max_lanes = 128,
                                   .max_shared_bytes = 16 << 10,
                                   .max_bindings = 8,
                                   .max_push_bytes = 128};
    target_facts subgroup = baseline;
    subgroup.variant = "subgroup";
    subgroup.team_width = team_width;
    subgroup.subgroups = subgroup.wider_subgroups = subgroup.narrow_buffers = subgroup.exact_half = true;
    subgroup.max_lanes = 1024;
    subgroup.max_shared_bytes = 48 << 10;
    subgroup.max_bindings = 16;
    facts[0] = facts[1] = facts[2] = facts[3] = subgroup;
    facts[0].variant = "matrix";
    facts[0].team_width = 32;
    facts[0].matrices = facts[0].shared_products = facts[0].byte_dots = true;
    facts[0].wider_subgroups = false;
    facts[1].variant = "dot";
    facts[1].byte_dots = facts[1].only_if_asked = true;
    facts[3].variant = "narrow";
    facts[3].team_width = NARROW_TEAM_WIDTH;
    facts[3 + for_any_device] = baseline;
    return 4 + for_any_device;
}

/* The ABI's variant has only one optional feature, 16-bit storage. Without that a range could not end within
 * a word. */
static void abi_variant(target_facts *facts) {
    target_facts all[EMITTER_MAX_VARIANTS];
    *facts = all[variants(all, EMITTER_DEFAULT_TEAM_WIDTH) - 1];
    facts->variant = EMITTER_ABI_VARIANT;
    facts->narrow_buffers = facts->without_bytes = facts->whole_bindings = true;
    facts->max_inline_table = 0;
    facts->max_lanes = 1024;
}

/* ---- The frame */

/* Vulkan lets a device flush subnormal halves unless the shader asks it not to, which not every device
 * allows. A matrix variant asks. For another, the host may add the request, and then says so. */
static void declare_halves(const printer *p, text *out, uint32_t id) {
    if (p->facts->matrices) {
        static const struct {
            uint32_t capability, mode;
            const char *name;
        } modes[] = {{4464, 4459, "DenormPreserve"},
                     {4466, 4461, "SignedZeroInfNanPreserve"},
                     {4467, 4462, "RoundingModeRTE"}};
        for (size_t i = 0; i < COUNT_OF(modes); i++)
            text_printf(out,
                        "spirv_execution_mode(extensions = [\"SPV_KHR_float_controls\"], capabilities = "
                        "[%u], %u, 16); "
                        "// %s\n",
                        modes[i].capability, modes[i].mode, modes[i].name);
        text_add(out, "#define ek_widen_half(bits) unpackHalf2x16(bits).x\n");
        return;
    }
    text_printf(out,
                "layout(constant_id = %u) const bool ek_keeps_subnormals = false;\n\n"
                "float ek_widen_half(uint bits) {\n"
                "    if (ek_keeps_subnormals || (bits & 0x7c00u) != 0u) return unpackHalf2x16(bits).x;\n"
                "    return uintBitsToFloat(floatBitsToUint(float(bits & 0x3ffu) * 5.9604644775390625e-8) | "
                "(bits & 0x8000u) << 16);\n"
                "}\n\n",
                id);
}

/* Nothing promises that a subgroup's lanes are neighbours in gl_LocalInvocationID. A subgroup may hold
 * several teams, of which this lane's starts at ek_first. Where it holds one, that is the constant 0. */
static void declare_teams(const printer *p, text *out, uint32_t id) {
    const uint32_t width = p->kernel->team_width;
    text_printf(out,
                "layout(constant_id = %u) const uint ek_subgroup = %uu;\n"
                "#define ek_first (gl_SubgroupInvocationID & (ek_subgroup - %uu))\n",
                id, width, width);
}

static void declare_specs(printer *p, text *out) {
    const uint32_t count = p->compiled->specs.count;
    for (uint32_t i = 0; i < count; i++)
        text_printf(out, "layout(constant_id = %u) const uint %s = %uu;\n", i, p->specs[i],
                    p->compiled->specs.items[i].default_value);
    if (p->for_abi) {
        text_printf(out, "layout(local_size_x = %u) in;\n", (uint32_t)p->kernel->lanes->bits);
        return;
    }
    text_add(out, "layout(");
    if (ir_is_const(p->kernel->lanes))
        text_printf(out, "local_size_x = %u, ", (uint32_t)p->kernel->lanes->bits);
    text_printf(out, "local_size_x_id = %u) in;\n", count);
    if (ir_walk_has(&p->walk, IR_WIDEN_HALF) || p->facts->matrices) declare_halves(p, out, count + 2);
    if (p->kernel->subgroups) declare_teams(p, out, count + 3);
}

static void declare_push_block(printer *p, text *out) {
    text fields = {.memory = p->memory};
    print_push_fields(p, &fields, "$T $0;");
    if (fields.length) text_printf(out, "layout(push_constant) uniform ek_push {\n%s};\n", fields.chars);
}

static void declare_buffer(printer *p, text *out, const ir_root *root) {
    const root_info *info = root_info_of(p, root);
    const char *qualifier = !root->written ? "readonly " : info->fenced ? "coherent " : "";
    for (access_kind kind = ACCESS_U8; kind < ACCESS_KINDS; kind++) {
        if (!info->views[kind]) continue;
        const access_info *access = &access_kinds[kind];
        text_printf(out, "layout(std430, binding = %u) %sbuffer ek_binding%u_%s { %s %s[]; };\n",
                    root->binding, qualifier, root->binding, access->name,
                    access->bytes < 4 ? p->language->narrow[access->bytes] : spell_type(p, access->type),
                    info->views[kind]);
    }
}

/* Private arrays are global too, where the functions for wide accesses can see them. */
static void declare_array(printer *p, text *out, const ir_root *root) {
    static const char *const qualifiers[] = {
        [IR_SHARED] = "shared ", [IR_PRIVATE] = "", [IR_TABLE] = "const "};
    const root_info *info = root_info_of(p, root);
    text_printf(out, "%s%s %s[%s]", qualifiers[root->space], spell_type(p, access_kinds[info->element].type),
                info->name, spell_length(p, root));
    if (root->space == IR_TABLE) {
        text_add(out, " = ");
        print_table(p, out, root, 0);
    }
    text_add(out, ";\n");
}

static void frame(printer *p, text *out) {
    text buffers = {.memory = p->memory}, arrays = {.memory = p->memory};
    for (uint32_t i = 0; i < p->kernel->roots.count; i++) {
        const ir_root *root = p->kernel->roots.items[i];
        if (root->space == IR_BUFFER)
            declare_buffer(p, &buffers, root);
        else
            declare_array(p, &arrays, root);
    }
    declare_specs(p, out);
    print_constants(p, out, 0);
    print_gap(out);
    declare_push_block(p, out);
    print_section(out, &buffers);
    print_section(out, &arrays);
    print_gap(out);
    glsl_declare_matrices(p, out, p->compiled->specs.count + 1);
    print_section(out, &p->functions);
    print_gap(out);
    text_add(out, "void main() {\n");
    print_leaves(p, out);
    print_section(out, &p->body);
    text_add(out, "}\n");
}

/* ---- The dialect */

#define EXTENSION(name) "#extension " name " : require"

#define ON_HALVES(name, symbol)                                                                              \
    {name, "uint " name "(uint a, uint b) {\n"                                                               \
           "    return packFloat2x16(unpackFloat2x16(a) " symbol " unpackFloat2x16(b));\n}"}

static const snippet snippets[] = {
    {"dont_unroll unroll", EXTENSION("GL_EXT_control_flow_attributes")},
    {"spirv_execution_mode spirv_instruction", EXTENSION("GL_EXT_spirv_intrinsics")},
    {"uint8_t", EXTENSION("GL_EXT_shader_8bit_storage")},
    {"uint16_t", EXTENSION("GL_EXT_shader_16bit_storage")},
    {"unpackFloat2x16 float16_t", EXTENSION("GL_EXT_shader_explicit_arithmetic_types_float16")},
    {"controlBarrier coopmat", EXTENSION("GL_KHR_memory_scope_semantics")},
    {"coopmat", EXTENSION("GL_KHR_cooperative_matrix")},
    {"gl_SubgroupID gl_SubgroupInvocationID subgroupBarrier", EXTENSION("GL_KHR_shader_subgroup_basic")},
    {"subgroupBallot", EXTENSION("GL_KHR_shader_subgroup_ballot")},
    {"subgroupShuffle subgroupShuffleXor", EXTENSION("GL_KHR_shader_subgroup_shuffle")},
    {"ek_shuffle", "#define ek_shuffle(x, lane) subgroupShuffle(x, ek_first + (lane))"},
    {"ek_ballot", "#define ek_ballot(vote, width) bitfieldExtract(subgroupBallot(vote)[ek_first / 32u], "
                  "int(ek_first % 32u), int(width))"},
    ON_HALVES("ek_halves_multiply", "*"),
    ON_HALVES("ek_halves_subtract", "-"),
    {"ek_halves_fma",
     "uint ek_halves_fma(uint a, uint b, uint c) {\n"
     "    return packFloat2x16(fma(unpackFloat2x16(a), unpackFloat2x16(b), unpackFloat2x16(c)));\n}"},
    /* OpSDot, with the capabilities DotProduct and DotProductInput4x8BitPacked. */
    {"ek_bytes_dot", "spirv_instruction(extensions = [\"SPV_KHR_integer_dot_product\"], capabilities = "
                     "[6019, 6018], id = 4450)\n"
                     "int ek_signed_dot(int a, int b, spirv_literal int packing);\n"
                     "uint ek_bytes_dot(uint a, uint b, uint c) {\n"
                     "    return uint(ek_signed_dot(int(a), int(b), 0) + int(c));\n"
                     "}"},
    /* subgroupBarrier orders buffers too, and so waits for the loads in flight. */
    {"ek_team_barrier", "void ek_team_barrier() {\n"
                        "    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, "
                        "gl_SemanticsAcquireRelease);\n"
                        "}"},
    {"ek_run_time", "uint ek_run_time(uint constant) {\n"
                    "    return constant;\n"
                    "}"},
    {"ek_funnel", "uint ek_funnel(uint low, uint high, uint count) {\n"
                  "    return (low >> count) + high * (2u << (count ^ 31u));\n"
                  "}"},
    {NULL, NULL},
};

static const dialect glsl = {
    .words = {[1] = "uint", [2] = "uvec2", [4] = "uvec4"},
    .signed_words = {[1] = "int", [2] = "ivec2", [4] = "ivec4"},
    .floats = {[1] = "float", [2] = "vec2", [4] = "vec4"},
    .float_suffix = "",
    .value = "$T $0",
    .variable = "$T $0",
    .constant = "const $T $0",
    .function = "$T $0($1)",
    .strict_qualifier = "precise",
    .keep_rolled = "[[dont_unroll]]",
    .run_time = "ek_run_time($0)",
    .opaque_true = "gl_NumWorkGroups.x != 0u",
    .forms =
        {
            [IR_GROUP_ID] = "gl_WorkGroupID.$a",
            [IR_GROUP_COUNT] = "gl_NumWorkGroups.$a",
            [IR_LOCAL_ID] = "gl_LocalInvocationID.x",
            [IR_FUNNEL] = "ek_funnel($0, $1, $2)",
            [IR_COUNT_ONES] = "$T(bitCount($0))",
            [IR_LEADING_ZEROS] = "$T(31 - findMSB($0))",
            [IR_FMIN] = "min($0, $1)",
            [IR_FMAX] = "max($0, $1)",
            [IR_FMA] = "fma($0, $1, $2)",
            [IR_FABS] = "abs($0)",
            [IR_SQRT] = "sqrt($0)",
            [IR_FLOOR] = "floor($0)",
            [IR_CEIL] = "ceil($0)",
            [IR_TRUNC] = "trunc($0)",
            [IR_RINT] = "roundEven($0)",
            [IR_EXP2] = "exp2($0)",
            [IR_LOG2] = "log2($0)",
            [IR_SIN] = "sin($0)",
            [IR_COS] = "cos($0)",
            [IR_WIDEN_HALF] = "ek_widen_half($0)",
            [IR_PACK_HALVES] = "packHalf2x16(vec2($0, $1))",
            [IR_HALVES_MUL] = "ek_halves_multiply($0, $1)",
            [IR_BYTES_DOT] = "ek_bytes_dot($0, $1, $2)",
            [IR_HALVES_FMA] = "ek_halves_fma($0, $1, $2)",
            [IR_HALVES_SUB] = "ek_halves_subtract($0, $1)",
            [IR_PART] = "$0.parts[$i]",
            [IR_BARRIER] = "barrier()",
        },
    .subgroup_forms =
        {
            [IR_LOCAL_ID] = "gl_SubgroupID * ek_subgroup + gl_SubgroupInvocationID",
            [IR_TEAM_ID] = "gl_SubgroupID * (ek_subgroup / $W) + ek_first / $W",
            [IR_LANE] = "gl_SubgroupInvocationID - ek_first",
            [IR_TEAM_BARRIER] = "ek_team_barrier()",
            [IR_SHUFFLE] = "ek_shuffle($0, $1)",
            [IR_SHUFFLE_XOR] = "subgroupShuffleXor($0, $1)",
            [IR_BALLOT] = "ek_ballot($0, $W)",
            [IR_ANY] = "ek_ballot($0, $W) != 0u",
            [IR_MATRIX] = "ek_matrix_multiply_add($0, $1, $2)",
        },
    .fenced_forms =
        {[IR_BARRIER] = "groupMemoryBarrier(), barrier()", [IR_TEAM_BARRIER] = "subgroupBarrier()"},
    .as_signed = "$S($0)",
    .as_float = "uintBitsToFloat($0)",
    .as_bits = "floatBitsToUint($0)",
    .compose = "$T($0)",
    .splat = "$T($0)",
    .vector_forms = true,
    .scalar_only = {[IR_FUNNEL] = true, [IR_WIDEN_HALF] = true},
    .atomics =
        {
            [IR_ATOMIC_ADD] = "atomicAdd($0, $1)",
            [IR_ATOMIC_MIN] = "atomicMin($0, $1)",
            [IR_ATOMIC_MAX] = "atomicMax($0, $1)",
            [IR_ATOMIC_AND] = "atomicAnd($0, $1)",
            [IR_ATOMIC_OR] = "atomicOr($0, $1)",
            [IR_ATOMIC_XOR] = "atomicXor($0, $1)",
            [IR_ATOMIC_EXCHANGE] = "atomicExchange($0, $1)",
        },
    .narrow = {[1] = "uint8_t", [2] = "uint16_t"},
    .aliased_buffers = true,
    .spell_sums = glsl_spell_shared_product,
    .sums = "ek_sums_$1 $0",
    .opening = "#version 450\n",
    .snippets = snippets,
    .frame = frame,
};

static void print(text *out, const compiled_kernel *kernel, const target_facts *facts) {
    print_kernel(out, kernel, facts, &glsl);
}

const emitter vulkan_emitter = {.target = "vulkan",
                                .extension = ".comp",
                                .variants = variants,
                                .abi_variant = abi_variant,
                                .print = print};
