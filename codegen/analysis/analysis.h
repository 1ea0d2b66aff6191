/* Format analysis: finds in a format's `decode` the structure that fast kernels need.
 * dsl/ek_experimental.h defines the terms, and hands the results to the DSL.
 *
 * `decode` is specialised for each i over an unknown block. The builder shares equal nodes, so a float that
 * several values' graphs have in common is a scale, and what is one value's alone is its code's level. */
#ifndef CODEGEN_ANALYSIS_H
#define CODEGEN_ANALYSIS_H

#include "codegen/analysis/findings.h"
#include "codegen/specialise/specialiser.h"

/* The first three are those of dsl/ek_experimental.h. */
enum { MAX_TERMS = 3, MAX_SEGMENTS = 4, SEGMENT_SPAN = 1024, MAX_CODE_BITS = 32, MAX_RUN_LENGTH = 64 };
/* Levels of codes up to this wide are compared one by one. */
enum { MAX_TABULATED_BITS = 10 };
/* Of an expression that is to be computed on wide vectors, counting shared nodes at each use. */
enum { MAX_WIDENED_NODES = 2000 };

/* A point has up to this many values, and each value up to this many bits whose parity is its sign. */
enum { MAX_POINT_VALUES = 8, MAX_SIGN_BITS = 8, MAX_POINT_TABLE_BITS = 12, MAX_BOOKS = 4 };

enum { ZERO_POINT = MAX_TERMS };

/* Some bits of the block. */
typedef struct {
    uint32_t count;
    uint32_t places[MAX_CODE_BITS];
} place_list;

/* One stored value of a block. */
typedef struct {
    ir_node *decoded;
    ir_node *scales[MAX_TERMS + 1]; /* of each term, and last the zero point, which may be null */
    float weights[MAX_TERMS];
    ir_node *own;           /* the factor of term 0 that no other value shares */
    place_list code, signs; /* what `own` depends on */
    uint32_t point, member; /* the first value of its point, and its own number in that */
} analysed_value;

typedef struct {
    uint32_t count;   /* runs in a period; 0 if there are none of this length */
    uint32_t *values; /* [run][slot]; an empty slot has its point's first */
    uint32_t *filled; /* [run][slot] */
    uint32_t segments;
    uint32_t *starts[MAX_SEGMENTS]; /* [run] */
    uint32_t bits[MAX_SEGMENTS];
    uint32_t (*sources)[MAX_CODE_BITS + MAX_SIGN_BITS]; /* [slot]: the bits of its code, and then its signs */
    uint32_t *sign_bits;                                /* [slot] */
} run_layout;

/* Of levels that are multiples of `unit`, and in units. */
typedef struct {
    float unit, peak, rms, mean;
} level_sizes;

enum { MAX_RANKS = 16 };

/* See ek_point_ranking. */
typedef struct {
    uint32_t bits, count, bytes;
    int shift;
    uint8_t levels[MAX_RANKS];
    const uint8_t *planes;
} point_ranking;

typedef struct format_analysis {
    const format_info *format;
    specialiser *s; /* owns the nodes */
    ir_root *block, *params;
    analysed_value *values;
    source_location decoder_at;
    format_remark obstacle; /* why the format is on the slow path, if it has a message */

    uint32_t terms, code_bits;
    bool zero_point, cancels;
    const ir_node *guard;  /* a choice that became a choice of scales, of which one may be 0 */
    ir_node *code, *level; /* a leaf, and the function of it that every value applies */
    bool weighted, one_scale, half_scales, wide_scales, finite, affine, half;
    uint32_t flip, mantissa_bits, finite_magnitudes;
    const float *levels; /* by code; null for wide codes, and for levels that depend on parameters */

    uint32_t points; /* in a block. Without, it is 0, and the next two are 1 */
    uint32_t point_values, point_slots;
    uint32_t books;                                /* 1 unless a point is a sum of several */
    ir_node *members[MAX_BOOKS][MAX_POINT_VALUES]; /* in the place of `level` */
    const uint8_t *point_bytes;                    /* see ek_point_bytes; null if the levels do not fit */
    level_sizes point_sizes;
    point_ranking ranking;

    uint32_t *visits, searches; /* by id: the last search for wiring that met the node */
    ir_node *sample_results;    /* see samples.c */
    uint32_t *sample_numbers, sampled_nodes;
    run_layout *runs[MAX_RUN_LENGTH + 1]; /* by length, on demand */
} format_analysis;

/* ---- describe.c */

/* Reads and checks what EK_FORMAT defined. Aborts on a mistake. */
format_info *describe_format(program *p, const ast_variable *descriptor);
/* A member of the format's descriptor. */
value format_member(specialiser *s, const format_info *format, const char *name);
/* A pointer to that many bytes, of which nothing is known. */
value unknown_memory(specialiser *s, const char *name, uint32_t bytes);
/* Calls the format's `decode`. */
ir_node *decode_value(specialiser *s, const format_info *format, value block, uint32_t i, value params);

