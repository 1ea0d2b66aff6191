/* libekrt: loads a bundle that `ekgen emit` wrote and runs its operators. docs/runtime.md is its manual.
 *
 * Functions return a status and never print or exit. A struct that starts with `size` may grow in later
 * releases: zero it and set `size` to its sizeof. A device and everything made from it is for one thread
 * at a time; a bundle is immutable and may be shared. */
#ifndef EKRT_H
#define EKRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && defined(EKRT_EXPORTS)
#define EKRT_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define EKRT_API __attribute__((visibility("default")))
#else
#define EKRT_API
#endif

typedef enum {
    EKRT_OK,
    EKRT_BAD_ARGUMENT, /* the call is wrong on any device */
    EKRT_UNSUPPORTED,  /* a requirement of the operator, or a limit of the device, refuses it */
    EKRT_UNAVAILABLE,  /* no such driver, compiler or device */
    EKRT_BAD_BUNDLE,
    EKRT_OUT_OF_MEMORY,
    EKRT_DEVICE_ERROR,
    EKRT_BAD_PROFILE
} ekrt_status;

/* Why this thread's last failed call failed. */
EKRT_API const char *ekrt_error(void);

/* ---- Devices. A target is "c", "vulkan", "cuda", "wgsl", or the experimental "hip" or "metal". */

typedef struct ekrt_device ekrt_device;

typedef struct {
    size_t size;
    char name[256];
    char driver[256];
    uint32_t vendor_id;
    bool software;          /* a GPU API that runs on the CPU */
    bool validation;        /* a validation or tracing layer is active */
    uint32_t subgroup_size; /* the width that teams can count on by default; 0 where there is none */
    uint64_t compute_units, max_lanes, max_shared_bytes, max_groups[3], max_loop_trips;
    uint64_t max_binding_bytes, memory_bytes, cache_bytes;
    char architecture[32]; /* what profiles match, with the vendor and the name */
    uint32_t alignment;    /* views that start at a multiple of this are the fastest */
    bool unified_memory;   /* the device and the host share their memory */
    bool profile_measured;
    char profile[64], profile_reason[512]; /* the device profile that was chosen, and why */
    bool matrices;                         /* the precision `fast` has matrix instructions */
    bool warpgroups;                       /* kernels may use the instructions of sm_90a */
    bool shared_products; /* its matrix instructions take their operands from shared memory */
} ekrt_device_info;

typedef struct {
    size_t size;
    uint32_t index;   /* among the target's devices, the most capable first */
    uint32_t threads; /* for "c"; 0 means one for each processor */
    /* For "vulkan": turns the validation layers on, and receives their warnings and errors. */
    void (*on_validation)(void *context, const char *message);
    void *context;
    /* A device profile's file, a directory of them, or a built-in one's name (docs/tuning.md). Null leaves it
     * to $EKGEN_PROFILE and the user's directory; "" takes none of the user's. */
    const char *profile;
} ekrt_device_options;

/* The caller's CUDA context and stream. */
typedef struct {
    size_t size;
    void *context;       /* CUcontext; null means the current one */
    void *stream;        /* CUstream */
    const char *profile; /* as in ekrt_device_options */
} ekrt_cuda_handles;

/* The caller's current HIP device, and a stream of it. */
typedef struct {
    size_t size;
    void *stream;        /* hipStream_t */
    const char *profile; /* as in ekrt_device_options */
} ekrt_hip_handles;

/* The caller's Vulkan device. */
typedef struct {
    size_t size;
    void *instance, *physical_device, *device; /* VkInstance, VkPhysicalDevice, VkDevice */
    void *queue;                               /* VkQueue; may be null if launches only record */
    uint32_t queue_family;
    uint32_t api_version; /* the one the instance was created for */
    /* The VkDeviceCreateInfo that `device` was made from, which says what is enabled; null means core only.
     */
    const void *create_info;
    const char *profile; /* as in ekrt_device_options */
} ekrt_vulkan_handles;

EKRT_API ekrt_status ekrt_device_count(const char *target, uint32_t *count);
/* `options` may be null. */
EKRT_API ekrt_status ekrt_device_open(const char *target, const ekrt_device_options *options,
                                      ekrt_device **device);
