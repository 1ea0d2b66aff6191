/* What a job needs before it can run: an instance, and its tables on the device. */
#include "lowering.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void job_settings(const job *j, const char *prefix, char *text, size_t capacity) {
    for (const job_constant *c = j->constants; c < j->constants + j->constant_count; c++)
        snprintf(text + strlen(text), capacity - strlen(text), "%s%s=%s", prefix, c->name, c->value);
}

bool refuse_missing_instance(lowering *l, const job *j) {
    job needed = {0};
    for (const job_constant *c = j->constants; c < j->constants + j->constant_count; c++)
        if (c->kind == CONSTANT_EXACT || c->kind == CONSTANT_FORMAT)
            needed.constants[needed.constant_count++] = *c;
    char options[JOB_SETTINGS_BYTES] = "";
    job_settings(&needed, " --set ", options, sizeof options);
    return refuse(l, "the bundle has no instance for --op %s%s", j->operator_name, options);
}

static const char *constant_of(const ekrt_bundle *bundle, size_t instance, const char *name) {
    const char *value = ekrt_bundle_constant(bundle, instance, name);
    if (value && strcmp(name, "v_head_dim") == 0 && strcmp(value, "0") == 0)
        value = ekrt_bundle_constant(bundle, instance, "head_dim");
    return value ? value : "";
}

/* A format stands for the type of its name. One of the user's also stands for the type of its number, which
 * forks of ggml give to different types. */
static bool stands_for(lowering *l, const ekrt_bundle *bundle, const char *name, int type) {
    ekrt_format_info format = {.size = sizeof format};
    if (ekrt_bundle_format(bundle, name, &format) != EKRT_OK) return false;
    const bool named = strcmp(name, type_name(type)) == 0;
    if (!named && format.ggml_type != type) return false;
    if (!named && format.built_in)
        return refuse(l, "type %d is %s in this ggml, and not %s", type, type_name(type), name);
    return (format.bytes == type_bytes(type) && format.values == type_values(type)) ||
           refuse(l, "the bundle's %s has %u values in %u bytes, but ggml's %s has %" PRId64 " in %zu", name,
                  format.values, format.bytes, type_name(type), type_values(type), type_bytes(type));
}

/* Fewer decodes of the same bytes come first, and then less padding. */
int64_t instance_cost(lowering *l, const job *j, const ekrt_bundle *bundle, size_t instance) {
    if (strcmp(ekrt_bundle_operator(bundle, instance), j->operator_name) != 0) return -1;
    const job_constant *end = j->constants + j->constant_count;
    int64_t cost = 0;
    for (const job_constant *c = j->constants; c < end; c++) {
        const char *value = constant_of(bundle, instance, c->name);
        const int64_t tile = c->kind == CONSTANT_TILE ? strtol(value, NULL, 10) : 0;
        if (c->kind == CONSTANT_EXACT && strcmp(value, c->value) != 0) return -1;
        if (tile > 0) cost += l->cautious ? tile : (c->need + tile - 1) / tile * 256 + tile;
    }
    for (const job_constant *c = j->constants; c < end; c++)
        if (c->kind == CONSTANT_FORMAT &&
            !stands_for(l, bundle, constant_of(bundle, instance, c->name), c->type))
            return -1;
    return cost;
}

/* ---- Tables */

struct kept_table {
    kept_table *next;
    ekrt_buffer *buffer;
    uint64_t bytes;
    char contents[];
};

ekrt_status keep_table(kept_table **tables, ekrt_device *device, const view *v, ekrt_buffer **buffer) {
    const uint64_t bytes = view_span(v);
    for (const kept_table *kept = *tables; kept; kept = kept->next) {
        *buffer = kept->buffer;
        if (kept->bytes == bytes && memcmp(kept->contents, v->table, bytes) == 0) return EKRT_OK;
    }
    kept_table *made = malloc(sizeof *made + bytes);
    if (!made) return EKRT_OUT_OF_MEMORY;
    ekrt_status status = ekrt_buffer_create(device, bytes, buffer);
    if (status == EKRT_OK) status = ekrt_buffer_write(*buffer, 0, v->table, bytes);
    if (status != EKRT_OK) {
        ekrt_buffer_destroy(*buffer);
        free(made);
        return status;
    }
    *made = (kept_table){*tables, *buffer, bytes};
    memcpy(made->contents, v->table, bytes);
    *tables = made;
    return EKRT_OK;
}

void release_tables(kept_table **tables) {
    while (*tables) {
        kept_table *next = (*tables)->next;
        ekrt_buffer_destroy((*tables)->buffer);
        free(*tables);
        *tables = next;
    }
}
