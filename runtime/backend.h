/* What a back end provides, and the objects that it shares with the rest of the runtime.
 *
 * Requests are checked before a back end sees them. The runtime allocates each object zeroed and at the size
 * that the back end asks for, so a back end's own struct starts with the shared one. Whatever a function that
 * makes an object returns, the function that releases it is called, and must accept a half-made one. */
#ifndef RUNTIME_BACKEND_H
#define RUNTIME_BACKEND_H

#include "runtime/error.h"
#include "runtime/profile.h"

/* Kernels use 32-bit offsets, to which a binding's misalignment and an access's width are added. */
#define EKRT_MAX_EXTENT ((UINT64_C(1) << 32) - 512)
/* The max_loop_trips of a device that has no such limit: small enough for plans to multiply. */
#define EKRT_ANY_LOOP_TRIPS UINT32_MAX

typedef struct ekrt_backend ekrt_backend;

struct ekrt_device {
    const ekrt_backend *backend;
    ekrt_device_info info;
    uint32_t features;       /* manifest_feature bits */
    uint32_t subgroup_sizes; /* the sum of the sizes that a variant may require */
    uint32_t max_subgroups;  /* where not 0, a workgroup must be a whole number of them, up to this */
    uint32_t max_bindings, max_push_bytes;
    /* A binding starts at a multiple of this and spans whole words. 0 where buffer handles are addresses. */
    uint32_t binding_alignment;
    bool writes_alone; /* a buffer that a kernel writes may have no other binding in it, however far away */
    bool exact_subgroups; /* it does not tell a kernel their size, so each must hold one team */
    bool needs_probe;     /* it has matrices, which are yet to be tried */
    bool pairs_threads;   /* a kernel that multiplies matrices takes two threads for each lane */
    uint32_t
        matrix_order; /* Vulkan's spec constant, which with shared products is their shape; elsewhere 0 */
    const char *without_matrices; /* why it has none, or null */
    uint64_t allocated;           /* the bytes of its buffers */
    struct ekrt_resident *residents;
    ekrt_profile profiles[PROFILE_LAYERS];
};

struct ekrt_buffer {
    ekrt_device *device;
    uint64_t handle;
    uint64_t bytes;
    uint64_t capacity; /* `bytes`, and any padding that is known to follow */
    void *pinned;      /* its address on the host, for one from ekrt_buffer_create_pinned */
    bool adopted;
};

/* What decides a kernel's machine code. */
typedef struct {
    const manifest_kernel *kernel;
    uint32_t subgroup_size; /* 0 for any */
    uint32_t lanes;
    uint32_t matrix_order;
    uint32_t specs[MANIFEST_MAX_SPECS];
} ekrt_program_key;

/* A kernel may touch `bytes` from `offset` on, and its pointer starts `start` bytes into them.
 * `buffer` is null if it touches nothing. */
typedef struct {
    const ekrt_buffer *buffer;
    uint64_t offset, bytes, start;
    bool exact; /* the binding must start at the pointer, and end with the bytes */
} ekrt_range;

/* One launch of a kernel, on a grid that is not empty. */
typedef struct {
    const manifest_launch *launch;
    ekrt_program_key key;
    const void *program;
    uint32_t grid[3], shared_bytes;
    bool concurrent; /* it need not wait for the one before it */
    uint32_t scalars[MANIFEST_MAX_PUSH_WORDS];
    ekrt_range ranges[MANIFEST_MAX_BINDINGS];
} ekrt_dispatch;

struct ekrt_call {
    ekrt_device *device;
    ekrt_dispatch *dispatches;
    uint32_t dispatch_count;
    ekrt_buffer *scratch;                      /* where the call owns it */
    ekrt_buffer *areas[MANIFEST_MAX_BINDINGS]; /* by manifest_bound's `area` */
    struct ekrt_call *parts;                   /* a list's steps, which own their memory and are not bound */
    size_t part_count;
};

struct ekrt_backend {
    const char *target;
    size_t device_size, buffer_size, program_size, call_size;

