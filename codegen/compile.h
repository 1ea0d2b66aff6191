/* The compiler's interface: DSL files in, plans and kernels out. */
#ifndef CODEGEN_COMPILE_H
#define CODEGEN_COMPILE_H

#include "codegen/ast.h"
#include "codegen/plan.h"
#include "codegen/target.h"

/* ---- A program: the library and the user's files. */

typedef struct {
    const char *name;
    const ast_unit *unit;
    const ast_variable *descriptor;
    const ast_type *block, *params; /* the latter is null where there are none */
    bool built_in;
    uint32_t values, stored, bytes, alignment, params_bytes, params_alignment;
    uint32_t span; /* a row's natural length is a multiple of this: whole blocks and whole basis steps */
    uint32_t encode_blocks;
    int32_t ggml_type;
    bool has_basis, has_encoder, has_weighted_encoder, has_planes, has_defaults;
} format_info;

/* An EK_OPERATOR, or a kernel that no operator of its file launches, which gets a plain plan.
 * A built-in one has no unit or function until program_operator is asked for it. */
typedef struct {
    const char *name, *path;
    const ast_unit *unit;
    const ast_function *function;
    bool built_in;
} operator_info;

typedef struct {
    arena *memory;
    diagnostics *diag;
    const char *library; /* the directory that holds ek.h */
    LIST(const ast_unit *) units;
    LIST(const ast_unit *) prelude;
    LIST(const format_info *) formats;
    LIST(const format_info *) shadowed; /* no longer found by name */
    LIST(operator_info *) operators;
    const operator_info *probe; /* of a device's matrix layout; the prelude's, and not found by name */
    LIST(struct format_analysis *) analyses; /* made on demand, and shared by every instance */
    uint64_t trial_steps;                    /* spent so far on looking for mistakes in decoders */
} program;

/* Functions that can fail return null or false after reporting to the program's diagnostics. */

/* Loads the library's formats and operators. */
program *program_create(arena *memory, diagnostics *diag, const char *library);
/* Adds a user's file, whose definitions shadow built-in ones. */
const ast_unit *program_load(program *p, const char *path);
const format_info *program_format(const program *p, const char *name);
/* Parses a built-in operator's file the first time, since most commands need few of them. */
const operator_info *program_operator(const program *p, const char *name);
/* Sixteen hex digits that change with the format's layout, tables, decoding or basis. */
const char *format_fingerprint(program *p, const format_info *format);
/* One line on what the analysis found, or on what keeps the format on the slow path. */
const char *format_summary(program *p, const format_info *format);

/* ---- An instance */

/* A value as the user spells it: an integer, a format's name, or an enumerator (EK_STORED is "stored"). */
typedef struct {
    const char *name, *value;
} setting;

typedef LIST(setting) setting_list;

typedef struct {
    const char *name; /* a C identifier; its kernels' names start with it */
    const operator_info *op;
    setting_list constants; /* EK_CONST parameters; those left out take their EK_DEFAULT */
    setting_list options;   /* overrides of ek_option */
} instance;

typedef enum { SCALAR_U32, SCALAR_I32, SCALAR_F32 } scalar_kind;

typedef struct {
    const char *name;
    buffer_access access;
    const uint8_t *data; /* a constant table that is too large for the source text, or null */
    uint32_t data_bytes;
} kernel_binding;

typedef struct {
    const char *name;
    scalar_kind type;
} kernel_scalar;

typedef struct {
    const char *name;
    uint32_t default_value;
    const struct ir_node *formula; /* unless null, it is a size that the plan works out from the others */
} kernel_spec;

/* A constant as C passes it. */
typedef struct {
    uint32_t position; /* among all of the operator's parameters */
    const ast_type *type;
    uint64_t bits; /* of a number */
} constant_value;

/* An option that ek_choice asked for. */
typedef struct {
    const char *key;
    uint32_t count;
} option_choice;

/* A kernel and how to call it; docs/bundle.md has each target's convention. */
typedef struct {
    const char *name; /* unique within the variant */
    const ast_function *function;
    LIST(kernel_binding) bindings; /* tables last */
    LIST(kernel_scalar) scalars;
    LIST(kernel_spec) specs;
    uint64_t small_shared_bytes; /* with every spec constant at 1, such as for one team */
    uint32_t widest_vector;      /* in elements */
    bool uses_byte_dots;
    bool uses_subgroups, uses_bytes, uses_shorts; /* the last two: 8- and 16-bit accesses of buffers */
    bool multiplies_matrices, shared_products;    /* in registers; in shared memory */
    bool awaits;                                  /* it may start before the previous launch has ended */
    struct ir_kernel *code;
} compiled_kernel;

/* How a kernel turns one operand's codes into levels, as it told ek_report_lookup. */
typedef struct {
    const char *operand, *method;
    uint32_t run_length, table_bytes;
    double instructions; /* for each value; 0 if it was not counted */
} lookup_report;

typedef struct {
    const target_facts *target;
    setting_list constants; /* all of them, in the operator's order, defaults filled in */
    LIST(constant_value) constant_values;
    LIST(const format_info *) formats; /* those that its constants name, or whose defaults it binds */
    string_list option_keys;           /* every key that an ek_option asked for */
    LIST(option_choice) choices;
    LIST(lookup_report) lookups;
    bool asks_async_copies; /* whether it would be built differently with them */
    bool asks_byte_dots;
    LIST(compiled_kernel *) kernels;
    plan plan;
} compiled_variant;

/* Whether one of its constants is the precision "fast". */
bool instance_is_fast(const instance *request);

/* The result lives in `memory`, so that a caller with many instances can release each in turn. */
const compiled_variant *compile_instance(program *p, arena *memory, const instance *request,
                                         const target_facts *target);

/* The IR's text form. */
void compiled_kernel_dump(text *out, const compiled_kernel *kernel);

#endif
