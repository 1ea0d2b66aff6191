/* Moves a trial to a device and its results back. */
#include "reference/staging.h"

#include <inttypes.h>
#include <string.h>

/* The guard is a multiple of any device's binding alignment, so that it leaves a view's alignment alone. */
enum { GUARD_BYTES = 256, GUARD_PATTERN = 0xa5 };

bool instance_has_tunable(const manifest_instance *instance, const char *key) {
    for (const manifest_variant *v = instance->variants; v < instance->variants + instance->variant_count;
         v++)
        for (uint32_t i = 0; i < v->node_count; i++)
            if (v->nodes[i].op == MANIFEST_TUNABLE && !strcmp(v->nodes[i].key, key)) return true;
    return false;
}

/* Builds a request. Without `buffers` it can only be queried. */
static ekrt_request make_request(arena *memory, const trial *t, site where, const launch_choice *launch,
                                 const staged_buffer *buffers, uint32_t copy) {
    ekrt_argument *arguments = ARENA_ARRAY(memory, ekrt_argument, t->arguments.count + launch->tuning.count);
    size_t count = 0;
    for (; count < t->arguments.count; count++) {
        const trial_argument *from = t->arguments.items[count];
        arguments[count] =
            (ekrt_argument){from->name, from->kind, from->real, from->integer, NULL, from->offset};
        if (!buffers) continue;
        arguments[count].buffer = buffers[count].buffer;
        arguments[count].offset = buffers[count].offset + copy * buffers[count].copy_stride;
    }
    const manifest_instance *instance = ekrt_find_instance(where.bundle, launch->instance);
    for (uint32_t i = 0; i < launch->tuning.count && instance; i++)
        if (instance_has_tunable(instance, launch->tuning.items[i].name))
            arguments[count++] = launch->tuning.items[i];
    return (ekrt_request){.size = sizeof(ekrt_request),
                          .instance = launch->instance,
                          .arguments = arguments,
                          .argument_count = count,
                          .variant = launch->variant};
}

ekrt_request trial_request(arena *memory, const trial *t, site where, const launch_choice *launch) {
    return make_request(memory, t, where, launch, NULL, 0);
}

ekrt_status trial_query(const trial *t, site where, const launch_choice *launch, ekrt_choice *choice,
                        uint64_t *extents) {
    arena memory = {0};
    const ekrt_request request = trial_request(&memory, t, where, launch);
    uint64_t *all = ARENA_ARRAY(&memory, uint64_t, request.argument_count);
    if (choice) *choice = (ekrt_choice){.size = sizeof *choice};
    const ekrt_status status = ekrt_query(where.device, where.bundle, &request, choice, all);
    if (extents) memcpy(extents, all, t->arguments.count * sizeof *all);
    arena_release(&memory);
    return status;
}

static ekrt_status write_pattern(ekrt_buffer *buffer, uint64_t offset, uint64_t bytes, int pattern) {
    if (bytes == 0) return EKRT_OK;
    arena memory = {0};
    const ekrt_status status =
        ekrt_buffer_write(buffer, offset, memset(arena_alloc(&memory, bytes), pattern, bytes), bytes);
    arena_release(&memory);
    return status;
}

static ekrt_status upload(const trial_argument *argument, const staged_buffer *staged, uint32_t copy) {
    if (staged->bytes == 0) return EKRT_OK;
    return ekrt_buffer_write(staged->buffer, staged->offset + copy * staged->copy_stride, argument->bytes,
                             staged->bytes);
}

static ekrt_status stage_buffer(staging *s, uint32_t index, uint64_t bytes, uint32_t copies) {
    const trial_argument *argument = s->trial->arguments.items[index];
    const uint64_t guard = argument->output ? GUARD_BYTES : 0;
    staged_buffer *staged = &s->buffers[index];
    *staged = (staged_buffer){.offset = guard + argument->offset, .bytes = bytes};
    if (!argument->streamed) copies = 1;
    if (copies > 1) staged->copy_stride = (bytes / GUARD_BYTES + 2) * GUARD_BYTES;
    const uint64_t total = staged->offset + (copies - 1) * staged->copy_stride + bytes + guard;
    ekrt_status status = ekrt_buffer_create(s->where.device, total, &staged->buffer);
    if (status != EKRT_OK || s->trial->shapes_only) return status;
    status =
        write_pattern(staged->buffer, 0, staged->offset, argument->output ? GUARD_PATTERN : TRIAL_POISON);
    if (status == EKRT_OK)
        status = write_pattern(staged->buffer, staged->offset + bytes, guard, GUARD_PATTERN);
    for (uint32_t copy = 0; copy < copies && status == EKRT_OK; copy++)
        status = upload(argument, staged, copy);
    return status;
}

ekrt_status staging_open(staging *s, const trial *t, site where, const uint64_t *extents, uint32_t copies) {
    *s = (staging){.trial = t, .where = where};
    s->buffers = ARENA_ARRAY(&s->memory, staged_buffer, t->arguments.count);
    ekrt_status status = EKRT_OK;
    for (uint32_t i = 0; i < t->arguments.count && status == EKRT_OK; i++) {
        const trial_argument *argument = t->arguments.items[i];
        /* An extent of 0 is also what a plan that states none gives. */
        const bool trimmed = extents && !argument->output && extents[i] && extents[i] < argument->size;
        if (argument->kind == EKRT_BUFFER)
            status = stage_buffer(s, i, trimmed ? extents[i] : argument->size, copies);
    }
    return status;
}

