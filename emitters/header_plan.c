/* A plan as the body of a C function. A short expression that is used once stands where it is used. */
#include "emitters/header.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

enum { LONGEST_INLINED = 56, SCRATCH_ALIGNMENT = 16 };

typedef struct {
    text *out;
    arena *memory;
    const header_members *members;
    const plan *plan;
    uint32_t *uses;
    const char **spellings;
} plan_printer;

static const char *buffer_operand(const plan_printer *printer, const char *name) {
    uint32_t index = 0;
    for (uint32_t i = 0; i < printer->members->count; i++) {
        const plan_argument *argument = printer->members->items[i].argument;
        if (!argument || argument->type != ARGUMENT_BUFFER) continue;
        if (name && strcmp(argument->name, name) == 0) break;
        index++;
    }
    return arena_printf(printer->memory, "%u", index);
}

/* ---- Nodes */

static void use_all(plan_printer *printer, const plan_ref *references, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        printer->uses[references[i]]++;
}

static void count_step_uses(plan_printer *printer, const plan_step *step) {
    printer->uses[step->when]++;
    switch (step->kind) {
    case STEP_REQUIRE:
        printer->uses[step->require.holds]++;
        use_all(printer, step->require.values.items, step->require.values.count);
        break;
    case STEP_EXTENT: printer->uses[step->extent.bytes]++; break;
    case STEP_LAUNCH:
        use_all(printer, step->launch.grid, 3);
        printer->uses[step->launch.lanes]++;
        printer->uses[step->launch.shared_bytes]++;
        for (uint32_t i = 0; i < step->launch.buffers.count; i++)
            if (step->launch.buffers.items[i].kind != BOUND_NOTHING)
                printer->uses[step->launch.buffers.items[i].offset]++;
        use_all(printer, step->launch.scalars.items, step->launch.scalars.count);
        use_all(printer, step->launch.specs.items, step->launch.specs.count);
        break;
    }
}

/* A node as a call of one of the header's functions. */
typedef struct {
    const char *name;
    const plan_ref *operands;
    uint32_t count;
} node_call;

/* Two common pairs of nodes have a function of their own, which keeps the header short. */
static node_call call_of(const plan *p, const plan_node *node) {
    const uint32_t count = plan_op_operands(node->op);
    if (count >= 2) {
        const plan_node *first = &p->nodes.items[node->operands[0]],
                        *second = &p->nodes.items[node->operands[1]];
        if (node->op == PLAN_EQUAL && first->op == PLAN_LESS && second->op == PLAN_CONST &&
            second->value == 0)
            return (node_call){"ge", first->operands, 2};
        if (node->op == PLAN_SELECT && first->op == PLAN_GIVEN && second->op == PLAN_ARGUMENT &&
            !strcmp(first->name, second->name))
            return (node_call){"given_or", node->operands + 1, 2};
    }
    return (node_call){plan_op_name(node->op), node->operands, count};
}

static void count_uses(plan_printer *printer) {
    const plan *p = printer->plan;
    printer->uses[p->scratch_bytes]++;
    for (uint32_t i = 0; i < p->steps.count; i++)
        count_step_uses(printer, &p->steps.items[i]);
    for (uint32_t i = p->nodes.count; i-- > 0;) {
        const node_call call = call_of(p, &p->nodes.items[i]);
        if (printer->uses[i]) use_all(printer, call.operands, call.count);
    }
}

static const char *spell_scalar(arena *memory, const header_member *member) {
    if (header_member_type(member) == ARGUMENT_INT) return arena_printf(memory, "a->%s", member->member);
    return arena_printf(memory, "%s(a->%s)", member->optional ? "ek_optional_float" : "ek_float_argument",
                        member->member);
}

static const char *spell_member(const plan_printer *printer, const plan_node *node) {
    arena *memory = printer->memory;
    const header_member *member = header_find_member(printer->members, node->name, node->op == PLAN_TUNABLE);
    assert(member);
    if (header_member_type(member) == ARGUMENT_BUFFER)
        return arena_printf(memory, "(a->%s.handle != 0)", member->member);
    const char *value = spell_scalar(memory, member);
    if (node->op == PLAN_GIVEN)
        return member->optional ? arena_printf(memory, "(%s != EK_POISON)", value) : "1";
    if (node->op != PLAN_TUNABLE) return value;
    return arena_printf(memory, "ek_given_or(%s, %s)", value, printer->spellings[node->operands[0]]);
}

