/* What the front end's files share while they read one translation unit.
 *
 * libclang shows the syntax tree but leaves things out: which conversion an implicit cast is, what an
 * initializer's items land on, which clauses a `for` has. The reader works those out from types, which it
 * derives from the operands upwards. Every lvalue becomes an AST_LOAD, whose operand is then its address. */
#ifndef CODEGEN_FRONT_READER_H
#define CODEGEN_FRONT_READER_H

#include "codegen/ast.h"
#include "codegen/limits.h"
#include "support/map.h"

#include <clang-c/Index.h>

typedef LIST(CXCursor) cursor_list;

/* Every ast_type that the reader makes is the start of one of these. */
typedef struct {
    ast_type type;
    const ast_type *pointer;               /* to this type, once asked for */
    bool is_unsupported;                   /* long double and the like, whose kind is AST_VOID */
    bool has_bit_fields, holds_bit_fields; /* as its own members; at any depth */
    uint32_t depth;                        /* of the arrays and records in it */
    bool is_variable;                      /* a variable-length array */
    const ast_expr *scalars; /* of such an array, where known: how many fixed-size items it holds in all */
} reader_type;

typedef struct {
    CXFile file;
    const source_file *source;
} reader_file;

typedef struct {
    ast_function *function;
    CXCursor definition;
} reader_function;

typedef struct {
    arena *memory;  /* for the tree */
    arena *scratch; /* released when the unit has been read */
    diagnostics *diag;
    ast_unit *unit;
    const char *library; /* with links resolved */
    const char *path;
    CXIndex index;
    CXTranslationUnit translation, host_translation;
    LIST(reader_file) files;
    map types, declarations;        /* by the address of clang's node */
    map defaults;                   /* by their text: the values that parse_constant found */
    map literals;                   /* by their type and value: those that tables share */
    bool in_table;                  /* whether a large constant's initializer is being read */
    uint32_t depth, type_depth;     /* of what is being read */
    const ast_type *integers[2][4]; /* by sign and the logarithm of the size */
    LIST(reader_function) defined;  /* functions with bodies, in the order they were first mentioned */
    reader_function current;
    source_location stray_label; /* a case label inside one of the current switch's statements */
} reader;

/* ---- cursor.c */

/* Copies a string into `memory` and disposes of it. */
char *take_string(arena *memory, CXString string);
const char *cursor_name(reader *r, CXCursor cursor);
cursor_list cursor_children(reader *r, CXCursor cursor);
/* Its children that are expressions. */
cursor_list cursor_operands(reader *r, CXCursor cursor);
/* Whether it is a nameless node in the place of its only operand: a conversion, or the end of a temporary's
 * life.
 */
bool cursor_is_implicit(CXCursor expression, cursor_list operands);
/* What follows `prefix` in an annotation of a declaration, or null. */
const char *cursor_annotation(reader *r, CXCursor declaration, const char *prefix);
bool cursor_integer(CXCursor expression, int64_t *value);
bool cursor_real(CXCursor expression, double *value);
/* A narrow string literal's bytes, terminated. `length` leaves the terminator out. */
const char *cursor_string(reader *r, CXCursor literal, uint32_t *length);

bool is_in_library(const reader *r, const char *path);
const source_file *read_file(reader *r, CXFile file);
source_location read_location(reader *r, CXSourceLocation location);
source_location cursor_location(reader *r, CXCursor cursor);
/* The source text from a location to the end of its file. */
const char *source_text_at(reader *r, CXSourceLocation location);

/* ---- parse.c */

/* Sets the reader's translation unit. False after reporting errors. */
bool parse_file(reader *r);
/* The number of parameters of a function that the host compiler sees, or -1 if there is no such function. */
int parse_host_parameter_count(reader *r, const char *function);
/* The value of an integer constant expression, as if it stood at the end of the file. */
bool parse_constant(reader *r, const char *expression, int64_t *value);

/* ---- types.c */

const ast_type *read_type(reader *r, CXType type);
/* Reads the type of a parameter or an rvalue, which libclang shows with the array type that was written. */
const ast_type *read_value_type(reader *r, CXType type);
bool is_const_type(CXType type);
const ast_type *integer_type(reader *r, uint32_t size, bool is_signed);
const ast_type *pointer_to(reader *r, const ast_type *element);
const ast_type *variable_array_of(reader *r, const ast_type *element, const ast_expr *scalars);
/* A type without its variable-length dimensions. */
const ast_type *fixed_part(const ast_type *type);
/* The index of the field that is the member `name` or an anonymous one that holds it; -1 if there is none. */
int32_t find_field(const ast_type *record, const char *name);

static inline const reader_type *type_details(const ast_type *type) {
    return (const reader_type *)type;
}

/* ---- nodes.c */

ast_expr *new_expr(reader *r, ast_expr_kind kind, const ast_type *type, source_location at);
const ast_expr *new_integer(reader *r, const ast_type *type, int64_t value, source_location at);
const ast_expr *new_binary(reader *r, ast_operator op, const ast_type *type, const ast_expr *a,
                           const ast_expr *b);
const ast_expr *new_load(reader *r, const ast_expr *address);
const ast_expr *new_variable_use(reader *r, const ast_variable *variable, source_location at);
const ast_expr *new_refusal(reader *r, CXCursor expression, const char *message, const char *help);
const ast_expr *refuse_bit_fields(reader *r, CXCursor expression);
const ast_expr *refuse_depth(reader *r, CXCursor cursor);
const ast_expr *refuse_type(reader *r, CXCursor cursor);
const ast_expr *address_of(reader *r, const ast_expr *value);
const ast_expr *convert(reader *r, const ast_expr *value, const ast_type *type);

/* ---- expressions.c, calls.c and initializers.c */

const ast_expr *read_expression(reader *r, CXCursor expression);
const ast_expr *read_call(reader *r, CXCursor call);
const ast_expr *read_initializer(reader *r, CXCursor initializer, const ast_type *type);

/* ---- statements.c */

ast_stmt *add_statement(reader *r, ast_stmt *block, ast_stmt_kind kind, CXCursor cursor);
void add_refusal(reader *r, ast_stmt *block, CXCursor cursor, const char *message, const char *help);
const ast_stmt *read_statement(reader *r, CXCursor statement);

/* ---- for_clauses.c */

/* A clause that was left out is a null cursor. */
typedef struct {
    CXCursor start, condition, step, body;
} for_clauses;

for_clauses read_for_clauses(reader *r, CXCursor loop);

/* ---- declarations.c */

/* Its body is read later, by read_bodies. */
ast_function *read_function(reader *r, CXCursor declaration);
void read_bodies(reader *r);
const ast_variable *read_constant(reader *r, CXCursor definition);
const ast_expr *read_variable_use(reader *r, CXCursor use, CXCursor declaration);
void read_local(reader *r, ast_stmt *block, CXCursor declaration);

#endif
