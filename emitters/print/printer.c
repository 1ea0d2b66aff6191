/* Takes a kernel through the printer's stages, and holds what all frames need. */
#include "emitters/print/printer.h"

#include <string.h>

static void reserve_dialect_names(namer *names, const dialect *language) {
    for (int op = 0; op < IR_OP_COUNT; op++) {
        namer_reserve_calls(names, language->forms[op]);
        namer_reserve_calls(names, language->strict_forms[op]);
        namer_reserve_calls(names, language->subgroup_forms[op]);
        namer_reserve_calls(names, language->fenced_forms[op]);
    }
    namer_reserve_calls(names, language->as_float);
    namer_reserve_calls(names, language->as_bits);
}

/* The parameters come first, so that they keep their names whatever the body holds. */
static void name_parameters(printer *p) {
    const compiled_kernel *kernel = p->compiled;
    p->bindings = ARENA_ARRAY(p->memory, binding_info, kernel->bindings.count);
    p->scalars = ARENA_ARRAY(p->memory, const char *, kernel->scalars.count);
    p->specs = ARENA_ARRAY(p->memory, const char *, kernel->specs.count);
    words_add(&p->names.taken, kernel->name);
    for (uint32_t i = 0; i < kernel->bindings.count; i++)
        p->bindings[i].name = namer_pick(&p->names, kernel->bindings.items[i].name);
    for (uint32_t i = 0; i < kernel->scalars.count; i++)
        p->scalars[i] = namer_pick(&p->names, kernel->scalars.items[i].name);
    for (uint32_t i = 0; i < kernel->specs.count; i++)
        p->specs[i] = namer_pick(&p->names, kernel->specs.items[i].name);
    for (uint32_t i = 0; i < kernel->bindings.count; i++)
        p->bindings[i].base = namer_pick(&p->names, arena_printf(p->memory, "%s_base", p->bindings[i].name));
    if (p->lane_loops) p->lane_index = namer_pick(&p->names, "local_id");
}

/* Appends the snippets that `source` needs, directly or through each other, and that the file lacks. */
static void print_snippets(printer *p, text *out, const char *source) {
    LIST(snippet) all = {0};
    for (const snippet *each = p->language->snippets; each->words; each++)
        LIST_PUSH(p->memory, all, *each);
    for (size_t i = 0; i < COUNT_OF(p->language->more_snippets); i++)
        for (const snippet *each = p->language->more_snippets[i]; each && each->words; each++)
            LIST_PUSH(p->memory, all, *each);
    const snippet *snippets = all.items;
    const size_t count = all.count;
    bool *needed = ARENA_ARRAY(p->memory, bool, count);
    word_set used = {.memory = p->memory};
    words_add(&used, source);
    for (size_t i = count; i-- > 0;) {
        needed[i] = words_have(&used, snippets[i].words);
        if (needed[i]) words_add(&used, snippets[i].source);
    }
    for (size_t i = 0; i < count; i++) {
        if (!needed[i] || (p->for_abi && strstr(text_string(out), snippets[i].source))) continue;
        /* Directives and other single lines stay together. */
        const bool one_line = !strchr(snippets[i].source, '\n');
        if (!one_line) print_gap(out);
        text_printf(out, "%s\n", snippets[i].source);
        if (!one_line) print_gap(out);
    }
}

void print_kernel(text *out, const compiled_kernel *kernel, const target_facts *facts,
                  const dialect *language) {
    arena memory = {0};
    const ir_kernel *code = kernel->code;
    printer p = {.memory = &memory,
                 .compiled = kernel,
                 .kernel = code,
                 .facts = facts,
                 .language = language,
                 .for_abi = !strcmp(facts->variant, EMITTER_ABI_VARIANT),
                 .walk = ir_walk_kernel(code, &memory),
                 .values = ARENA_ARRAY(&memory, value_info, code->node_count),
                 .roots = ARENA_ARRAY(&memory, root_info, code->roots.count),
                 .lane_loops = facts->serial_lanes && !ir_equals(code->lanes, 1),
                 .names = namer_create(&memory),
                 .lifted = {.memory = &memory},
                 .functions = {.memory = &memory},
                 .slots = {.memory = &memory},
                 .body = {.memory = &memory},
                 .depth = 1};
    find_barriers(&p);
    find_addresses(&p);
    find_layout(&p);
    reserve_dialect_names(&p.names, language);
    name_parameters(&p);
    name_roots(&p);
    print_body(&p);
    text framed = {.memory = &memory};
    language->frame(&p, &framed);

    if (!p.for_abi || !strstr(text_string(out), language->opening)) text_add(out, language->opening);
    print_snippets(&p, out, text_string(&framed));
    print_gap(out);
    text_add(out, text_string(&framed));
    arena_release(&memory);
}

void print_item(text *out, const char *item, int indent) {
    const char last = out->chars[out->length - 1];
    const bool first = last == '(' || last == '{';
    if (!first) text_add(out, ",");
    size_t column = 0;
    while (column < out->length && out->chars[out->length - 1 - column] != '\n')
        column++;
    if (column + strlen(item) + strlen(" ) {") > LINE_WIDTH)
        text_printf(out, "\n%*s%s", indent, "", item);
    else
        text_printf(out, "%s%s", first ? "" : " ", item);
}

void print_constants(const printer *p, text *out, int depth) {
    for (uint32_t i = 0; i < p->constants.count; i++)
        text_printf(out, "%*s%s;\n", depth * INDENT, "", p->constants.items[i]);
}

void print_push_fields(printer *p, text *out, const char *form) {
    const compiled_kernel *kernel = p->compiled;
    for (uint32_t i = 0; i < kernel->bindings.count; i++)
        if (!kernel->bindings.items[i].data && !p->for_abi)
            text_printf(out, "%*s%s\n", INDENT, "",
                        FILL_TYPED(p, form, ir_scalar_type(IR_I32), p->bindings[i].base));
    for (uint32_t i = 0; i < kernel->scalars.count; i++) {
        const ir_type type = ir_scalar_type(kernel->scalars.items[i].type == SCALAR_F32 ? IR_F32 : IR_I32);
        text_printf(out, "%*s%s\n", INDENT, "", FILL_TYPED(p, form, type, p->scalars[i]));
    }
}

bool leaf_is_used(const printer *p, const char *name) {
    for (uint32_t i = 0; i < p->leaves.count; i++)
        if (p->leaves.items[i].name == name) return true;
    return false;
}

void print_leaves(printer *p, text *out) {
    for (uint32_t i = 0; i < p->leaves.count; i++) {
        const leaf_info *leaf = &p->leaves.items[i];
        if (!leaf->value) continue;
        text_printf(out, "%*s%s = %s;\n", INDENT, "",
                    FILL_TYPED(p, p->language->value, leaf->node->type, leaf->name), leaf->value);
    }
}

void print_gap(text *out) {
    if (out->length < 2) return;
    const char before_newline = out->chars[out->length - 2];
    if (before_newline != '\n' && before_newline != '{') text_add(out, "\n");
}

void print_section(text *out, const text *lines) {
    if (!lines->length) return;
    print_gap(out);
    text_add(out, lines->chars);
}
