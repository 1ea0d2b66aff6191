/* Blocks, ifs and loops as statements. Phis, carried values and results become variables, and their operands
 * *moves* into them. layout.c explains the loops over lanes. */
#include "emitters/print/printer.h"

#include <string.h>

static void line(printer *p, const char *format, ...) PRINTF_LIKE(2, 3);

/* Braces at the two ends of a line set the indentation. */
static void line(printer *p, const char *format, ...) {
    p->depth -= format[0] == '}';
    text_printf(&p->body, "%*s", p->depth * INDENT, "");
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&p->body, format, arguments);
    va_end(arguments);
    text_add(&p->body, "\n");
    p->depth += format[strlen(format) - 1] == '{';
}

/* ---- Loops over lanes */

static bool outside_lanes(const printer *p) {
    return p->lane_loops && !p->in_lanes;
}

static void enter_lanes(printer *p) {
    if (p->in_lanes) return;
    const char *index = p->lane_index;
    line(p, "for (%s = 0u; %s < %s; %s++) {",
         spell_declaration(p, p->language->variable, ir_scalar_type(IR_I32), index), index,
         spell_value(p, p->kernel->lanes), index);
    p->in_lanes = true;
}

static void leave_lanes(printer *p) {
    if (p->in_lanes) line(p, "}");
    p->in_lanes = false;
}

/* ---- Values and variables */

/* Names a value, and returns the left side of its first assignment. Slots are all declared at the top. */
static const char *introduce(printer *p, const ir_node *node, const char *form) {
    value_info *info = info_of(p, node);
    info->name = namer_pick_for(&p->names, node->name, node->origin);
    if (!info->slot) return spell_declaration(p, form, node->type, info->name);
    text_printf(&p->slots, "%*s%s[%s];\n", INDENT, "",
                spell_declaration(p, p->language->variable, node->type, info->name),
                spell_value(p, p->kernel->lanes));
    return spell_value(p, node);
}

static void declare_variable(printer *p, const ir_node *node) {
    const char *declared = introduce(p, node, p->language->variable);
    if (!info_of(p, node)->slot) line(p, "%s;", declared);
}

/* Whether the text of `value` reads a variable or a named value for which `test` holds. */
static bool reads(const printer *p, const ir_node *value, const ir_node *subject,
                  bool (*test)(const printer *p, const ir_node *read, const ir_node *subject)) {
    if (!info_of(p, value)->inlined) return test(p, value, subject);
    for (uint32_t i = 0; i < value->operand_count; i++)
        if (reads(p, value->operands[i], subject, test)) return true;
    return false;
}

static bool is_overwritten(const printer *p, const ir_node *read, const ir_node *subject) {
    (void)subject;
    return info_of(p, read)->overwritten;
}

static const char *assignment(printer *p, const ir_node *variable, const ir_node *value) {
    const char *target = spell_value(p, variable);
    const bool adds = (value->op == IR_ADD || (value->op == IR_FADD && !p->kernel->strict)) &&
                      value->type.lanes == 1 && info_of(p, value)->inlined;
    for (uint32_t i = 0; adds && i < 2; i++) {
        const ir_node *step = value->operands[1 - i];
        const bool counts_down = value->op == IR_ADD && ir_is_const(step) && step->bits > INT32_MAX;
        if (value->operands[i] == variable && !counts_down)
            return FILL(p, "$0 += $1", target, spell_value(p, step));
    }
    return FILL(p, "$0 = $1", target, spell_value(p, value));
}

/* Gives each variable its operand, all at once: a value that reads an earlier one of them is taken first. */
static void print_parallel_moves(printer *p, const ir_nodes *variables, uint32_t operand) {
    const char **early = ARENA_ARRAY(p->memory, const char *, variables->count);
    for (uint32_t i = 0; i < variables->count; i++) {
        const ir_node *variable = variables->items[i], *value = variable->operands[operand];
        if (reads(p, value, NULL, is_overwritten)) {
            early[i] = namer_pick(&p->names, arena_printf(p->memory, "next_%s", info_of(p, variable)->name));
            line(p, "%s = %s;", spell_declaration(p, p->language->value, variable->type, early[i]),
                 spell_value(p, value));
        }
        info_of(p, variable)->overwritten = true;
    }
    for (uint32_t i = 0; i < variables->count; i++) {
        const ir_node *variable = variables->items[i];
        info_of(p, variable)->overwritten = false;
        if (early[i])
            line(p, "%s = %s;", spell_value(p, variable), early[i]);
        else
            line(p, "%s;", assignment(p, variable, variable->operands[operand]));
    }
}

static void print_first_moves(printer *p, const ir_nodes *variables, uint32_t operand) {
    for (uint32_t i = 0; i < variables->count; i++) {
        const char *value = spell_value(p, variables->items[i]->operands[operand]);
        line(p, "%s = %s;", introduce(p, variables->items[i], p->language->variable), value);
    }
}

