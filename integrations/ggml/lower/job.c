/* Builds jobs, and owns the temporary memory and the tables that they use. */
#include "lowering.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEMPORARY_ALIGNMENT = 256 };

struct lowering_table {
    struct lowering_table *next;
    uint32_t entries[];
};

void lowering_release(lowering *l) {
    while (l->tables) {
        struct lowering_table *next = l->tables->next;
        free(l->tables);
        l->tables = next;
    }
    free(l->jobs);
    l->jobs = NULL;
    l->job_count = l->job_room = 0;
}

bool refuse(lowering *l, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(l->error, sizeof l->error, format, arguments);
    va_end(arguments);
    return false;
}

static bool refuse_for_memory(lowering *l) {
    l->out_of_memory = true;
    return refuse(l, "the host is out of memory");
}

view temporary(lowering *l, int type, const int64_t ne[TENSOR_AXES]) {
    const view v =
        view_reshaped((view){.kind = VIEW_OF_TEMPORARY, .offset = l->temporary_used, .type = type}, ne);
    l->temporary_used +=
        (view_span(&v) + TEMPORARY_ALIGNMENT - 1) / TEMPORARY_ALIGNMENT * TEMPORARY_ALIGNMENT;
    if (l->temporary_used > l->temporary_bytes) l->temporary_bytes = l->temporary_used;
    return v;
}

void *table(lowering *l, int64_t count, view *place) {
    struct lowering_table *made = calloc(1, sizeof *made + (size_t)count * sizeof made->entries[0]);
    if (!made) {
        refuse_for_memory(l);
        return NULL;
    }
    made->next = l->tables;
    l->tables = made;
    *place = view_reshaped((view){.kind = VIEW_OF_TABLE, .table = made->entries, .type = TYPE_I32},
                           (int64_t[]){count, 1, 1, 1});
    return made->entries;
}

/* ---- Constants */

void job_constant_text(job *j, const char *name, const char *value) {
    job_constant *constant = &j->constants[j->constant_count++];
    *constant = (job_constant){.name = name};
    snprintf(constant->value, sizeof constant->value, "%s", value);
}

void job_constant_int(job *j, const char *name, int64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    job_constant_text(j, name, digits);
}

void job_tile(job *j, const char *name, int64_t tile, int64_t need) {
    job_constant_int(j, name, tile);
    j->constants[j->constant_count - 1].kind = CONSTANT_TILE;
    j->constants[j->constant_count - 1].need = need;
}

void job_fast(job *j) {
    job_constant_text(j, "precision", "fast");
    j->constants[j->constant_count - 1].kind = CONSTANT_WISH;
}

bool job_format(lowering *l, job *j, const char *name, const view *v, const char *alias,
                format_traits *traits) {
    const char *format = alias ? alias : type_name(v->type);
    format_traits found = {.span = type_values(v->type), .has_encoder = true};
    if (v->type == TYPE_UNFIT) return refuse(l, "there is no kernel for %s", format);
    if (l->find_format && !l->find_format(l->context, format, v->type, &found))
        return refuse(l, "there is no format for the type %s", type_name(v->type));
    if (v->ne[0] % found.span != 0)
        return refuse(l, "rows of %s must be multiples of %" PRId64 " values", format, found.span);
    if (!view_has_dense_rows(v)) return refuse(l, "the rows of %s must be contiguous", format);
    job_constant_text(j, name, format);
    j->constants[j->constant_count - 1].kind =
        alias || v->type >= TYPE_STAND_IN ? CONSTANT_EXACT : CONSTANT_FORMAT;
    j->constants[j->constant_count - 1].type = v->type;
    if (traits) *traits = found;
    return true;
}

/* ---- Arguments */

void job_int(job *j, const char *name, int64_t value) {
    j->scalars[j->scalar_count++] = ekrt_int(name, value);
}

void job_float(job *j, const char *name, float value) {
    j->scalars[j->scalar_count++] = ekrt_float(name, value);
}

void job_stride(job *j, const char *name, const view *v, int axis) {
    job_int(j, name, v->ne[axis] == 1 ? 0 : (int64_t)v->nb[axis]);
}

void job_strides(job *j, const char *const names[3], const view *v) {
    for (int axis = 1; axis < TENSOR_AXES && v->kind != VIEW_ABSENT; axis++)
        job_stride(j, names[axis - 1], v, axis);
}

void job_counts(job *j, const view *v) {
    static const char *const names[] = {"row_length", "n_rows", "n_planes", "n_batch"};
    for (int axis = 0; axis < TENSOR_AXES; axis++)
        job_int(j, names[axis], v->ne[axis]);
}

void job_reads(job *j, const char *name, const view *v) {
    if (v->kind != VIEW_ABSENT) j->operands[j->operand_count++] = (job_operand){name, *v, false};
}

void job_writes(job *j, const char *name, const view *v) {
    j->operands[j->operand_count++] = (job_operand){name, *v, true};
}

/* Moves all the bytes that a view spans to temporary memory, so that its strides still hold. */
static bool move_aside(lowering *l, view *v) {
    const uint64_t span = view_span(v), unit = type_bytes(v->type) % 4 ? 2 : 4;
    if (span % unit) return refuse(l, "a tensor of %s shares memory with its result", type_name(v->type));
    const int64_t ne[TENSOR_AXES] = {(int64_t)(span / unit), 1, 1, 1};
    view from = *v;
    from.type = unit == 4 ? TYPE_F32 : TYPE_F16;
    from = view_reshaped(from, ne);
    const view to = temporary(l, from.type, ne);
    v->kind = to.kind;
    v->offset = to.offset;
    return copy_view(l, &to, &from);
}

bool job_submit(lowering *l, job *j) {
    for (job_operand *input = j->operands; input < j->operands + j->operand_count; input++) {
        const view *v = &input->place;
        if (view_span(v) > l->most_bytes)
            return refuse(l,
                          "%s has %" PRIu64 " bytes, and cannot be split to the device's limit of %" PRIu64,
                          input->name, view_span(v), l->most_bytes);
        for (const job_operand *output = j->operands; output < j->operands + j->operand_count; output++)
            if (output->written && !input->written && views_overlap(v, &output->place) &&
                !move_aside(l, &input->place))
                return false;
    }
    if (l->job_count == l->job_room) {
        job *grown = realloc(l->jobs, (2 * l->job_room + 1) * sizeof *grown);
        if (!grown) return refuse_for_memory(l);
        l->jobs = grown;
        l->job_room = 2 * l->job_room + 1;
    }
    l->jobs[l->job_count++] = *j;
    return true;
}
