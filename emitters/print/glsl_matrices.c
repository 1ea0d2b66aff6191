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
            "const uint ek_m = ek_shape >> 16, ek_n = ek_shape >> 8 & 255u, ek_k = ek_shape & 255u;\n"
            "#define ek_each(i, count, step) [[unroll]] for (uint i = 0u; i < (count); i += (step))\n"
            "#define ek_each_sum(e) ek_each(e, min(ek_m * ek_n / 32u, sum.length()), 1u)\n"
            "#define ek_sum(sums, i, j, e) sums.parts[ek_place(i, j, e) / 4u][ek_place(i, j, e) %% 4u]\n"
            "#define ek_place(i, j, e) ((j) / 2u + (i) * ek_n / 32u + (e))\n",
            id);
        declare_types(out, "ek_m", "ek_n", "ek_k");
    }
}

/* ---- Operands in shared memory. A lane's sums are its elements of each of the device's tiles, by columns of
 * tiles. */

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

/* The arguments that name a place in an array of lines, `along` vectors into the one numbered `line`. */
static const char *spell_lines(printer *p, const ir_node *address, const char *start, const char *line,
                               const char *along) {
    const root_info *root = root_info_of(p, address->root);
    const uint32_t per_vector = 16 / access_kinds[root->element].bytes;
    return arena_printf(p->memory, "%s, (%s + %uu * %s + %s) * %uu, %uu", root->name, start, IR_LINE_VECTORS,
                        line, along, per_vector, IR_LINE_VECTORS * per_vector);
}

static void define_product(printer *p, const ir_node *node, const char *name) {
    const uint32_t vectors = node->warpgroup.vectors;
    text_printf(&p->functions,
                "ek_sums_%u %s(uint a, uint b, ek_sums_%u sums) {\n"
                "    ek_each(k, 32u, ek_k) ek_each(i, 16u, ek_m) {\n"
                "        ek_matrix_a left;\n"
                "        coopMatLoad(left, %s, gl_CooperativeMatrixLayoutRowMajor);\n"
                "        ek_each(j, %uu, ek_n) {\n"
                "            ek_matrix_b right;\n"
                "            coopMatLoad(right, %s, gl_CooperativeMatrixLayoutColumnMajor);\n"
                "            ek_matrix_c sum = ek_matrix_c(0.0);\n"
                "            ek_each_sum(e) sum[e] = ek_sum(sums, i, j, e);\n"
                "            sum = coopMatMulAdd(left, right, sum);\n"
                "            ek_each_sum(e) ek_sum(sums, i, j, e) = sum[e];\n"
                "        }\n"
                "    }\n"
                "    return sums;\n}\n\n",
                vectors, name, vectors, spell_lines(p, node->operands[0], "a", "i", "k / 8u"), 8 * vectors,
                spell_lines(p, node->operands[1], "b", "j", "k / 8u"));
}

static void define_store(printer *p, const ir_node *node, const char *name) {
    text_printf(&p->functions,
                "void %s(uint to, ek_sums_2 sums) {\n"
                "    ek_each(i, 16u, ek_m) ek_each(j, 16u, ek_n) {\n"
                "        ek_matrix_c sum = ek_matrix_c(0.0);\n"
                "        ek_each_sum(e) sum[e] = ek_sum(sums, i, j, e);\n"
                "        coopMatStore(sum, %s, gl_CooperativeMatrixLayoutRowMajor);\n"
                "    }\n}\n\n",
                name, spell_lines(p, node->operands[0], "to", "i", "j / 4u"));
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