void staging_close(staging *s) {
    for (uint32_t i = 0; s->buffers && i < s->trial->arguments.count; i++)
        ekrt_buffer_destroy(s->buffers[i].buffer);
    ekrt_buffer_destroy(s->scratch);
    arena_release(&s->memory);
    *s = (staging){0};
}

ekrt_status staging_reset(staging *s, uint64_t scratch_bytes) {
    ekrt_status status = EKRT_OK;
    if (scratch_bytes != s->scratch_bytes) {
        ekrt_buffer_destroy(s->scratch);
        s->scratch = NULL;
        if (scratch_bytes)
            status = ekrt_buffer_create(s->where.device, scratch_bytes + GUARD_BYTES, &s->scratch);
        s->scratch_bytes = s->scratch ? scratch_bytes : 0;
    }
    if (status != EKRT_OK || s->trial->shapes_only) return status;
    if (s->scratch) status = write_pattern(s->scratch, 0, scratch_bytes + GUARD_BYTES, TRIAL_POISON);
    for (uint32_t i = 0; i < s->trial->arguments.count && status == EKRT_OK; i++)
        if (s->trial->arguments.items[i]->output)
            status = upload(s->trial->arguments.items[i], &s->buffers[i], 0);
    return status;
}

ekrt_status staging_prepare(staging *s, const launch_choice *launch, uint32_t copy, ekrt_call **call) {
    arena memory = {0};
    ekrt_request request = make_request(&memory, s->trial, s->where, launch, s->buffers, copy);
    request.scratch = s->scratch;
    const ekrt_status status = ekrt_prepare(s->where.device, s->where.bundle, &request, NULL, call);
    arena_release(&memory);
    return status;
}

/* `bytes` starts `from` bytes after the start of the buffer's view. */
static const char *check_guard(arena *memory, const char *name, const uint8_t *bytes, uint64_t count,
                               int64_t from, int pattern) {
    for (uint64_t i = 0; i < count; i++)
        if (bytes[i] != pattern)
            return arena_printf(memory, "a guard byte %s %s was overwritten, at offset %" PRId64,
                                from < 0 ? "before" : "after", name, from + (int64_t)i);
    return NULL;
}

static const char *fetch_output(const staged_buffer *staged, const char *name, arena *memory,
                                uint8_t **result) {
    const uint64_t end = staged->offset + staged->bytes;
    uint8_t *all = arena_alloc(memory, end + GUARD_BYTES);
    if (ekrt_buffer_read(staged->buffer, 0, all, end + GUARD_BYTES) != EKRT_OK)
        return arena_string(memory, ekrt_error());
    *result = all + staged->offset;
    const char *fault =
        check_guard(memory, name, all, staged->offset, -(int64_t)staged->offset, GUARD_PATTERN);
    return fault ? fault
                 : check_guard(memory, name, all + end, GUARD_BYTES, (int64_t)staged->bytes, GUARD_PATTERN);
}

const char *staging_fetch(staging *s, arena *memory, uint8_t ***results) {
    *results = ARENA_ARRAY(memory, uint8_t *, s->trial->arguments.count);
    if (ekrt_device_wait(s->where.device) != EKRT_OK) return arena_string(memory, ekrt_error());
    for (uint32_t i = 0; i < s->trial->arguments.count; i++) {
        const trial_argument *argument = s->trial->arguments.items[i];
        const char *fault =
            argument->output ? fetch_output(&s->buffers[i], argument->name, memory, &(*results)[i]) : NULL;
        if (fault) return fault;
    }
    if (!s->scratch) return NULL;
    uint8_t guard[GUARD_BYTES];
    if (ekrt_buffer_read(s->scratch, s->scratch_bytes, guard, sizeof guard) != EKRT_OK)
        return arena_string(memory, ekrt_error());
    return check_guard(memory, "the scratch", guard, sizeof guard, (int64_t)s->scratch_bytes, TRIAL_POISON);
}

static bool has_integer_dots(const manifest_instance *instance) {
    for (uint32_t i = 0; instance && i < instance->variant_count; i++)
        if (instance->variants[i].features & MANIFEST_INTEGER_DOT) return true;
    return false;
}

const char *results_compare(arena *memory, const trial *t, site where, const char *instance,
                            uint8_t *const *results, double *worst) {
    trial judged = *t;
    judged.in_bytes = has_integer_dots(ekrt_find_instance(where.bundle, instance));
    for (uint32_t i = 0; i < t->arguments.count; i++) {
        const trial_argument *argument = t->arguments.items[i];
        const char *fault =
            argument->output ? trial_compare(memory, &judged, argument, results[i], worst) : NULL;
        if (fault) return fault;
    }
    return NULL;
}

const char *trial_execute(arena *memory, const trial *t, site where, const launch_choice *launch,
                          ekrt_status *status, uint8_t ***results) {
    uint64_t *extents = ARENA_ARRAY(memory, uint64_t, t->arguments.count);
    ekrt_choice choice;
    staging staged = {0};
    ekrt_call *prepared = NULL;
    *status = trial_query(t, where, launch, &choice, extents);
    if (*status == EKRT_OK) *status = staging_open(&staged, t, where, extents, 1);
    if (*status == EKRT_OK) *status = staging_reset(&staged, choice.scratch_bytes);
    if (*status == EKRT_OK) *status = staging_prepare(&staged, launch, 0, &prepared);
    if (*status == EKRT_OK) *status = ekrt_launch(prepared, NULL);
    if (*status == EKRT_OK) *status = ekrt_device_wait(where.device);
    const char *fault =
        *status == EKRT_OK ? staging_fetch(&staged, memory, results) : arena_string(memory, ekrt_error());
    ekrt_call_destroy(prepared);
    staging_close(&staged);
    return fault;
}
