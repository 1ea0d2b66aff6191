/* The frame around a kernel, and its memory accesses, in CUDA and in HIP. */
#include "emitters/print/cuda_like.h"

/* ---- The frame */

static void declare_specs(printer *p, text *out) {
    for (uint32_t i = 0; i < p->compiled->specs.count; i++) {
        const kernel_spec *spec = &p->compiled->specs.items[i];
        text_printf(out, "#ifndef EK_SPEC_%s\n#define EK_SPEC_%s %u\n#endif\n", spec->name, spec->name,
                    spec->default_value);
        if (leaf_is_used(p, p->specs[i]))
            text_printf(out, "constexpr unsigned %s = EK_SPEC_%s;\n", p->specs[i], spec->name);
    }
}

/* Adds a binding's parameter, and the root that the caller's view lies in. */
static void declare_binding(printer *p, text *signature, text *locals, const binding_info *binding) {
    const ir_root *root = binding->root;
    const char *view = namer_pick(&p->names, arena_printf(p->memory, "%s_view", binding->name));
    const char *type = root && root->written ? "char" : "const char";
    /* __restrict__ would let the compiler move accesses across barriers, and ahead of an await. */
    const bool fenced = p->compiled->awaits || (root && root_info_of(p, root)->fenced);
    const bool accessed = root && root->access_widths;
    print_item(signature, arena_printf(p->memory, "%s *%s%s", type, fenced ? "" : "__restrict__ ", view),
               INDENT);
    if (accessed || leaf_is_used(p, binding->base))
        text_printf(locals, "    const unsigned %s = (size_t)%s & 15u;\n", binding->base, view);
    if (accessed)
        text_printf(locals, "    %s *const %s = %s - %s;\n", type, binding->name, view, binding->base);
}

static void declare_signature(printer *p, text *signature, text *locals) {
    const compiled_kernel *kernel = p->compiled;
    /* Without the 1, ptxas spills registers to make room for a second workgroup that no plan counts on. */
    text_printf(signature, "extern \"C\" __global__ void __launch_bounds__(%s, 1)\n%s(",
                FILL(p, p->language->threads, spell_value(p, p->kernel->lanes)),
                emitter_entry(p->memory, kernel, p->facts));
    for (uint32_t i = 0; i < kernel->bindings.count; i++)
        declare_binding(p, signature, locals, &p->bindings[i]);
    for (uint32_t i = 0; i < kernel->scalars.count; i++) {
        const char *type = kernel->scalars.items[i].type == SCALAR_F32 ? "float" : "unsigned";
        print_item(signature, FILL(p, "$0 $1", type, p->scalars[i]), INDENT);
    }
    text_add(signature, ") {\n");
}

static void declare_root(printer *p, text *tables, text *locals, const ir_root *root) {
    const root_info *info = root_info_of(p, root);
    if (root->space == IR_SHARED) {
        const bool first = ir_equals(root->offset, 0);
        text_printf(locals, "    char *const %s = %s;\n", info->name,
                    first ? "ek_shared" : FILL(p, "ek_shared + $0", spell_value(p, root->offset)));
    } else if (root->space == IR_PRIVATE) {
        text_printf(locals, "    __align__(16) char %s[%s];\n", info->name, spell_value(p, root->bytes));
    } else if (root->space == IR_TABLE) {
        const char *array = print_table_array(p, tables, "static __device__ const __align__(16)", root);
        text_printf(locals, "    const char *const %s = (const char *)%s;\n", info->name, array);
    }
}

/* The namespace lets authors' names hide the hundreds that CUDA declares, and extern "C" ignores it. */
void cuda_like_frame(printer *p, text *out) {
    text signature = {.memory = p->memory}, locals = {.memory = p->memory}, tables = {.memory = p->memory};
    if (p->language->idle) text_printf(&locals, "    if (%s) return;\n", p->language->idle);
    declare_signature(p, &signature, &locals);
    for (uint32_t i = 0; i < p->kernel->roots.count; i++)
        declare_root(p, &tables, &locals, p->kernel->roots.items[i]);
    print_leaves(p, &locals);

    text_add(out, "namespace ek_kernel {\n\n");
    /* An ABI's kernels share a file. */
    if (p->for_abi) text_printf(out, "inline namespace %s_parts {\n", p->compiled->name);
    declare_specs(p, out);
    print_constants(p, out, 0);
    print_section(out, &tables);
    print_section(out, &p->functions);
    print_section(out, &signature);
    print_section(out, &locals);
    print_section(out, &p->body);
    if (p->for_abi) text_add(out, "}\n");
    text_add(out, "}\n\n} // namespace ek_kernel\n");
}

const char *cuda_like_spell_parts(printer *p, const ir_node *node, uint32_t first, uint32_t count) {
    text list = {.memory = p->memory};
    for (uint32_t i = first; i < first + count; i++)
        text_printf(&list, "%s%s", i > first ? ", " : "", spell_value(p, node->operands[i]));
    return arena_printf(p->memory, "ek_parts<%s, %u>{{%s}}", spell_type(p, node->operands[first]->type),
                        count, list.chars);
}

/* ---- Snippets */

#define FUNCTION CUDA_FUNCTION

/* `stored` is the type in memory, and `type` the one in registers. */
#define ACCESSES(kind, stored, type)                                                                         \
    {"ek_fetch_" kind, FUNCTION type " ek_fetch_" kind "(const char *at) {\n"                                \
                                     "    return __ldg((const " stored " *)at);\n}"},                        \
        {"ek_load_" kind, FUNCTION type " ek_load_" kind "(const char *at) {\n"                              \
                                        "    return ((const ek_alias<" stored "> *)at)->value;\n}"},         \
        {"ek_store_" kind, FUNCTION "void ek_store_" kind "(char *at, " type " value) {\n"                   \
                                    "    ((ek_alias<" stored "> *)at)->value = value;\n}"}

#define SPLAT(type, element, elements)                                                                       \
    {"ek_" type, FUNCTION type " ek_" type "(" element " x) {\n    return {" elements "};\n}"}

const snippet cuda_like_snippets[] = {
    {"ek_shared", "extern __shared__ __align__(16) char ek_shared[];"},
    {"ek_printf", "#ifndef ek_printf\n#define ek_printf printf\n#endif"},
    {"ek_alias", "template <typename T> struct __attribute__((may_alias)) ek_alias { T value; };"},
    ACCESSES("u8", "unsigned char", "unsigned"),
    ACCESSES("u16", "unsigned short", "unsigned"),
    ACCESSES("u32", "unsigned", "unsigned"),
    ACCESSES("f32", "float", "float"),
    ACCESSES("u32x2", "uint2", "uint2"),
    ACCESSES("f32x2", "float2", "float2"),
    ACCESSES("u32x4", "uint4", "uint4"),
    ACCESSES("f32x4", "float4", "float4"),
    SPLAT("uint2", "unsigned", "x, x"),
    SPLAT("float2", "float", "x, x"),
    SPLAT("uint4", "unsigned", "x, x, x, x"),
    SPLAT("float4", "float", "x, x, x, x"),
    {NULL, NULL},
};
