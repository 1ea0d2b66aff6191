/* A random program's statements, functions and tables. */
#include "tests/random/generator.h"

#include "tests/random/grammar.h"
#include "tests/random/writer.h"

#include <inttypes.h>

enum { MAX_INDENT = 4, FULL_COST = 1500 };

static const type input_type = {"", ARRAY, 8, {&type_uint32}, false},
                  output_type = {"", ARRAY, 16, {&type_uint32}, false};

static void start_statement(writer *w) {
    text_printf(&w->out, "\n%*s", 4 * (int)w->indent, "");
    w->statement++;
    w->depth = 1 + below(w, 3);
}

/* ---- Declarations */

static void declare_variable(writer *w) {
    const type *t = one_in(w, 2) ? w->types.items[below(w, INTEGER_TYPES)] : any_type(w);
    const char *name = new_name(w, 'v');
    const bool writable = !one_in(w, 6);
    text_printf(&w->out, "%s%s %s = ", writable ? "" : "const ", t->name, name);
    if (t->kind == ARRAY || one_in(w, 2))
        write_initializer(w, t, one_in(w, 5));
    else
        write_value(w, t);
    text_add(&w->out, ";");
    add_variable(w, name, t, writable, t->kind == INTEGER && !one_in(w, 3));
}

static void declare_pointer(writer *w) {
    const type *t = any_type(w);
    const char *name = new_name(w, 'p');
    const bool writable = !one_in(w, 3);
    text_printf(&w->out, "%s%s *%s = &", writable ? "" : "const ", t->name, name);
    if (!write_place(w, (place_wish){.type = t, .writable = writable, .addressable = true}))
        text_printf(&w->out, "(%s){0}", t->name);
    text_add(&w->out, ";");
    add_variable(w, arena_printf(w->memory, "(*%s)", name), t, writable, false);
}

/* A pointer that steps through part of an array, as a loop's counter or in a branch. */
static void write_walk(writer *w) {
    const variable array = w->variables.items[below(w, w->variables.count)];
    if (array.type->kind != ARRAY) return;
    const char *name = new_name(w, 'p'),
               *end = arena_printf(w->memory, "%s + %u", array.name, array.type->count);
    const type *element = array.type->members[0];
    write_form(w, arena_printf(w->memory, "%s%s *%s = %s - 1 - $u %% %u;$. ", array.writable ? "" : "const ",
                               element->name, name, end, array.type->count < 4 ? array.type->count : 4));
    add_variable(w, arena_printf(w->memory, "%s[0]", name), element, array.writable, false);
    if (one_in(w, 2))
        write_form(w, arena_printf(w->memory, "for (; %s + 1 < %s; %s++) $l", name, end, name));
    else
        write_form(w, arena_printf(w->memory, "if (%s != %s && $c) %s--;$.", name, array.name, name));
    write_form(w, arena_printf(w->memory, " $o += (uint32_t)(%s - %s);", name, array.name));
}

/* ---- Statements */

static void write_copy(writer *w) {
    const type *t = any_type(w);
    if (t->kind == ARRAY || !write_place(w, (place_wish){.type = t, .writable = true})) return;
    text_add(&w->out, " = ");
    write_value(w, t);
    text_add(&w->out, ";");
}

/* By way of a temporary, since the two places may overlap. */
static void write_memcpy(writer *w) {
    const type *t = any_type(w);
    const char *name = new_name(w, 'v');
    text_printf(&w->out, "%s %s; memcpy(&%s, &", t->name, name, name);
    if (!write_place(w, (place_wish){.type = t, .addressable = true, .any_alignment = true}))
        text_printf(&w->out, "(%s){0}", t->name);
    write_form(w, arena_printf(w->memory, ", sizeof %s);$. memcpy(&", name));
    if (!write_place(w,
                     (place_wish){.type = t, .writable = true, .addressable = true, .any_alignment = true}))
        text_printf(&w->out, "(%s){0}", t->name);
    text_printf(&w->out, ", &%s, sizeof %s);", name, name);
    add_variable(w, name, t, true, false);
}

/* A helper with effects is called where nothing else is evaluated. */
static void write_effect(writer *w) {
    const helper *callee = w->function && w->function->pure ? NULL : find_helper(w, NULL, false);
    if (!callee) return;
    const char *name = new_name(w, 'v');
    text_printf(&w->out, "%s %s = ", callee->result->name, name);
    write_call(w, callee);
    text_add(&w->out, ";");
    add_variable(w, name, callee->result, true, false);
}

static void write_return(writer *w) {
    text_add(&w->out, "return ");
    if (w->function) write_value(w, w->function->result);
    if (w->function && w->function->pure && w->function->result->kind == INTEGER) text_add(&w->out, " ^ sum");
    text_add(&w->out, ";");
}

static void write_jump(writer *w) {
    if (!w->may_break && !w->function && !one_in(w, 4)) return;
    write_form(w, "if ($c) $.");
    if (w->may_continue && one_in(w, 3))
        text_add(&w->out, "continue;");
    else if (w->may_break && !one_in(w, 4))
        text_add(&w->out, "break;");
    else
        write_return(w);
}

