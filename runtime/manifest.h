/* A bundle's manifest, as docs/bundle.md defines it, read and checked: every index is in range and every name
 * resolves. For the runtime and ekgen's own tools; not installed.
 *
 * Everything is immutable and lives until ekrt_bundle_close. File names are absolute. */
#ifndef RUNTIME_MANIFEST_H
#define RUNTIME_MANIFEST_H

#include "runtime/ekrt.h"

enum { MANIFEST_SCHEMA = 1 };

/* An entry point's plan is followed with this argument at 0, 1, 2 and so on, until it launches nothing. */
#define MANIFEST_DISPATCH "dispatch"

/* Of one kernel. */
enum { MANIFEST_MAX_BINDINGS = 32, MANIFEST_MAX_PUSH_WORDS = 128, MANIFEST_MAX_SPECS = 32 };

typedef struct {
    const char *name;
    uint32_t values, stored, span, bytes, alignment, params_bytes;
    int32_t ggml_type; /* -1 where there is none */
    bool built_in;
    const char *fingerprint;
    const char *reference, *defaults; /* files, or null */
} manifest_format;

/* Hex digit i is where a Vulkan device keeps the i-th of a lane's eight elements of a left matrix. This is
 * NVIDIA's order, and the kernels' default. */
enum { MANIFEST_USUAL_MATRIX_ORDER = 0x76325410 };

/* ---- Kernels */

/* Bits. */
typedef enum { MANIFEST_NO_ACCESS, MANIFEST_READ, MANIFEST_WRITE, MANIFEST_READ_WRITE } manifest_access;

typedef struct {
    const char *name;
    manifest_access access;
    const uint8_t *data; /* a constant table, or null */
    size_t data_bytes;
} manifest_binding;

typedef enum { MANIFEST_U32, MANIFEST_I32, MANIFEST_F32 } manifest_scalar;

/* Field i is word i of the push block. */
typedef struct {
    const char *name;
    manifest_scalar type;
    int32_t binding; /* whose byte offset this is; -1 for one of the plan's scalars */
} manifest_push;

/* Spec constant i has id i. */
typedef struct {
    const char *name;
    uint32_t default_value;
} manifest_spec;

typedef struct {
    const char *name, *entry;
    const char *source, *binary; /* files; `binary` may be null */
    const manifest_binding *bindings;
    const manifest_push *push;
    const manifest_spec *specs;
    uint32_t binding_count, push_count, spec_count;
    bool subgroups;                 /* needs the variant's subgroups, and a whole number of them */
    bool matrices, shared_products; /* multiplies matrices in registers; in shared memory */
    bool awaits;                    /* may start before the previous launch has ended */
    uint32_t scalar_count;          /* of the push fields, those without a binding */
} manifest_kernel;

/* ---- Plans */

/* X(enumerator, name, operands) */
#define MANIFEST_OPS(X)                                                                                      \
    X(MANIFEST_CONST, "const", 0)                                                                            \
    X(MANIFEST_ARG, "arg", 0)                                                                                \
    X(MANIFEST_GIVEN, "given", 0)                                                                            \
    X(MANIFEST_DEVICE, "device", 0)                                                                          \
    X(MANIFEST_TUNABLE, "tunable", 1)                                                                        \
    X(MANIFEST_ADD, "add", 2)                                                                                \
    X(MANIFEST_SUB, "sub", 2)                                                                                \
    X(MANIFEST_MUL, "mul", 2)                                                                                \
    X(MANIFEST_DIV, "div", 2)                                                                                \
    X(MANIFEST_REM, "rem", 2)                                                                                \
    X(MANIFEST_SHL, "shl", 2)                                                                                \
    X(MANIFEST_SHR, "shr", 2)                                                                                \
    X(MANIFEST_AND, "and", 2)                                                                                \
    X(MANIFEST_OR, "or", 2)                                                                                  \
    X(MANIFEST_XOR, "xor", 2)                                                                                \
    X(MANIFEST_EQ, "eq", 2)                                                                                  \
    X(MANIFEST_LT, "lt", 2)                                                                                  \
    X(MANIFEST_SELECT, "select", 3)                                                                          \
    X(MANIFEST_WITHIN, "within", 3)

typedef enum {
#define X(op, name, operands) op,
    MANIFEST_OPS(X)
#undef X
} manifest_op;

typedef enum {
    MANIFEST_COMPUTE_UNITS,
    MANIFEST_MAX_LANES,
    MANIFEST_MAX_SHARED,
    MANIFEST_MAX_GROUPS_X,
    MANIFEST_MAX_GROUPS_Y,
    MANIFEST_MAX_GROUPS_Z,
    MANIFEST_MAX_LOOP_TRIPS,
    MANIFEST_HAS_WARPGROUPS,
    MANIFEST_SUBGROUP_SIZE,
    MANIFEST_HAS_SHARED_PRODUCTS
} manifest_limit;

/* An index into a variant's nodes. */
typedef uint32_t manifest_ref;

typedef struct {
    manifest_op op;
    uint32_t operand_count;
    manifest_ref operands[3];
    int64_t value;   /* a constant, an index into the instance's arguments, or a manifest_limit */
    const char *key; /* of a tunable */
} manifest_node;

typedef enum { MANIFEST_UNBOUND, MANIFEST_BOUND_ARGUMENT, MANIFEST_BOUND_SCRATCH } manifest_bound_kind;

typedef struct {
    manifest_bound_kind kind;
    uint32_t argument; /* an index into the instance's */
    manifest_ref offset;
    uint32_t area; /* unless 0, this part of the scratch is a buffer of its own */
    manifest_ref area_start, area_bytes;
} manifest_bound;