EKRT_API ekrt_status ekrt_device_adopt_cuda(const ekrt_cuda_handles *handles, ekrt_device **device);
EKRT_API ekrt_status ekrt_device_adopt_hip(const ekrt_hip_handles *handles, ekrt_device **device);
EKRT_API ekrt_status ekrt_device_adopt_vulkan(const ekrt_vulkan_handles *handles, ekrt_device **device);
EKRT_API ekrt_status ekrt_device_describe(const ekrt_device *device, ekrt_device_info *info);
/* Waits for everything launched on the device's own stream or queue. */
EKRT_API ekrt_status ekrt_device_wait(ekrt_device *device);
/* The bytes that could still be allocated, as far as the driver says. */
EKRT_API ekrt_status ekrt_device_free_memory(const ekrt_device *device, uint64_t *bytes);
/* For "c": changes the number of threads. Prepare calls again, because plans share their work out by it. */
EKRT_API ekrt_status ekrt_device_set_threads(ekrt_device *device, uint32_t threads);
/* Destroy the device's calls and buffers first. Adopted handles stay the caller's. */
EKRT_API void ekrt_device_close(ekrt_device *device);

/* ---- Buffers */

typedef struct ekrt_buffer ekrt_buffer;

EKRT_API ekrt_status ekrt_buffer_create(ekrt_device *device, uint64_t bytes, ekrt_buffer **buffer);
/* The caller's memory: a host address, a CUdeviceptr, a VkBuffer or an id<MTLBuffer>. */
EKRT_API ekrt_status ekrt_buffer_adopt(ekrt_device *device, uint64_t handle, uint64_t bytes,
                                       ekrt_buffer **buffer);
/* Host memory at `*address` that the device copies to and from in the background. */
EKRT_API ekrt_status ekrt_buffer_create_pinned(ekrt_device *device, uint64_t bytes, ekrt_buffer **buffer,
                                               void **address);
/* These two are queued like launches on the device's own stream. The ranges of a copy must not overlap. */
EKRT_API ekrt_status ekrt_buffer_copy(ekrt_buffer *to, uint64_t to_offset, ekrt_buffer *from,
                                      uint64_t from_offset, uint64_t bytes);
EKRT_API ekrt_status ekrt_buffer_fill(ekrt_buffer *buffer, uint64_t offset, uint8_t value, uint64_t bytes);
/* These two wait for earlier launches and for the copy. */
EKRT_API ekrt_status ekrt_buffer_write(ekrt_buffer *buffer, uint64_t offset, const void *from,
                                       uint64_t bytes);
EKRT_API ekrt_status ekrt_buffer_read(ekrt_buffer *buffer, uint64_t offset, void *to, uint64_t bytes);
EKRT_API void ekrt_buffer_destroy(ekrt_buffer *buffer);

/* ---- Bundles */

typedef struct ekrt_bundle ekrt_bundle;

/* `directory` holds manifest.json. */
EKRT_API ekrt_status ekrt_bundle_open(const char *directory, ekrt_bundle **bundle);

/* `ekgen emit --embed NAME.c` defines NAME as an array of these, which ends with a null name. */
typedef struct ekrt_embedded_file {
    const char *name, *bytes;
    size_t size;
} ekrt_embedded_file;

/* The files must outlast the bundle. */
EKRT_API ekrt_status ekrt_bundle_open_embedded(const ekrt_embedded_file *files, ekrt_bundle **bundle);
EKRT_API const char *ekrt_bundle_target(const ekrt_bundle *bundle);
/* The name of instance `index`, or null past the last. */
EKRT_API const char *ekrt_bundle_instance(const ekrt_bundle *bundle, size_t index);
/* Its operator, and the value of one of its constants. Each is null where there is no such thing. */
EKRT_API const char *ekrt_bundle_operator(const ekrt_bundle *bundle, size_t index);
EKRT_API const char *ekrt_bundle_constant(const ekrt_bundle *bundle, size_t index, const char *name);

typedef struct {
    size_t size;
    uint32_t values, stored, bytes; /* of a block: its natural values, its stored ones and its size */
    int32_t ggml_type;              /* -1 where there is none */
    bool built_in;
} ekrt_format_info;

EKRT_API ekrt_status ekrt_bundle_format(const ekrt_bundle *bundle, const char *name, ekrt_format_info *info);

typedef enum { EKRT_INT, EKRT_FLOAT, EKRT_BUFFER, EKRT_TUNING } ekrt_argument_kind;

typedef struct {
    size_t size;
    const char *name; /* owned by the bundle, like `element` */
    ekrt_argument_kind kind;
    bool optional;
    /* Buffers only. */
    bool read, written;
    uint32_t alignment;
    const char *element; /* "f32", "u32", "i32", "u16", "i16", "u8", "i8" or "bytes" */
} ekrt_argument_info;

/* How many arguments instance `index` has, and the one at `position`, in its operator's order. */
EKRT_API size_t ekrt_bundle_argument_count(const ekrt_bundle *bundle, size_t index);
EKRT_API ekrt_status ekrt_bundle_argument(const ekrt_bundle *bundle, size_t index, size_t position,
                                          ekrt_argument_info *info);

/* Destroy the bundle's calls first. */
EKRT_API void ekrt_bundle_close(ekrt_bundle *bundle);

