/* Random types, the variables that have them, and their values. */
#include "tests/random/writer.h"

#include <inttypes.h>

#define INTEGER_TYPE(spelling) {.name = (spelling), .kind = INTEGER}

const type type_int32 = INTEGER_TYPE("int32_t"), type_uint32 = INTEGER_TYPE("uint32_t"),
           type_float = {.name = "float", .kind = REAL};
static const type narrow_types[] = {INTEGER_TYPE("int8_t"), INTEGER_TYPE("uint8_t"), INTEGER_TYPE("int16_t"),
                                    INTEGER_TYPE("uint16_t"), INTEGER_TYPE("bool")};

const char *new_name(writer *w, char letter) {
    const char *word = letter != 't' && letter != 'f' && one_in(w, 2) ? reserved_word(w) : NULL;
    return word ? word : arena_printf(w->memory, "%c%u_", letter, w->names++);
}

/* ---- Types */

static const type *add_type(writer *w, type made) {
    made.name = new_name(w, 't');
    if (made.kind == ARRAY) {
        text_printf(&w->out, "typedef %s %s[%u];\n", made.members[0]->name, made.name, made.count);
    } else {
        text_printf(&w->out, "typedef %s %s{", made.kind == UNION ? "union" : "struct",
                    made.packed ? "__attribute__((packed)) " : "");
        for (uint32_t i = 0; i < made.count; i++)
            text_printf(&w->out, " %s m%u;", made.members[i]->name, i);
        text_printf(&w->out, " } %s;\n", made.name);
    }
    LIST_PUSH(w->memory, w->types, arena_copy(w->memory, &made, sizeof made));
    return w->types.items[w->types.count - 1];
}

static uint32_t scalars_in(const type *t) {
    if (t->kind == ARRAY) return t->count * scalars_in(t->members[0]);
    uint32_t sum = t->count == 0;
    for (uint32_t i = 0; i < t->count; i++)
        sum += scalars_in(t->members[i]);
    return sum;
}

const type *any_type(writer *w) {
    return w->types.items[below(w, w->types.count)];
}

static const type *small_type(writer *w) {
    const type *t = any_type(w);
    return scalars_in(t) <= 6 ? t : small_type(w);
}

/* A union's members are integers that fill it, so that each has a value whichever was written. */
static void add_union(writer *w) {
    const uint32_t words = 1 + below(w, 2);
    const type *bytes = add_type(w, (type){NULL, ARRAY, 4 * words, {&narrow_types[below(w, 2)]}, false});
    const type *halves = add_type(w, (type){NULL, ARRAY, 2 * words, {&narrow_types[2 + below(w, 2)]}, false});
    const type *whole =
        words == 1 ? &type_int32 : add_type(w, (type){NULL, STRUCT, 2, {&type_uint32, &type_int32}, false});
    type made = {NULL, UNION, 3, {bytes, halves, whole}, false};
    random_shuffle(&w->random, (void *)made.members, 3, sizeof *made.members);
    add_type(w, made);
}

void write_types(writer *w) {
    for (size_t i = 0; i < COUNT_OF(narrow_types); i++)
        LIST_PUSH(w->memory, w->types, &narrow_types[i]);
    LIST_PUSH(w->memory, w->types, &type_int32);
    LIST_PUSH(w->memory, w->types, &type_uint32);
    LIST_PUSH(w->memory, w->types, &type_float);
    if (one_in(w, 2)) add_union(w);
    for (uint32_t left = 2 + below(w, 4); left > 0; left--) {
        type made = {.kind = one_in(w, 2) ? ARRAY : STRUCT};
        made.packed = made.kind == STRUCT && one_in(w, 2);
        made.count = 1 + below(w, made.kind == ARRAY ? 5 : COUNT_OF(made.members));
        for (uint32_t i = 0; i < (made.kind == ARRAY ? 1 : made.count); i++)
            made.members[i] = small_type(w);
        add_type(w, made);
    }
}

/* ---- Places */

void add_variable(writer *w, const char *name, const type *t, bool writable, bool alone) {
    LIST_PUSH(w->memory, w->variables, {.name = name, .type = t, .writable = writable, .alone = alone});
}

static bool suits(const type *t, const place_wish *wish) {
    return wish->type ? t == wish->type : t->kind == INTEGER && t != wish->except;
}

static bool holds(const type *t, const place_wish *wish) {
    const bool may_enter = !t->packed || !wish->addressable || wish->any_alignment;
    for (uint32_t i = 0; may_enter && i < (t->kind == ARRAY ? 1 : t->count); i++)
        if (holds(t->members[i], wish)) return true;
    return suits(t, wish);
}