typedef struct {
    manifest_ref holds;
    const char *message;
    const manifest_ref *values;
    uint32_t value_count;
} manifest_require;

typedef struct {
    uint32_t argument;
    manifest_ref bytes;
} manifest_extent;

/* The lists are as long as the kernel's. */
typedef struct {
    const manifest_kernel *kernel;
    manifest_ref grid[3], lanes, shared_bytes;
    const manifest_bound *buffers;
    const manifest_ref *scalars, *specs;
} manifest_launch;

typedef enum { MANIFEST_REQUIRE, MANIFEST_EXTENT, MANIFEST_LAUNCH } manifest_step_kind;

typedef struct {
    manifest_step_kind kind;
    manifest_ref when;
    union {
        manifest_require require;
        manifest_extent extent;
        manifest_launch launch;
    };
} manifest_step;

/* ---- Instances */

/* Bits. */
typedef enum {
    MANIFEST_SUBGROUPS = 1,
    MANIFEST_STORAGE_8BIT = 2,
    MANIFEST_STORAGE_16BIT = 4,
    MANIFEST_AVX2 = 8,  /* with FMA and F16C */
    MANIFEST_NEON = 16, /* of AArch64 */
    MANIFEST_MATRICES = 32,
    MANIFEST_INTEGER_DOT = 64, /* of four packed bytes */
    MANIFEST_AVX512 = 128,     /* F, BW, DQ, VL, VNNI and VBMI */
    MANIFEST_AVXVNNI = 256,
    MANIFEST_DOTPROD = 512, /* of AArch64 */
    MANIFEST_I8MM = 1024
} manifest_feature;

typedef struct {
    const char *name;
    uint32_t features;      /* manifest_feature bits that the device must have */
    uint32_t subgroup_size; /* 0 where any will do */
    bool or_wider;          /* a subgroup may hold several teams */
    bool unbuilt;           /* it is one whose binaries are optional, and the bundle came without them */
    const manifest_kernel *kernels;
    const manifest_node *nodes;
    const manifest_step *steps;
    uint32_t kernel_count, node_count, step_count;
    manifest_ref scratch_bytes;
} manifest_variant;

typedef struct {
    const char *name;
    ekrt_argument_kind kind; /* never EKRT_TUNING */
    bool optional;
    /* Buffers only. */
    const char *element; /* "f32", "u32", "i32", "u16", "i16", "u8", "i8" or "bytes" */
    manifest_access access;
    uint32_t alignment;
    const manifest_format *defaults; /* whose default parameters stand in for it, or null */
} manifest_argument;

typedef struct {
    const char *name, *value;
} manifest_setting;

/* An option whose values from 0 to `count` - 1 all give the same results. */
typedef struct {
    const char *name;
    uint32_t count;
} manifest_choice;

typedef enum {
    MANIFEST_INT_CONSTANT,
    MANIFEST_FLOAT_CONSTANT,
    MANIFEST_FORMAT_CONSTANT
} manifest_constant_kind;

/* A constant that the instance's reference takes. */
typedef struct {
    const char *name;
    uint32_t position; /* among all of its parameters */
    manifest_constant_kind kind;
    uint64_t bits;
} manifest_passed_constant;

typedef struct {
    const char *name, *operator_name;
    const char *reference; /* a file, or null */
    const char *symbol;    /* of an ABI's entry point, what its host knows it by; else null */
    const manifest_setting *constants, *options;
    const manifest_passed_constant *passed_constants;
    uint32_t passed_constant_count;
    const manifest_choice *choices;
    const char *const *cases;
    const manifest_argument *arguments;
    const manifest_variant *variants; /* at least one, the preferred one first */
    uint32_t constant_count, option_count, choice_count, case_count, argument_count, variant_count;
} manifest_instance;

struct ekrt_bundle {
    const char *directory, *generator, *target;
    const char *abi, *abi_edition, *abi_directory; /* each may be null */
    const manifest_format *formats;
    const manifest_instance *instances;
    const manifest_instance *probe; /* finds a device's matrix order; or null */
    uint32_t format_count, instance_count;
    uint64_t edition;         /* of its files, when it was opened */
    struct ekrt_block *owned; /* the memory of all the above */
    struct ekrt_lease *lease;
};

/* Each of these gives null where there is no such name. */
const manifest_format *ekrt_find_format(const ekrt_bundle *bundle, const char *name);
const manifest_instance *ekrt_find_instance(const ekrt_bundle *bundle, const char *name);
const manifest_variant *ekrt_find_variant(const manifest_instance *instance, const char *name);
const manifest_argument *ekrt_find_argument(const manifest_instance *instance, const char *name);
const char *ekrt_find_constant(const manifest_instance *instance, const char *name);

/* EKRT_UNSUPPORTED if the device cannot run the variant, whatever the arguments. */
ekrt_status ekrt_check_capabilities(const ekrt_device *device, const manifest_variant *variant);

/* Files are read when a call first needs them. EKRT_BAD_BUNDLE if they are no longer those of this manifest.
 */
ekrt_status ekrt_check_edition(const ekrt_bundle *bundle);

/* A lease outlives its bundle, so that a device can learn that what it made from the bundle may go. */
struct ekrt_lease *ekrt_lease_take(const ekrt_bundle *bundle);
bool ekrt_lease_expired(const struct ekrt_lease *lease);
void ekrt_lease_drop(struct ekrt_lease *lease);

/* The name of one manifest_feature bit. */
const char *ekrt_feature_name(uint32_t feature);
/* Name i is that of bit i; a null ends them. */
const char *const *ekrt_feature_names(void);

#endif