/* Around a barrier, the lanes' own variables go first: they may read the uniform ones, but not the reverse.
 */
static void print_moves(printer *p, const ir_nodes *variables, uint32_t operand,
                        void (*print)(printer *p, const ir_nodes *variables, uint32_t operand)) {
    ir_nodes by_lane = {0}, others = {0};
    for (uint32_t i = 0; i < variables->count; i++) {
        ir_node *variable = variables->items[i];
        if (variable->operands[operand] == variable) continue;
        ir_nodes *list = info_of(p, variable)->place == PLACE_MOVES ? &by_lane : &others;
        LIST_PUSH(p->memory, *list, variable);
    }
    if (by_lane.count) {
        enter_lanes(p);
        print(p, &by_lane, operand);
        leave_lanes(p);
    }
    print(p, &others, operand);
}

/* ---- Ifs */

static void print_block(printer *p, const ir_block *block);

/* The condition of an if or a loop. */
static const char *spell_condition(printer *p, const ir_node *node, bool negated) {
    const ir_node *condition = node->operands[0];
    if (!node->control->unproven) return negated ? spell_negation(p, condition) : spell_value(p, condition);
    /* Lavapipe's idle lanes read false from shared memory, and they must leave a loop too. */
    return FILL(p, negated ? "!$0" : "$0", FILL(p, p->language->shown_uniform, spell_value(p, condition)));
}

static void print_arm(printer *p, const ir_control *control, uint32_t arm) {
    print_block(p, &control->blocks[arm]);
    print_moves(p, &control->results, arm, print_parallel_moves);
}

static void print_if(printer *p, const ir_node *node) {
    const ir_control *control = node->control;
    if (control->blocks[0].nodes.count && control->blocks[1].nodes.count) {
        for (uint32_t i = 0; i < control->results.count; i++)
            declare_variable(p, control->results.items[i]);
        line(p, "if (%s) {", spell_condition(p, node, false));
        print_arm(p, control, 0);
        line(p, "} else {");
        print_arm(p, control, 1);
    } else {
        /* The phis start out as the empty arm would leave them. */
        const uint32_t arm = control->blocks[1].nodes.count != 0;
        print_moves(p, &control->results, 1 - arm, print_first_moves);
        line(p, "if (%s) {", spell_condition(p, node, arm));
        print_arm(p, control, arm);
    }
    line(p, "}");
}

/* ---- Loops */

/* A loop's results, by when they get their values. One that is a carried value usually goes by its name. */
typedef struct {
    ir_nodes aliases, at_break, after;
} loop_results;

static loop_results sort_results(const printer *p, const ir_node *loop) {
    loop_results sorted = {0};
    for (uint32_t i = 0; i < loop->control->results.count; i++) {
        ir_node *result = loop->control->results.items[i];
        const ir_node *value = result->operands[0];
        ir_nodes *list = &sorted.at_break;
        if (value->op == IR_CARRIED && p->walk.owners[value->id] == loop)
            list = info_of(p, value)->slot == info_of(p, result)->slot ? &sorted.aliases : &sorted.after;
        LIST_PUSH(p->memory, *list, result);
    }
    return sorted;
}

static bool has_statements(const printer *p, const ir_block *block) {
    for (uint32_t i = 0; i < block->nodes.count; i++)
        if (!info_of(p, block->nodes.items[i])->inlined) return true;
    return false;
}

static bool changes_with(const printer *p, const ir_node *read, const ir_node *counter) {
    const ir_node *loop = p->walk.owners[counter->id];
    const ir_block *blocks = loop->control->blocks;
    return read != counter &&
           (p->walk.owners[read->id] == loop || read->block == &blocks[0] || read->block == &blocks[1]);
}

static bool is_same(const printer *p, const ir_node *read, const ir_node *subject) {
    (void)p;
    return read == subject;
}

/* A carried value that the condition tests, and that can live in the parentheses of a `for`; or null. */
static const ir_node *find_counter(const printer *p, const ir_node *loop) {
    const ir_control *control = loop->control;
    for (uint32_t i = 0; i < control->carried.count; i++) {
        const ir_node *carried = control->carried.items[i];
        bool fits = !info_of(p, carried)->slot && reads(p, loop->operands[0], carried, is_same) &&
                    !reads(p, carried->operands[1], carried, changes_with);
        for (uint32_t j = 0; fits && j < control->results.count; j++)
            fits = control->results.items[j]->operands[0] != carried;
        if (fits) return carried;
    }
    return NULL;
}

static void open_counted_loop(printer *p, const ir_node *loop, const ir_node *counter) {
    const char *first = spell_value(p, counter->operands[0]);
    const char *declared = introduce(p, counter, p->language->variable);
    const char *condition = spell_condition(p, loop, false);
    line(p, "for (%s = %s; %s; %s) {", declared, first, condition,
         assignment(p, counter, counter->operands[1]));
}

