/* What every host header starts with: the types of a plan, and the checks that all plans share. C99 or C++.
 */
#ifndef EK_HOST_PRELUDE_2
#define EK_HOST_PRELUDE_2

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { EK_MAX_BINDINGS = 32, EK_MAX_PUSH_WORDS = 128, EK_MAX_SPECS = 32 };

/* `bytes` bytes from `offset` in a buffer: a host address, a device pointer or a VkBuffer. Handle 0 is none.
 */
typedef struct {
    uint64_t handle, offset, bytes;
} ek_view;

typedef struct {
    int64_t compute_units, max_lanes, max_shared, max_groups_x, max_groups_y, max_groups_z, max_loop_trips;
    int64_t offset_alignment, max_binding_bytes; /* not for CUDA or C */
    int64_t warpgroups;                          /* 1 if the host compiles CUDA kernels for sm_90a */
    int64_t subgroup_size; /* Vulkan: that of the pipelines, where it is wider than the variant needs; or 0 */
    int64_t shared_products; /* 1 if matrices must come from shared memory, as on RDNA3 and Intel */
} ek_limits;

/* What a variant needs of the device. A subgroup size of 0 means that it uses no subgroups. */
typedef struct {
    uint32_t subgroup_size;
    bool storage_8bit, storage_16bit, matrices, integer_dot;
} ek_needs;

/* A constant table, which the host uploads and binds. */
typedef struct {
    const uint8_t *data;
    size_t bytes;
} ek_table;

typedef struct {
    const char *name, *source, *binary;
    uint32_t index; /* among its variant's */
    uint32_t binding_count, spec_count;
    const char *spec_names[EK_MAX_SPECS];
    uint32_t offset_count;    /* the push block starts with the byte offsets of this many bindings */
    const char *scalar_types; /* then come the scalars, here a letter each: u, i or f */
    uint32_t table_count;     /* the last bindings are tables */
    const ek_table *tables;
    bool subgroups; /* its pipeline needs full subgroups of the variant's size */
    bool awaits;   /* CUDA: if built for sm_90 or newer, it may start before the launch before it has ended */
    bool matrices; /* it multiplies them in registers, and so on CDNA takes two threads for each lane */
} ek_kernel;

typedef struct {
    const ek_kernel *kernel;
    uint32_t grid[3], lanes, shared_bytes;
    ek_view buffers[EK_MAX_BINDINGS]; /* none for a table, or where the kernel will not touch it */
    uint32_t push[EK_MAX_PUSH_WORDS], push_bytes;
    uint32_t specs[EK_MAX_SPECS];
} ek_launch;

/* Each launch must finish before the next starts. */
typedef struct {
    uint64_t scratch_bytes;
    uint32_t launch_count;
    ek_launch launches[EK_MAX_LAUNCHES];
    char refusal[1024];
} ek_plan;

/* The second asks for the call to be repeated with a scratch view of the plan's `scratch_bytes`. */
typedef enum { EK_PLAN_OK, EK_PLAN_NEEDS_SCRATCH, EK_PLAN_REFUSED } ek_plan_status;

/* ---- The rest is for the generated functions. First, arithmetic in which overflow gives poison. */

#define EK_POISON INT64_MIN

static inline bool ek_poisoned(int64_t a, int64_t b) {
    return a == EK_POISON || b == EK_POISON;
}

static inline int64_t ek_add(int64_t a, int64_t b) {
    return ek_poisoned(a, b) || (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b) ? EK_POISON : a + b;
}

static inline int64_t ek_sub(int64_t a, int64_t b) {
    return b == EK_POISON ? EK_POISON : ek_add(a, -b);
}

static inline int64_t ek_mul(int64_t a, int64_t b) {
    return ek_poisoned(a, b) || (b && (a < 0 ? -a : a) > INT64_MAX / (b < 0 ? -b : b)) ? EK_POISON : a * b;
}

static inline int64_t ek_div(int64_t a, int64_t b) {
    return ek_poisoned(a, b) || !b ? EK_POISON : a / b;
}

static inline int64_t ek_rem(int64_t a, int64_t b) {
    return ek_poisoned(a, b) || !b ? EK_POISON : a % b;
}

static inline int64_t ek_shl(int64_t a, int64_t b) {
    return b < 0 || b > 62 ? EK_POISON : ek_mul(a, INT64_C(1) << b);
}

