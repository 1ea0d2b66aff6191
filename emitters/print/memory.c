/* Loads, stores and atomics, and the arrays behind them.
 *
 * A byte-addressed target takes a pointer. The others index arrays of one type. There a buffer is declared
 * once for each kind of access, if the dialect allows it. Any other root is an array of its narrowest access,
 * and a wider one is a function of its own index: a target's compiler that sees elements 4i to 4i + 3 knows
 * that they are aligned, and makes them one instruction again. */
#include "emitters/print/printer.h"

#include <assert.h>
#include <string.h>

const access_info access_kinds[ACCESS_KINDS] = {
    [ACCESS_U8] = {"u8", {IR_I32, 1}, 1},           [ACCESS_U16] = {"u16", {IR_I32, 1}, 2},
    [ACCESS_U32] = {"u32", {IR_I32, 1}, 4},         [ACCESS_F32] = {"f32", {IR_F32, 1}, 4},
    [ACCESS_U32X2] = {"u32x2", {IR_I32, 2}, 8},     [ACCESS_F32X2] = {"f32x2", {IR_F32, 2}, 8},
    [ACCESS_U32X4] = {"u32x4", {IR_I32, 4}, 16},    [ACCESS_F32X4] = {"f32x4", {IR_F32, 4}, 16},
    [ACCESS_U32X8] = {"u32x8", {IR_I32, 8}, 32},    [ACCESS_F32X8] = {"f32x8", {IR_F32, 8}, 32},
    [ACCESS_U32X16] = {"u32x16", {IR_I32, 16}, 64}, [ACCESS_F32X16] = {"f32x16", {IR_F32, 16}, 64},
};

static access_kind kind_with(ir_scalar scalar, uint32_t bytes) {
    access_kind kind = ACCESS_U8;
    while (access_kinds[kind].type.scalar != scalar || access_kinds[kind].bytes != bytes) {
        kind++;
        assert(kind < ACCESS_KINDS);
    }
    return kind;
}

access_kind access_kind_of(const ir_node *access) {
    const ir_type type = ir_is_store(access) ? access->operands[1]->type : access->type;
    return kind_with(type.scalar, access->access_bytes);
}

/* ---- Roots */

static bool has_views(const printer *p, const ir_root *root) {
    return root->space == IR_BUFFER && p->language->aliased_buffers;
}

static void name_views(printer *p, root_info *info) {
    for (access_kind kind = ACCESS_U8; kind < ACCESS_KINDS; kind++) {
        if (info->kinds == 1U << kind)
            info->views[kind] = info->name;
        else if (info->kinds >> kind & 1)
            info->views[kind] =
                namer_pick(&p->names, arena_printf(p->memory, "%s_%s", info->name, access_kinds[kind].name));
    }
}

static uint32_t table_word(const ir_root *table, uint32_t at) {
    uint32_t word = 0;
    if (at + sizeof word <= table->bytes->bits) memcpy(&word, table->data + at, sizeof word);
    return word;
}

static access_kind choose_element(const printer *p, const ir_root *root) {
    const uint32_t float_kinds = 1U << ACCESS_F32 | 1U << ACCESS_F32X2 | 1U << ACCESS_F32X4;
    bool floats = !(root_info_of(p, root)->kinds & ~float_kinds);
    for (uint32_t at = 0; floats && root->space == IR_TABLE && at < root->bytes->bits; at += 4)
        floats = has_decimal_literal(table_word(root, at));
    const uint32_t narrowest = root->access_widths & -root->access_widths;
    return kind_with(floats ? IR_F32 : IR_I32, p->facts->byte_addressed || narrowest < 4 ? 4 : narrowest);
}

void name_roots(printer *p) {
    for (uint32_t i = 0; i < p->kernel->roots.count; i++) {
        const ir_root *root = p->kernel->roots.items[i];
        assert(root->index == i && "the kernel has changed since it was pruned");
        root_info *info = &p->roots[i];
        if (root->space == IR_BUFFER) {
            p->bindings[root->binding].root = root;
            info->name = p->bindings[root->binding].name;
        } else {
            info->name = namer_pick(&p->names, root->name ? root->name : "memory");
        }
        info->element = choose_element(p, root);
        if (has_views(p, root)) name_views(p, info);
    }
}

const char *spell_length(printer *p, const ir_root *root) {
    const uint32_t bytes = access_kinds[root_info_of(p, root)->element].bytes;
    if (ir_is_const(root->bytes)) return spell_word(p, (uint32_t)((root->bytes->bits + bytes - 1) / bytes));
    const ir_node *shift = root->bytes->op == IR_SHL ? root->bytes->operands[1] : NULL;
    if (shift && ir_is_const(shift) && 1U << shift->bits == bytes)
        return spell_value(p, root->bytes->operands[0]);
    return FILL(p, "$0 / $1", spell_value(p, root->bytes), spell_word(p, bytes));
}

