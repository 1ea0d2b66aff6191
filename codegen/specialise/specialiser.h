/* The specialiser turns a function's tree into IR by running it.
 *
 * It is an interpreter whose values are IR nodes. What is known at generation folds to a constant, so
 * formats, tile shapes and unrolled loops leave no trace; what is not known leaves its operations behind in
 * the builder's current block. Every call is run in place.
 *
 * A variable is an *object* with a *cell* for each of its scalars, and a pointer is an object and a byte
 * offset. Assignment changes a cell and emits nothing. Where a condition is unknown, both arms are run and
 * the cells that they changed are merged (branch.c); a loop is run until it is known which cells it carries
 * (loop.c). An object that is indexed at run time cannot be kept in cells, and moves to memory.
 *
 * The same interpreter makes kernels, plans, and the expressions that format analysis studies. */
#ifndef CODEGEN_SPECIALISER_H
#define CODEGEN_SPECIALISER_H

#include "codegen/compile.h"
#include "codegen/ir/builder.h"
#include "codegen/limits.h"
#include "support/map.h"

typedef struct object object;
typedef struct specialiser specialiser;

/* A number, a pointer or a function. All zeros is a value that was never set.
 *
 * An integer narrower than 32 bits is an i32, extended as its type says. A 64-bit integer that is not a
 * constant is a vector of its two words. In a plan, every integer is an i64. */
typedef struct {
    ir_node *node;  /* the number, or the pointer's byte offset */
    object *object; /* what a pointer points into; null for NULL */
    const ast_function *function;
    uint32_t alignment;   /* what the source promises of a pointer */
    bool fixed_alignment; /* no cast can promise more: see ast_type's `fixes_alignment` */
} value;

/* A scalar, vector or pointer within a type. A union is plain words or bytes. */
typedef struct {
    uint32_t offset;
    const ast_type *type;
    const char *member; /* the innermost that it is in, or null */
} leaf;

typedef struct {
    const ast_type *type;
    LIST(leaf) leaves; /* by offset */
} layout;

struct object {
    const char *name;
    const void *origin;           /* the declaration or expression that made it */
    const ast_variable *constant; /* if it is one at file scope, or static */
    const char *string;           /* if it is a literal */
    uint32_t bytes, serial;
    /* It is one of these: */
    const layout *layout; /* ... cells, one for each leaf; */
    value *cells;
    ir_root *root;                /* ... memory; */
    const ast_variable *argument; /* ... a plan's buffer; */
    bool scratch;                 /* ... or a plan's scratch. */
    uint32_t area;                /* of scratch, as in plan_bound */
    ir_node *area_start, *area_bytes;
    ir_root *table; /* a constant's copy, for run-time indices */
};

/* What to call a cell's value in the generated code. */
static inline const char *cell_name(const object *o, uint32_t index) {
    const char *member = o->layout->leaves.items[index].member;
    return member && *member ? member : o->name;
}

/* A cell and a value that it had. */
typedef struct {
    object *object;
    uint32_t index;
    value value;
} cell_state;

typedef LIST(cell_state) cell_states;

/* A stretch of execution whose changes to older objects can be taken back. */
typedef struct {
    uint32_t trail_length, outer_serial;
} scope;

/* A call in progress. break, continue and return each set a flag; what follows runs only if none is set. */
typedef struct frame {
    const ast_function *function;
    struct frame *caller;
    source_location call_site;
    object **slots;
    object *result;
    object *returned, *broke, *continued; /* the last two are the innermost loop's or switch's, or null */
} frame;

typedef struct {
    source_location at;
    const char *message, *help;
    bool is_conditional; /* in a branch or loop that data decides */
} deferred_error;

typedef LIST(const void *) origin_list;

struct specialiser {
    arena *memory;
    program *program;
    diagnostics *diag;
    ir_builder *b;
    frame *frame;
    uint32_t lineage; /* a hash of the calls and unrolled trips that led here: see ir_node.origin */
    uint32_t depth, nesting, conditions; /* of calls; of statements and expressions; of branches */
    uint64_t max_steps;
    uint32_t max_mebibytes;
    size_t memory_before; /* what the arena held at the start of the instance */
    deferred_error deferred;
    deferred_error overrun; /* the last ek_bits that read past the end of the member that it was given */

    uint32_t serial, scope_serial; /* of the next object, and of the first in the innermost scope */
    cell_states trail;             /* the values that cells had before they were changed */
    ir_node *path;                 /* in a plan: the condition under which control is here */

