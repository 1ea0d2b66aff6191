/* A user's operator: its cases are its EK_CASES, its buffers' sizes come from its plan, and its oracle is the
 * author's NAME_reference. */
#include "reference/operators/user.h"

#include "reference/generator.h"
#include "reference/staging.h"

#include <string.h>

/* Of the largest expected float in a buffer. Integers must be equal. */
#define USER_TOLERANCE 2e-5

enum { MAX_WORD_ARGUMENTS = 24, MAX_FLOAT_ARGUMENTS = 8 };

static size_t element_bytes(const manifest_argument *argument) {
    if (strstr(argument->element, "32")) return 4;
    return strstr(argument->element, "16") ? 2 : 1;
}

static bool holds_floats(const manifest_argument *argument) {
    return !strcmp(argument->element, "f32");
}

static void generate_scalar(generator *g, const manifest_argument *argument) {
    if (!recipe_text(&g->words, argument->name)) {
        if (!argument->optional) recipe_reject(&g->words, "the case does not give '%s'", argument->name);
    } else if (argument->kind == EKRT_FLOAT) {
        trial_add_float(g->trial, argument->name, (float)recipe_real(&g->words, argument->name, 0));
    } else {
        trial_add_int(g->trial, argument->name,
                      recipe_int(&g->words, argument->name, 0, INT64_MIN, INT64_MAX));
    }
}

static void fill_buffer(generator *g, const manifest_argument *declared, trial_argument *buffer) {
    const char *limit_key = arena_printf(g->trial->memory, "%s<", declared->name);
    const int64_t limit = recipe_int(&g->words, limit_key, 0, 1, INT64_MAX);
    const size_t width = element_bytes(declared), count = buffer->size / width;
    if (limit) {
        for (size_t i = 0; i < count; i++) {
            const int64_t whole = random_below(&g->random, limit);
            const float real = (float)whole;
            memcpy(buffer->bytes + i * width, holds_floats(declared) ? (const void *)&real : &whole, width);
        }
    } else if (declared->access == MANIFEST_WRITE) {
        memset(buffer->bytes, TRIAL_POISON, buffer->size);
    } else if (holds_floats(declared)) {
        random_normals(&g->random, (float *)buffer->bytes, count, 1);
    } else {
        random_bytes(&g->random, buffer->bytes, buffer->size);
    }
}

static void size_buffer(generator *g, trial_argument *buffer, uint64_t extent, bool extent_is_known) {
    const manifest_argument *declared = ekrt_find_argument(g->subject->instance, buffer->name);
    const int64_t elements = recipe_int(&g->words, buffer->name, -1, 0, UINT32_MAX);
    if (elements < 0 && !extent_is_known && declared->access != MANIFEST_NO_ACCESS)
        recipe_reject(&g->words, "the plan states no extent for '%s': add %s=ELEMENTS to the case",
                      buffer->name, buffer->name);
    buffer->size = elements < 0 ? extent : (uint64_t)elements * element_bytes(declared);
    if (!generator_affords(g, (double)buffer->size)) return;
    buffer->bytes = arena_alloc(g->trial->memory, buffer->size + 1);
    buffer->output = declared->access & MANIFEST_WRITE;
    buffer->streamed = true;
    fill_buffer(g, declared, buffer);
}

static bool plan_states_extent(const manifest_instance *instance, const char *name) {
    const manifest_variant *variant = &instance->variants[0];
    for (const manifest_step *step = variant->steps; step < variant->steps + variant->step_count; step++)
        if (step->kind == MANIFEST_EXTENT && !strcmp(instance->arguments[step->extent.argument].name, name))
            return true;
    return false;
}

const char *user_case_pattern(arena *memory, const manifest_instance *instance) {
    text words = {.memory = memory};
    for (const manifest_argument *a = instance->arguments; a < instance->arguments + instance->argument_count;
         a++) {
        const bool is_buffer = a->kind == EKRT_BUFFER;
        if (is_buffer &&
            (a->defaults || a->access == MANIFEST_NO_ACCESS || plan_states_extent(instance, a->name)))
            continue;
        text_printf(&words, "%s%s=%s", words.length ? " " : "", a->name, is_buffer ? "ELEMENTS" : "N");
    }
    return text_string(&words);
}

static const char *parameter_type(const manifest_argument *argument) {
    static const char *const types[][2] = {{"f32", "float *"},    {"u32", "uint32_t *"}, {"i32", "int32_t *"},
                                           {"u16", "uint16_t *"}, {"i16", "int16_t *"},  {"u8", "uint8_t *"},
                                           {"i8", "int8_t *"}};
    if (argument->kind != EKRT_BUFFER) return argument->kind == EKRT_FLOAT ? "float " : "ek_int ";
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!strcmp(argument->element, types[i][0])) return types[i][1];
    return "void *";
}