static const char *spell_node(const plan_printer *printer, const plan_node *node) {
    switch (node->op) {
    case PLAN_CONST:
        return node->value == INT64_MIN ? "EK_POISON"
                                        : arena_printf(printer->memory, "%" PRId64, node->value);
    case PLAN_DEVICE: return arena_printf(printer->memory, "device->%s", node->name);
    case PLAN_ARGUMENT:
    case PLAN_GIVEN:
    case PLAN_TUNABLE: return spell_member(printer, node);
    default: break;
    }
    const node_call call = call_of(printer->plan, node);
    text spelling = {.memory = printer->memory};
    text_printf(&spelling, "ek_%s(", call.name);
    for (uint32_t i = 0; i < call.count; i++)
        text_printf(&spelling, "%s%s", i ? ", " : "", printer->spellings[call.operands[i]]);
    text_add(&spelling, ")");
    return spelling.chars;
}

static void print_nodes(plan_printer *printer) {
    uint32_t named = 0;
    for (uint32_t i = 0; i < printer->plan->nodes.count; i++) {
        if (!printer->uses[i]) continue;
        const char *spelling = spell_node(printer, &printer->plan->nodes.items[i]);
        if (strchr(spelling, '(') && (printer->uses[i] > 1 || strlen(spelling) > LONGEST_INLINED)) {
            text_printf(printer->out, "%s n%u = %s", named ? ",\n   " : "    int64_t", named, spelling);
            spelling = arena_printf(printer->memory, "n%u", named++);
        }
        printer->spellings[i] = spelling;
    }
    if (named) text_add(printer->out, ";\n");
}

/* ---- Steps */

/* Question marks are escaped so that no two make a trigraph. */
static void print_literal(text *out, const char *string) {
    text_add(out, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c < ' ' || *c > '~')
            text_printf(out, "\\%03o", *c);
        else
            text_printf(out, "%s%c", strchr("\"\\?", *c) ? "\\" : "", *c);
    }
    text_add(out, "\"");
}

static void spell_all(const plan_printer *printer, string_list *values, const plan_ref *references,
                      uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        LIST_PUSH(printer->memory, *values, printer->spellings[references[i]]);
}

static void print_values(const plan_printer *printer, const char *name, const string_list *values) {
    text_printf(printer->out, "    const int64_t %s[] = {", name);
    header_print_list(printer->out, values, 8);
    text_add(printer->out, "};\n");
}

static void print_require(const plan_printer *printer, const plan_step *step) {
    string_list values = {0};
    spell_all(printer, &values, step->require.values.items, step->require.values.count);
    text_printf(printer->out, "    %s%s, %s, ", values.count ? "EK_CHECK(" : "ek_step_require(&p, ",
                printer->spellings[step->when], printer->spellings[step->require.holds]);
    print_literal(printer->out, step->require.message);
    for (uint32_t i = 0; i < values.count; i++)
        text_printf(printer->out, ", %s", values.items[i]);
    text_add(printer->out, values.count ? ");\n" : ", NULL, 0);\n");
}

static void print_launch(const plan_printer *printer, const plan_step *step, uint32_t index) {
    string_list values = {0};
    spell_all(printer, &values, step->launch.grid, 3);
    spell_all(printer, &values, &step->launch.lanes, 1);
    spell_all(printer, &values, &step->launch.shared_bytes, 1);
    for (uint32_t i = 0; i < step->launch.buffers.count; i++) {
        const plan_bound *bound = &step->launch.buffers.items[i];
        const char *pair = "EK_NO_BUFFER, 0";
        if (bound->kind != BOUND_NOTHING)
            pair =
                arena_printf(printer->memory, "%s, %s",
                             buffer_operand(printer, bound->kind == BOUND_SCRATCH ? NULL : bound->argument),
                             printer->spellings[bound->offset]);
        LIST_PUSH(printer->memory, values, pair);
    }
    spell_all(printer, &values, step->launch.scalars.items, step->launch.scalars.count);
    spell_all(printer, &values, step->launch.specs.items, step->launch.specs.count);
    print_values(printer, arena_printf(printer->memory, "launch%u", index), &values);
    text_printf(printer->out, "    ek_step_launch(&p, %s, &kernels[%u], launch%u);\n",
                printer->spellings[step->when], step->launch.kernel, index);
}

