/* Values as expressions. */
#include "emitters/print/printer.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

const char *spell_declaration(printer *p, const char *form, ir_type type, const char *name) {
    const char *plain = FILL_TYPED(p, form, type, name), *qualifier = p->language->strict_qualifier;
    if (!p->kernel->strict || !qualifier || type.scalar != IR_F32) return plain;
    return arena_printf(p->memory, "%s %s", qualifier, plain);
}

const char *spell_parameter(printer *p, ir_type type, const char *name) {
    return FILL_TYPED(p, p->language->parameter ? p->language->parameter : p->language->variable, type, name);
}

const char *spell_sum(printer *p, const char *term, int64_t constant) {
    if (!constant) return term;
    const char *size = spell_word(p, (uint32_t)(constant < 0 ? -constant : constant));
    return FILL(p, constant < 0 ? "$0 - $1" : "$0 + $1", term, size);
}

const char *spell_vector(printer *p, ir_type type, const char *const *parts, uint32_t count) {
    text list = {.memory = p->memory};
    for (uint32_t i = 0; i < count; i++)
        text_printf(&list, "%s%s", i ? ", " : "", parts[i]);
    return FILL_TYPED(p, ir_is_wide(type) ? "$T_compose($0)" : p->language->compose, type, list.chars);
}

/* ---- Leaves and constants */

static const char *constant(printer *p, const ir_node *node) {
    if (node->type.scalar == IR_BOOL) return node->bits ? "true" : "false";
    const uint32_t bits = (uint32_t)node->bits;
    return node->type.scalar == IR_F32 ? spell_float(p, bits) : spell_word(p, bits);
}

static const char *leaf_name(printer *p, const ir_node *node) {
    const blanks axis = {.index = node->index};
    switch (node->op) {
    case IR_SPEC: return p->specs[node->index];
    case IR_SCALAR: return p->scalars[node->index];
    case IR_BASE: return p->bindings[node->root->binding].base;
    case IR_GROUP_ID: return namer_pick(&p->names, fill_blanks(p, "group_$a", &axis));
    case IR_GROUP_COUNT: return namer_pick(&p->names, fill_blanks(p, "groups_$a", &axis));
    default: return namer_pick(&p->names, ir_ops[node->op].name);
    }
}

static const char *leaf(printer *p, const ir_node *node) {
    const bool by_lane = node->op == IR_LOCAL_ID || node->op == IR_TEAM_ID || node->op == IR_LANE;
    if (by_lane && p->facts->serial_lanes) return spell_operation(p, node);
    /* Nodes that differ only in their known bits are the same leaf. */
    for (uint32_t i = 0; i < p->leaves.count; i++) {
        const ir_node *known = p->leaves.items[i].node;
        if (known->op == node->op && known->index == node->index && known->root == node->root)
            return p->leaves.items[i].name;
    }
    const char *name = leaf_name(p, node);
    LIST_PUSH(p->memory, p->leaves,
              (leaf_info){node, name, form_of(p, node) ? spell_operation(p, node) : NULL});
    return name;
}

static const char *declare_constant(printer *p, const ir_node *node) {
    const char *value = spell_operation(p, node);
    const char *name =
        namer_pick_for(&p->names, node == p->kernel->lanes ? "lanes" : node->name, node->origin);
    const char *declared = spell_declaration(p, p->language->constant, node->type, name);
    LIST_PUSH(p->memory, p->constants, arena_printf(p->memory, "%s = %s", declared, value));
    return name;
}

const char *spell_value(printer *p, const ir_node *node) {
    value_info *info = info_of(p, node);
    if (ir_is_const(node)) return constant(p, node);
    if (info->inlined) return spell_operation(p, node);
    if (!node->block && !node->operand_count) return leaf(p, node);
    if (!node->block && !info->name) info->name = declare_constant(p, node);
    assert(info->name);
    return info->slot ? FILL(p, "$0[$L]", info->name) : info->name;
}

/* ---- Vectors, on targets whose forms take scalars */