/* ---- Calls */

typedef struct {
    const char *name;
    ekrt_argument_kind kind;
    float real;
    int64_t integer;
    ekrt_buffer *buffer; /* the operator sees it from `offset` on; ekrt_query accepts null */
    uint64_t offset;
} ekrt_argument;

static inline ekrt_argument ekrt_int(const char *name, int64_t value) {
    const ekrt_argument argument = {name, EKRT_INT, 0, value, NULL, 0};
    return argument;
}

static inline ekrt_argument ekrt_float(const char *name, float value) {
    const ekrt_argument argument = {name, EKRT_FLOAT, value, 0, NULL, 0};
    return argument;
}

static inline ekrt_argument ekrt_view(const char *name, ekrt_buffer *buffer, uint64_t offset) {
    const ekrt_argument argument = {name, EKRT_BUFFER, 0, 0, buffer, offset};
    return argument;
}

/* Overrides one of the plan's tunable values; the device's profile then tunes nothing in the request. The
 * keys are not a stable interface. */
static inline ekrt_argument ekrt_tuning(const char *key, int64_t value) {
    const ekrt_argument argument = {key, EKRT_TUNING, 0, value, NULL, 0};
    return argument;
}

/* Capability-aware takes the first variant that the device can run; locked takes the first, full stop. */
typedef enum { EKRT_CAPABILITY_AWARE, EKRT_LOCKED } ekrt_policy;
/* What happens when the device cannot run the variant that was named or locked. */
typedef enum { EKRT_ON_MISMATCH_ERROR, EKRT_ON_MISMATCH_REMAP } ekrt_on_mismatch;

typedef struct {
    size_t size;
    const char *instance;
    const ekrt_argument *arguments;
    size_t argument_count;
    const char *variant; /* null leaves the choice to the policy */
    ekrt_policy policy;
    ekrt_on_mismatch on_mismatch;
    ekrt_buffer *scratch; /* null lets the call allocate its own */
    uint64_t scratch_offset;
} ekrt_request;

typedef struct {
    size_t size;
    const char *variant; /* owned by the bundle */
    char reason[256];    /* why earlier variants were passed over; empty if none was */
    uint64_t scratch_bytes;
    uint32_t launches;
    bool tuned;           /* it runs as the device's profile says */
    const char *instance; /* the one requested, or one with other options that the profile prefers */
} ekrt_choice;

typedef struct ekrt_call ekrt_call;

/* Whether the device can run the request, and how. Allocates nothing on the device and compiles nothing.
 * `choice` may be null; `extents`, unless null, receives the bytes needed of each of the request's arguments.
 */
EKRT_API ekrt_status ekrt_query(const ekrt_device *device, const ekrt_bundle *bundle,
                                const ekrt_request *request, ekrt_choice *choice, uint64_t *extents);
/* Checks the request and binds it. May allocate and compile; the device keeps what it compiled. */
EKRT_API ekrt_status ekrt_prepare(ekrt_device *device, const ekrt_bundle *bundle, const ekrt_request *request,
                                  ekrt_choice *choice, ekrt_call **call);

typedef struct {
    const ekrt_bundle *bundle;
    const ekrt_request *request;
} ekrt_step;

typedef struct {
    size_t size;
    const ekrt_step *steps;
    size_t step_count;
    /* Called, by one thread at a time, while programs that the device lacks are compiled. May be null. */
    void (*progress)(void *context, size_t done, size_t total);
    void *context;
} ekrt_list;

/* As ekrt_prepare, for one call that runs the steps in order. Their programs compile in parallel. */
EKRT_API ekrt_status ekrt_prepare_list(ekrt_device *device, const ekrt_list *list, ekrt_call **call);
/* Makes later launches on the device's own stream cheaper, at the cost of a few launches: on "cuda" the call
 * becomes a graph. Other targets' calls are recorded when they are prepared. */
EKRT_API ekrt_status ekrt_call_record(ekrt_call *call);
/* Starts the call, after those launched before it. It never allocates or compiles, and does not wait for a
 * GPU. `stream` is null for the device's own, a CUstream, a VkCommandBuffer that is being recorded, or a
 * id<MTLComputeCommandEncoder>. */
EKRT_API ekrt_status ekrt_launch(ekrt_call *call, void *stream);
/* Runs the calls back to back, `samples` times, and gives each sample's time by the device's timers. */
EKRT_API ekrt_status ekrt_time(ekrt_call *const *calls, size_t call_count, double *microseconds,
                               size_t samples);
/* The call's launches must have finished, except on "cuda" where the request gave its own scratch. */
EKRT_API void ekrt_call_destroy(ekrt_call *call);

#ifdef __cplusplus
}
#endif

#endif
