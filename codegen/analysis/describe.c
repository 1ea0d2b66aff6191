/* Reads a format's descriptor, and checks that its block, sizes and basis agree. */
#include "codegen/analysis/analysis.h"

/* The values of ek_step_kind and ek_element that matter here. */
enum { STEP_END, STEP_DIAGONAL, STEP_HADAMARD, STEP_GAIN, STEP_PERMUTE };
enum { ELEMENT_F32 = 0, ELEMENT_UNSUPPORTED = 7 };
enum { MAX_BLOCK_VALUES = 4096, MAX_SPAN = 1 << 16 };

value format_member(specialiser *s, const format_info *format, const char *name) {
    return load_member(s, object_address(s, constant_object(s, format->descriptor)), format->descriptor->type,
                       name);
}

ir_node *decode_value(specialiser *s, const format_info *format, value block, uint32_t i, value params) {
    value values[] = {block, integer_of(s, &type_u32, i), params};
    const uint64_t max_steps = s->max_steps;
    if (s->b->work + MAX_DECODE_STEPS < max_steps) s->max_steps = s->b->work + MAX_DECODE_STEPS;
    const value decoded =
        call(s, format_member(s, format, "decode").function, (arguments){.values = values, .count = 3});
    s->max_steps = max_steps;
    return decoded.node;
}

value unknown_memory(specialiser *s, const char *name, uint32_t bytes) {
    object *o = object_for_root(s, ir_root_create(s->b, IR_BUFFER, name, NULL));
    o->root->constant = true;
    o->bytes = bytes;
    return object_address(s, o);
}

static uint32_t number_member(specialiser *s, const format_info *format, const char *name) {
    return (uint32_t)format_member(s, format, name).node->bits;
}

static void check_block(specialiser *s, const ast_type *type) {
    if (type->kind == AST_POINTER) fail(s, "store an offset or an index", "a block cannot hold a pointer");
    if (type->kind == AST_ARRAY) check_block(s, type->element);
    uint32_t end = 0;
    for (uint32_t i = 0; i < type->fields.count; i++) {
        const ast_field *field = &type->fields.items[i];
        s->b->at = field->at;
        if (field->offset > end)
            fail(s, "reorder the members, or add one for those bytes",
                 "'%s' has implicit padding before '%s', from byte %u", type->spelling, field->name, end);
        check_block(s, field->type);
        if (field->offset + field->type->size > end) end = field->offset + field->type->size;
    }
    if (type->fields.count && end < type->size)
        fail(s, "add a member for those bytes, or use narrower types",
             "'%s' ends with implicit padding, from byte %u", type->spelling, end);
}

typedef struct {
    specialiser *s;
    const format_info *format;
} decoder_trial;

static void decode_block(void *context) {
    const decoder_trial *trial = context;
    const value block = unknown_memory(trial->s, trial->format->name, trial->format->bytes),
                params = unknown_memory(trial->s, "params", trial->format->params_bytes);
    for (uint32_t i = 0; i < trial->format->stored; i++)
        decode_value(trial->s, trial->format, block, i, params);
}

/* A kernel calls `decode` with a run-time index, and so would not see it read outside its block. Any other
 * mistake is left for the kernel to report. */
static void check_decoder(program *p, const format_info *format) {
    if (p->trial_steps >= MAX_TRIAL_STEPS) return;
    arena memory = {0};
    diagnostics ignored = {.messages = {.memory = &memory}};
    decoder_trial trial = {specialiser_for_expressions(p, &memory), format};
    trial.s->diag = &ignored;
    trial.s->max_steps = MAX_TRIAL_STEPS - p->trial_steps;
    diag_try(&ignored, decode_block, &trial);
    p->trial_steps += trial.s->b->work;
    const deferred_error found = trial.s->deferred;
    const char *message =
        found.message && !found.is_conditional ? arena_string(p->memory, found.message) : NULL;
    const deferred_error overrun = trial.s->overrun;
    if (overrun.message && !message) {
        diag_report(p->diag, DIAG_WARNING, overrun.at, "%s", overrun.message);
        diag_report(p->diag, DIAG_HELP, (source_location){0}, "%s", overrun.help);
    }
    arena_release(&memory);
    if (message) diag_fail(p->diag, found.at, found.help, "%s", message);
}

/* ---- The basis */

typedef struct {
    uint32_t kind, inputs, outputs;
} step_shape;