    map layouts;  /* by type */
    map timeless; /* the objects of constants and strings, by origin */
    LIST(object *) constants, in_memory;
    LIST(const ast_type *) completed; /* arrays whose lengths were computed */
    origin_list *indexed;             /* what earlier attempts found to be indexed at run time */
    bool must_restart;

    struct instance_state *instance; /* null when no instance is being compiled */

    ir_node *teams; /* in a workgroup */
    bool one_team;  /* whatever the kernel asks for */
    bool declared_workgroup, used_workgroup, pins_invariants;
};

/* ---- specialiser.c */

specialiser *specialiser_create(program *p, arena *memory, ir_mode mode, const target_facts *target);
/* A specialiser for expressions that no device will run: it takes every access and operation as it is
 * written. */
specialiser *specialiser_for_expressions(program *p, arena *memory);
/* The builder's position or, where that is in the library, the user's code that led there. */
source_location users_location(const specialiser *s);
/* Reports an error at that place, and aborts. */
_Noreturn void fail(specialiser *s, const char *help, const char *format, ...) PRINTF_LIKE(3, 4);
/* Records an error in code that may yet be discarded. raise_deferred reports the first that was not. */
void fail_later(specialiser *s, const char *help, const char *format, ...) PRINTF_LIKE(3, 4);
void raise_deferred(specialiser *s);
/* Whatever takes long in proportion to its input counts steps, and so meets the limits. */
void count_steps(specialiser *s, uint64_t steps);
/* Around each statement and expression. */
void enter_nested(specialiser *s, source_location at);
/* `what` completes "... must be known at generation". */
int64_t known_integer(specialiser *s, value v, const char *what);
const char *known_string(specialiser *s, value v);
const format_info *format_pointed_at(specialiser *s, value pointer);

static inline void count_step(specialiser *s) {
    count_steps(s, 1);
}

static inline bool is_out_of_memory(const specialiser *s) {
    return s->memory->bytes - s->memory_before > (size_t)s->max_mebibytes << 20;
}

static inline void leave_nested(specialiser *s) {
    s->nesting--;
}

static inline value number(ir_node *node) {
    return (value){.node = node};
}

static inline bool in_plan(const specialiser *s) {
    return s->b->mode == IR_BUILD_PLAN;
}

/* ---- types.c */

extern const ast_type type_bool, type_u8, type_u16, type_u32, type_i32, type_i64, type_f32;

const layout *layout_of(specialiser *s, const ast_type *type);
/* The first leaf that ends after `offset`. */
uint32_t leaf_at(const layout *l, uint32_t offset);
ir_type ir_type_of(const specialiser *s, const ast_type *type);
value zero_of(specialiser *s, const ast_type *type);
value integer_of(specialiser *s, const ast_type *type, int64_t integer);

/* ---- object.c */

/* What a pointer points into when that depends on the path taken. */
extern object unknown_object;

object *object_create(specialiser *s, const char *name, const ast_type *type, const void *origin);
object *object_for_root(specialiser *s, ir_root *root);
object *shared_object(specialiser *s, const ast_variable *variable, ir_node *bytes);
object *constant_object(specialiser *s, const ast_variable *variable);
object *string_object(specialiser *s, const char *string);
/* Moves an object that has met a run-time index to memory: from now on, and from its start in the next
 * attempt. */
void move_to_memory(specialiser *s, object *o);
/* The object's present bytes as a table, or null unless they are all known. */
ir_root *table_of(specialiser *s, object *o);
value object_address(specialiser *s, object *o);
value pointer_add(specialiser *s, value pointer, ir_node *bytes);
value pointer_at(specialiser *s, value pointer, uint32_t bytes);

/* ---- access.c. The value of an aggregate is its address. */

value load(specialiser *s, value pointer, const ast_type *type);
void store(specialiser *s, value pointer, const ast_type *type, value v);
void copy_bytes(specialiser *s, value to, value from, uint32_t bytes);
void fill_bytes(specialiser *s, value to, ir_node *byte, uint32_t bytes);
/* The member of a struct, by name. */
value load_member(specialiser *s, value pointer, const ast_type *type, const char *name);
const ast_field *find_member(const ast_type *type, const char *name);

/* ---- branch.c */