static bool needs_lifting(const printer *p, const ir_node *node) {
    const ir_op op = node->op;
    if (node->type.lanes < 2 || ir_is_wide(node->type) || op == IR_SELECT || op == IR_TEAM_UNIFORM ||
        op == IR_MATRIX || op == IR_PART)
        return false;
    return !p->language->vector_forms || p->language->scalar_only[op];
}

static void define_lifted(printer *p, const ir_node *node, const char *name) {
    static const char *const parameters[] = {"a", "b", "c"};
    assert(node->operand_count <= COUNT_OF(parameters));
    const char *elements[IR_MAX_LANES];
    for (uint32_t lane = 0; lane < node->type.lanes; lane++) {
        blanks with = {.type = ir_scalar_type(node->type.scalar)};
        for (uint32_t i = 0; i < node->operand_count; i++) {
            const blanks element = {.index = lane, .operands = {parameters[i]}};
            with.operands[i] = fill_blanks(p, node->operands[i]->type.lanes > 1 ? "$0.$a" : "$0", &element);
        }
        elements[lane] = fill_blanks(p, form_of(p, node), &with);
    }
    text list = {.memory = p->memory};
    for (uint32_t i = 0; i < node->operand_count; i++)
        text_printf(&list, "%s%s", i ? ", " : "", spell_parameter(p, node->operands[i]->type, parameters[i]));
    text_printf(&p->functions, "%s {\n%*sreturn %s;\n}\n\n",
                FILL_TYPED(p, p->language->function, node->type, name, list.chars), INDENT, "",
                spell_vector(p, node->type, elements, node->type.lanes));
}

/* The operator of a form that is nothing but "$0 op $1", or null. */
static const char *plain_operator(printer *p, const char *form) {
    if (strncmp(form, "$0 ", 3) != 0) return NULL;
    const size_t length = strcspn(form + 3, " ");
    return strcmp(form + 3 + length, " $1") ? NULL : arena_printf(p->memory, "%.*s", (int)length, form + 3);
}

/* The form that applies a node's operation to whole vectors, by way of a function. */
static const char *lifted_form(printer *p, const ir_node *node) {
    static const char *const arguments[] = {"", "$0", "$0, $1", "$0, $1, $2"};
    const char *form = form_of(p, node);
    const char *symbol = p->language->overloads_operators ? plain_operator(p, form) : NULL;
    const char *name = arena_printf(p->memory, "ek_%s_%cx%u", ir_ops[node->op].name,
                                    node->type.scalar == IR_F32 ? 'f' : 'u', node->type.lanes);
    if (!words_have(&p->lifted, name)) {
        words_add(&p->lifted, name);
        define_lifted(p, node, symbol ? arena_printf(p->memory, "operator%s", symbol) : name);
    }
    return symbol ? form : arena_printf(p->memory, "%s(%s)", name, arguments[node->operand_count]);
}

/* ---- Operations */

static const char *operand_text(printer *p, const ir_node *user, uint32_t index) {
    const ir_node *operand = printed_operand(p, user, index);
    const bool bitwise =
        user->op == IR_AND || user->op == IR_OR || user->op == IR_XOR || user->op == IR_AND_XOR;
    const bool packed = user->op == IR_PICK_BYTES || user->op == IR_HALVES_MUL || user->op == IR_HALVES_SUB;
    if ((bitwise || packed) && ir_is_const(operand) && operand->type.scalar == IR_I32)
        return spell_mask(p, (uint32_t)operand->bits);
    return spell_value(p, operand);
}

/* A comparison's other two readings: with its operands exchanged, and its opposite where NaN cannot
 * interfere. */
static const struct {
    const char *mirrored, *opposite;
} comparisons[IR_OP_COUNT] = {
    [IR_EQ] = {NULL, "$0 != $1"},       [IR_NE] = {NULL, "$0 == $1"},
    [IR_ULT] = {"$1 > $0", "$0 >= $1"}, [IR_ULE] = {"$1 >= $0", "$0 > $1"},
    [IR_SLT] = {"#1 > #0", "#0 >= #1"}, [IR_SLE] = {"#1 >= #0", "#0 > #1"},
    [IR_FEQ] = {NULL, "$0 != $1"},      [IR_FLT] = {"$1 > $0", NULL},
    [IR_FLE] = {"$1 >= $0", NULL},
};

