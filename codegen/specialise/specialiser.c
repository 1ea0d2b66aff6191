/* A specialiser's start, its limits, and how it reports mistakes. */
#include "codegen/specialise/specialiser.h"

specialiser *specialiser_create(program *p, arena *memory, ir_mode mode, const target_facts *target) {
    specialiser *s = ARENA_NEW(memory, specialiser);
    *s = (specialiser){.memory = memory,
                       .program = p,
                       .diag = p->diag,
                       .max_steps = MAX_STEPS,
                       .max_mebibytes = MAX_MEBIBYTES,
                       .memory_before = memory->bytes,
                       .layouts = {.memory = memory},
                       .timeless = {.memory = memory}};
    s->b = ir_builder_create(memory, mode, target);
    s->path = ir_bool(s->b, true);
    s->indexed = ARENA_NEW(memory, origin_list);
    return s;
}

specialiser *specialiser_for_expressions(program *p, arena *memory) {
    static const target_facts ideal = {.name = "analysis",
                                       .byte_addressed = true,
                                       .narrow_buffers = true,
                                       .unaligned = true,
                                       .exact_division = true,
                                       .exact_half = true,
                                       .vector_lanes = 1};
    return specialiser_create(p, memory, IR_BUILD_EXPRESSION, &ideal);
}

static bool in_library(source_location at) {
    return !at.file || at.file->library;
}

source_location users_location(const specialiser *s) {
    if (!in_library(s->b->at)) return s->b->at;
    for (const frame *f = s->frame; f; f = f->caller)
        if (!in_library(f->call_site)) return f->call_site;
    return s->b->at;
}

static deferred_error describe(specialiser *s, const char *help, const char *format, va_list values)
    PRINTF_LIKE(3, 0);

static deferred_error describe(specialiser *s, const char *help, const char *format, va_list values) {
    text message = {.memory = s->memory};
    text_vprintf(&message, format, values);
    return (deferred_error){users_location(s), text_string(&message), help, s->scope_serial != 0};
}

void fail(specialiser *s, const char *help, const char *format, ...) {
    va_list values;
    va_start(values, format);
    const deferred_error error = describe(s, help, format, values);
    va_end(values);
    diag_fail(s->diag, error.at, error.help, "%s", error.message);
}

void fail_later(specialiser *s, const char *help, const char *format, ...) {
    if (s->deferred.message) return;
    va_list values;
    va_start(values, format);
    s->deferred = describe(s, help, format, values);
    va_end(values);
}

void raise_deferred(specialiser *s) {
    if (s->deferred.message) diag_fail(s->diag, s->deferred.at, s->deferred.help, "%s", s->deferred.message);
}

void count_steps(specialiser *s, uint64_t steps) {
    const char *help =
        "unroll less, and look for a loop that never ends, or helpers that multiply each other";
    s->b->work += steps;
    if (s->b->work > s->max_steps)
        fail(s, help, "generation takes more than the limit of %llu steps", (unsigned long long)s->max_steps);
    if (is_out_of_memory(s))
        fail(s, help, "generation needs more than the limit of %u MiB", s->max_mebibytes);
    if (s->b->deepest > MAX_STATIC_DEPTH)
        fail(s, "use a formula instead of a loop",
             "a value is computed from arguments or EK_SPEC parameters in more than the limit of %d stages",
             MAX_STATIC_DEPTH);
}

void enter_nested(specialiser *s, source_location at) {
    if (at.file) s->b->at = at;
    count_step(s);
    if (++s->nesting > MAX_EVALUATION_DEPTH)
        fail(s, "flatten some of the helpers", "the code and its calls nest deeper than the limit of %d",
             MAX_EVALUATION_DEPTH);
}

int64_t known_integer(specialiser *s, value v, const char *what) {
    if (!ir_is_const(v.node))
        fail(s, "compute it from constants and EK_CONST parameters", "%s must be known at generation", what);
    return (int64_t)v.node->bits;
}

const char *known_string(specialiser *s, value v) {
    if (!v.object || !v.object->string || !ir_equals(v.node, 0))
        fail(s, "write the text in quotes", "this argument must be a string literal");
    return v.object->string;
}

const format_info *format_pointed_at(specialiser *s, value pointer) {
    for (uint32_t i = 0; pointer.object && i < s->program->formats.count; i++)
        if (s->program->formats.items[i]->descriptor == pointer.object->constant)
            return s->program->formats.items[i];
    for (uint32_t i = 0; pointer.object && i < s->program->shadowed.count; i++)
        if (s->program->shadowed.items[i]->descriptor == pointer.object->constant)
            return s->program->shadowed.items[i];
    fail(s, "pass an EK_CONST format parameter, or EK_FORMAT_OF(name)", "this is not a registered format");
}