    ekrt_status (*count)(uint32_t *count);
    /* `adopt` takes the target's ekrt_*_handles. */
    ekrt_status (*open)(ekrt_device *device, const ekrt_device_options *options);
    ekrt_status (*adopt)(ekrt_device *device, const void *handles);
    ekrt_status (*wait)(ekrt_device *device);
    void (*close)(ekrt_device *device);
    /* Each may be null. `free_memory` lowers `*bytes` to what the driver says. */
    ekrt_status (*free_memory)(const ekrt_device *device, uint64_t *bytes);
    ekrt_status (*set_threads)(ekrt_device *device, uint32_t threads);

    /* Sets the handle to `capacity` bytes. `constant` ones are written once and then only read by kernels. */
    ekrt_status (*allocate)(ekrt_buffer *buffer, bool constant);
    ekrt_status (*write)(ekrt_buffer *buffer, uint64_t offset, const void *from, uint64_t bytes);
    ekrt_status (*read)(ekrt_buffer *buffer, uint64_t offset, void *to, uint64_t bytes);
    void (*release)(ekrt_buffer *buffer);
    /* As `allocate`, and sets `pinned`. Null where the target has no such memory. */
    ekrt_status (*pin)(ekrt_buffer *buffer);
    /* Where these are null, `read` and `write` do the work. A fill covers whole words. */
    ekrt_status (*copy)(ekrt_buffer *to, uint64_t to_offset, ekrt_buffer *from, uint64_t from_offset,
                        uint64_t bytes);
    ekrt_status (*fill)(ekrt_buffer *buffer, uint64_t offset, uint8_t value, uint64_t bytes);

    /* The device keeps a program for as long as its bundle is open. Null where `bind` does that work. */
    ekrt_status (*compile)(ekrt_device *device, const ekrt_program_key *key, void *program);
    void (*discard)(ekrt_device *device, void *program);
    bool compiles_in_parallel; /* several threads may compile for one device at once */

    /* Does all that `launch` would otherwise have to allocate or wait for. */
    ekrt_status (*bind)(ekrt_call *call);
    ekrt_status (*record)(ekrt_call *call); /* may be null */
    ekrt_status (*launch)(ekrt_call *call, void *stream);
    /* As ekrt_time, after one run that is not timed. */
    ekrt_status (*time)(ekrt_call *const *calls, size_t call_count, double *microseconds, size_t samples);
    void (*unbind)(ekrt_call *call);
};

extern const ekrt_backend ekrt_c_backend, ekrt_cuda_backend, ekrt_hip_backend, ekrt_metal_backend,
    ekrt_vulkan_backend, ekrt_wgsl_backend;

ekrt_status ekrt_find_backend(const char *target, const ekrt_backend **backend);
/* As ekrt_device_open, for a back end that libekrt need not list. */
ekrt_status ekrt_backend_open(const ekrt_backend *backend, const ekrt_device_options *options,
                              ekrt_device **device);

/* A buffer that holds a copy of the bytes, for kernels to read. */
ekrt_status ekrt_buffer_constant(ekrt_device *device, const void *contents, uint64_t bytes,
                                 ekrt_buffer **buffer);

/* Where bindings are aligned: the binding that covers a range of a buffer, with the same pointer. */
ekrt_range ekrt_range_cover(const ekrt_range *range);
/* The push block that goes with those bindings. */
void ekrt_fill_push(const ekrt_dispatch *dispatch, uint32_t words[MANIFEST_MAX_PUSH_WORDS]);

/* The kernel's pointer, where handles are addresses. */
static inline uint64_t ekrt_range_address(const ekrt_range *range) {
    return range->buffer ? range->buffer->handle + range->offset + range->start : 0;
}

/* The pointer that a handle holds. */
static inline void *ekrt_pointer(uint64_t handle) {
    return (void *)(uintptr_t)handle; /* NOLINT(performance-no-int-to-ptr): handles are integers in the API */
}

static inline uint64_t ekrt_round_up(uint64_t value, uint64_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

#endif
