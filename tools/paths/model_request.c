/* Turns a step into a request, and checks that its weights and buffers are what the operator's plan needs. */
#include "tools/paths/model_request.h"

#include "runtime/manifest.h"
#include "support/suggest.h"

#include <inttypes.h>
#include <string.h>

#define LARGEST_ARGUMENT (INT64_C(1) << 53)

static const manifest_instance *instance_of(const model *m, const route_step *s) {
    return ekrt_find_instance(m->bundle, m->instances.items[s->instance].name);
}

/* ---- Making it */

static bool check_formulas(const model *m, const route_step *s, const char *key) {
    return !m->scope.error || model_check_formulas(m, route_place(m, s), key);
}

static const manifest_argument *declaration(const model *m, const route_step *s, const char *name,
                                            bool is_buffer) {
    const manifest_instance *instance = instance_of(m, s);
    const manifest_argument *declared = ekrt_find_argument(instance, name);
    if (declared && is_buffer == (declared->kind == EKRT_BUFFER)) return declared;
    if (declared) {
        model_fail(m, s->place, "'%s' belongs under %s", name,
                   is_buffer ? "arguments" : "buffers or weights");
        return NULL;
    }
    string_list names = {0};
    for (uint32_t i = 0; i < instance->argument_count; i++)
        LIST_PUSH(m->memory, names, instance->arguments[i].name);
    model_fail(m, s->place, "%s has no argument '%s'%s", s->step->kernel, name,
               suggest_ending(m->memory, name, &names));
    return NULL;
}

static void add(step_request *r, ekrt_argument argument, model_buffer *buffer) {
    r->buffers[r->request.argument_count] = buffer;
    r->arguments[r->request.argument_count++] = argument;
}

/* An operator that takes floats gets any weight converted to them. Others get the bytes as they are stored.
 */
static model_buffer *weight_buffer(model *m, const tensor *weight, const manifest_argument *declared) {
    const bool converts =
        !strcmp(declared->element, "f32") && weight->type != tensor_type_of(TENSOR_FLOAT, 4);
    const uintptr_t key[] = {(uintptr_t)weight, converts};
    model_buffer *buffer = map_get(&m->weights, key, sizeof key);
    if (buffer) return buffer;
    const uint64_t count = tensor_count(weight);
    float *floats = converts ? ARENA_ARRAY(m->memory, float, count) : NULL;
    for (uint64_t i = 0; converts && i < count; i++)
        floats[i] = (float)tensor_value(weight, i);
    buffer = model_add_buffer(m, weight->name, converts ? sizeof(float) * count : tensor_size(weight));
    buffer->weight = weight;
    buffer->contents = converts ? (const void *)floats : weight->bytes;
    buffer->written = true;
    map_put(&m->weights, key, sizeof key, buffer);
    return buffer;
}

static bool add_weight(model *m, const route_step *s, uint32_t index, step_request *r) {
    const manifest_argument *declared = declaration(m, s, s->step->weights.items[index].name, true);
    if (!declared) return false;
    const tensor *weight = s->weights[index];
    if (weight->type->kind == TENSOR_OPAQUE && !strcmp(declared->element, "f32"))
        return model_fail(m, route_place(m, s),
                          "the weight '%s' has the type '%s', which cannot be converted to floats",
                          weight->name, weight->type->name);
    model_buffer *buffer = weight_buffer(m, weight, declared);
    add(r, ekrt_view(declared->name, buffer->on_device, 0), buffer);
    return true;
}

static bool unknown_buffer(const model *m, const route_step *s, const char *key, const char *name) {
    string_list names = {0};
    for (uint32_t i = 0; i < m->buffers.count; i++)
        if (model_find_buffer(m, m->buffers.items[i]->name))
            LIST_PUSH(m->memory, names, m->buffers.items[i]->name);
    return model_fail(m, s->place, "buffers.%s: there is no buffer '%s' here%s", key, name,
                      suggest_ending(m->memory, name, &names));
}

/* NAME, or NAME[formula] for its rows from that one on. */
static bool add_buffer(model *m, const route_step *s, const named_formula *entry, step_request *r) {
    const char *name = formula_fill(&m->scope, entry->source), *row = NULL;
    if (!check_formulas(m, s, entry->name)) return false;
    const size_t length = strcspn(name, "["), whole = strlen(name);
    if (length < whole && name[whole - 1] == ']') {
        row = arena_printf(m->memory, "%.*s", (int)(whole - length - 2), name + length + 1);
        name = arena_printf(m->memory, "%.*s", (int)length, name);
    }
    model_buffer *buffer = model_find_buffer(m, name);
    for (int side = 0; s->layer && side < SIDES && !row; side++)
        if (!strcmp(name, s->layer->caches[side]->name)) buffer = s->layer->caches[side];
    if (!buffer) return unknown_buffer(m, s, entry->name, name);
    const int64_t first =
        row ? formula_integer(&m->scope, row, 0, (int64_t)(buffer->bytes / buffer->row_bytes)) : 0;
    add(r, ekrt_view(entry->name, buffer->on_device, (uint64_t)first * buffer->row_bytes), buffer);
    return check_formulas(m, s, entry->name) && declaration(m, s, entry->name, true);
}