/* Whether lanes may leave at different times, with something that they have read before the test. lavapipe
 * overwrites that on the other lanes' later trips, unless there seems to be a second way out of the loop. */
static bool needs_second_exit(const printer *p, const ir_node *loop) {
    const ir_uniformity least = p->kernel->subgroups ? IR_PER_LANE : IR_PER_TEAM;
    if (!p->language->opaque_true ||
        (loop->operands[0]->uniformity != IR_PER_LANE && loop->operands[0]->uniformity != least))
        return false;
    const ir_nodes *before_test = &loop->control->blocks[0].nodes;
    for (uint32_t i = 0; i < before_test->count; i++)
        if (!ir_op_is(before_test->items[i]->op, IR_PURE)) return true;
    return false;
}

/* `copied` are the results that need a move at the break. */
static void open_endless_loop(printer *p, const ir_node *loop, const ir_nodes *copied) {
    line(p, "while (%s) {", needs_second_exit(p, loop) ? p->language->opaque_true : "true");
    print_block(p, &loop->control->blocks[0]);
    const char *done = spell_condition(p, loop, true);
    if (!copied->count && !p->language->braces_always) {
        line(p, "if (%s) break;", done);
        return;
    }
    line(p, "if (%s) {", done);
    print_moves(p, copied, 0, print_parallel_moves);
    line(p, "break;");
    line(p, "}");
}

static void print_loop(printer *p, const ir_node *loop) {
    const ir_control *control = loop->control;
    const loop_results results = sort_results(p, loop);
    const bool plain = !results.at_break.count && !has_statements(p, &control->blocks[0]);
    const ir_node *counter = plain ? find_counter(p, loop) : NULL;
    ir_nodes carried = {0};
    for (uint32_t i = 0; i < control->carried.count; i++)
        if (control->carried.items[i] != counter) LIST_PUSH(p->memory, carried, control->carried.items[i]);

    print_moves(p, &carried, 0, print_first_moves);
    for (uint32_t i = 0; i < results.aliases.count; i++)
        info_of(p, results.aliases.items[i])->name = info_of(p, results.aliases.items[i]->operands[0])->name;
    for (uint32_t i = 0; i < results.at_break.count; i++) {
        const ir_node *result = results.at_break.items[i];
        if (needs_second_exit(p, loop))
            line(p, "%s = %s(0);", introduce(p, result, p->language->variable), spell_type(p, result->type));
        else
            declare_variable(p, result);
    }
    if (control->keep_rolled && p->language->keep_rolled) line(p, "%s", p->language->keep_rolled);
    if (counter)
        open_counted_loop(p, loop, counter);
    else if (plain)
        line(p, "while (%s) {", spell_condition(p, loop, false));
    else
        open_endless_loop(p, loop, &results.at_break);
    print_block(p, &control->blocks[1]);
    print_moves(p, &carried, 1, print_parallel_moves);
    line(p, "}");
    print_moves(p, &results.after, 0, print_first_moves);
}

/* ---- Blocks */

static void print_node(printer *p, const ir_node *node) {
    const value_info *info = info_of(p, node);
    if (info->inlined) return;
    if (node->op == IR_IF) {
        print_if(p, node);
    } else if (node->op == IR_LOOP) {
        print_loop(p, node);
    } else if (info->uses) {
        const char *value = spell_operation(p, node);
        const char *form =
            ir_ops[node->op].operands == IR_LISTS
                ? FILL(p, p->language->sums, "$0", arena_printf(p->memory, "%u", node->warpgroup.vectors))
                : p->language->value;
        line(p, "%s = %s;", introduce(p, node, form), value);
    } else if (node->op == IR_BARRIER && p->facts->serial_lanes) {
        line(p, "/* barrier */");
    } else {
        line(p, "%s;", spell_operation(p, node));
    }
}

/* Prints the stretch that starts at `first`, and returns where it ends. */
static uint32_t print_stretch(printer *p, const ir_nodes *nodes, uint32_t first) {
    uint32_t end = first;
    for (; end < nodes->count && !info_of(p, nodes->items[end])->splits; end++)
        if (info_of(p, nodes->items[end])->place == PLACE_WORKGROUP) print_node(p, nodes->items[end]);
    for (uint32_t i = first; i < end; i++) {
        const value_info *info = info_of(p, nodes->items[i]);
        if (info->place == PLACE_WORKGROUP || info->inlined) continue;
        enter_lanes(p);
        print_node(p, nodes->items[i]);
    }
    leave_lanes(p);
    return end;
}

static void print_block(printer *p, const ir_block *block) {
    const ir_nodes *nodes = &block->nodes;
    for (uint32_t i = 0; i < nodes->count; i++) {
        if (outside_lanes(p)) i = print_stretch(p, nodes, i);
        if (i < nodes->count) print_node(p, nodes->items[i]);
    }
}

void print_body(printer *p) {
    print_block(p, &p->kernel->body);
}