const char *user_reference_signature(arena *memory, const manifest_instance *instance) {
    text out = {.memory = memory};
    text_printf(&out, "void %s_reference(", instance->operator_name);
    for (const manifest_argument *a = instance->arguments; a < instance->arguments + instance->argument_count;
         a++)
        text_printf(&out, "%s%s%s%s", a > instance->arguments ? ", " : "",
                    a->kind == EKRT_BUFFER && !(a->access & MANIFEST_WRITE) ? "const " : "",
                    parameter_type(a), a->name);
    text_add(&out, ")");
    return out.chars;
}

static void generate(generator *g) {
    const manifest_instance *instance = g->subject->instance;
    trial *t = g->trial;
    for (const manifest_argument *a = instance->arguments; a < instance->arguments + instance->argument_count;
         a++) {
        if (a->kind != EKRT_BUFFER)
            generate_scalar(g, a);
        else if (!a->defaults)
            trial_add_input(t, a->name, 0);
    }
    if (g->words.error) return;
    uint64_t *extents = ARENA_ARRAY(t->memory, uint64_t, t->arguments.count);
    const launch_choice any = {.instance = instance->name};
    if (trial_query(t, g->subject->where, &any, NULL, extents) != EKRT_OK)
        recipe_reject(&g->words, "the plan refuses the case: %s", ekrt_error());
    for (uint32_t i = 0; i < t->arguments.count && !g->words.error; i++) {
        trial_argument *argument = t->arguments.items[i];
        if (argument->kind == EKRT_BUFFER)
            size_buffer(g, argument, extents[i], plan_states_extent(instance, argument->name));
    }
    uint32_t floats = 0;
    for (uint32_t i = 0; i < instance->argument_count; i++)
        floats += instance->arguments[i].kind == EKRT_FLOAT;
    if (g->subject->reference &&
        (floats > MAX_FLOAT_ARGUMENTS || instance->argument_count - floats > MAX_WORD_ARGUMENTS))
        recipe_reject(&g->words, "%s_reference can take at most %d floats and %d other parameters",
                      instance->operator_name, MAX_FLOAT_ARGUMENTS, MAX_WORD_ARGUMENTS);
}

/* On x86-64 System V and AArch64, floats and words fill their registers independently, further words go to
 * the stack in order, and a function ignores surplus ones. So one signature calls them all, and it need not
 * be known whether the author wrote ek_int or uint32_t. */
static void call_reference(void (*reference)(void), const uint64_t *w, const float *f) {
#define FOUR(type) type, type, type, type
#define FOUR_FROM(array, at) array[at], array[(at) + 1], array[(at) + 2], array[(at) + 3]
    typedef void (*any_signature)(FOUR(float), FOUR(float), FOUR(uint64_t), FOUR(uint64_t), FOUR(uint64_t),
                                  FOUR(uint64_t), FOUR(uint64_t), FOUR(uint64_t));
    ((any_signature)reference)(FOUR_FROM(f, 0), FOUR_FROM(f, 4), FOUR_FROM(w, 0), FOUR_FROM(w, 4),
                               FOUR_FROM(w, 8), FOUR_FROM(w, 12), FOUR_FROM(w, 16), FOUR_FROM(w, 20));
#undef FOUR
#undef FOUR_FROM
}

void user_expect_results(trial *t, const subject *s, uint8_t *const *results) {
    for (uint32_t i = 0; i < t->arguments.count; i++) {
        trial_argument *argument = t->arguments.items[i];
        if (!argument->output) continue;
        argument->expected_bytes = results[i];
        if (holds_floats(ekrt_find_argument(s->instance, argument->name)))
            trial_expect_near(t, argument, (const float *)results[i], USER_TOLERANCE);
    }
}

static void expect(trial *t, const subject *s) {
    if (!s->reference) return;
    uint64_t words[MAX_WORD_ARGUMENTS] = {0}, *word = words;
    float floats[MAX_FLOAT_ARGUMENTS] = {0}, *real = floats;
    uint8_t **results = ARENA_ARRAY(t->memory, uint8_t *, t->arguments.count);
    for (uint32_t i = 0; i < s->instance->argument_count; i++) {
        const manifest_argument *declared = &s->instance->arguments[i];
        if (declared->kind == EKRT_FLOAT) *real++ = trial_float(t, declared->name, 0);
        if (declared->kind == EKRT_INT) *word++ = (uint64_t)trial_int(t, declared->name, 0);
        if (declared->kind != EKRT_BUFFER) continue;
        for (uint32_t j = 0; j < t->arguments.count; j++) {
            const trial_argument *buffer = t->arguments.items[j];
            if (strcmp(buffer->name, declared->name) != 0) continue;
            results[j] = arena_copy(t->memory, buffer->bytes, buffer->size);
            *word = (uintptr_t)results[j];
        }
        word++;
    }
    call_reference(s->reference, words, floats);
    user_expect_results(t, s, results);
}

const operator_model user_model = {"", NULL, NULL, generate, expect};
