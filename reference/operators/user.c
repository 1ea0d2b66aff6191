/* A user's operator: its cases are its EK_CASES, its buffers' sizes come from its plan, and its oracle is the
 * author's NAME_reference. */
#include "reference/operators/user.h"

#include "dsl/ek.h"
#include "reference/generator.h"
#include "reference/staging.h"

#include <string.h>

/* For trial_expect_near. Integers must be equal. */
#define USER_TOLERANCE 2e-5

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
}

/* Whether an output has values besides poison, and all of them are NaN, in 32 bits or in 16. */
static bool is_all_nan(const manifest_argument *declared, const uint8_t *bytes, uint64_t size) {
    const size_t width = element_bytes(declared);
    if (!holds_floats(declared) && strcmp(declared->element, "u16") != 0) return false;
    bool written = false;
    for (uint64_t at = 0; at + width <= size; at += width) {
        uint32_t bits = 0;
        memcpy(&bits, bytes + at, width);
        if (width == sizeof(float) ? !isnan(ek_bits_to_f32(bits)) : (bits & 0x7e00) != 0x7e00) return false;
        written |= !trial_is_poison(bytes + at, width);
    }
    return written;
}

const char *user_expect_results(trial *t, const subject *s, uint8_t *const *results) {
    const char *all_nan = NULL;
    bool lacks_input = false;
    for (uint32_t i = 0; i < t->arguments.count; i++) {
        trial_argument *argument = t->arguments.items[i];
        if (argument->kind != EKRT_BUFFER) continue;
        /* A kernel that has lost its only store makes a buffer look like an input. */
        if (results[i] && memcmp(results[i], argument->bytes, argument->size) != 0) argument->output = true;
        const manifest_argument *declared = ekrt_find_argument(s->instance, argument->name);
        lacks_input |= declared->access == MANIFEST_READ && !argument->size;
        if (!argument->output) continue;
        argument->expected_bytes = results[i];
        if (holds_floats(declared)) trial_expect_near(t, argument, (const float *)results[i], USER_TOLERANCE);
        if (is_all_nan(declared, results[i], argument->size)) all_nan = argument->name;
    }
    if (!all_nan || lacks_input) return NULL;
    return arena_printf(
        t->memory,
        "every expected value of %s is NaN, so nothing would be compared. Inputs are standard "
        "normal: for whole numbers from 0 to N - 1 instead, add NAME<N to the case",
        all_nan);
}

static void expect(trial *t, const subject *s) {
    if (s->reference) t->fault = user_expect_results(t, s, user_reference_call(t, s));
}

const operator_model user_model = {.name = "", .generate = generate, .expect = expect};
