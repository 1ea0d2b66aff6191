/* The IR's text form. Values are numbered as they appear, so the text does not depend on what the builder
 * made and threw away. Leaves are written where they are used, and static nodes before the body. */
#include "codegen/passes/passes.h"
#include "codegen/passes/walk.h"

#include <string.h>

typedef struct {
    text *out;
    const ir_kernel *kernel;
    uint32_t *numbers; /* by id; 0 until it has one */
    uint32_t count;
} lister;

static void print_type(text *out, ir_type type) {
    static const char *const names[] = {[IR_VOID] = "void", [IR_BOOL] = "bool", [IR_I32] = "i32",
                                        [IR_F32] = "f32",   [IR_I64] = "i64",   [IR_F64] = "f64"};
    text_add(out, names[type.scalar]);
    if (type.lanes > 1) text_printf(out, "x%u", type.lanes);
}

static void print_constant(text *out, const ir_node *node) {
    if (node->type.scalar == IR_BOOL) {
        text_add(out, node->bits ? "true" : "false");
    } else if (node->type.scalar == IR_F32) {
        const uint32_t bits = (uint32_t)node->bits;
        float value;
        memcpy(&value, &bits, sizeof value);
        text_printf(out, "%.9gf", value);
    } else {
        text_printf(out, node->bits <= UINT16_MAX ? "%llu" : "%#llx", (unsigned long long)node->bits);
    }
}

static void print_root(const lister *l, const ir_root *root) {
    text_printf(l->out, "@%u", ir_root_index(l->kernel, root));
    if (root->name) text_printf(l->out, ".%s", root->name);
}

/* The operation, with whatever it has besides operands. */
static void print_operation(const lister *l, const ir_node *node) {
    static const char *const atomics[] = {
        [IR_ATOMIC_ADD] = "add",          [IR_ATOMIC_MIN] = "min", [IR_ATOMIC_MAX] = "max",
        [IR_ATOMIC_AND] = "and",          [IR_ATOMIC_OR] = "or",   [IR_ATOMIC_XOR] = "xor",
        [IR_ATOMIC_EXCHANGE] = "exchange"};
    text_add(l->out, ir_ops[node->op].name);
    switch (node->op) {
    case IR_SPEC:
    case IR_SCALAR:
    case IR_GROUP_ID:
    case IR_GROUP_COUNT:
    case IR_PART:
    case IR_EXTRACT: text_printf(l->out, ".%u", node->index); break;
    case IR_LOAD:
    case IR_STORE: text_printf(l->out, ".%u ", node->access_bytes); break;
    case IR_ADDRESS: text_add(l->out, " "); break;
    case IR_COPY: text_add(l->out, node->index ? ".cached " : " "); break;
    case IR_ATOMIC: text_printf(l->out, ".%s ", atomics[node->index]); break;
    default: break;
    }
    if (ir_is_access(node) || node->op == IR_BASE || node->op == IR_PREFETCH) print_root(l, node->root);
}

static void print_value(lister *l, const ir_node *node) {
    if (!node) {
        text_add(l->out, "none");
    } else if (ir_is_const(node)) {
        print_constant(l->out, node);
    } else if (!node->block && !node->operand_count) {
        print_operation(l, node);
    } else {
        if (!l->numbers[node->id]) l->numbers[node->id] = ++l->count;
        text_printf(l->out, "%%%u", l->numbers[node->id]);
        if (node->name) text_printf(l->out, ".%s", node->name);
    }
}

static void print_line(lister *l, int depth, const char *start) {
    text_printf(l->out, "%*s%s", 2 * depth, "", start);
}

static void print_nodes(lister *l, const ir_nodes *nodes, int depth);

static void print_control(lister *l, const ir_node *node, int depth) {
    const ir_control *control = node->control;
    if (node->op == IR_IF) {
        print_line(l, depth, "if ");
        print_value(l, node->operands[0]);
        text_add(l->out, " {\n");
        print_nodes(l, &control->blocks[0].nodes, depth + 1);
        if (control->blocks[1].nodes.count) print_line(l, depth, "} else {\n");
    } else {
        print_line(l, depth, control->keep_rolled ? "loop rolled {\n" : "loop {\n");
        print_nodes(l, &control->carried, depth + 1);
        print_nodes(l, &control->blocks[0].nodes, depth + 1);
        print_line(l, depth, "} while ");
        print_value(l, node->operands[0]);
        text_add(l->out, " {\n");
    }
    print_nodes(l, &control->blocks[1].nodes, depth + 1);
    print_line(l, depth, "}\n");
    print_nodes(l, &control->results, depth);
}

static void print_node(lister *l, const ir_node *node, int depth) {
    if (node->control) {
        print_control(l, node, depth);
        return;
    }
    print_line(l, depth, "");
    if (node->type.scalar != IR_VOID) {
        print_value(l, node);
        text_add(l->out, ": ");
        print_type(l->out, node->type);
        text_add(l->out, " = ");
    }
    print_operation(l, node);
    for (uint32_t i = 0; i < node->operand_count; i++) {
        text_add(l->out, i ? ", " : " ");
        print_value(l, node->operands[i]);
    }
    text_add(l->out, "\n");
}

static void print_nodes(lister *l, const ir_nodes *nodes, int depth) {
    for (uint32_t i = 0; i < nodes->count; i++)
        print_node(l, nodes->items[i], depth);
}

static void print_field(lister *l, const char *label, const ir_node *value) {
    if (!value) return;
    text_printf(l->out, " %s ", label);
    print_value(l, value);
}

static void declare_root(lister *l, const ir_root *root) {
    static const char *const spaces[] = {
        [IR_BUFFER] = "buffer ", [IR_SHARED] = "shared ", [IR_PRIVATE] = "private ", [IR_TABLE] = "table "};
    print_line(l, 1, spaces[root->space]);
    print_root(l, root);
    if (root->space == IR_BUFFER) text_printf(l->out, " binding %u", root->binding);
    print_field(l, "bytes", root->bytes);
    print_field(l, "offset", root->offset);
    text_add(l->out, "\n");
}

void ir_print(text *out, const ir_kernel *kernel) {
    arena scratch = {0};
    lister l = {.out = out, .kernel = kernel, .numbers = ARENA_ARRAY(&scratch, uint32_t, kernel->node_count)};
    text_printf(out, "kernel %s", kernel->name);
    print_field(&l, "lanes", kernel->lanes);
    text_printf(out, " team_width %u%s%s%s {\n", kernel->team_width, kernel->one_team ? " one_team" : "",
                kernel->subgroups ? " subgroups" : "", kernel->strict ? " strict" : "");
    for (uint32_t i = 0; i < kernel->roots.count; i++)
        declare_root(&l, kernel->roots.items[i]);
    const ir_nodes all = ir_walk_kernel(kernel, &scratch).nodes;
    for (uint32_t i = 0; i < all.count; i++)
        if (!all.items[i]->block && all.items[i]->operand_count) print_node(&l, all.items[i], 1);
    print_nodes(&l, &kernel->body.nodes, 1);
    text_add(out, "}\n");
    arena_release(&scratch);
}
