/* Running code that may not run: changes to cells are recorded on a trail, so that they can be taken back
 * and merged with those of the other path. */
#include "codegen/specialise/specialiser.h"

#include <stdlib.h>

/* What sorting and merging cost for each changed cell. */
enum { SORTING_STEPS = 8 };

bool same_value(value x, value y) {
    return x.node == y.node && x.object == y.object && x.function == y.function &&
           x.alignment == y.alignment && x.fixed_alignment == y.fixed_alignment;
}

void set_cell(specialiser *s, object *o, uint32_t index, value v) {
    if (same_value(o->cells[index], v)) return;
    if (o->serial < s->scope_serial) LIST_PUSH(s->memory, s->trail, {o, index, o->cells[index]});
    o->cells[index] = v;
}

scope scope_open(specialiser *s) {
    const scope opened = {s->trail.count, s->scope_serial};
    s->scope_serial = s->serial;
    return opened;
}

static int compare_cells(const void *left, const void *right) {
    const cell_state *x = left, *y = right;
    if (x->object != y->object) return x->object->serial < y->object->serial ? -1 : 1;
    return (x->index > y->index) - (x->index < y->index);
}

/* Sorts by declaration, drops repeats, and reads each cell's present value. */
static void settle(cell_states *cells) {
    if (!cells->count) return;
    qsort(cells->items, cells->count, sizeof(cell_state), compare_cells);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < cells->count; i++) {
        cell_state cell = cells->items[i];
        if (kept && !compare_cells(&cells->items[kept - 1], &cell)) continue;
        cell.value = cell.object->cells[cell.index];
        cells->items[kept++] = cell;
    }
    cells->count = kept;
}

cell_states scope_changes(specialiser *s, scope opened) {
    cell_states changes = {0};
    changes.count = changes.capacity = s->trail.count - opened.trail_length;
    if (changes.count)
        changes.items =
            arena_copy(s->memory, s->trail.items + opened.trail_length, changes.count * sizeof(cell_state));
    count_steps(s, SORTING_STEPS * changes.count);
    settle(&changes);
    return changes;
}

void scope_undo(specialiser *s, scope opened) {
    while (s->trail.count > opened.trail_length) {
        const cell_state *was = &s->trail.items[--s->trail.count];
        was->object->cells[was->index] = was->value;
    }
    s->scope_serial = opened.outer_serial;
}

void scope_keep(specialiser *s, scope opened) {
    uint32_t kept = opened.trail_length;
    for (uint32_t i = kept; i < s->trail.count; i++)
        if (s->trail.items[i].object->serial < opened.outer_serial)
            s->trail.items[kept++] = s->trail.items[i];
    s->trail.count = kept;
    s->scope_serial = opened.outer_serial;
}

/* ---- Merging */

ir_node *joinable(specialiser *s, const cell_state *cell, value v) {
    ir_node *node = v.node ? v.node : zero_of(s, cell->object->layout->leaves.items[cell->index].type).node;
    if (node->type.scalar == IR_F64) {
        fail_later(s, "use float, and write constants like 0.5f", "a double must be known at generation");
        return node;
    }
    return node->type.scalar == IR_I64 && !in_plan(s) ? long_words(s, node) : node;
}

value either_pointer(const ast_type *type, value x, value y) {
    if (type->kind != AST_POINTER) return (value){0};
    if (!x.node || !y.node) return x.node ? x : y;
    if (x.object != y.object || x.function != y.function) return (value){.object = &unknown_object};
    return (value){.object = x.object,
                   .function = x.function,
                   .alignment = x.alignment < y.alignment ? x.alignment : y.alignment,
                   .fixed_alignment = x.fixed_alignment || y.fixed_alignment};
}

static ir_node *merge_nodes(specialiser *s, const branch *open, ir_node *first, ir_node *second) {
    return open->node ? ir_if_merge(s->b, open->node, first, second)
                      : ir_select(s->b, open->condition, first, second);
}

/* Merging the words one by one keeps what is known of each. A vector that an arm made whole can only be taken
 * apart inside that arm. */
static ir_node *merge_longs(specialiser *s, const branch *open, ir_node *first, ir_node *second) {
    if (first->op != IR_COMPOSE || second->op != IR_COMPOSE) return merge_nodes(s, open, first, second);
    ir_node *low = merge_nodes(s, open, first->operands[0], second->operands[0]);
    return long_from_words(s, low, merge_nodes(s, open, first->operands[1], second->operands[1]));
}

static value merge(specialiser *s, const branch *open, const cell_state *cell, value x, value y) {
    if (same_value(x, y)) return x;
    /* A variable that one path never set may as well have the other path's value. */
    if (!x.node && ir_visible(y.node)) return y;
    if (!y.node && ir_visible(x.node)) return x;
    const ast_type *type = cell->object->layout->leaves.items[cell->index].type;
    value merged = either_pointer(type, x, y);
    ir_node *first = joinable(s, cell, x), *second = joinable(s, cell, y);
    merged.node = (is_long(s, type) ? merge_longs : merge_nodes)(s, open, first, second);
    if (merged.node->block && !merged.node->name) merged.node->name = cell_name(cell->object, cell->index);
    return merged;
}

/* ---- Ifs */

static void narrow_path(specialiser *s, const branch *open, ir_node *condition) {
    if (in_plan(s)) s->path = ir_select(s->b, open->outer_path, condition, ir_bool(s->b, false));
}

branch branch_begin(specialiser *s, ir_node *condition) {
    if (s->conditions++ == MAX_CONDITION_DEPTH)
        fail(s, "give the loop a bound that is known at generation, or do not unroll it",
             "this nests more than the limit of %d run-time conditions", MAX_CONDITION_DEPTH);
    branch open = {.condition = condition, .outer_path = s->path, .scope = scope_open(s)};
    if (s->b->mode == IR_BUILD_KERNEL) open.node = ir_if_begin(s->b, condition);
    narrow_path(s, &open, condition);
    return open;
}

void branch_else(specialiser *s, branch *open) {
    open->first_arm = scope_changes(s, open->scope);
    open->in_second_arm = true;
    scope_undo(s, open->scope);
    open->scope = scope_open(s);
    if (open->node) ir_if_else(s->b, open->node);
    if (in_plan(s)) narrow_path(s, open, ir_unary(s->b, IR_NOT, open->condition));
}

static value value_after(const cell_states *changes, const cell_state *cell) {
    const cell_state *found =
        changes->count ? bsearch(cell, changes->items, changes->count, sizeof *cell, compare_cells) : NULL;
    return found ? found->value : cell->value;
}

void branch_end(specialiser *s, branch *open) {
    if (!open->in_second_arm) branch_else(s, open);
    const cell_states second_arm = scope_changes(s, open->scope);
    scope_undo(s, open->scope);
    if (open->node) ir_if_end(s->b, open->node);
    s->path = open->outer_path;
    s->conditions--;

    cell_states changed = {0};
    for (uint32_t i = 0; i < open->first_arm.count; i++)
        LIST_PUSH(s->memory, changed, open->first_arm.items[i]);
    for (uint32_t i = 0; i < second_arm.count; i++)
        LIST_PUSH(s->memory, changed, second_arm.items[i]);
    settle(&changed);
    for (uint32_t i = 0; i < changed.count; i++) {
        const cell_state *cell = &changed.items[i];
        const value merged =
            merge(s, open, cell, value_after(&open->first_arm, cell), value_after(&second_arm, cell));
        set_cell(s, cell->object, cell->index, merged);
    }
}
