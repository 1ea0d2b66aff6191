/* How one target spells what the printer prints.
 *
 * Most of a dialect is *forms*: source text with blanks. The printer reads the operators next to a blank and
 * adds the parentheses that the filling needs, so a form only has to put one space on either side of each
 * binary operator, and none after a prefix.
 *
 *   $0 to $3  an operand                  #0 to #3  the same as a signed integer
 *   $T  the type of the result            $S  the signed integer type with as many elements
 *   $i  the node's index                  $a  the same as an axis or element: x, y, z or w
 *   $L  the lane's index in its workgroup $W  the width of a team
 *   $K  the kind of a memory access: u8, u16, u32, f32, u32x2 and so on
 *   $M  the address space that it is in
 *
 * Names that start with ek_ are free for a dialect's own use, and no author's name hides a function that a
 * form calls. */
#ifndef EMITTERS_PRINT_DIALECT_H
#define EMITTERS_PRINT_DIALECT_H

#include "codegen/ir/ir.h"
#include "emitters/emitter.h"

typedef struct printer printer;

/* Forms by operation. */
typedef const char *form_table[IR_OP_COUNT];

/* Text that opens the file only if one of its words occurs in the kernel or in a later snippet. */
typedef struct {
    const char *words; /* with spaces between them */
    const char *source;
} snippet;

typedef struct {
    /* Types, by their number of elements. */
    const char *words[IR_MAX_LANES + 1], *signed_words[IR_MAX_LANES + 1], *floats[IR_MAX_LANES + 1];
    const char *float_suffix;
    const char *odd_float; /* a float with no literal, from its bits $0; null if as_float will do */

    /* Declarations of the name $0, of type $T: one that is assigned once, one that changes, and a constant
     * expression. A function has the parameters $1. */
    const char *value, *variable, *constant, *function;
    /* A function with no result, and a parameter; null where they are as a function and a variable. */
    const char *procedure, *parameter;
    const char *strict_qualifier; /* keeps a float's arithmetic as written; null if strict_forms do that */
    const char *keep_rolled;      /* the line before such a loop, or null */
    const char *opaque_true;      /* a condition that always holds, which no compiler knows; or null */
    const char *run_time;         /* the word $0, so that it is no constant expression; or null */
    const char *shown_uniform;    /* the condition $0 of an `unproven` if or loop */
    const char *threads;          /* in CUDA and HIP, those of a workgroup of $0 lanes */
    const char *idle;             /* the condition of a thread that is no lane, or null */
    bool braces_always;           /* an if of one statement needs them too */

    /* Operations. These override the forms that C-like languages share, the later ones where they apply: in a
     * strict kernel, where teams are subgroups, and where barriers must order buffers too. */
    form_table forms, strict_forms, subgroup_forms, fenced_forms;
    const char *as_signed, *as_float, *as_bits; /* a conversion, and the two directions of IR_BITCAST */
    const char *compose;                        /* $0 is the list of elements */
    const char *splat;                          /* a vector whose elements are all $0; may be null */
    bool shuffle_wraps; /* IR_SHUFFLE takes its lane modulo the width, so a mask would be wasted */

    /* Where a form takes only scalars, the printer writes a function that applies it to each element. */
    bool vector_forms;             /* forms take vectors, */
    bool scalar_only[IR_OP_COUNT]; /* apart from these */
    bool overloads_operators;      /* such a function may be an operator */

    /* Memory. On a byte-addressed target $0 is a pointer to bytes. On the others the printer indexes arrays,
     * and only atomics have forms, whose $0 is the element. */
    const char *load, *load_constant, *store;
    const char *copies[2]; /* IR_COPY from the pointer $1, by its index */
    const char *atomics[IR_ATOMIC_EXCHANGE + 1];
    /* How to load and store element $0 of a root with atomics. Null where it can simply be read and assigned.
     */
    const char *atomic_load, *atomic_store;
    const char *spaces[IR_TABLE + 1]; /* where the language has address spaces */
    const char *narrow[3];            /* the types of buffer elements, by their bytes */
    bool aliased_buffers;             /* a binding may be declared once for each kind of access */

    const char *opening;     /* the start of every file */
    const snippet *snippets; /* these follow it; the last has no words */
    /* More of them, or null. For C, each operation on wide vectors is a function there: ek_f32x8_fadd. */
    const snippet *more_snippets[3];
    /* The operations that take lists of sums, and the declaration of $0 as a result of $1 vectors. */
    const char *(*spell_sums)(printer *p, const ir_node *node);
    const char *sums;
    /* Appends the rest of the file: the declarations and the entry point around the printer's parts. */
    void (*frame)(printer *p, text *out);
} dialect;

/* The whole file: an emitter's `print`. */
void print_kernel(text *out, const compiled_kernel *kernel, const target_facts *facts,
                  const dialect *language);

extern const emitter vulkan_emitter, cuda_emitter, hip_emitter, c_emitter, metal_emitter, wgsl_emitter;

#endif
