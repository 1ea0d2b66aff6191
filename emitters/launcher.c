/* Prints a plan as a function that needs no header of ours. Its parameters are the only arguments given, so
 * most of the plan folds away, and what is left is short enough to stand where it is used. */
#include "emitters/launcher.h"

#include "emitters/header.h"
#include "runtime/backend.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    text *out;
    arena *memory;
    const abi_entry *entry;
    const plan *plan;
} launcher;

static const char *declared_name(const char *declaration) {
    const char *name = declaration + strlen(declaration);
    while (name > declaration && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    return name;
}

static bool is_given(const abi_entry *entry, const char *name) {
    for (uint32_t i = 0; i < entry->parameters.count; i++)
        if (!strcmp(declared_name(entry->parameters.items[i]), name)) return true;
    return false;
}

static const plan_argument *argument_named(const plan *p, const char *name) {
    for (uint32_t i = 0; i < p->arguments.count; i++)
        if (!strcmp(p->arguments.items[i].name, name)) return &p->arguments.items[i];
    return NULL;
}

const char *launcher_misfit(arena *memory, const abi_entry *entry, const plan *p) {
    for (uint32_t i = 0; i < entry->parameters.count; i++)
        if (!argument_named(p, declared_name(entry->parameters.items[i])))
            return arena_printf(memory, "'%s' is none of its arguments", entry->parameters.items[i]);
    for (const plan_argument *a = p->arguments.items; a < p->arguments.items + p->arguments.count; a++)
        if ((!a->optional || a->type == ARGUMENT_BUFFER) && !is_given(entry, a->name))
            return arena_printf(memory, "its parameters lack '%s'", a->name);
    return NULL;
}

/* ---- Nodes */

/* What every CUDA device allows. */
static const char *spell_limit(const char *name) {
    static const struct {
        const char *name, *value;
    } limits[] = {{"compute_units", "1"},
                  {"max_lanes", "1024"},
                  {"max_shared", "49152"},
                  {"max_groups_y", "65535"},
                  {"max_groups_z", "65535"}};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (!strcmp(limits[i].name, name)) return limits[i].value;
    return "2147483647";
}

static bool is_number(const char *spelling) {
    return isdigit((unsigned char)spelling[0]);
}

static const char *spell_binary(const launcher *l, plan_op op, const char *a, const char *b) {
    static const char *const symbols[] = {
        [PLAN_ADD] = "+",       [PLAN_SUBTRACT] = "-",    [PLAN_MULTIPLY] = "*",     [PLAN_DIVIDE] = "/",
        [PLAN_REMAINDER] = "%", [PLAN_SHIFT_LEFT] = "<<", [PLAN_SHIFT_RIGHT] = ">>", [PLAN_AND] = "&",
        [PLAN_OR] = "|",        [PLAN_XOR] = "^",         [PLAN_EQUAL] = "==",       [PLAN_LESS] = "<"};
    if (op == PLAN_EQUAL && !strcmp(a, b)) return "1";
    if (is_number(a) && is_number(b)) {
        const long long x = strtoll(a, NULL, 10), y = strtoll(b, NULL, 10);
        if (op == PLAN_EQUAL || op == PLAN_LESS) return op == PLAN_LESS && x < y ? "1" : "0";
        if (y && (op == PLAN_DIVIDE || op == PLAN_REMAINDER))
            return arena_printf(l->memory, "%lld", op == PLAN_DIVIDE ? x / y : x % y);
    }
    if (op == PLAN_MULTIPLY && (!strcmp(a, "1") || !strcmp(b, "1"))) return strcmp(a, "1") ? a : b;
    if (op == PLAN_MULTIPLY && (!strcmp(a, "0") || !strcmp(b, "0"))) return "0";
    const bool widens = is_number(a) && (op == PLAN_MULTIPLY || op == PLAN_SHIFT_LEFT);
    return arena_printf(l->memory, "(%s%s %s %s)", a, widens ? "LL" : "", symbols[op], b);
}

static const char *spell(const launcher *l, plan_ref ref) {
    const plan_node *node = &l->plan->nodes.items[ref];
    const char *first = plan_op_operands(node->op) ? spell(l, node->operands[0]) : "";
    switch (node->op) {
    case PLAN_CONST: return arena_printf(l->memory, "%" PRId64, node->value);
    case PLAN_GIVEN: return is_given(l->entry, node->name) ? "1" : "0";
    case PLAN_DEVICE: return spell_limit(node->name);
    case PLAN_ARGUMENT:
        if (!is_given(l->entry, node->name)) return "0";
        if (argument_named(l->plan, node->name)->type == ARGUMENT_FLOAT) return node->name;
        return arena_printf(l->memory, "(long long)%s", node->name);
    case PLAN_TUNABLE:
    case PLAN_WITHIN: return first; /* the extents, which are checked, bound what a kernel is passed */
    case PLAN_SELECT:
        if (is_number(first)) return spell(l, node->operands[strcmp(first, "0") ? 1 : 2]);
        return arena_printf(l->memory, "(%s ? %s : %s)", first, spell(l, node->operands[1]),
                            spell(l, node->operands[2]));
    default: return spell_binary(l, node->op, first, spell(l, node->operands[1]));
    }
}

/* ---- Steps */

static const char *when_clause(const launcher *l, const plan_step *step) {
    const char *when = spell(l, step->when);
    return strcmp(when, "1") ? arena_printf(l->memory, "%s && ", when) : "";
}

/* The message is the author's text, so it is passed as data, and escaped. */
static void print_check(const launcher *l, const plan_step *step, const char *holds, const char *message,
                        const char *values) {
    if (!strcmp(holds, "1")) return;
    text_printf(l->out, "    if (%s!%s)\n        ek_refuse(__func__, \"", when_clause(l, step), holds);
    for (const char *c = message; *c; c++)
        text_printf(l->out, isprint((unsigned char)*c) && !strchr("\"\\?", *c) ? "%c" : "\\%03o",
                    (unsigned char)*c);
    text_printf(l->out, "\", {%s});\n", values);
}

static void print_requirement(const launcher *l, const plan_step *step) {
    text values = {.memory = l->memory};
    for (uint32_t i = 0; i < step->require.values.count; i++)
        text_printf(&values, "%s%s", i ? ", " : "", spell(l, step->require.values.items[i]));
    print_check(l, step, spell(l, step->require.holds), step->require.message, text_string(&values));
}

static void print_extent(const launcher *l, const plan_step *step) {
    const char *bytes = spell(l, step->extent.bytes);
    if (is_number(bytes)) return;
    print_check(l, step, arena_printf(l->memory, "(%s <= %" PRIu64 "LL)", bytes, EKRT_MAX_EXTENT),
                arena_printf(l->memory, "%s is beyond the reach of 32-bit offsets", step->extent.argument),
                "");
}

static void print_launch(const launcher *l, const plan_step *step, const compiled_kernel *kernel) {
    static const char *const types[] = {
        [SCALAR_U32] = "unsigned", [SCALAR_I32] = "int", [SCALAR_F32] = "float"};
    string_list places = {0};
    text_add(l->out, "    {\n");
    for (uint32_t i = 0; i < step->launch.buffers.count; i++) {
        const plan_bound *bound = &step->launch.buffers.items[i];
        const bool passed = bound->kind == BOUND_ARGUMENT;
        text_printf(l->out, "        const char *ek_buffer%u = (const char *)%s + %s;\n", i,
                    passed ? bound->argument : "0", passed ? spell(l, bound->offset) : "0");
        LIST_PUSH(l->memory, places, arena_printf(l->memory, "&ek_buffer%u", i));
    }
    for (uint32_t i = 0; i < kernel->scalars.count; i++) {
        const char *type = types[kernel->scalars.items[i].type];
        text_printf(l->out, "        %s ek_scalar%u = (%s)%s; // %s\n", type, i, type,
                    spell(l, step->launch.scalars.items[i]), kernel->scalars.items[i].name);
        LIST_PUSH(l->memory, places, arena_printf(l->memory, "&ek_scalar%u", i));
    }
    text_add(l->out, "        void *ek_parameters[] = {");
    header_print_list(l->out, &places, 12);
    text_printf(l->out, "};\n        const long long ek_grid[] = {%s, %s, %s};\n",
                spell(l, step->launch.grid[0]), spell(l, step->launch.grid[1]),
                spell(l, step->launch.grid[2]));
    text_printf(l->out,
                "        if (%sek_grid[0] && ek_grid[1] && ek_grid[2])\n"
                "            cudaLaunchKernel((const void *)ek_kernel::%s,\n"
                "                             dim3((unsigned)ek_grid[0], (unsigned)ek_grid[1], "
                "(unsigned)ek_grid[2]),\n"
                "                             dim3(%s), ek_parameters, %s, stream);\n    }\n",
                when_clause(l, step), kernel->name, spell(l, step->launch.lanes),
                spell(l, step->launch.shared_bytes));
}

/* A launcher returns nothing, so like an assertion it can only stop. */
static const char refusal[] =
    "#include <cstdint>\n#include <cstdio>\n#include <cstdlib>\n#include <initializer_list>\n\n"
    "static void ek_refuse(const char *launcher, const char *message,\n"
    "                      std::initializer_list<long long> values) {\n"
    "    const long long *next = values.begin();\n"
    "    fprintf(stderr, \"%s: \", launcher);\n"
    "    for (; *message; message++)\n"
    "        if (message[0] == '{' && message[1] == '}' && next != values.end())\n"
    "            fprintf(stderr, \"%lld\", *next++), message++;\n"
    "        else\n"
    "            fputc(*message, stderr);\n"
    "    fputc('\\n', stderr);\n"
    "    abort();\n}\n\n";

void launcher_print(text *out, arena *memory, const abi_entry *entry, const compiled_variant *variant) {
    const launcher l = {out, memory, entry, &variant->plan};
    text_add(out, "\n#ifndef __CUDACC_RTC__\n");
    if (!strstr(out->chars, refusal)) text_add(out, refusal);
    string_list parameters = {0};
    for (uint32_t i = 0; i < entry->parameters.count; i++)
        LIST_PUSH(memory, parameters, entry->parameters.items[i]);
    LIST_PUSH(memory, parameters, "cudaStream_t stream");
    text_printf(out, "extern \"C\" void %s(", entry->symbol);
    header_print_list(out, &parameters, 8);
    text_add(out, ") {\n");
    const plan_step *end = l.plan->steps.items + l.plan->steps.count;
    for (const plan_step *step = l.plan->steps.items; step < end; step++) {
        if (step->kind == STEP_REQUIRE) print_requirement(&l, step);
        if (step->kind == STEP_EXTENT) print_extent(&l, step);
    }
    for (const plan_step *step = l.plan->steps.items; step < end; step++)
        if (step->kind == STEP_LAUNCH) print_launch(&l, step, variant->kernels.items[0]);
    text_add(out, "}\n#endif\n");
}