void print_table_elements(printer *p, text *out, const ir_root *root, int depth) {
    const access_info *element = &access_kinds[root_info_of(p, root)->element];
    const ir_type type = element->type;
    bool small = true;
    for (uint32_t at = 0; at < root->bytes->bits; at += 4)
        small = small && table_word(root, at) <= UINT16_MAX;
    const char *(*spell)(printer *, uint32_t) = type.scalar == IR_F32 ? spell_float
                                                : small               ? spell_word
                                                                      : spell_mask;
    for (uint32_t at = 0; at < root->bytes->bits; at += element->bytes) {
        const char *parts[IR_MAX_LANES] = {0};
        for (uint32_t lane = 0; lane < type.lanes; lane++)
            parts[lane] = spell(p, table_word(root, at + 4 * lane));
        print_item(out, type.lanes > 1 ? spell_vector(p, type, parts, type.lanes) : parts[0],
                   (depth + 1) * INDENT);
    }
}

void print_table(printer *p, text *out, const ir_root *root, int depth) {
    text_add(out, "{");
    print_table_elements(p, out, root, depth);
    text_add(out, "}");
}

const char *print_table_array(printer *p, text *out, const char *qualifiers, const ir_root *root) {
    const root_info *info = root_info_of(p, root);
    const char *array = namer_pick(&p->names, arena_printf(p->memory, "%s_table", info->name));
    text_printf(out, "%s %s %s[%s] = ", qualifiers, spell_type(p, access_kinds[info->element].type), array,
                spell_length(p, root));
    print_table(p, out, root, 0);
    text_add(out, ";\n");
    return array;
}

/* ---- Pointers */

static const char *inner_sum(printer *p, const address *at) {
    return spell_sum(p, spell_value(p, at->term), (int32_t)at->inner);
}

static const char *pointer_to(printer *p, const ir_node *access) {
    const address *at = &info_of(p, access)->at;
    const char *pointer = root_info_of(p, access->root)->name;
    if (has_lane_copies(p, access->root)) pointer = FILL(p, "$0[$L]", pointer);
    if (at->term) pointer = FILL(p, "$0 + $1", pointer, inner_sum(p, at));
    return spell_sum(p, pointer, at->outer);
}

static const char *access_by_pointer(printer *p, const ir_node *access, const char *value) {
    const dialect *language = p->language;
    const ir_root *root = access->root;
    if (access->op == IR_ADDRESS) return pointer_to(p, access);
    /* What a kernel awaits is still being written when it starts. */
    const bool is_constant =
        root->data || (root->space == IR_BUFFER && !root->written && !p->compiled->awaits);
    const char *form = access->op == IR_ATOMIC  ? language->atomics[access->index]
                       : access->op == IR_COPY  ? language->copies[access->index]
                       : access->op == IR_STORE ? language->store
                       : is_constant            ? language->load_constant
                                                : language->load;
    return fill_blanks(p, form,
                       &(blanks){.kind = access_kind_of(access),
                                 .space = root->space,
                                 .operands = {pointer_to(p, access), value}});
}

/* ---- Arrays */

/* The offset in units of the access. */
static const char *index_of(printer *p, const ir_node *access) {
    const address *at = &info_of(p, access)->at;
    const int64_t outer = at->outer / access->access_bytes;
    if (!at->term) return spell_word(p, (uint32_t)outer);
    uint32_t shift = 0;
    while (1U << shift < access->access_bytes)
        shift++;
    const char *index = inner_sum(p, at);
    if (at->factor > 1) index = FILL(p, "$0 * $1", index, spell_word(p, at->factor));
    if (!at->factor && shift) index = FILL(p, "$0 >> $1", index, spell_word(p, shift));
    return spell_sum(p, index, outer);
}

/* The bits of `value` as another scalar type. */
static const char *reinterpreted(printer *p, const char *value, ir_type type, ir_scalar scalar) {
    if (type.scalar == scalar) return value;
    type.scalar = (uint8_t)scalar;
    return FILL_TYPED(p, scalar == IR_F32 ? p->language->as_float : p->language->as_bits, type, value);
}

static const char *read_element(printer *p, const ir_root *root, const char *element) {
    return root->atomic && p->language->atomic_load ? FILL(p, p->language->atomic_load, element) : element;
}

static const char *write_element(printer *p, const ir_root *root, const char *element, const char *value) {
    const char *form = root->atomic && p->language->atomic_store ? p->language->atomic_store : "$0 = $1";
    return FILL(p, form, element, value);
}

/* Element `part` of the `count` that make up the access at ek_index. */
static const char *wide_part(printer *p, const root_info *root, uint32_t count, uint32_t part) {
    return FILL(p, "$0[$1]", root->name, spell_sum(p, FILL(p, "$0 * ek_index", spell_word(p, count)), part));
}

