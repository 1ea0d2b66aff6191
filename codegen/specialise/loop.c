/* Loops. One is unrolled if the author asks, or for as long as its trips leave no code behind; what is left
 * of it becomes a loop of the IR.
 *
 * Which cells that loop carries is found optimistically: run a trip, and if it changes a cell that was not
 * being carried, discard it and run it again with that cell too. */
#include "codegen/specialise/specialiser.h"

enum { MAX_FREE_TRIPS = 4096, MAX_UNROLLABLE_NODES = 256 };

/* A loop is its test and its trip, by turns. In do ... while, the body is part of the test. */

static void run_body(specialiser *s, const ast_stmt *loop) {
    execute(s, loop->body);
    flag_set(s, s->frame->continued, false);
}

/* Whether there is another trip. */
static ir_node *run_test(specialiser *s, const ast_stmt *loop) {
    object *again = flag_create(s);
    guards open = {0};
    bool running = guard_enter(s, &open, still_running(s));
    if (running && loop->body_first) {
        run_body(s, loop);
        running = guard_enter(s, &open, still_running(s));
    }
    if (running)
        set_cell(s, again, 0, number(loop->value ? evaluate_condition(s, loop->value) : ir_bool(s->b, true)));
    guards_leave(s, &open);
    return again->cells[0].node;
}

/* Leaves open the guard on the step, so that an unrolled loop's counter stays a constant inside it. */
static bool run_trip(specialiser *s, const ast_stmt *loop, guards *open) {
    if (!loop->body_first) run_body(s, loop);
    if (!guard_enter(s, open, still_running(s))) return false;
    if (loop->step) evaluate(s, loop->step);
    return true;
}

/* ---- Unrolling */

static void unroll(specialiser *s, const ast_stmt *loop) {
    guards open = {0};
    const uint32_t outer_lineage = s->lineage;
    for (uint32_t trips = 0;; trips++) {
        s->lineage = hash_word(outer_lineage, trips);
        ir_node *again = run_test(s, loop);
        s->b->at = loop->at;
        if (!guard_enter(s, &open, again) || !run_trip(s, loop, &open)) break;
        s->b->at = loop->at;
        if (trips < MAX_UNROLLED_TRIPS) continue;
        /* A decoder's trial reports only what was deferred. */
        fail_later(s, "check that the loop ends", "this loop %s past the limit of %d trips",
                   loop->unroll ? "unrolls" : "goes on, whatever the data,", MAX_UNROLLED_TRIPS);
        raise_deferred(s);
    }
    s->lineage = outer_lineage;
    guards_leave(s, &open);
}

typedef enum { LOOP_ENDED, TRIP_WAS_FREE, TRIP_LEAVES_CODE, LOOP_MUST_UNROLL } trial_outcome;

/* Such as `for (size_t i = 0; i < 32; i++)`, which is unrolled to spare the arithmetic on two words. */
static bool counts_in_64_bits(const ast_stmt *loop) {
    const ast_expr *counter = loop->value && loop->value->kind == AST_BINARY ? loop->value->a : NULL;
    while (counter && counter->kind == AST_CONVERT)
        counter = counter->a;
    return counter && counter->kind == AST_LOAD && counter->type->kind == AST_INTEGER &&
           counter->type->size == 8;
}

/* Runs one test and trip if they leave no code; otherwise takes them back and says what they changed. */
static trial_outcome try_trip(specialiser *s, const ast_stmt *loop, cell_states *changes) {
    const deferred_error deferred = s->deferred;
    const scope opened = scope_open(s);
    ir_block *block = ARENA_NEW(s->memory, ir_block);
    ir_enter(s->b, block);
    const ir_node *again = run_test(s, loop);
    guards open = {0};
    if (ir_equals(again, 1)) run_trip(s, loop, &open);
    guards_leave(s, &open);
    ir_leave(s->b);
    if (ir_is_const(again) && !block->nodes.count) {
        scope_keep(s, opened);
        return again->bits ? TRIP_WAS_FREE : LOOP_ENDED;
    }
    *changes = scope_changes(s, opened);
    scope_undo(s, opened);
    s->deferred = deferred;
    return ir_is_const(again) && counts_in_64_bits(loop) ? LOOP_MUST_UNROLL : TRIP_LEAVES_CODE;
}

/* ---- Loops that remain. In a list of carried cells, `value` is what holds of each on every trip. */

static const ast_type *type_of(const cell_state *cell) {
    return cell->object->layout->leaves.items[cell->index].type;
}

static cell_state *find_cell(specialiser *s, const cell_states *cells, uint32_t count,
                             const cell_state *cell) {
    count_steps(s, count / 16);
    for (uint32_t i = 0; i < count; i++)
        if (cells->items[i].object == cell->object && cells->items[i].index == cell->index)
            return &cells->items[i];
    return NULL;
}