static void print_zero_check(const plan_printer *printer) {
    string_list values = {0};
    text names = {.memory = printer->memory};
    for (uint32_t i = 0; i < printer->members->count; i++) {
        const header_member *member = &printer->members->items[i];
        if (!header_is_optional_scalar(member)) continue;
        LIST_PUSH(printer->memory, values, spell_scalar(printer->memory, member));
        text_printf(&names, "%s ", member->member);
    }
    if (!values.count) return;
    print_values(printer, "optional", &values);
    text_add(printer->out, "    if (!a->" HEADER_MARK " && ek_refuse_zeros(plan, ");
    print_literal(printer->out, names.chars);
    text_add(printer->out, ", optional))\n        return EK_PLAN_REFUSED;\n");
}

static void print_operands(const plan_printer *printer, int range_multiple) {
    static const char *const flags[] = {"0", "EK_WRITES", "EK_MAY_BE_ABSENT", "EK_WRITES | EK_MAY_BE_ABSENT"};
    text_add(printer->out, "    ek_operand operands[] = {\n");
    for (uint32_t i = 0; i < printer->members->count; i++) {
        const header_member *member = &printer->members->items[i];
        const plan_argument *argument = member->argument;
        if (!argument || argument->type != ARGUMENT_BUFFER) continue;
        const bool writes = argument->access & ACCESS_WRITE;
        text_printf(printer->out, "        {\"%s\", a->%s, %u, %s, EK_UNSTATED},\n", member->name,
                    member->member, argument->alignment, flags[writes + 2 * member->optional]);
    }
    text_printf(printer->out, "        {\"the scratch\", scratch, %d, %s, 0}};\n", SCRATCH_ALIGNMENT,
                flags[3]);
    text_printf(printer->out, "    ek_planner p = {plan, device, %d, operands, %s + 1, false};\n",
                range_multiple, buffer_operand(printer, NULL));
}

void header_print_plan(text *out, const bundle *b, const header_members *members,
                       const compiled_variant *variant) {
    const plan *p = &variant->plan;
    const variant_needs needs = bundle_needs(b, variant);
    const int smallest_access = needs.storage_8bit || needs.storage_16bit ? 1 : 4;
    arena memory = {0};
    plan_printer printer = {out,
                            &memory,
                            members,
                            p,
                            ARENA_ARRAY(&memory, uint32_t, p->nodes.count),
                            ARENA_ARRAY(&memory, const char *, p->nodes.count)};
    print_zero_check(&printer);
    print_operands(&printer, bundle_binds_ranges(b) ? smallest_access : 0);
    count_uses(&printer);
    print_nodes(&printer);
    for (uint32_t i = 0; i < p->steps.count; i++) {
        const plan_step *step = &p->steps.items[i];
        if (step->kind == STEP_REQUIRE) print_require(&printer, step);
        if (step->kind == STEP_EXTENT)
            text_printf(out, "    ek_step_extent(&p, %s, %s, %s); /* %s */\n", printer.spellings[step->when],
                        buffer_operand(&printer, step->extent.argument),
                        printer.spellings[step->extent.bytes], step->extent.argument);
    }
    text_printf(out, "    const ek_plan_status status = ek_check_operands(&p, %s);\n",
                printer.spellings[p->scratch_bytes]);
    text_add(out, "    if (status != EK_PLAN_OK) return status;\n");
    for (uint32_t i = 0; i < p->steps.count; i++)
        if (p->steps.items[i].kind == STEP_LAUNCH) print_launch(&printer, &p->steps.items[i], i);
    text_add(out, "    return ek_plan_end(&p);\n");
    arena_release(&memory);
}
