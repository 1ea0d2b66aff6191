/* Vulkan does not say which elements of a matrix a lane holds. For NVIDIA's shape a spec constant does, so
 * operands stay in registers. Any other shape loads them from shared memory, and then the spec constant is
 * that shape. */
#include "emitters/print/glsl_matrices.h"

#include "runtime/manifest.h"

static void declare_types(text *out, const char *m, const char *n, const char *k) {
    text_printf(out,
                "#define ek_matrix_a coopmat<float16_t, gl_ScopeSubgroup, %s, %s, gl_MatrixUseA>\n"
                "#define ek_matrix_b coopmat<float16_t, gl_ScopeSubgroup, %s, %s, gl_MatrixUseB>\n"
                "#define ek_matrix_c coopmat<float, gl_ScopeSubgroup, %s, %s, gl_MatrixUseAccumulator>\n\n",
                m, k, k, n, m, n);
}

/* Elements are written where the device keeps them, so a driver has nothing to move. */
static void define_register_product(text *out) {
    text_add(out, "vec4 ek_matrix_multiply_add(uvec4 a, uvec2 b, vec4 c) {\n"
                  "    ek_matrix_a left = ek_matrix_a(0.0);\n"
                  "    ek_matrix_b right = ek_matrix_b(0.0);\n"
                  "    ek_matrix_c sum = ek_matrix_c(0.0);\n");
    for (int i = 0; i < 8; i++)
        text_printf(out, "    left[(ek_matrix_order >> %du) & 7u] = unpackFloat2x16(a[%d])[%d];\n", 4 * i,
                    i / 2, i % 2);
    for (int i = 0; i < 4; i++)
        text_printf(out, "    right[%d] = unpackFloat2x16(b[%d])[%d];\n", i, i / 2, i % 2);
    text_add(out, "    sum[0] = c.x, sum[1] = c.y, sum[2] = c.z, sum[3] = c.w;\n"
                  "    sum = coopMatMulAdd(left, right, sum);\n"
                  "    return vec4(sum[0], sum[1], sum[2], sum[3]);\n}\n");
}

/* Two vectors have a lane's sums of 16 columns: its 2, 4 or 8 elements of each of the device's tiles. They
 * are a queue, so that every index is a literal, and drivers keep them in registers. */
static void define_tiles(text *out) {
    text_add(out,
             "const uint ek_own = ek_m * ek_n / 32u;\n\n"
             "ek_matrix_c ek_take_tile(inout vec4 x, inout vec4 y) {\n"
             "    ek_matrix_c sum = ek_matrix_c(0.0);\n"
             "    sum[0] = x.x, sum[1] = x.y;\n"
             "    if (ek_own > 2u) sum[2u % ek_own] = x.z, sum[3u % ek_own] = x.w;\n"
             "    if (ek_own > 4u) sum[4u % ek_own] = y.x, sum[5u % ek_own] = y.y, sum[6u % ek_own] = y.z, "
             "sum[7u % ek_own] = y.w;\n"
             "    x = ek_own == 2u ? vec4(x.zw, y.xy) : y;\n"
             "    y.xy = y.zw;\n"
             "    return sum;\n}\n\n"
             "void ek_add_to_tile(ek_matrix_a left, ek_matrix_b right, inout vec4 x, inout vec4 y) {\n"
             "    ek_matrix_c sum = coopMatMulAdd(left, right, ek_take_tile(x, y));\n"
             "    y.zw = vec2(sum[ek_own - 2u], sum[ek_own - 1u]);\n"
             "    if (ek_own > 2u) y.xy = vec2(sum[(ek_own - 4u) % ek_own], sum[(ek_own - 3u) % ek_own]);\n"
             "    if (ek_own > 4u) x = vec4(sum[0], sum[1], sum[2u % ek_own], sum[3u % ek_own]);\n}\n\n"
             "void ek_add_to_tiles(ek_matrix_a upper, ek_matrix_a lower, ek_matrix_b right, inout vec4 x, "
             "inout vec4 y) {\n"
             "    ek_add_to_tile(upper, right, x, y);\n"
             "    if (ek_m == 8u) ek_add_to_tile(lower, right, x, y);\n}\n\n");
}

void glsl_declare_matrices(const printer *p, text *out, uint32_t id) {
    if (p->compiled->multiplies_matrices) {
        text_printf(out, "layout(constant_id = %u) const uint ek_matrix_order = %#xu;\n", id,
                    MANIFEST_USUAL_MATRIX_ORDER);
        declare_types(out, "16", "8", "16");
        define_register_product(out);
    } else if (p->compiled->shared_products) {
        text_printf(
            out,
            "layout(constant_id = %u) const uint ek_shape = 0x101010u;\n"
            "const uint ek_m = ek_shape >> 16, ek_n = ek_shape >> 8 & 255u, ek_k = ek_shape & 255u;\n",
            id);
        declare_types(out, "ek_m", "ek_n", "ek_k");
        define_tiles(out);
    }
}