static void write_path(writer *w, const type *t, const place_wish *wish) {
    while (!suits(t, wish)) {
        const uint32_t index = below(w, t->count);
        const type *part = t->members[t->kind == ARRAY ? 0 : index];
        if (!holds(part, wish)) continue;
        if (t->kind == ARRAY && w->depth && one_in(w, 3))
            write_form(w, arena_printf(w->memory, "[$u %% %u]", t->count));
        else
            text_printf(&w->out, t->kind == ARRAY ? "[%u]" : ".m%u", index);
        t = part;
    }
}

bool write_place(writer *w, place_wish wish) {
    variable *chosen = NULL;
    uint32_t candidates = 0;
    for (variable *v = w->variables.items; v < w->variables.items + w->variables.count; v++) {
        const bool allowed = (v->writable || !wish.writable) && !(v->alone && wish.addressable);
        if (allowed && v->changed_in != w->statement && holds(v->type, &wish) && one_in(w, ++candidates))
            chosen = v;
    }
    if (!chosen) return false;
    chosen->used_in = w->statement;
    text_add(&w->out, chosen->name);
    write_path(w, chosen->type, &wish);
    return true;
}

/* ---- Values */

void write_constant(writer *w) {
    const uint32_t any = (uint32_t)random_bits(&w->random), shift = below(w, 32), run = ~0u >> below(w, 32);
    const uint32_t choices[] = {any, any % 5, any % 300, 0 - any % 9, 1u << shift, run, run << shift, ~run};
    const uint32_t bits = RANDOM_PICK(&w->random, choices);
    if (one_in(w, 2) && bits != 1u << 31)
        text_printf(&w->out, bits >> 31 ? "(%" PRId32 ")" : "%" PRId32, (int32_t)bits);
    else
        text_printf(&w->out, "%#" PRIx32 "u", bits);
}

/* Some members are left out, and so are zero. */
void write_initializer(writer *w, const type *t, bool constant) {
    if (t->kind == REAL && constant) {
        text_printf(&w->out, "%d.375f", (int)below(w, 200) - 100);
    } else if (t->kind == INTEGER && constant) {
        text_printf(&w->out, "(%s)", t->name);
        write_constant(w);
    } else if (t->kind == INTEGER || t->kind == REAL) {
        write_value(w, t);
    } else {
        const uint32_t depth = w->depth, only = below(w, t->count);
        w->depth = depth > 0 && t->count < 3;
        text_add(&w->out, "{");
        for (uint32_t i = 0, next = 0; i < t->count; i++) {
            if (i != only && (t->kind == UNION || one_in(w, 5))) continue;
            if (i != next) text_printf(&w->out, t->kind == ARRAY ? "[%u] = " : ".m%u = ", i);
            write_initializer(w, t->members[t->kind == ARRAY ? 0 : i], constant);
            text_add(&w->out, ", ");
            next = i + 1;
        }
        text_add(&w->out, "}");
        w->depth = depth;
    }
}

void write_value(writer *w, const type *t) {
    if (t->kind == INTEGER || t->kind == REAL) {
        write_form(w, t->kind == REAL ? "$f" : "$i");
        return;
    }
    const helper *maker = w->depth && one_in(w, 2) ? find_helper(w, t, true) : NULL;
    if (maker) {
        write_call(w, maker);
    } else if (w->depth && one_in(w, 5)) {
        w->depth--;
        write_form(w, "($c ? ");
        write_value(w, t);
        text_add(&w->out, " : ");
        write_value(w, t);
        text_add(&w->out, ")");
        w->depth++;
    } else if (one_in(w, 4) || !write_place(w, (place_wish){.type = t})) {
        text_printf(&w->out, "(%s)", t->name);
        write_initializer(w, t, false);
    }
}

void write_checksum(writer *w, const char *name, const type *t) {
    if (t->count == 0) {
        write_form(w, " $o += ");
        text_printf(&w->out, t->kind == REAL ? "ek_f32_to_bits(%s) * %uu;" : "%s * %uu;", name,
                    2 * below(w, 99) + 1);
    }
    for (uint32_t i = 0; i < (t->kind == UNION ? 1 : t->count); i++)
        write_checksum(w, arena_printf(w->memory, t->kind == ARRAY ? "%s[%u]" : "%s.m%u", name, i),
                       t->members[t->kind == ARRAY ? 0 : i]);
}
