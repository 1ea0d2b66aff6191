/* Fills in the forms of grammar.h. */
#include "tests/random/grammar.h"
#include "tests/random/writer.h"

#include <assert.h>

/* The output's first words are variables like any other. The rest are only added to. */
enum { FIRST_CHECKSUM = 16, CHECKSUMS = 32, MAX_COST = 2000 };

void write_any_form(writer *w, const char *const *forms) {
    uint32_t count = 0;
    while (forms[count])
        count++;
    write_form(w, forms[below(w, count)]);
}

/* ---- Calls */

const helper *find_helper(writer *w, const type *result, bool pure) {
    const helper *chosen = NULL;
    uint32_t candidates = 0;
    for (const helper *h = w->helpers.items; h < w->helpers.items + w->helpers.count; h++) {
        const bool gives =
            !result || h->result == result || (result->kind == INTEGER && h->result->kind == INTEGER);
        if (gives && h->pure == pure && w->cost + h->cost * w->repeats < MAX_COST && one_in(w, ++candidates))
            chosen = h;
    }
    return chosen;
}

void write_call(writer *w, const helper *callee) {
    const uint32_t depth = w->depth;
    w->depth = depth > 1;
    w->cost += callee->cost * w->repeats;
    text_printf(&w->out, "%s(in, %s", callee->name, callee->pure ? "" : "out, ");
    for (int i = 0; i < 2; i++) {
        write_value(w, callee->parameters[i]);
        text_add(&w->out, ", ");
    }
    const type *pointed = callee->parameters[2];
    text_add(&w->out, "&");
    if (!write_place(w, (place_wish){.type = pointed, .writable = !callee->pure, .addressable = true}))
        text_printf(&w->out, "(%s){0}", pointed->name);
    text_add(&w->out, ")");
    w->depth = depth;
}

/* ---- Parts */

/* Writes one of the forms, or else `leaf` where operators may nest no deeper. */
static void write_nested(writer *w, const char *const *forms, const char *leaf) {
    w->cost += w->repeats;
    if (!w->depth || one_in(w, 4)) {
        write_form(w, leaf);
        return;
    }
    w->depth--;
    write_any_form(w, forms);
    w->depth++;
}

static void write_read(writer *w, const type *t) {
    const uint32_t depth = w->depth;
    w->depth = depth > 0;
    if (!one_in(w, 8) && write_place(w, (place_wish){.type = t}))
        w->cost += w->repeats;
    else
        text_printf(&w->out, t ? "small_float(in[%u])" : "awkward_word(in[%u])", below(w, 8));
    w->depth = depth;
}

/* Where no variable will do, a compound literal takes the change. */
static void write_target(writer *w, place_wish wish) {
    wish.writable = true;
    if (!write_place(w, wish)) text_printf(&w->out, "(%s){1}", wish.type ? wish.type->name : "uint16_t");
}

static const char *changeable_variable(writer *w) {
    for (uint32_t i = w->variables.count; i-- > 0;) {
        variable *v = &w->variables.items[i];
        if (!v->alone || !v->writable || v->type == &type_int32 || v->used_in == w->statement) continue;
        v->used_in = v->changed_in = w->statement;
        return v->name;
    }
    return "(uint8_t){3}";
}

static void write_pure_call(writer *w) {
    const helper *callee = find_helper(w, &type_int32, true);
    if (callee)
        write_call(w, callee);
    else
        write_form(w, "$r");
}

static void write_checksum_word(writer *w) {
    const bool has_output = !w->function || !w->function->pure;
    text_printf(&w->out, has_output ? "out[%u]" : "sum", FIRST_CHECKSUM + below(w, CHECKSUMS));
}

static void write_body(writer *w, const char *counter, bool is_loop) {
    const writer outer = *w;
    w->may_break = true;
    w->may_continue |= is_loop;
    if (is_loop) w->repeats *= 3;
    if (counter) add_variable(w, arena_printf(w->memory, "(int32_t)%s", counter), &type_int32, false, true);
    write_block(w, is_loop || one_in(w, 3) ? "" : " break;");
    w->variables.count = outer.variables.count;
    w->may_break = outer.may_break;
    w->may_continue = outer.may_continue;
    w->repeats = outer.repeats;
}

void write_form(writer *w, const char *form) {
    const char *changed = NULL, *counter = NULL;
    for (; *form; form++) {
        if (*form != '$') {
            text_append(&w->out, form, 1);
            continue;
        }
        switch (*++form) {
        case 'i': write_nested(w, integer_forms, one_in(w, 6) ? "$k" : "$r"); break;
        case 'u': write_form(w, "(uint32_t)$i"); break;
        case 'n': write_any_form(w, narrow_forms); break;
        case 'c': write_nested(w, condition_forms, "(($r >> $s % 4 & 1) == 1)"); break;
        case 'f': write_form(w, w->depth && one_in(w, 2) ? "bounded($g)" : "$R"); break;
        case 'g': write_nested(w, float_forms, "$R"); break;
        case 'k': write_constant(w); break;
        case 's': text_printf(&w->out, "%u", below(w, 32)); break;
        case 't': text_add(&w->out, w->types.items[below(w, INTEGER_TYPES)]->name); break;
        case 'r': write_read(w, NULL); break;
        case 'R': write_read(w, &type_float); break;
        case 'h': write_pure_call(w); break;
        case 'w': write_target(w, (place_wish){0}); break;
        case 'W': write_target(w, (place_wish){.type = &type_float}); break;
        case 'x': write_target(w, (place_wish){.except = &type_int32}); break;
        case 'e': text_add(&w->out, changed = changeable_variable(w)); break;
        case 'E': text_add(&w->out, changed); break;
        case 'v': text_add(&w->out, counter = new_name(w, 'i')); break;
        case 'V': text_add(&w->out, counter); break;
        case 'b': write_block(w, ""); break;
        case 'l': write_body(w, counter, true); break;
        case 'a': write_body(w, NULL, false); break;
        case 'z':
            write_nested(w, size_forms, RANDOM_PICK(&w->random, ((const char *[]){"a", "b", "c"})));
            break;
        case 'o': write_checksum_word(w); break;
        default: assert(*form == '.'); w->statement++;
        }
    }
}