static void check_permutation(specialiser *s, value table, const ast_type *entry, uint32_t length) {
    bool *seen = ARENA_ARRAY(s->memory, bool, length);
    for (uint32_t i = 0; i < length; i++) {
        const uint64_t index = load(s, pointer_at(s, table, i * entry->size), entry).node->bits;
        if (index >= length || seen[index])
            fail(s, "list each index once", "entry %u of '%s' keeps it from being a permutation of 0 to %u",
                 i, table.object->name, length - 1);
        seen[index] = true;
    }
}

static step_shape read_step(specialiser *s, value step, const ast_type *type) {
    static const ast_type *const entries[] = {&type_f32, &type_u8,  &type_u8, &type_u16,
                                              &type_u16, &type_u32, &type_u32};
    const step_shape shape = {(uint32_t)load_member(s, step, type, "kind").node->bits,
                              (uint32_t)load_member(s, step, type, "inputs").node->bits,
                              (uint32_t)load_member(s, step, type, "outputs").node->bits};
    if (shape.kind == STEP_END) return shape;
    if (!shape.inputs || !shape.outputs || shape.inputs > MAX_SPAN || shape.outputs > MAX_SPAN)
        fail(s, "give it a size from 1 to 65536", "a basis step maps %u values to %u", shape.inputs,
             shape.outputs);
    if (shape.kind == STEP_HADAMARD && (shape.inputs & (shape.inputs - 1)))
        fail(s, "use a power of two, or EK_BLOCK_MATRIX", "there is no EK_HADAMARD(%u)", shape.inputs);
    if (shape.kind == STEP_HADAMARD || shape.kind == STEP_GAIN) return shape;
    const uint64_t element = load_member(s, step, type, "element").node->bits;
    if (element >= ELEMENT_UNSUPPORTED || (shape.kind == STEP_PERMUTE && element == ELEMENT_F32))
        fail(s, "use float, or for EK_PERMUTE an integer type",
             "a basis step's table has entries of the wrong type");
    const uint64_t needed = shape.kind > STEP_PERMUTE ? (uint64_t)shape.inputs * shape.outputs : shape.inputs;
    const uint64_t present = load_member(s, step, type, "table_bytes").node->bits / entries[element]->size;
    if (present != needed)
        fail(s, "give the table an entry for each pair of input and output",
             "a basis step needs %llu entries, and its table has %llu", (unsigned long long)needed,
             (unsigned long long)present);
    const value table = load_member(s, step, type, "table");
    if (shape.kind == STEP_PERMUTE && table.object)
        check_permutation(s, table, entries[element], shape.inputs);
    return shape;
}

/* What the steps make of `natural` values, or 0 if one of them would get a part of its input. */
static uint64_t stored_length(const step_shape *steps, uint32_t count, uint64_t natural) {
    for (uint32_t i = 0; i < count; i++) {
        if (natural % steps[i].inputs) return 0;
        natural = natural / steps[i].inputs * steps[i].outputs;
    }
    return natural;
}

static void read_basis(specialiser *s, format_info *format) {
    const ast_type *type = find_member(format->descriptor->type, "basis")->type;
    step_shape *steps = ARENA_ARRAY(s->memory, step_shape, type->count);
    uint32_t count = 0;
    for (; count < type->count; count++) {
        steps[count] = read_step(
            s, pointer_at(s, format_member(s, format, "basis"), count * type->element->size), type->element);
        if (steps[count].kind == STEP_END) break;
    }
    format->has_basis = count > 0;
    for (format->span = format->values; !stored_length(steps, count, format->span);
         format->span += format->values)
        if (format->span > MAX_SPAN)
            fail(s, "use sizes that divide each other", "no row of up to %d values suits every basis step",
                 MAX_SPAN);
    const uint64_t made = stored_length(steps, count, format->span),
                   held = (uint64_t)format->span / format->values * format->stored;
    if (made != held)
        fail(s, "set .stored to what the basis makes of one block's .values",
             "the basis turns %u natural values into %llu, but their blocks store %llu", format->span,
             (unsigned long long)made, (unsigned long long)held);
}

/* ---- Planes */