static const char *begin_accessor(printer *p, const root_info *root, access_kind kind, bool stores) {
    const dialect *language = p->language;
    const ir_type type = access_kinds[kind].type;
    const char *name = namer_pick(&p->names, arena_printf(p->memory, "%s_%s_%s", stores ? "store" : "load",
                                                          root->name, access_kinds[kind].name));
    const char *list = spell_parameter(p, ir_scalar_type(IR_I32), "ek_index");
    if (stores) list = FILL(p, "$0, $1", list, spell_parameter(p, type, "ek_value"));
    const char *form = stores && language->procedure ? language->procedure : language->function;
    text_printf(&p->functions, "%s {\n",
                FILL_TYPED(p, form, stores ? ir_scalar_type(IR_VOID) : type, name, list));
    return name;
}

static const char *define_wide_load(printer *p, const ir_root *array, access_kind kind) {
    const root_info *root = root_info_of(p, array);
    const char *name = begin_accessor(p, root, kind, false), *parts[IR_MAX_LANES];
    const ir_type type = access_kinds[kind].type, element = access_kinds[root->element].type;
    const ir_type stored = {element.scalar, type.lanes};
    const uint32_t count = type.lanes / element.lanes;
    for (uint32_t i = 0; i < count; i++)
        parts[i] = read_element(p, array, wide_part(p, root, count, i));
    text_printf(&p->functions, "%*sreturn %s;\n}\n\n", INDENT, "",
                reinterpreted(p, spell_vector(p, stored, parts, count), stored, type.scalar));
    return name;
}

static const char *define_wide_store(printer *p, const ir_root *array, access_kind kind) {
    const root_info *root = root_info_of(p, array);
    const char *name = begin_accessor(p, root, kind, true);
    const ir_type type = access_kinds[kind].type, element = access_kinds[root->element].type;
    const uint32_t count = type.lanes / element.lanes;
    for (uint32_t i = 0; i < count; i++) {
        const char *part =
            arena_printf(p->memory, "ek_value.%.*s", element.lanes, &"xyzw"[i * element.lanes]);
        part = reinterpreted(p, part, (ir_type){type.scalar, element.lanes}, element.scalar);
        text_printf(&p->functions, "%*s%s;\n", INDENT, "",
                    write_element(p, array, wide_part(p, root, count, i), part));
    }
    text_add(&p->functions, "}\n\n");
    return name;
}

static const char *wide_access(printer *p, const ir_node *access, const char *value) {
    root_info *root = root_info_of(p, access->root);
    const access_kind kind = access_kind_of(access);
    const char **function = value ? &root->stores[kind] : &root->loads[kind];
    if (!*function)
        *function =
            value ? define_wide_store(p, access->root, kind) : define_wide_load(p, access->root, kind);
    return FILL(p, value ? "$0($1, $2)" : "$0($1)", *function, index_of(p, access), value);
}

/* glslang takes a table's element at a spec constant, or such a constant's narrowing, for a spec constant
 * too, and writes SPIR-V that is not valid. */
static const char *at_run_time(printer *p, const ir_node *node, const char *text) {
    const bool is_spec = node && node->is_static && !ir_is_const(node);
    return is_spec && p->language->run_time ? FILL(p, p->language->run_time, text) : text;
}

static const char *access_by_index(printer *p, const ir_node *access, const char *value) {
    const root_info *root = root_info_of(p, access->root);
    const access_kind kind = access_kind_of(access);
    const bool viewed = has_views(p, access->root);
    const access_info *wanted = &access_kinds[kind], *stored = viewed ? wanted : &access_kinds[root->element];
    assert(wanted->bytes >= stored->bytes && "only the target's facts allow an access within a word");
    if (wanted->bytes > stored->bytes) return wide_access(p, access, value);

    const char *index = index_of(p, access);
    if (access->root->space == IR_TABLE) index = at_run_time(p, info_of(p, access)->at.term, index);
    const char *element = FILL(p, "$0[$1]", viewed ? root->views[kind] : root->name, index);
    if (access->op == IR_ATOMIC) return FILL(p, p->language->atomics[access->index], element, value);
    if (wanted->bytes < 4)
        return value ? FILL(p, "$0 = $1($2)", element, p->language->narrow[wanted->bytes],
                            at_run_time(p, access->operands[1], value))
                     : FILL_TYPED(p, "$T($0)", wanted->type, element);
    if (!value)
        return reinterpreted(p, read_element(p, access->root, element), stored->type, wanted->type.scalar);
    return write_element(p, access->root, element,
                         reinterpreted(p, value, wanted->type, stored->type.scalar));
}

const char *spell_access(printer *p, const ir_node *access) {
    if (access->op == IR_ADDRESS && !p->facts->byte_addressed) return index_of(p, access);
    const char *value = ir_is_load(access) ? NULL : spell_value(p, access->operands[1]);
    return p->facts->byte_addressed ? access_by_pointer(p, access, value) : access_by_index(p, access, value);
}
