/* The one printer of C-like source text, which a dialect (dialect.h) fits to each target.
 *
 * It first decides, and then writes:
 *
 *   barriers.c     finds the barriers, and the buffers that they must order
 *   addresses.c    splits each access's offset into the parts that a target's compiler can fold
 *   layout.c       decides which values get names and, on a CPU, which loop over the lanes holds each
 *   statements.c   writes the body, with expressions.c, memory.c and literals.c, which fill forms (forms.c)
 *   the dialect    writes the declarations and the entry point around it
 *
 * Leaves, constants and functions are declared when an expression first needs them, so none is unused. */
#ifndef EMITTERS_PRINT_PRINTER_H
#define EMITTERS_PRINT_PRINTER_H

#include "codegen/passes/walk.h"
#include "emitters/print/dialect.h"
#include "emitters/print/names.h"

enum { LINE_WIDTH = 110, INDENT = 4 };

/* An offset, as (term + inner) + outer: the first sum wraps at 32 bits, and the second is known not to.
 * Where memory is indexed and `factor` is not 0, the first sum is term * factor accesses instead. */
typedef struct {
    const ir_node *term; /* null for a constant offset */
    uint32_t factor, inner;
    int64_t outer;
} address;

/* Where lanes are serial, the place at which a node runs. Each loop over the lanes has a number above these.
 */
enum {
    PLACE_WORKGROUP, /* once for all lanes; every node of a kernel that needs no such loops */
    PLACE_MOVES      /* the loops that assign each lane's phis and carried values around barriers */
};

typedef struct {
    const char *name; /* once it is declared */
    uint32_t uses;    /* in the text, which are fewer than in the IR once offsets are split */
    uint32_t place;
    uint32_t width, depth; /* of its expression, roughly */
    bool inlined;          /* it has no statement: its one user spells it out, or it has no user left */
    bool slot;             /* it is an array, with an element for each lane */
    bool splits;           /* it is or holds a workgroup's barrier, which ends a loop over the lanes */
    bool has_barrier;      /* is or holds a barrier of either kind */
    bool overwritten;      /* a carried value that has taken its next value already */
    address at;            /* of an access */
} value_info;

typedef enum {
    ACCESS_U8,
    ACCESS_U16,
    ACCESS_U32,
    ACCESS_F32,
    ACCESS_U32X2,
    ACCESS_F32X2,
    ACCESS_U32X4,
    ACCESS_F32X4,
    ACCESS_U32X8,
    ACCESS_F32X8,
    ACCESS_U32X16,
    ACCESS_F32X16,
    ACCESS_KINDS
} access_kind;

typedef struct {
    const char *name;
    ir_type type;
    uint32_t bytes;
} access_info;

extern const access_info access_kinds[ACCESS_KINDS];

typedef struct {
    const char *name;
    uint32_t kinds;      /* a bit for each access_kind in use */
    access_kind element; /* of the array that holds it, unless it has views */
    bool fenced;         /* a buffer through which lanes may talk across a barrier */
    /* Where memory is indexed: an aliased buffer's arrays, and the functions for accesses that are wider
     * than an array's element. */
    const char *views[ACCESS_KINDS], *loads[ACCESS_KINDS], *stores[ACCESS_KINDS];
} root_info;

typedef struct {
    const ir_root *root;
    const char *name, *base;
} binding_info;

typedef struct {
    const ir_node *node;
    const char *name;
    const char *value; /* null if the operation has no form, and the frame declares the name */
} leaf_info;

struct printer {
    arena *memory;
    const compiled_kernel *compiled;
    const ir_kernel *kernel;
    const target_facts *facts;
    const dialect *language;
    bool for_abi; /* the kernel is an ABI's entry point, whose host binds views whole and pushes no offsets */

    ir_walk walk;
    value_info *values; /* by id */
    root_info *roots;   /* by index */
    bool fenced;        /* whether barriers must order buffers */
    bool lane_loops;    /* lanes are serial, and there may be more than one */
    bool has_barrier;

    namer names;
    binding_info *bindings;
    const char **scalars, **specs; /* their names */
    const char *lane_index;        /* the variable of the loops over lanes */
    word_set lifted;               /* the functions on vectors that have been written */

