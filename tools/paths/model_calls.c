/* Takes a route's steps through a pass: first to check them, and later to prepare and launch them. */
#include "reference/verify/targets.h"
#include "tools/paths/model_request.h"

#include <inttypes.h>
#include <string.h>

typedef bool (*step_visitor)(model *m, route_step *s, const model_tap *tap);

/* A single position takes the `decode` steps, and several take `prefill`. */
static bool visit_pass(model *m, model_route *route, const model_pass *pass, step_visitor visit,
                       const model_tap *tap) {
    m->variables[VARIABLE_FIRST_POSITION] = formula_number((double)pass->first_position);
    m->variables[VARIABLE_N_POSITIONS] = formula_number((double)pass->n_positions);
    m->variables[VARIABLE_N_OUTPUTS] = formula_number((double)pass->n_outputs);
    const bool runs[PATH_LISTS] = {[PATH_PRE_LAYER] = true,
                                   [PATH_DECODE] = pass->n_positions == 1,
                                   [PATH_PREFILL] = pass->n_positions > 1,
                                   [PATH_POST_LAYER] = pass->n_outputs > 0,
                                   [PATH_SAMPLING] = pass->samples};
    for (int list = 0; list < PATH_LISTS; list++) {
        route_step *steps = route->lists[list].items;
        const uint32_t count = runs[list] ? route->lists[list].count : 0;
        for (uint32_t i = 0; i < count; i++) {
            const route_layer *layer = steps[i].layer;
            const bool ends_layer = layer && (i + 1 == count || steps[i + 1].layer != layer);
            if (!visit(m, &steps[i], tap && ends_layer && layer->index == tap->layer ? tap : NULL))
                return false;
        }
    }
    return true;
}

/* Whether the step's request is still the one that was last made. Most depend only on n_positions. */
static bool is_current(const model *m, const route_step *s) {
    bool current = s->known;
    for (int i = VARIABLE_FIRST_POSITION; i < VARIABLES; i++)
        current &= !(s->reads >> i & 1) || s->seen[i] == m->variables[i].number;
    return current;
}

static bool renew(model *m, route_step *s, step_request *r) {
    if (!step_request_make(m, s, r)) return false;
    s->known = true;
    s->reads = m->scope.reads;
    for (int i = 0; i < VARIABLES; i++)
        s->seen[i] = m->variables[i].number;
    return true;
}

/* ---- Resolving */

/* Forgets each step's last request, and refuses a step that the bundle has no instance for. */
static bool restart(const model *m, model_route *route) {
    for (int list = 0; list < PATH_LISTS; list++) {
        for (uint32_t i = 0; i < route->lists[list].count; i++) {
            route_step *s = &route->lists[list].items[i];
            const instance_spec *spec = &m->instances.items[s->instance];
            if (spec->refusal)
                return model_fail(m, route_place(m, s), "the kernel '%s' is not available: %s", spec->op,
                                  spec->refusal);
            s->known = false;
        }
    }
    return true;
}

static bool check_step(model *m, route_step *s, const model_tap *tap) {
    (void)tap;
    step_request r;
    return is_current(m, s) || (renew(m, s, &r) && (!r.request.instance || step_request_check(m, s, &r)));
}

static bool check_outputs(model *m, model_route *route, model_pass pass) {
    m->logits->written = m->next_token->written = false;
    if (!restart(m, route) || !visit_pass(m, route, &pass, check_step, NULL)) return false;
    if (!m->logits->written)
        return model_fail(m, path_list_names[PATH_POST_LAYER],
                          "no step writes 'logits' when n_outputs is %" PRId64, pass.n_outputs);
    return !pass.samples || m->next_token->written ||
           model_fail(m, path_list_names[PATH_SAMPLING], "no step writes 'next_token'");
}

static bool check_routes(model *m, model_route *const *routes, uint32_t count, const pass_list *passes) {
    for (uint32_t i = 0; i < count; i++) {
        /* These two reach every list, so that a path which is accepted for one task is fit for the other. */
        if (!check_outputs(m, routes[i], (model_pass){0, 1, 1, true}) ||
            !check_outputs(m, routes[i], (model_pass){0, 2, 2, false}))
            return false;
        for (uint32_t j = 0; j < passes->count; j++)
            if (!visit_pass(m, routes[i], &passes->items[j], check_step, NULL)) return false;
        restart(m, routes[i]);
    }
    return true;
}

