/* ggml's buffers: a device's own memory, pinned memory on the host, and on `c` the caller's memory. */
#include "integrations/ggml/backend/backend.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 256, RING_BYTES = 4 << 20, SMALL_WRITE_BYTES = RING_BYTES / 8 };

/* Vulkan and Metal may refuse an allocation of 2 GiB. */
#define LARGEST_PORTABLE_BUFFER ((size_t)2047 << 20)

struct backend_buffer {
    backend_device *device;
    ekrt_buffer *memory;
    char *base; /* the host's address, or else one that is made up */
    size_t size;
    backend_buffer *next_pinned;
};

/* Made-up addresses lie above any process's own, and are never used twice. So an address names its memory,
 * and a buffer that takes the place of a freed one cannot be mistaken for it. */
static char *made_up_address(size_t size) {
    static atomic_uintptr_t next = UINTPTR_MAX / 4 + 1;
    return (char *)atomic_fetch_add(&next, (size / ALIGNMENT + 2) *
                                               ALIGNMENT); /* NOLINT(performance-no-int-to-ptr) */
}

static uint64_t offset_of(const backend_buffer *b, const tensor *t) {
    return (uintptr_t)t->data - (uintptr_t)b->base;
}

static ggml_buffer *buffer_of(const tensor *t) {
    return t->view_src ? t->view_src->buffer : t->buffer;
}

bool buffer_locate(const backend_device *d, const tensor *t, ekrt_buffer **buffer, uint64_t *offset) {
    ggml_buffer *owner = buffer_of(t);
    if (d->is_host) {
        *buffer = d->all_memory;
        *offset = (uintptr_t)t->data - LOWEST_ADDRESS;
        return t->data && (!owner || ggml_backend_buffer_is_host(owner));
    }
    if (!t->data || !owner || owner->type != &d->buffer_type) return false;
    *buffer = ((backend_buffer *)owner->context)->memory;
    *offset = offset_of(owner->context, t);
    return true;
}

/* ---- What all kinds share */

static void release(ggml_buffer *buffer) {
    backend_buffer *b = buffer->context;
    backend_device *d = b->device;
    device_lock(d);
    if (buffer->type == &d->buffer_type) kept_clear(d);
    for (backend_buffer **link = &d->pinned; *link; link = &(*link)->next_pinned) {
        if (*link != b) continue;
        *link = b->next_pinned;
        break;
    }
    ekrt_buffer_destroy(b->memory);
    device_unlock(d);
    free(b);
}

static void *base(ggml_buffer *buffer) {
    return ((backend_buffer *)buffer->context)->base;
}

/* ---- Memory on the host */

static void host_fill(ggml_buffer *buffer, tensor *t, uint8_t value, size_t offset, size_t size) {
    (void)buffer;
    memset((char *)t->data + offset, value, size);
}

static void host_write(ggml_buffer *buffer, tensor *t, const void *from, size_t offset, size_t size) {
    (void)buffer;
    memcpy((char *)t->data + offset, from, size);
}

static void host_read(ggml_buffer *buffer, const tensor *t, void *to, size_t offset, size_t size) {
    (void)buffer;
    memcpy(to, (const char *)t->data + offset, size);
}

static void host_clear(ggml_buffer *buffer, uint8_t value) {
    memset(base(buffer), value, buffer->size);
}

static const ggml_buffer_functions host_functions = {.release = release,
                                                     .base = base,
                                                     .fill_tensor = host_fill,
                                                     .write_tensor = host_write,
                                                     .read_tensor = host_read,
                                                     .clear = host_clear};

/* ---- Memory on a device */

static void fill_range(const backend_buffer *b, uint64_t offset, uint8_t value, size_t size) {
    if (device_lock(b->device)) device_check(b->device, ekrt_buffer_fill(b->memory, offset, value, size));
    device_unlock(b->device);
}

static void device_fill(ggml_buffer *buffer, tensor *t, uint8_t value, size_t offset, size_t size) {
    const backend_buffer *b = buffer->context;
    if (!has_stand_in(t)) {
        fill_range(b, offset_of(b, t) + offset, value, size);
        return;
    }
    void *filled = malloc(size);
    if (device_lock(b->device) && device_check(b->device, filled ? EKRT_OK : EKRT_OUT_OF_MEMORY))
        stand_in_convert(b->device, t, memset(filled, value, size), offset, size, true);
    device_unlock(b->device);
    free(filled);
}

static void device_clear(ggml_buffer *buffer, uint8_t value) {
    fill_range(buffer->context, 0, value, buffer->size);
}

/* A token's inputs are small. They pass through pinned memory, so that the host need not wait for each. */
static ekrt_status queue_write(backend_device *d, ekrt_buffer *to, uint64_t offset, const void *from,
                               size_t size) {
    void *address = NULL;
    if (size <= SMALL_WRITE_BYTES && !d->ring.buffer &&
        ekrt_buffer_create_pinned(d->runtime, RING_BYTES, &d->ring.buffer, &address) == EKRT_OK)
        d->ring.address = address;
    if (size > SMALL_WRITE_BYTES || !d->ring.buffer) return ekrt_buffer_write(to, offset, from, size);
    if (d->ring.used + size > RING_BYTES && !device_wait(d)) return EKRT_DEVICE_ERROR;
    const size_t at = d->ring.used;
    d->ring.used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    memcpy(d->ring.address + at, from, size);
    return ekrt_buffer_copy(to, offset, d->ring.buffer, at, size);
}