    /* The parts, for the frame to put together. */
    LIST(leaf_info) leaves;
    LIST(const char *) constants; /* declarations, each after those that it uses */
    text functions, slots, body;
    int depth;     /* of the body's next line */
    bool in_lanes; /* the body's next line is in a loop over the lanes */
};

static inline value_info *info_of(const printer *p, const ir_node *node) {
    return &p->values[node->id];
}

static inline root_info *root_info_of(const printer *p, const ir_root *root) {
    return &p->roots[root->index];
}

/* Whether lanes take turns with a private root, and so each needs its own. */
static inline bool has_lane_copies(const printer *p, const ir_root *root) {
    return root->space == IR_PRIVATE && p->lane_loops && p->has_barrier;
}

/* ---- Decisions */

void find_barriers(printer *p);
void find_addresses(printer *p);
void find_layout(printer *p);

/* ---- forms.c */

typedef struct {
    ir_type type;
    uint32_t index;
    access_kind kind;
    ir_space space;
    const char *operands[IR_MAX_LANES];
} blanks;

const char *fill_blanks(printer *p, const char *form, const blanks *with);
#define FILL(p, form, ...) fill_blanks(p, form, &(blanks){.operands = {__VA_ARGS__}})
#define FILL_TYPED(p, form, of_type, ...)                                                                    \
    fill_blanks(p, form, &(blanks){.type = (of_type), .operands = {__VA_ARGS__}})

/* The form of a node's operation in this kernel, or null. */
const char *form_of(const printer *p, const ir_node *node);
/* Whether a node is a vector that the dialect writes with its one element. */
bool is_splat(const printer *p, const ir_node *node);
/* An operand as the text has it, or null if it has none. That of an access is its offset's term. */
const ir_node *printed_operand(const printer *p, const ir_node *node, uint32_t index);
const char *spell_type(const printer *p, ir_type type);

/* ---- literals.c */

const char *spell_word(printer *p, uint32_t value);
/* Spells a mask in hexadecimal, unless it is a single digit. */
const char *spell_mask(printer *p, uint32_t value);
const char *spell_float(printer *p, uint32_t bits);
/* Whether every target reads this float back from decimal, in a constant expression. */
bool has_decimal_literal(uint32_t bits);

/* ---- expressions.c */

/* A value where it is used: its name, or all of it if it is inlined. */
const char *spell_value(printer *p, const ir_node *node);
/* A node's operation on its operands. */
const char *spell_operation(printer *p, const ir_node *node);
const char *spell_negation(printer *p, const ir_node *condition);
const char *spell_sum(printer *p, const char *term, int64_t constant);
const char *spell_vector(printer *p, ir_type type, const char *const *parts, uint32_t count);
/* "const float x", from one of the dialect's forms for declarations. */
const char *spell_declaration(printer *p, const char *form, ir_type type, const char *name);
const char *spell_parameter(printer *p, ir_type type, const char *name);

/* ---- memory.c */

access_kind access_kind_of(const ir_node *access);
void name_roots(printer *p);
const char *spell_access(printer *p, const ir_node *access);
/* Spells a root's length in elements. */
const char *spell_length(printer *p, const ir_root *root);
/* Appends the braces that initialise a table, whose declaration is indented by `depth` levels. */
void print_table(printer *p, text *out, const ir_root *root, int depth);
/* Where memory is addressed by bytes: declares the array behind a table, and returns its name. */
const char *print_table_array(printer *p, text *out, const char *qualifiers, const ir_root *root);
/* As print_table, without the braces. */
void print_table_elements(printer *p, text *out, const ir_root *root, int depth);

/* ---- statements.c */

void print_body(printer *p);

/* ---- For frames (printer.c) */

/* Appends an item to a list that is open in `out`, on a new line if it would not fit. */
void print_item(text *out, const char *item, int indent);
void print_constants(const printer *p, text *out, int depth);
/* A line for each word of the push block, from a form with its name $0 and type $T. */
void print_push_fields(printer *p, text *out, const char *form);
/* Whether the text so far uses a name that the frame declares: a spec constant, a scalar or a base. */
bool leaf_is_used(const printer *p, const char *name);
/* Declares the leaves that have forms, in the entry point. */
void print_leaves(printer *p, text *out);
/* Ends a group of lines with an empty one, unless there is one already. */
void print_gap(text *out);
/* Appends a group of lines after a gap, if there are any. */
void print_section(text *out, const text *lines);

#endif