/* ---- analysis.c */

format_analysis *analyse_format(program *p, const format_info *format);

/* What can stand in the way. analysis.c has the words and the advice for each. */
typedef enum {
    OBSTACLE_BLOCK_SIZE,
    OBSTACLE_COST,
    OBSTACLE_CONTROL,
    OBSTACLE_CHOICE,
    OBSTACLE_GUARD,
    OBSTACLE_MIXTURE,
    OBSTACLE_SEVERAL_CODES,
    OBSTACLE_NO_CODE,
    OBSTACLE_TERMS,
    OBSTACLE_UNEVEN_TERMS,
    OBSTACLE_ROUNDING,
    OBSTACLE_OUTSIDE,
    OBSTACLE_WIDE_CODE,
    OBSTACLE_INDIRECT,
    OBSTACLE_NOT_STORED,
    OBSTACLE_UNEVEN_CODES,
    OBSTACLE_UNEVEN_LEVELS,
    OBSTACLE_SCATTERED
} obstacle_kind;

/* Gives up, because of this expression. */
_Noreturn void obstruct(format_analysis *a, const ir_node *node, obstacle_kind kind);
/* Where the node is in the author's code, or the nearest place there that uses it. */
source_location authors_location(format_analysis *a, const ir_node *node);

/* ---- wiring.c */

/* -1 if it is not there. */
int32_t place_index(const place_list *list, uint32_t place);
/* Adds it unless it is there. False if there is no room. */
bool add_place(place_list *list, uint32_t place);
bool reads_place(format_analysis *a, ir_node *expression, uint32_t place);
place_list places_read(format_analysis *a, ir_node *expression);
ir_node *code_leaf(format_analysis *a, uint32_t bits);
/* The expression, reading code_leaf in place of the block. Bits that are not in the code read as 0. */
ir_node *as_function_of(format_analysis *a, ir_node *expression, const place_list *code);

/* ---- terms.c, samples.c, codes.c with levels.c or else points.c, and runs.c: the steps, in order */

/* A way to take a decoder apart. */
typedef struct {
    bool zero_points; /* whether a difference of a level and something shared is not multiplied out */
    bool points;
    uint32_t own_sharers; /* what up to this many values share is no scale */
} reading;

void find_terms(format_analysis *a, reading how);
void try_samples(format_analysis *a);
/* A function of code_leaf at every code. Null if it depends on parameters. */
const float *evaluate_levels(format_analysis *a, const ir_node *level, uint32_t bits);
void find_codes(format_analysis *a);
void classify_levels(format_analysis *a);
void find_points(format_analysis *a);
const run_layout *find_runs(format_analysis *a, uint32_t length);
/* A power of two, or 0. */
uint32_t longest_run(format_analysis *a);
bool scales_are_constant(const format_analysis *a);
/* The first value of the block that has the same scales. */
uint32_t scale_group(const format_analysis *a, uint32_t value);

/* ---- replay.c */

typedef struct {
    const ir_node *from;
    ir_node *to;
} substitution;

/* Rebuilds an analysis's nodes in any specialiser, over its block and parameters. */
typedef struct {
    specialiser *s;
    const format_analysis *analysis;
    value block, params;
    LIST(substitution) done; /* may be seeded */
    /* For replay_wide, whose `block` is an array of vectors with the block's words, from this byte on. */
    uint32_t lanes, block_offset;
    const ast_type *word_type;
} replayer;

/* One that builds in the analysis itself. */
replayer replayer_in_place(format_analysis *a);
ir_node *replay(replayer *r, ir_node *node);
/* What the node has become, or null. */
ir_node *replayed(const replayer *r, const ir_node *node);
/* The node's operation on other operands. */
ir_node *replay_operation(replayer *r, const ir_node *like, ir_node **operands);
/* nodes[index], for a run-time index: alike graphs become one, whose constants depend on the index. */
ir_node *replay_one_of(replayer *r, ir_node *const *nodes, uint32_t count, ir_node *index);

/* ---- ranks.c */

/* Sets `ranking` from `point_bytes`, if there are few enough levels. */
void rank_points(format_analysis *a);

/* ---- primitives.c */

format_analysis *successful_analysis(specialiser *s, const primitive_call *c);
uint32_t index_argument(specialiser *s, const primitive_call *c, uint32_t argument, uint32_t count);

/* ---- widen.c */

/* Whether replay_wide applies. It gives up after `budget` nodes. */
bool can_replay_wide(const format_analysis *a, const ir_node *node, uint32_t *budget);
/* Replays an expression on wide vectors, from seeds that are wide. */
ir_node *replay_wide(replayer *r, ir_node *node);

#endif