static bool add_scalar(model *m, const route_step *s, const named_formula *entry, step_request *r) {
    const manifest_argument *declared = declaration(m, s, entry->name, false);
    if (!declared) return false;
    add(r,
        declared->kind == EKRT_FLOAT
            ? ekrt_float(entry->name, (float)formula_real(&m->scope, entry->source))
            : ekrt_int(entry->name,
                       formula_integer(&m->scope, entry->source, -LARGEST_ARGUMENT, LARGEST_ARGUMENT)),
        NULL);
    return true;
}

bool step_request_make(model *m, const route_step *s, step_request *r) {
    const path_step *step = s->step;
    route_enter(m, s);
    r->request = (ekrt_request){.size = sizeof r->request,
                                .arguments = r->arguments,
                                .variant = step->variant,
                                .policy = m->path.policy,
                                .on_mismatch = m->path.on_mismatch,
                                .scratch = m->scratch->on_device};
    if (step->when && !formula_holds(&m->scope, step->when)) return check_formulas(m, s, "when");
    r->request.instance = m->instances.items[s->instance].name;
    if (step->weights.count + step->buffers.count + step->arguments.count > STEP_MAX_ARGUMENTS)
        return model_fail(m, s->place, "a step has at most %d arguments in all", STEP_MAX_ARGUMENTS);
    for (uint32_t i = 0; i < step->weights.count; i++)
        if (!add_weight(m, s, i, r)) return false;
    for (const named_formula *e = step->buffers.items; e < step->buffers.items + step->buffers.count; e++)
        if (!add_buffer(m, s, e, r)) return false;
    for (const named_formula *e = step->arguments.items; e < step->arguments.items + step->arguments.count;
         e++)
        if (!add_scalar(m, s, e, r) || !check_formulas(m, s, e->name)) return false;
    return true;
}

/* ---- Checking it */

/* The size alone would let a transposed matrix pass. */
static bool check_weight(const model *m, const route_step *s, const step_request *r, uint32_t index,
                         uint64_t extent) {
    const tensor *weight = s->weights[index];
    const char *fault = NULL;
    if (extent != r->buffers[index]->bytes)
        fault = arena_printf(m->memory, "takes %" PRIu64 " bytes of it, not %" PRIu64, extent,
                             r->buffers[index]->bytes);
    const bool has_rows = route_weight_is_rows(s->step, index) && weight->rank && weight->type->bytes > 1;
    for (const ekrt_argument *a = r->arguments; has_rows && a < r->arguments + r->request.argument_count; a++)
        if (!strcmp(a->name, "row_length") && (uint64_t)a->integer != weight->shape[weight->rank - 1])
            fault = arena_printf(m->memory, "takes rows of %" PRId64 " values", a->integer);
    return !fault ||
           model_fail(m, route_place(m, s), "the weight '%s' has the wrong shape: it is %s, and the step %s",
                      weight->name, tensor_shape_text(m->memory, weight->shape, weight->rank), fault);
}

static bool check_buffer(const model *m, const route_step *s, const ekrt_argument *argument,
                         model_buffer *buffer, uint64_t extent) {
    const manifest_access access = ekrt_find_argument(instance_of(m, s), argument->name)->access;
    if (extent > buffer->bytes - argument->offset)
        return model_fail(m, route_place(m, s),
                          "%s needs %" PRIu64 " bytes, and the buffer '%s' has %" PRIu64, argument->name,
                          extent, buffer->name, buffer->bytes - argument->offset);
    if (buffer->contents && access & MANIFEST_WRITE)
        return model_fail(m, route_place(m, s), "%s is written, so it cannot be '%s'", argument->name,
                          buffer->name);
    /* An operator that both reads and writes a buffer may be reading only what it wrote itself. */
    if (!buffer->written && access == MANIFEST_READ)
        return model_fail(m, route_place(m, s), "%s reads the buffer '%s', which no earlier step writes",
                          argument->name, buffer->name);
    buffer->written |= access & MANIFEST_WRITE;
    buffer->used = true;
    return true;
}

static void note_remap(model *m, const route_step *s, const ekrt_choice *choice) {
    for (const model_remap *known = m->remaps.items; known < m->remaps.items + m->remaps.count; known++)
        if (!strcmp(known->place, s->place) && !strcmp(known->instance, choice->instance) &&
            known->variant == choice->variant)
            return;
    LIST_PUSH(m->memory, m->remaps,
              {s->place, choice->instance, choice->variant, arena_string(m->memory, choice->reason)});
}

bool step_request_check(model *m, const route_step *s, const step_request *r) {
    ekrt_choice choice = {.size = sizeof choice};
    uint64_t extents[STEP_MAX_ARGUMENTS];
    if (ekrt_query(m->device, m->bundle, &r->request, &choice, extents) != EKRT_OK)
        return model_fail(m, route_place(m, s), "%s", ekrt_error());
    for (uint32_t i = 0; i < s->step->weights.count; i++)
        if (!check_weight(m, s, r, i, extents[i])) return false;
    for (size_t i = 0; i < r->request.argument_count; i++)
        if (r->buffers[i] && !check_buffer(m, s, &r->arguments[i], r->buffers[i], extents[i])) return false;
    if (choice.scratch_bytes > m->scratch->bytes) m->scratch->bytes = choice.scratch_bytes;
    m->scratch->used |= choice.scratch_bytes > 0;
    if (choice.reason[0]) note_remap(m, s, &choice);
    return true;
}