static inline int64_t ek_shr(int64_t a, int64_t b) {
    return a == EK_POISON || b < 0 || b > 62 ? EK_POISON : a >> b;
}

static inline int64_t ek_and(int64_t a, int64_t b) {
    return ek_poisoned(a, b) ? EK_POISON : a & b;
}

static inline int64_t ek_or(int64_t a, int64_t b) {
    return ek_poisoned(a, b) ? EK_POISON : a | b;
}

static inline int64_t ek_xor(int64_t a, int64_t b) {
    return ek_poisoned(a, b) ? EK_POISON : a ^ b;
}

static inline int64_t ek_eq(int64_t a, int64_t b) {
    return ek_poisoned(a, b) ? EK_POISON : a == b;
}

static inline int64_t ek_lt(int64_t a, int64_t b) {
    return ek_poisoned(a, b) ? EK_POISON : a < b;
}

static inline int64_t ek_ge(int64_t a, int64_t b) {
    return ek_eq(ek_lt(a, b), 0);
}

static inline int64_t ek_given_or(int64_t argument, int64_t otherwise) {
    return argument != EK_POISON ? argument : otherwise;
}

static inline int64_t ek_select(int64_t condition, int64_t a, int64_t b) {
    if (condition == EK_POISON) return EK_POISON;
    return condition ? a : b;
}

static inline int64_t ek_within(int64_t x, int64_t low, int64_t high) {
    return ek_poisoned(low, high) || x < low || x > high ? EK_POISON : x;
}

