/* The public functions for buffers: checks the caller's input, and hands it to a back end. */
#include "runtime/backend.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { HOST_PIECE_BYTES = 4 << 20 };

typedef enum { BUFFER_PLAIN, BUFFER_CONSTANT, BUFFER_PINNED } buffer_kind;

static ekrt_status make_buffer(ekrt_device *device, buffer_kind kind, uint64_t bytes, ekrt_buffer **result) {
    if (bytes > SIZE_MAX / 2)
        return EKRT_FAIL(EKRT_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes", bytes);
    const ekrt_backend *backend = device->backend;
    ekrt_buffer *buffer = calloc(1, backend->buffer_size);
    if (!buffer) return EKRT_NO_MEMORY();
    /* Drivers refuse an empty allocation. There is no other padding than bindings need, so that memory
     * checkers see an access past the end. */
    const uint64_t capacity = ekrt_round_up(bytes ? bytes : 1, device->binding_alignment ? 4 : 1);
    *buffer = (ekrt_buffer){.device = device, .bytes = bytes, .capacity = capacity};
    const ekrt_status status =
        kind == BUFFER_PINNED ? backend->pin(buffer) : backend->allocate(buffer, kind == BUFFER_CONSTANT);
    if (!buffer->pinned) device->allocated += capacity;
    if (status == EKRT_OK)
        *result = buffer;
    else
        ekrt_buffer_destroy(buffer);
    return status;
}

ekrt_status ekrt_buffer_create(ekrt_device *device, uint64_t bytes, ekrt_buffer **buffer) {
    if (buffer) *buffer = NULL;
    if (!device || !buffer) return EKRT_NULL_ARGUMENT();
    return make_buffer(device, BUFFER_PLAIN, bytes, buffer);
}

ekrt_status ekrt_buffer_create_pinned(ekrt_device *device, uint64_t bytes, ekrt_buffer **buffer,
                                      void **address) {
    if (buffer) *buffer = NULL;
    if (!device || !buffer || !address) return EKRT_NULL_ARGUMENT();
    if (!device->backend->pin)
        return EKRT_FAIL(EKRT_UNSUPPORTED, "the %s target has no pinned memory", device->backend->target);
    EKRT_TRY(make_buffer(device, BUFFER_PINNED, bytes, buffer));
    *address = (*buffer)->pinned;
    return EKRT_OK;
}

ekrt_status ekrt_buffer_constant(ekrt_device *device, const void *contents, uint64_t bytes,
                                 ekrt_buffer **buffer) {
    ekrt_buffer *made = NULL;
    EKRT_TRY(make_buffer(device, BUFFER_CONSTANT, bytes, &made));
    const ekrt_status status = ekrt_buffer_write(made, 0, contents, bytes);
    if (status == EKRT_OK)
        *buffer = made;
    else
        ekrt_buffer_destroy(made);
    return status;
}

ekrt_status ekrt_buffer_adopt(ekrt_device *device, uint64_t handle, uint64_t bytes, ekrt_buffer **buffer) {
    if (buffer) *buffer = NULL;
    if (!device || !buffer || (!handle && bytes)) return EKRT_NULL_ARGUMENT();
    if (bytes > INT64_MAX || (!device->binding_alignment && handle + bytes < handle))
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "no buffer has %" PRIu64 " bytes", bytes);
    *buffer = calloc(1, device->backend->buffer_size);
    if (!*buffer) return EKRT_NO_MEMORY();
    **buffer =
        (ekrt_buffer){.device = device, .handle = handle, .bytes = bytes, .capacity = bytes, .adopted = true};
    return EKRT_OK;
}

static ekrt_status check_copy(const ekrt_buffer *buffer, uint64_t offset, uint64_t bytes) {
    if (offset <= buffer->bytes && bytes <= buffer->bytes - offset) return EKRT_OK;
    return EKRT_FAIL(EKRT_BAD_ARGUMENT,
                     "cannot copy %" PRIu64 " bytes at offset %" PRIu64 " of a buffer of %" PRIu64, bytes,
                     offset, buffer->bytes);
}

ekrt_status ekrt_buffer_write(ekrt_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes) {
    if (!buffer || (!from && bytes)) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(check_copy(buffer, offset, bytes));
    return bytes ? buffer->device->backend->write(buffer, offset, from, bytes)
                 : ekrt_device_wait(buffer->device);
}

ekrt_status ekrt_buffer_read(ekrt_buffer *buffer, uint64_t offset, void *to, uint64_t bytes) {
    if (!buffer || (!to && bytes)) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(check_copy(buffer, offset, bytes));
    return bytes ? buffer->device->backend->read(buffer, offset, to, bytes)
                 : ekrt_device_wait(buffer->device);
}

/* Writes to a buffer in pieces: another's bytes or, where `from` is null, `value`. */
static ekrt_status write_through_host(ekrt_buffer *to, uint64_t to_offset, ekrt_buffer *from,
                                      uint64_t from_offset, uint8_t value, uint64_t bytes) {
    if (!bytes) return EKRT_OK;
    const size_t most = bytes < HOST_PIECE_BYTES ? bytes : HOST_PIECE_BYTES;
    void *piece = malloc(most);
    if (!piece) return EKRT_NO_MEMORY();
    memset(piece, value, most);
    ekrt_status status = EKRT_OK;
    for (uint64_t done = 0; done < bytes && status == EKRT_OK; done += most) {
        const uint64_t count = bytes - done < most ? bytes - done : most;
        if (from) status = ekrt_buffer_read(from, from_offset + done, piece, count);
        if (status == EKRT_OK) status = ekrt_buffer_write(to, to_offset + done, piece, count);
    }
    free(piece);
    return status;
}

ekrt_status ekrt_buffer_copy(ekrt_buffer *to, uint64_t to_offset, ekrt_buffer *from, uint64_t from_offset,
                             uint64_t bytes) {
    if (!to || !from) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(check_copy(to, to_offset, bytes));
    EKRT_TRY(check_copy(from, from_offset, bytes));
    const ekrt_device *device = to->device;
    if (to == from && to_offset < from_offset + bytes && from_offset < to_offset + bytes)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "the two ranges of a copy overlap");
    if (bytes && device == from->device && device->backend->copy)
        return device->backend->copy(to, to_offset, from, from_offset, bytes);
    return write_through_host(to, to_offset, from, from_offset, 0, bytes);
}

ekrt_status ekrt_buffer_fill(ekrt_buffer *buffer, uint64_t offset, uint8_t value, uint64_t bytes) {
    if (!buffer) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(check_copy(buffer, offset, bytes));
    const ekrt_backend *backend = buffer->device->backend;
    const uint64_t first = ekrt_round_up(offset, 4), end = (offset + bytes) / 4 * 4;
    if (!backend->fill || first >= end) return write_through_host(buffer, offset, NULL, 0, value, bytes);
    EKRT_TRY(write_through_host(buffer, offset, NULL, 0, value, first - offset));
    EKRT_TRY(write_through_host(buffer, end, NULL, 0, value, offset + bytes - end));
    return backend->fill(buffer, first, value, end - first);
}

void ekrt_buffer_destroy(ekrt_buffer *buffer) {
    if (buffer && !buffer->adopted) {
        if (!buffer->pinned) buffer->device->allocated -= buffer->capacity;
        buffer->device->backend->release(buffer);
    }
    free(buffer);
}