static blanks blanks_of(printer *p, const ir_node *node) {
    blanks with = {.type = node->type, .index = node->index};
    for (uint32_t i = 0; i < node->operand_count; i++)
        with.operands[i] = operand_text(p, node, i);
    return with;
}

/* The author's format stays text: nothing in it can end the string, or look like a blank or a place to wrap.
 */
static const char *spell_print(printer *p, const ir_node *node) {
    text out = {.memory = p->memory};
    text_add(&out, "ek_printf(\"");
    for (const char *at = node->key; *at; at++)
        text_printf(&out, isalnum((unsigned char)*at) || strchr("%.:=_-+#", *at) ? "%c" : "\\%03o",
                    (unsigned char)*at);
    text_add(&out, "\"");
    uint32_t count = 0;
    for (const char *at = strchr(node->key, '%'); at; at = strchr(at + 1, '%')) {
        at = strpbrk(at + 1, "%" IR_PRINTED_INTEGERS IR_PRINTED_FLOATS);
        if (*at == '%') continue;
        const char *word = spell_value(p, node->operands[count++]);
        text_printf(&out, ", %s",
                    strchr(IR_PRINTED_FLOATS, *at)
                        ? FILL_TYPED(p, p->language->as_float, ir_scalar_type(IR_F32), word)
                    : strchr("di", *at) ? FILL_TYPED(p, p->language->as_signed, ir_scalar_type(IR_I32), word)
                                        : word);
    }
    text_add(&out, ")");
    return out.chars;
}

/* Its form has the buffer and the offset. The offset follows again as a term and a constant, which a CPU's
 * instruction adds for free. */
static const char *spell_prefetch(printer *p, const ir_node *node) {
    const ir_node *offset = node->operands[0];
    const bool apart =
        offset->op == IR_ADD && ir_is_const(offset->operands[1]) && info_of(p, offset)->inlined;
    return FILL(p, form_of(p, node), root_info_of(p, node->root)->name, spell_value(p, offset),
                spell_value(p, apart ? offset->operands[0] : offset),
                arena_printf(p->memory, "%d", apart ? (int32_t)(uint32_t)offset->operands[1]->bits : 0));
}

const char *spell_operation(printer *p, const ir_node *node) {
    if (ir_is_access(node)) return spell_access(p, node);
    if (ir_ops[node->op].operands == IR_LISTS) return p->language->spell_sums(p, node);
    if (node->op == IR_PRINT) return spell_print(p, node);
    if (node->op == IR_PREFETCH) return spell_prefetch(p, node);
    if (node->op == IR_NOT) return spell_negation(p, node->operands[0]);
    if (node->op == IR_ADD && ir_is_const(node->operands[1]))
        return spell_sum(p, spell_value(p, node->operands[0]), (int32_t)(uint32_t)node->operands[1]->bits);
    if (is_splat(p, node))
        return FILL_TYPED(p, form_of(p, node), node->type, spell_value(p, node->operands[0]));
    const blanks with = blanks_of(p, node);
    if (node->op == IR_COMPOSE) return spell_vector(p, node->type, with.operands, node->operand_count);
    if (comparisons[node->op].mirrored && ir_is_const(node->operands[0]))
        return fill_blanks(p, comparisons[node->op].mirrored, &with);
    return fill_blanks(p, needs_lifting(p, node) ? lifted_form(p, node) : form_of(p, node), &with);
}

const char *spell_negation(printer *p, const ir_node *condition) {
    const bool inlined = info_of(p, condition)->inlined;
    if (inlined && condition->op == IR_NOT) return spell_value(p, condition->operands[0]);
    if (!inlined || !comparisons[condition->op].opposite) return FILL(p, "!$0", spell_value(p, condition));
    const blanks with = blanks_of(p, condition);
    return fill_blanks(p, comparisons[condition->op].opposite, &with);
}