static inline int64_t ek_float_argument(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* An optional argument that is left out holds EK_POISON, or if it is a float, this NaN. */
enum { EK_OMITTED_FLOAT_BITS = 0x7fc0e1e1 };

static inline float ek_omitted_float(void) {
    const uint32_t bits = EK_OMITTED_FLOAT_BITS;
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline int64_t ek_optional_float(float x) {
    return ek_float_argument(x) == EK_OMITTED_FLOAT_BITS ? EK_POISON : ek_float_argument(x);
}

/* In arguments that did not start as the defaults, a zero may be meant, or may be what C gave a member that
 * was never set. `names` has a space after each. Returns whether there is one. */
static inline bool ek_refuse_zeros(ek_plan *plan, const char *names, const int64_t *values) {
    size_t length = 0;
    for (; *names; names = strchr(names, ' ') + 1)
        if (!*values++ && length < sizeof plan->refusal)
            length += (size_t)snprintf(plan->refusal + length, sizeof plan->refusal - length, "%s %.*s",
                                       length ? ""
                                              : "start the arguments from the _defaults() function, or give "
                                                "these a value other than 0:",
                                       (int)strcspn(names, " "), names);
    return length > 0;
}

/* ---- Steps. Once one has refused, the others do nothing. */

enum { EK_NO_BUFFER = -1, EK_UNSTATED = -1 };
enum { EK_WRITES = 1, EK_MAY_BE_ABSENT = 2, EK_LAUNCHED = 4 };

typedef struct {
    const char *name;
    ek_view view;
    uint32_t alignment, flags;
    int64_t extent;
} ek_operand;

typedef struct {
    ek_plan *plan;
    const ek_limits *device;
    int64_t range_multiple; /* of a binding's bytes; 0 where handles are addresses */
    ek_operand *operands;   /* the last one is the scratch */
    uint32_t operand_count;
    bool refused;
} ek_planner;

/* The first {} of the message shows `name`, unless that is null; each other one shows the next value. */
static inline void ek_refuse(ek_planner *p, const char *message, const char *name, const int64_t *values,
                             size_t count) {
    char *out = p->plan->refusal;
    const char *last = out + sizeof p->plan->refusal - 1;
    for (; !p->refused && *message && out < last; message++, out += strlen(out)) {
        const bool hole = message[0] == '{' && message[1] == '}' && (name || count);
        const size_t room = (size_t)(last - out) + 1;
        message += hole;
        if (!hole) {
            snprintf(out, room, "%c", *message);
        } else if (name) {
            snprintf(out, room, "%s", name);
            name = NULL;
        } else {
            snprintf(out, room, *values == EK_POISON ? "?" : "%lld", (long long)*values);
            values++, count--;
        }
    }
    p->refused = true;
}

/* Returns the value, or `low` after refusing it. */
static inline int64_t ek_bounded(ek_planner *p, const char *what, int64_t value, int64_t low, int64_t high) {
    const int64_t values[] = {value, low, high};
    if (value != EK_POISON && value >= low && value <= high) return value;
    ek_refuse(
        p, value == EK_POISON ? "{} cannot be computed from these arguments" : "{} is {}, outside {} to {}",
        what, values, 3);
    return low;
}

static inline bool ek_applies(ek_planner *p, int64_t when) {
    return ek_bounded(p, "a condition", when, -INT64_MAX, INT64_MAX) && !p->refused;
}

static inline void ek_step_require(ek_planner *p, int64_t when, int64_t holds, const char *message,
                                   const int64_t *values, size_t count) {
    if (ek_applies(p, when) && (!holds || holds == EK_POISON)) ek_refuse(p, message, NULL, values, count);
}

/* The same for the plan `p`, with the values that the message shows. */
#define EK_CHECK(when, holds, message, ...)                                                                  \
    do {                                                                                                     \
        const int64_t shown[] = {__VA_ARGS__};                                                               \
        ek_step_require(&p, when, holds, message, shown, sizeof shown / sizeof *shown);                      \
    } while (0)

static inline void ek_step_extent(ek_planner *p, int64_t when, uint32_t operand, int64_t bytes) {
    ek_operand *buffer = &p->operands[operand];
    if (!ek_applies(p, when) || !buffer->view.handle) return;
    bytes = ek_bounded(p, "an extent", bytes, 0, INT64_MAX);
    if (bytes > buffer->extent) buffer->extent = bytes;
}

static inline uint64_t ek_start(const ek_planner *p, const ek_operand *buffer) {
    return (p->range_multiple ? 0 : buffer->view.handle) + buffer->view.offset;
}

static inline void ek_check_operand(ek_planner *p, ek_operand *buffer) {
    const int64_t size = buffer->view.bytes > INT64_MAX ? INT64_MAX : (int64_t)buffer->view.bytes;
    if (!buffer->view.handle) {
        if (!(buffer->flags & EK_MAY_BE_ABSENT)) ek_refuse(p, "{} is missing", buffer->name, NULL, 0);
        buffer->extent = 0;
        return;
    }
    if (buffer->extent == EK_UNSTATED) buffer->extent = size;
    const int64_t sizes[] = {buffer->extent, size}, alignment = buffer->alignment;
    if (buffer->extent > size) ek_refuse(p, "{} needs {} bytes, but has {}", buffer->name, sizes, 2);
    if (buffer->extent && ek_start(p, buffer) % buffer->alignment)
        ek_refuse(p, "{} must start at a multiple of {} bytes", buffer->name, &alignment, 1);
}

/* Between the extents and the launches. */
static inline ek_plan_status ek_check_operands(ek_planner *p, int64_t scratch_bytes) {
    ek_operand *scratch = &p->operands[p->operand_count - 1];
    scratch->extent = ek_bounded(p, "the scratch size", scratch_bytes, 0, INT64_MAX);
    p->plan->scratch_bytes = (uint64_t)scratch->extent;
    p->plan->launch_count = 0;
    for (uint32_t i = 0; i < p->operand_count; i++)
        ek_check_operand(p, &p->operands[i]);
    if (p->refused) return EK_PLAN_REFUSED;
    p->plan->refusal[0] = '\0';
    return p->plan->scratch_bytes && !scratch->view.handle ? EK_PLAN_NEEDS_SCRATCH : EK_PLAN_OK;
}

static inline void ek_bind(ek_planner *p, ek_launch *launch, uint32_t binding, int64_t operand,
                           int64_t start) {
    if (operand == EK_NO_BUFFER || !p->operands[operand].extent) return;
    ek_operand *buffer = &p->operands[operand];
    buffer->flags |= EK_LAUNCHED;
    const int64_t extent = ek_bounded(p, "an extent", buffer->extent, 0, (INT64_C(1) << 32) - 512);
    start = ek_bounded(p, "an offset into a buffer", start, 0, extent);
    ek_view *view = &launch->buffers[binding];
    view->handle = buffer->view.handle;
    if (!p->range_multiple) {
        view->offset = buffer->view.offset + (uint64_t)start;
        view->bytes = (uint64_t)(extent - start);
        return;
    }
    const int64_t alignment = p->device->offset_alignment > 16 ? p->device->offset_alignment : 16;
    const int64_t lead = (int64_t)(buffer->view.offset % (uint64_t)alignment);
    const int64_t range = (lead + extent + p->range_multiple - 1) / p->range_multiple * p->range_multiple;
    launch->push[binding] = (uint32_t)(lead + start);
    view->offset = buffer->view.offset - (uint64_t)lead;
    view->bytes = (uint64_t)ek_bounded(p, "a binding's range", range, 0, p->device->max_binding_bytes);
}

/* `values` has the grid, the lanes and the shared bytes; an operand and an offset for each binding; the
 * scalars; and the spec constants. */
static inline void ek_step_launch(ek_planner *p, int64_t when, const ek_kernel *kernel,
                                  const int64_t *values) {
    if (!ek_applies(p, when)) return;
    const int64_t most[] = {p->device->max_groups_x, p->device->max_groups_y, p->device->max_groups_z};
    bool empty = false;
    for (int axis = 0; axis < 3; axis++)
        empty = !ek_bounded(p, "the grid", values[axis], 0, INT64_MAX) || empty;
    if (empty) return;
    ek_launch *launch = &p->plan->launches[p->plan->launch_count++];
    memset(launch, 0, sizeof *launch);
    launch->kernel = kernel;
    for (int axis = 0; axis < 3; axis++)
        launch->grid[axis] = (uint32_t)ek_bounded(p, "the grid", *values++, 1,
                                                  most[axis] < UINT32_MAX ? most[axis] : UINT32_MAX);
    launch->lanes = (uint32_t)ek_bounded(p, "the number of lanes", *values++, 1, p->device->max_lanes);
    launch->shared_bytes = (uint32_t)ek_bounded(p, "shared memory", *values++, 0, p->device->max_shared);
    for (uint32_t i = 0; i < kernel->binding_count; i++, values += 2)
        ek_bind(p, launch, i, values[0], values[1]);
    uint32_t word = kernel->offset_count;
    for (const char *type = kernel->scalar_types; *type; type++)
        launch->push[word++] = (uint32_t)ek_bounded(p, "a scalar", *values++, *type == 'i' ? INT32_MIN : 0,
                                                    *type == 'i' ? INT32_MAX : (int64_t)UINT32_MAX);
    launch->push_bytes = 4 * word;
    for (uint32_t i = 0; i < kernel->spec_count; i++)
        launch->specs[i] = (uint32_t)ek_bounded(p, "a spec constant", *values++, 0, UINT32_MAX);
}

static inline bool ek_overlap(const ek_planner *p, const ek_operand *a, const ek_operand *b) {
    if (!(a->flags & b->flags & EK_LAUNCHED) || (p->range_multiple && a->view.handle != b->view.handle))
        return false;
    const uint64_t first = ek_start(p, a), second = ek_start(p, b);
    return first < second + (uint64_t)b->extent && second < first + (uint64_t)a->extent;
}

static inline ek_plan_status ek_plan_end(ek_planner *p) {
    const ek_operand *end = p->operands + p->operand_count;
    for (const ek_operand *a = p->operands; a < end; a++)
        for (const ek_operand *b = p->operands; b < end && (a->flags & EK_WRITES); b++)
            if (a != b && ek_overlap(p, a, b))
                ek_refuse(p, "{} is written, and overlaps another buffer", a->name, NULL, 0);
    if (p->refused) p->plan->launch_count = 0;
    return p->refused ? EK_PLAN_REFUSED : EK_PLAN_OK;
}

/* ---- Launching, where handles are addresses */

static inline void ek_addresses(const ek_launch *launch, void *addresses[EK_MAX_BINDINGS]) {
    for (uint32_t i = 0; i < launch->kernel->binding_count; i++)
        addresses[i] = (void *)(uintptr_t)(launch->buffers[i].handle + launch->buffers[i].offset);
}

static inline uint64_t ek_workgroups(const ek_launch *launch) {
    return (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
}

/* `parameters` is what cuLaunchKernel and cudaLaunchKernel take. It points into this struct and the launch.
 */
typedef struct {
    void *addresses[EK_MAX_BINDINGS];
    void *parameters[EK_MAX_BINDINGS + EK_MAX_PUSH_WORDS];
} ek_cuda_call;

static inline void ek_cuda_parameters(const ek_launch *launch, ek_cuda_call *call) {
    void **next = call->parameters;
    ek_addresses(launch, call->addresses);
    for (uint32_t i = 0; i < launch->kernel->binding_count; i++)
        *next++ = &call->addresses[i];
    for (uint32_t i = 0; i < launch->push_bytes / 4; i++)
        *next++ = (void *)&launch->push[i];
}

/* A kernel as nvcc compiled it, with one choice of spec constants. */
typedef struct {
    const char *kernel;
    uint32_t specs[EK_MAX_SPECS];
    const void *function;
} ek_cuda_build;

static inline bool ek_cuda_fits(const ek_cuda_build *build, const ek_launch *launch) {
    return strcmp(build->kernel, launch->kernel->name) == 0 &&
           memcmp(build->specs, launch->specs, launch->kernel->spec_count * sizeof *launch->specs) == 0;
}

/* Null after saying in the plan's refusal what to compile. `defaults` has a build of each kernel. */
static inline const void *ek_cuda_find(ek_plan *plan, const ek_launch *launch, const ek_cuda_build *defaults,
                                       const ek_cuda_build *builds, size_t count) {
    const ek_kernel *kernel = launch->kernel;
    for (size_t i = 0; i < count; i++)
        if (ek_cuda_fits(&builds[i], launch)) return builds[i].function;
    if (ek_cuda_fits(&defaults[kernel->index], launch)) return defaults[kernel->index].function;
    snprintf(plan->refusal, sizeof plan->refusal, "no build of %s with", kernel->source);
    for (uint32_t i = 0; i < kernel->spec_count; i++) {
        const size_t used = strlen(plan->refusal);
        snprintf(plan->refusal + used, sizeof plan->refusal - used, " -DEK_SPEC_%s=%u", kernel->spec_names[i],
                 (unsigned)launch->specs[i]);
    }
    return NULL;
}

#ifdef CUDART_VERSION
static inline cudaError_t ek_cuda_launch(const ek_launch *launch, const void *function, cudaStream_t stream) {
    const dim3 grid = {launch->grid[0], launch->grid[1], launch->grid[2]}, block = {launch->lanes, 1, 1};
    if (launch->shared_bytes > 48 * 1024) {
        const cudaError_t error = cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                       (int)launch->shared_bytes);
        if (error != cudaSuccess) return error;
    }
    ek_cuda_call call;
    ek_cuda_parameters(launch, &call);
#if CUDART_VERSION >= 12030
    struct cudaFuncAttributes built;
    if (launch->kernel->awaits && cudaFuncGetAttributes(&built, function) == cudaSuccess &&
        built.ptxVersion >= 90) {
        cudaLaunchAttribute early;
        early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        early.val.programmaticStreamSerializationAllowed = 1;
        const cudaLaunchConfig_t config = {grid, block, launch->shared_bytes, stream, &early, 1};
        return cudaLaunchKernelExC(&config, function, call.parameters);
    }
#endif
    return cudaLaunchKernel(function, grid, block, call.parameters, launch->shared_bytes, stream);
}

/* Launches nothing unless every launch has a build. */
static inline cudaError_t ek_cuda_launch_all(ek_plan *plan, const ek_cuda_build *defaults,
                                             const ek_cuda_build *builds, size_t count, cudaStream_t stream) {
    const void *functions[EK_MAX_LAUNCHES];
    const uint32_t launches = plan->launch_count;
    for (uint32_t i = 0; i < launches; i++) {
        functions[i] = ek_cuda_find(plan, &plan->launches[i], defaults, builds, count);
        if (!functions[i]) return cudaErrorInvalidDeviceFunction;
    }
    cudaError_t error = cudaSuccess;
    for (uint32_t i = 0; i < launches && error == cudaSuccess; i++)
        error = ek_cuda_launch(&plan->launches[i], functions[i], stream);
    return error;
}
#endif

#ifdef __CUDACC__
#define EK_CUDA_KERNEL __global__ void
#else
#define EK_CUDA_KERNEL void
#endif

#endif