static void device_write(ggml_buffer *buffer, tensor *t, const void *from, size_t offset, size_t size) {
    const backend_buffer *b = buffer->context;
    if (device_lock(b->device)) {
        stand_ins_count_write(b->device, t, offset);
        if (has_stand_in(t))
            stand_in_convert(b->device, t, (void *)from, offset, size, true);
        else
            device_check(b->device, queue_write(b->device, b->memory, offset_of(b, t) + offset, from, size));
    }
    device_unlock(b->device);
}

static bool read_range(backend_device *d, ekrt_buffer *from, uint64_t offset, void *to, size_t size) {
    for (const backend_buffer *pinned = d->pinned; pinned; pinned = pinned->next_pinned) {
        const uintptr_t at = (uintptr_t)to - (uintptr_t)pinned->base;
        if (at < pinned->size && size <= pinned->size - at)
            return device_check(d, ekrt_buffer_copy(pinned->memory, at, from, offset, size)) &&
                   device_wait(d);
    }
    return device_check(d, ekrt_buffer_read(from, offset, to, size));
}

/* ggml takes no status here, so what a failed device gives is NaN. */
static void device_read(ggml_buffer *buffer, const tensor *t, void *to, size_t offset, size_t size) {
    const backend_buffer *b = buffer->context;
    if (!device_lock(b->device) ||
        !(has_stand_in(t) ? stand_in_convert(b->device, t, to, offset, size, false)
                          : read_range(b->device, b->memory, offset_of(b, t) + offset, to, size)))
        memset(to, 0xff, size);
    device_unlock(b->device);
}

/* ggml takes other copies through the host. */
static bool device_copy(ggml_buffer *buffer, const tensor *from, tensor *to) {
    const backend_buffer *b = buffer->context;
    ekrt_buffer *source = NULL;
    uint64_t offset = 0;
    const view v = view_of(from), w = view_of(to);
    if (!buffer_locate(b->device, from, &source, &offset) || v.type != w.type || v.type == TYPE_UNFIT)
        return false;
    if (device_lock(b->device))
        device_check(b->device, ekrt_buffer_copy(b->memory, offset_of(b, to) + w.offset, source,
                                                 offset + v.offset, view_span(&v)));
    device_unlock(b->device);
    return true;
}

static const ggml_buffer_functions device_functions = {.release = release,
                                                       .base = base,
                                                       .fill_tensor = device_fill,
                                                       .write_tensor = device_write,
                                                       .read_tensor = device_read,
                                                       .copy_tensor = device_copy,
                                                       .clear = device_clear};

/* ---- Buffer types */

static const char *buffer_type_name(ggml_buffer_type *type) {
    const backend_device *d = type->context;
    return type == &d->pinned_type ? d->pinned_name : d->name;
}

static size_t type_alignment(ggml_buffer_type *type) {
    (void)type;
    return ALIGNMENT;
}

static size_t type_largest(ggml_buffer_type *type) {
    const backend_device *d = type->context;
    return d->is_cpu || strcmp(d->target, "cuda") == 0 || strcmp(d->target, "hip") == 0
               ? SIZE_MAX
               : LARGEST_PORTABLE_BUFFER;
}

static bool type_is_host(ggml_buffer_type *type) {
    const backend_device *d = type->context;
    return d->is_host || type == &d->pinned_type;
}

bool buffer_is_a_devices(const ggml_buffer *buffer) {
    return buffer->type->name == buffer_type_name && !buffer->type->is_host(buffer->type);
}

static ggml_buffer *allocate(ggml_buffer_type *type, size_t size) {
    backend_device *d = type->context;
    backend_buffer *b = calloc(1, sizeof *b);
    if (!b) return NULL;
    *b = (backend_buffer){.device = d, .size = size};
    void *address = NULL;
    const bool on_host = type_is_host(type), works = device_lock(d);
    ekrt_status status = EKRT_DEVICE_ERROR;
    if (works)
        status = on_host ? ekrt_buffer_create_pinned(d->runtime, size, &b->memory, &address)
                         : ekrt_buffer_create(d->runtime, size, &b->memory);
    if (status == EKRT_OK) b->base = on_host ? address : made_up_address(size);
    if (b->base && type == &d->pinned_type) {
        b->next_pinned = d->pinned;
        d->pinned = b;
    }
    device_unlock(d);
    if (b->base) return ggml_backend_buffer_init(type, on_host ? host_functions : device_functions, b, size);
    free(b);
    /* Pinned memory is scarce, and only makes copies faster. */
    if (type == &d->pinned_type)
        return ggml_backend_cpu_buffer_type()->allocate(ggml_backend_cpu_buffer_type(), size);
    if (status == EKRT_OUT_OF_MEMORY)
        tell_user("%s is out of memory for a buffer of %zu MiB: %s", d->name, size >> 20, ekrt_error());
    else
        tell_user("%s cannot allocate %zu MiB: %s", d->name, size >> 20, works ? ekrt_error() : d->failure);
    return NULL;
}

ggml_buffer *buffer_wrap_host_memory(ggml_device *face, void *memory, size_t size, size_t largest_tensor) {
    (void)largest_tensor;
    backend_device *d = face->context;
    backend_buffer *b = malloc(sizeof *b);
    if (!b) return NULL;
    *b = (backend_buffer){.device = d, .base = memory, .size = size};
    return ggml_backend_buffer_init(&d->buffer_type, host_functions, b, size);
}

void buffer_types_start(backend_device *d) {
    snprintf(d->pinned_name, sizeof d->pinned_name, "%s_Host", d->name);
    d->buffer_type = d->pinned_type = (ggml_buffer_type){.name = buffer_type_name,
                                                         .allocate = allocate,
                                                         .alignment = type_alignment,
                                                         .largest = type_largest,
                                                         .is_host = type_is_host,
                                                         .device = &d->face,
                                                         .context = d};
}