/* ---- Operands in shared memory */

/* Whether this is the first use of the name. */
static bool is_new(printer *p, const char *name) {
    if (words_have(&p->lifted, name)) return false;
    words_add(&p->lifted, name);
    return true;
}

static const char *spell_sums(printer *p, const ir_node *node, uint32_t first) {
    const uint32_t count = node->operand_count - first;
    const char *type = arena_printf(p->memory, "ek_sums_%u", count);
    if (is_new(p, type)) text_printf(&p->functions, "struct %s { vec4 parts[%u]; };\n\n", type, count);
    text list = {.memory = p->memory};
    for (uint32_t i = first; i < node->operand_count; i++)
        text_printf(&list, "%s%s", i > first ? ", " : "", spell_value(p, node->operands[i]));
    return arena_printf(p->memory, "%s(vec4[](%s))", type, list.chars);
}

/* The last arguments of a load or store: `start` is an expression in vectors, and the matrix begins `line`
 * lines further. */
static const char *spell_place(printer *p, const ir_node *address, const char *start, uint32_t line,
                               const char *major) {
    const root_info *root = root_info_of(p, address->root);
    const uint32_t per_vector = 16 / access_kinds[root->element].bytes;
    return arena_printf(p->memory, "%s, (%s + %uu) * %uu, %uu, gl_CooperativeMatrixLayout%sMajor", root->name,
                        start, line * IR_LINE_VECTORS, per_vector, IR_LINE_VECTORS * per_vector, major);
}

static void define_product(printer *p, const ir_node *node, const char *name) {
    const uint32_t vectors = node->warpgroup.vectors;
    text_printf(&p->functions,
                "ek_sums_%u %s(uint a, uint b, ek_sums_%u sums) {\n"
                "    [[unroll]] for (uint k = 0u; k < 4u; k += ek_k / 8u) {\n"
                "        ek_matrix_a upper, lower;\n"
                "        ek_matrix_b right;\n"
                "        coopMatLoad(upper, %s);\n"
                "        if (ek_m == 8u) coopMatLoad(lower, %s);\n",
                vectors, name, vectors, spell_place(p, node->operands[0], "a + k", 0, "Row"),
                spell_place(p, node->operands[0], "a + k", 8, "Row"));
    for (uint32_t i = 0; i < vectors; i++)
        text_printf(&p->functions,
                    "        %s{\n"
                    "            coopMatLoad(right, %s);\n"
                    "            ek_add_to_tiles(upper, lower, right, sums.parts[%u], sums.parts[%u]);\n"
                    "        }\n",
                    i % 2 ? "if (ek_n == 8u) " : "",
                    spell_place(p, node->operands[1], "b + k", 8 * i, "Column"), i & ~1U, i | 1);
    text_add(&p->functions, "    }\n    return sums;\n}\n\n");
}

static void define_store(printer *p, const ir_node *node, const char *name) {
    static const char *const conditions[] = {"", "if (ek_m == 8u) ", "if (ek_n == 8u) ",
                                             "if (ek_own == 2u) "};
    text_printf(&p->functions, "void %s(uint to, ek_sums_2 sums) {\n", name);
    for (uint32_t i = 0; i < 4; i++)
        text_printf(&p->functions, "    %scoopMatStore(ek_take_tile(sums.parts[0], sums.parts[1]), %s);\n",
                    conditions[i],
                    spell_place(p, node->operands[0], i < 2 ? "to" : "to + 2u", i % 2 * 8, "Row"));
    text_add(&p->functions, "}\n\n");
}

const char *glsl_spell_shared_product(printer *p, const ir_node *node) {
    const ir_node *first = node->operands[0], *second = node->operands[1];
    const char *array = root_info_of(p, first->root)->name;
    if (node->op == IR_STORE_SUMS) {
        const char *sums = spell_sums(p, node, 1), *name = arena_printf(p->memory, "ek_store_sums_%s", array);
        if (is_new(p, name)) define_store(p, node, name);
        return arena_printf(p->memory, "%s(%s, %s)", name, spell_value(p, first), sums);
    }
    const char *sums = spell_sums(p, node, 2),
               *name = arena_printf(p->memory, "ek_product_%u_%s_%s", node->warpgroup.vectors, array,
                                    root_info_of(p, second->root)->name);
    if (is_new(p, name)) define_product(p, node, name);
    return arena_printf(p->memory, "%s(%s, %s, %s)", name, spell_value(p, first), spell_value(p, second),
                        sums);
}