static void check_plane(specialiser *s, value plane, const ast_type *type) {
    const char *name = known_string(s, load_member(s, plane, type, "name"));
    const uint64_t bits = load_member(s, plane, type, "bits").node->bits,
                   count = load_member(s, plane, type, "count").node->bits,
                   bytes = load_member(s, plane, type, "bytes").node->bits,
                   order = load_member(s, plane, type, "order").node->bits;
    if ((bits > 8 && bits != 16 && bits != 32) || (count && !bits) || bits * (count ? count : 1) > 8 * bytes)
        fail(s, "give .bits of 1 to 8, 16 or 32, and no more of them than the member holds",
             "the elements of the plane '%s' do not fit its member", name);
    uint32_t places = 0;
    for (uint32_t i = 0; i < 8; i++)
        places |= 1u << (order >> 4 * i & 15);
    if (order && places != 0xff)
        fail(s, "write each hex digit from 0 to 7 once", "the .order of the plane '%s' is no permutation",
             name);
}

static void read_planes(specialiser *s, format_info *format) {
    const ast_type *type = find_member(format->descriptor->type, "planes")->type;
    uint8_t *uses = arena_alloc(s->memory, format->bytes);
    for (uint32_t i = 0; i < type->count; i++) {
        const value plane = pointer_at(s, format_member(s, format, "planes"), i * type->element->size);
        const uint64_t offset = load_member(s, plane, type->element, "offset").node->bits,
                       bytes = load_member(s, plane, type->element, "bytes").node->bits;
        if (!bytes) break;
        format->has_planes = true;
        check_plane(s, plane, type->element);
        for (uint64_t at = offset; at < offset + bytes; at++)
            if (at >= format->bytes || uses[at]++)
                fail(s, "give each member of its own block one plane",
                     "the planes of '%s' overlap, or leave the block", format->name);
    }
}

format_info *describe_format(program *p, const ast_variable *descriptor) {
    specialiser *s = specialiser_for_expressions(p, p->memory);
    format_info *format = ARENA_NEW(p->memory, format_info);
    format->descriptor = descriptor;
    format->name = known_string(s, format_member(s, format, "name"));
    const ast_type *decode = find_member(descriptor->type, "decode")->type->element;
    format->block = decode->parameters.items[0]->element;
    format->params = decode->parameters.count > 2 ? decode->parameters.items[2]->element : NULL;
    /* A row may start at any multiple of its block's alignment, whatever a cast in `decode` claims. */
    ((ast_type *)format->block)->fixes_alignment = true;
    if (format->params && format->params->kind != AST_VOID)
        ((ast_type *)format->params)->fixes_alignment = true;
    format->params_alignment = format->params ? format->params->alignment : 1;
    format->bytes = number_member(s, format, "bytes");
    format->alignment = number_member(s, format, "alignment");
    format->params_bytes = number_member(s, format, "params_bytes");
    format->values = number_member(s, format, "values");
    format->stored = number_member(s, format, "stored") ? number_member(s, format, "stored") : format->values;
    format->ggml_type = (int32_t)number_member(s, format, "ggml_type");
    /* A type left out is 0, which in ggml is a plain float. */
    if (!format->ggml_type && (format->values != 1 || format->bytes != sizeof(float))) format->ggml_type = -1;
    format->encode_blocks = number_member(s, format, "encode_blocks");
    if (!format->encode_blocks) format->encode_blocks = 1;
    format->has_defaults = format_member(s, format, "defaults").function != NULL;
    const bool natural = format_member(s, format, "encode").function,
               stored = format_member(s, format, "encode_stored").function;
    format->has_encoder = natural || stored;

    check_block(s, format->block);
    s->b->at = descriptor->at;
    if (!format->values || format->values > MAX_BLOCK_VALUES || format->stored > MAX_BLOCK_VALUES ||
        !format->bytes)
        fail(s, "set .values to the number of values in a block, from 1 to 4096",
             "the format '%s' has %u values in %u bytes", format->name,
             format->stored > format->values ? format->stored : format->values, format->bytes);
    if (!format_member(s, format, "decode").function)
        fail(s, "set .decode to a function that gives value i of a block", "the format '%s' has no decoder",
             format->name);
    if (natural && stored)
        fail(s, "keep one of them", "the format '%s' has both .encode and .encode_stored", format->name);
    if (format_member(s, format, "encode_group").function && !format->has_encoder)
        fail(s, "add .encode or .encode_stored, which it is checked against",
             "the format '%s' has only an .encode_group", format->name);
    format->has_weighted_encoder = format_member(s, format, "encode_weighted").function != NULL;
    if (format->has_weighted_encoder && !natural)
        fail(s, "add .encode, which may call it with equal weights",
             "the format '%s' has .encode_weighted without .encode", format->name);
    read_basis(s, format);
    read_planes(s, format);
    raise_deferred(s);
    if (!descriptor->at.file->library) check_decoder(p, format);
    return format;
}