static void write_simple(writer *w) {
    write_any_form(w, simple_statements);
}

static void write_compound(writer *w) {
    write_any_form(w, w->indent < MAX_INDENT ? compound_statements : simple_statements);
}

static void write_statements(writer *w, uint32_t count) {
    static void (*const kinds[])(writer *) = {
        declare_variable, declare_variable, declare_pointer, write_walk,   write_copy,   write_effect,
        write_jump,       write_jump,       write_simple,    write_simple, write_simple, write_simple,
        write_compound,   write_compound,   write_compound,  write_memcpy};
    for (; count > 0 && w->cost < FULL_COST; count--) {
        start_statement(w);
        RANDOM_PICK(&w->random, kinds)(w);
    }
}

static void write_checksums(writer *w, uint32_t first_variable) {
    for (uint32_t i = first_variable; i < w->variables.count; i++) {
        start_statement(w);
        write_checksum(w, w->variables.items[i].name, w->variables.items[i].type);
    }
}

void write_block(writer *w, const char *ending) {
    const uint32_t outer = w->variables.count, depth = w->depth;
    text_add(&w->out, "{");
    w->indent++;
    write_statements(w, 1 + below(w, 4));
    if (one_in(w, 2)) write_checksums(w, outer);
    w->indent--;
    start_statement(w);
    text_printf(&w->out, "}%s", ending);
    w->variables.count = outer;
    w->depth = depth;
}

/* ---- Functions */

static void write_function_body(writer *w, uint32_t variables, uint32_t statements) {
    const uint32_t first = w->variables.count;
    w->cost = 0;
    w->indent = 1;
    for (uint32_t i = 0; i < variables; i++) {
        start_statement(w);
        declare_variable(w);
    }
    write_statements(w, statements);
    write_checksums(w, first);
}

static const type *value_type(writer *w) {
    const type *t = any_type(w);
    return t->kind == ARRAY ? &type_uint32 : t;
}

/* A pure helper has no output, and mixes what it would add there into an integer result. */
static void write_helper(writer *w) {
    const uint32_t outer = w->variables.count;
    helper made = {.name = new_name(w, 'f'), .pure = !one_in(w, 3)};
    made.result = value_type(w);
    text_printf(&w->out, "\nstatic %s %s(const uint32_t *in, %s", made.result->name, made.name,
                made.pure ? "" : "uint32_t *out, ");
    for (int i = 0; i < 2; i++) {
        const char *name = new_name(w, 'a');
        made.parameters[i] = value_type(w);
        text_printf(&w->out, "%s %s, ", made.parameters[i]->name, name);
        add_variable(w, name, made.parameters[i], true, false);
    }
    made.parameters[2] = any_type(w);
    text_printf(&w->out, "%s%s *p) {%s", made.pure ? "const " : "", made.parameters[2]->name,
                made.pure ? " uint32_t sum = 0, out[16] = {0};" : "");
    add_variable(w, "(*p)", made.parameters[2], !made.pure, false);
    w->function = &made;
    write_function_body(w, 1, 1 + below(w, 4));
    start_statement(w);
    write_return(w);
    text_add(&w->out, "\n}\n");
    w->function = NULL;
    made.cost = w->cost;
    LIST_PUSH(w->memory, w->helpers, made);
    w->variables.count = outer;
}

/* Some are too long to stand in a shader's text, and become buffers. */
static void write_table(writer *w) {
    static const type long_table = {"long_table", ARRAY, 300, {&type_int32}, false};
    const type *t = one_in(w, 12) ? &long_table : any_type(w);
    const char *name = new_name(w, 'c');
    if (t == &long_table) text_add(&w->out, "typedef int32_t long_table[300];\n");
    text_printf(&w->out, "static const %s %s = ", t->name, name);
    write_initializer(w, t, true);
    text_add(&w->out, ";\n");
    add_variable(w, name, t, false, false);
}

const char *random_program(arena *memory, uint64_t seed, const char *harness) {
    writer w = {.memory = memory,
                .out = {.memory = memory},
                .random = random_start(seed, "program"),
                .taken_words = {.memory = memory},
                .repeats = 1};
    text_printf(&w.out, "#define NAME random_%" PRIu64 "\n#include \"%s\"\n\n", seed, harness);
    text_add(&w.out, "#pragma clang diagnostic ignored \"-Weverything\"\n");
    w.depth = 4;
    write_form(&w, "static uint32_t size_from(uint32_t a, uint32_t b, uint32_t c) { return $z ^ $z; }\n");
    write_types(&w);
    add_variable(&w, "in", &input_type, false, false);
    for (uint32_t left = below(&w, 4); left > 0; left--)
        write_table(&w);
    for (uint32_t left = below(&w, 5); left > 0; left--)
        write_helper(&w);
    text_add(&w.out, "\nstatic void program(const uint32_t *in, uint32_t *out) {");
    text_add(&w.out, " memcpy(out + 4, in, 32);");
    add_variable(&w, "out", &output_type, true, false);
    write_function_body(&w, 4, 10 + below(&w, 20));
    text_add(&w.out, "\n}\n");
    return w.out.chars;
}