/* Widens `carried` to cover the changes, once they are undone. Returns whether it had to. */
static bool cover(specialiser *s, cell_states *carried, const cell_states *changes) {
    const uint32_t earlier = carried->count; /* no change comes twice */
    bool widened = false;
    for (uint32_t i = 0; i < changes->count; i++) {
        const cell_state *change = &changes->items[i];
        cell_state *known = find_cell(s, carried, earlier, change);
        const value before = known ? known->value : change->object->cells[change->index];
        if (!known && same_value(before, change->value)) continue;
        value both = either_pointer(type_of(change), before, change->value);
        both.node = ir_bool(s->b, true); /* set, to anything */
        if (known && same_value(both, before)) continue;
        widened = true;
        if (known)
            known->value = both;
        else
            LIST_PUSH(s->memory, *carried, {change->object, change->index, both});
    }
    return widened;
}

static void carry_in(specialiser *s, ir_node *node, const cell_states *carried) {
    for (uint32_t i = 0; i < carried->count; i++) {
        const cell_state *cell = &carried->items[i];
        value v = cell->value;
        v.node = ir_loop_carry(s->b, node, joinable(s, cell, cell->object->cells[cell->index]));
        v.node->name = cell_name(cell->object, cell->index);
        set_cell(s, cell->object, cell->index, v);
    }
}

static void carry_round(specialiser *s, const ir_node *node, const cell_states *carried) {
    for (uint32_t i = 0; i < carried->count; i++) {
        const cell_state *cell = &carried->items[i];
        node->control->carried.items[i]->operands[1] = joinable(s, cell, cell->object->cells[cell->index]);
    }
}

static void carry_out(specialiser *s, ir_node *node, const cell_states *at_exit) {
    for (uint32_t i = 0; i < at_exit->count; i++) {
        const cell_state *cell = &at_exit->items[i];
        value v = cell->value;
        if (v.node) v.node = ir_loop_result(s->b, node, v.node);
        if (v.node && v.node->op == IR_RESULT && !v.node->name)
            v.node->name = cell_name(cell->object, cell->index);
        set_cell(s, cell->object, cell->index, v);
    }
}

/* False if the loop turned out to carry more, and was discarded. */
static bool try_loop(specialiser *s, const ast_stmt *loop, cell_states *carried) {
    const deferred_error deferred = s->deferred;
    const uint32_t first_node = s->b->kernel->node_count;
    const scope opened = scope_open(s);
    s->b->at = loop->at;
    ir_node *node = ir_loop_begin(s->b);
    carry_in(s, node, carried);
    ir_node *again = run_test(s, loop);
    const cell_states at_exit = scope_changes(s, opened);
    ir_loop_body(s->b, node, again);
    guards open = {0};
    if (!ir_equals(again, 0) && guard_enter(s, &open, ir_bool(s->b, true))) run_trip(s, loop, &open);
    guards_leave(s, &open);
    s->b->at = loop->at;
    if (ir_equals(again, 1))
        fail_later(s, "give it a condition that can fail, or a break", "this loop never ends");
    carry_round(s, node, carried);
    const cell_states changes = scope_changes(s, opened);
    scope_undo(s, opened);

    const bool settled = !cover(s, carried, &changes);
    node->control->keep_rolled = s->b->kernel->node_count - first_node > MAX_UNROLLABLE_NODES;
    ir_loop_end(s->b, node, settled);
    if (settled) carry_out(s, node, &at_exit);
    if (!settled) s->deferred = deferred;
    return settled;
}

/* What the step alone changes, which is a good first guess. Without it every loop would be run at least
 * twice, and the innermost of n 2^n times. */
static cell_states try_step(specialiser *s, const ast_stmt *loop) {
    const deferred_error deferred = s->deferred;
    const scope opened = scope_open(s);
    ir_enter(s->b, ARENA_NEW(s->memory, ir_block));
    evaluate(s, loop->step);
    ir_leave(s->b);
    const cell_states changes = scope_changes(s, opened);
    scope_undo(s, opened);
    s->deferred = deferred;
    return changes;
}

static void keep_loop(specialiser *s, const ast_stmt *loop) {
    cell_states changes = {0}, carried = {0};
    for (uint32_t trips = 0; trips < MAX_FREE_TRIPS; trips++) {
        const trial_outcome outcome = try_trip(s, loop, &changes);
        if (outcome == LOOP_MUST_UNROLL) unroll(s, loop);
        if (outcome == LOOP_ENDED || outcome == LOOP_MUST_UNROLL) return;
        if (outcome == TRIP_LEAVES_CODE) break;
    }
    if (!changes.count && loop->step) changes = try_step(s, loop);
    cover(s, &carried, &changes);
    while (!try_loop(s, loop, &carried))
        count_step(s);
}

void execute_loop(specialiser *s, const ast_stmt *loop) {
    object *outer_broke = s->frame->broke, *outer_continued = s->frame->continued;
    s->frame->broke = flag_create(s);
    s->frame->broke->name = "done";
    s->frame->continued = flag_create(s);
    if (loop->unroll || s->b->mode != IR_BUILD_KERNEL)
        unroll(s, loop);
    else
        keep_loop(s, loop);
    s->frame->broke = outer_broke;
    s->frame->continued = outer_continued;
}