/* On the CPU, a weight stays where it is mapped. */
static ekrt_status place_buffer(const model *m, model_buffer *buffer, bool on_cpu) {
    if (on_cpu && buffer->contents && (uintptr_t)buffer->contents % sizeof(float) == 0)
        return ekrt_buffer_adopt(m->device, (uintptr_t)buffer->contents, buffer->bytes, &buffer->on_device);
    const ekrt_status status = ekrt_buffer_create(m->device, buffer->bytes, &buffer->on_device);
    if (status != EKRT_OK || !buffer->contents) return status;
    return ekrt_buffer_write(buffer->on_device, 0, buffer->contents, buffer->bytes);
}

bool model_resolve(model *m, const char *target, model_route *const *routes, uint32_t route_count,
                   const pass_list *passes) {
    m->bundle = open_bundle_for(m->work, target, m->device, &m->instances);
    if (!m->bundle || !check_routes(m, routes, route_count, passes)) return false;
    for (uint32_t i = 0; i < m->buffers.count; i++) {
        model_buffer *buffer = m->buffers.items[i];
        if (buffer->used && place_buffer(m, buffer, !strcmp(target, "c")) != EKRT_OK)
            return !workspace_fail(m->work, "cannot put '%s', of %" PRIu64 " bytes, on the device: %s",
                                   buffer->name, buffer->bytes, ekrt_error());
    }
    /* With the buffers in place, the runtime can tell which of them overlap. */
    return check_routes(m, routes, route_count, passes);
}

/* ---- Running */

bool model_read(const model *m, const model_buffer *buffer, void *to, uint64_t bytes) {
    return ekrt_buffer_read(buffer->on_device, 0, to, bytes) == EKRT_OK ||
           !workspace_fail(m->work, "cannot read '%s': %s", buffer->name, ekrt_error());
}

static bool prepare_step(model *m, route_step *s, const model_tap *tap) {
    (void)tap;
    if (is_current(m, s)) return true;
    if (!s->known) LIST_PUSH(m->memory, m->prepared, s);
    ekrt_call_destroy(s->call);
    s->call = NULL;
    step_request r;
    if (!renew(m, s, &r)) return false;
    return !r.request.instance || ekrt_prepare(m->device, m->bundle, &r.request, NULL, &s->call) == EKRT_OK ||
           model_fail(m, route_place(m, s), "%s", ekrt_error());
}

static bool launch_step(model *m, route_step *s, const model_tap *tap) {
    if (s->call && ekrt_launch(s->call, NULL) != EKRT_OK)
        return model_fail(m, route_place(m, s), "%s", ekrt_error());
    const uint64_t first = (uint64_t)m->variables[VARIABLE_FIRST_POSITION].number,
                   rows = (uint64_t)m->variables[VARIABLE_N_POSITIONS].number;
    for (uint32_t i = 0; tap && i < tap->count; i++) {
        const model_buffer *buffer = tap->buffers[i];
        if (!model_read(m, buffer, tap->copies[i] + first * buffer->row_bytes, rows * buffer->row_bytes))
            return false;
    }
    return true;
}

bool model_run(model *m, model_route *route, const model_pass *pass, const int32_t *tokens,
               const model_tap *tap) {
    const uint64_t bytes = (uint64_t)pass->n_positions * sizeof *tokens;
    int32_t *positions = arena_alloc(m->memory, bytes);
    for (int64_t i = 0; i < pass->n_positions; i++)
        positions[i] = (int32_t)(pass->first_position + i);
    /* Writing waits for the last pass, whose calls may then be destroyed. */
    if (ekrt_buffer_write(m->tokens->on_device, 0, tokens, bytes) != EKRT_OK ||
        ekrt_buffer_write(m->positions->on_device, 0, positions, bytes) != EKRT_OK)
        return !workspace_fail(m->work, "cannot write the tokens: %s", ekrt_error());
    return visit_pass(m, route, pass, prepare_step, NULL) && visit_pass(m, route, pass, launch_step, tap);
}