void set_cell(specialiser *s, object *o, uint32_t index, value v);
scope scope_open(specialiser *s);
/* The cells changed since, each once, with their present values. */
cell_states scope_changes(specialiser *s, scope opened);
void scope_undo(specialiser *s, scope opened);
void scope_keep(specialiser *s, scope opened);
bool same_value(value x, value y);
/* A cell's value in the form that an if or a loop can pass on; zero if it was never set. */
ir_node *joinable(specialiser *s, const cell_state *cell, value v);
/* What is known of a pointer that is x or y, less its offset. */
value either_pointer(const ast_type *type, value x, value y);

/* An if on a condition that is not known: begin, run one arm, else, run the other, end. */
typedef struct {
    ir_node *condition, *node, *outer_path;
    scope scope;
    cell_states first_arm;
    bool in_second_arm;
} branch;

branch branch_begin(specialiser *s, ir_node *condition);
void branch_else(specialiser *s, branch *open);
void branch_end(specialiser *s, branch *open);

/* ---- arithmetic.c */

ir_node *truth_of(specialiser *s, value v, const ast_type *type);
value convert_value(specialiser *s, value v, const ast_type *from, const ast_type *to);
value unary_operation(specialiser *s, ast_operator op, value v, const ast_type *type, const ast_type *result);
/* Both operands are of `type`, but for a shift's count. */
value binary_operation(specialiser *s, ast_operator op, value x, value y, const ast_type *type,
                       const ast_type *result);
/* An integer of any type as a byte offset or a count. */
ir_node *as_offset(specialiser *s, ir_node *integer);
/* A float operation, through the prelude where the target's own would not do. */
ir_node *float_operation(specialiser *s, ir_op op, ir_node *x, ir_node *y, ir_node *z);

/* ---- long_integers.c. Only long_words gives a constant as a vector. */

/* Whether this is a 64-bit integer outside a plan. */
bool is_long(const specialiser *s, const ast_type *type);
/* Word 0 is the low one. */
ir_node *long_word(specialiser *s, ir_node *integer, uint32_t index);
ir_node *long_words(specialiser *s, ir_node *integer);
ir_node *long_from_words(specialiser *s, ir_node *low, ir_node *high);
ir_node *long_from_word(specialiser *s, ir_node *word, bool is_signed);
ir_node *long_to_float(specialiser *s, ir_node *integer, bool is_signed);
ir_node *long_from_float(specialiser *s, ir_node *real, bool is_signed);
/* A comparison gives a truth value. A shift's count may be any integer. */
ir_node *long_operation(specialiser *s, ast_operator op, ir_node *x, ir_node *y, bool is_signed);

/* ---- expression.c */

value evaluate(specialiser *s, const ast_expr *e);
ir_node *evaluate_condition(specialiser *s, const ast_expr *e);
void initialise(specialiser *s, object *o, const ast_type *type, const ast_expr *initializer);

/* ---- statement.c and loop.c */

void execute(specialiser *s, const ast_stmt *statement);
void execute_loop(specialiser *s, const ast_stmt *loop);
object *flag_create(specialiser *s);
void flag_set(specialiser *s, object *flag, bool to);
/* Whether no break, continue or return is under way. */
ir_node *still_running(specialiser *s);

/* Nested ifs without elses, which all end together. */
typedef LIST(branch) guards;

/* What follows runs only if `condition`, which implies still_running. False if it can never run. */
bool guard_enter(specialiser *s, guards *open, ir_node *condition);
void guards_leave(specialiser *s, guards *open);

/* ---- call.c */

typedef struct {
    value *values;
    const ast_type **types; /* null when the specialiser itself calls */
    uint32_t count;
} arguments;

value call(specialiser *s, const ast_function *function, arguments given);
/* Runs the body, whatever the function's role. */
value run_function(specialiser *s, const ast_function *function, const value *values);
value call_prelude(specialiser *s, const char *name, const value *values);

/* A function that the specialiser itself gives meaning to. Each table ends with a null name. */
typedef struct primitive_call primitive_call;

typedef struct {
    const char *name;
    value (*run)(specialiser *s, const primitive_call *c);
    int detail; /* tells apart primitives that share a function */
} primitive;

struct primitive_call {
    const ast_function *function;
    int detail;
    arguments given;
};

extern const primitive general_primitives[], kernel_primitives[], plan_primitives[], run_primitives[],
    rank_primitives[], report_primitives[], printf_primitives[], half_primitives[], overlap_primitives[],
    warpgroup_primitives[];

#endif
