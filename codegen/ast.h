/* The typed tree that the front end makes of a DSL file.
 *
 * C's implicit parts are explicit here. Conversions are nodes. There are no lvalues: a place is an
 * expression that gives its address, and reading or writing it is a node. An expression of struct, union or
 * array type evaluates to the address of its bytes, which whoever takes the value copies.
 *
 * What is outside the subset becomes an `unsupported` node and is an error only if a kernel reaches it,
 * because a DSL file also holds host code. */
#ifndef CODEGEN_AST_H
#define CODEGEN_AST_H

#include "codegen/diagnostic.h"

typedef struct ast_type ast_type;
typedef struct ast_expr ast_expr;
typedef struct ast_stmt ast_stmt;
typedef struct ast_function ast_function;

typedef enum {
    AST_VOID,
    AST_BOOL,
    AST_INTEGER, /* 1, 2, 4 or 8 bytes; enums too */
    AST_REAL,    /* 4 or 8 bytes */
    AST_POINTER,
    AST_VECTOR,
    AST_ARRAY,
    AST_STRUCT,
    AST_UNION,
    AST_FUNCTION
} ast_type_kind;

typedef struct {
    const char *name; /* empty for an anonymous member */
    const ast_type *type;
    uint32_t offset;
    source_location at;
} ast_field;

typedef struct {
    const char *name;
    int64_t value;
} ast_enumerator;

struct ast_type {
    ast_type_kind kind;
    const char *spelling;
    uint32_t size, alignment; /* size is 0 for void, functions and arrays of unknown length */
    bool is_signed;
    bool points_to_const;
    /* A cast usually promises that a pointer is aligned for its new type. None does for a pointer into a
     * record with this mark (a packed one, or a format's block or parameters), or of a pointer type with it.
     */
    bool fixes_alignment;
    const ast_type *element;           /* of a pointer, vector or array; a function's result */
    uint32_t count;                    /* of a vector or array; 0 where unknown */
    LIST(const ast_type *) parameters; /* of a function */
    LIST(ast_field) fields;
    LIST(ast_enumerator) enumerators;
};

typedef enum {
    AST_LOCAL,
    AST_PARAMETER,
    AST_CONST_PARAMETER, /* EK_CONST */
    AST_SPEC_PARAMETER,  /* EK_SPEC */
    AST_SHARED,          /* EK_SHARED */
    AST_CONSTANT         /* const, at file scope or static */
} ast_storage;

typedef struct {
    const char *name;
    const ast_type *type;
    ast_storage storage;
    source_location at;
    uint32_t slot;               /* for all but constants: unique within the function, below its slot_count */
    const ast_expr *initializer; /* or null */
    const ast_expr *length;      /* of a variable-length array, whose elements have a fixed size */
    bool folded;                 /* EK_FOLDED */
    bool has_default;            /* EK_SPEC(x) and EK_DEFAULT(x) */
    int64_t default_value;
} ast_variable;

typedef enum {
    AST_ADD,
    AST_SUBTRACT,
    AST_MULTIPLY,
    AST_DIVIDE,
    AST_REMAINDER,
    AST_SHIFT_LEFT,
    AST_SHIFT_RIGHT,
    AST_BIT_AND,
    AST_BIT_OR,
    AST_BIT_XOR,
    AST_EQUAL,
    AST_NOT_EQUAL,
    AST_LESS,
    AST_LESS_EQUAL,
    AST_GREATER,
    AST_GREATER_EQUAL,
    AST_NEGATE,
    AST_COMPLEMENT,
    AST_NOT
} ast_operator;

/* `a`, `b` and `c` are an expression's operands. */
typedef enum {
    AST_INTEGER_LITERAL, /* `integer`; also sizeof, enumerators, and zero of a pointer type for NULL */
    AST_REAL_LITERAL,    /* `real` */
    AST_STRING,          /* the address of `string`'s characters */
    AST_VARIABLE,        /* the address of `variable` */
    AST_FUNCTION_NAME,   /* `function` */
    AST_MEMBER,          /* the address a + `offset` bytes */
    AST_ELEMENT,         /* the address a + b * `element.stride` bytes, b of any integer type */
    AST_DISTANCE,        /* (a - b) / `element.stride`, both pointers */
    AST_LOAD,            /* the value at address a */
    AST_STORE,           /* writes b, already of this type, to address a; gives b */
    AST_UPDATE,          /* *a = (type)((update.type)*a op b), as in += and ++; b is already converted */
    AST_CONVERT,         /* a as this type: arithmetic, pointer, void, scalar to vector, vector bits */
    AST_UNARY,           /* op a; AST_NOT takes any scalar */
    AST_BINARY,          /* a op b, of one type, except a shift's count; pointers only in comparisons */
    AST_AND,             /* a && b, of any scalar types */
    AST_OR,
    AST_CONDITIONAL, /* a ? b : c */
    AST_COMMA,
    AST_CALL,        /* a(`arguments`), which are converted to the parameters' types */
    AST_INITIALIZER, /* a zeroed aggregate or vector, then `entries` stored into it in order */
    AST_TEMPORARY,   /* the address of a fresh object that holds a: compound literals, v[i] of an rvalue */
    AST_UNSUPPORTED
} ast_expr_kind;

typedef struct {
    uint32_t offset;
    const ast_expr *value;
} ast_entry;

/* What is outside the subset, and what to write instead. */
typedef struct {
    const char *message, *help;
} ast_refusal;

struct ast_expr {
    ast_expr_kind kind;
    const ast_type *type;
    source_location at;
    const ast_expr *a, *b, *c;
    ast_operator op;
    union {
        int64_t integer;
        double real;
        const char *string;
        const ast_variable *variable;
        const ast_function *function;
        uint32_t offset;
        struct {
            int32_t stride; /* negative for pointer - integer */
            uint32_t bound; /* the length of the array that a[b] reads or writes; 0 where unknown */
        } element;
        struct {
            const ast_type *type; /* a pointer type steps by its elements */
            bool gives_old_value;
        } update;
        LIST(const ast_expr *) arguments;
        LIST(ast_entry) entries;
        ast_refusal refusal;
    };
};

typedef enum {
    AST_BLOCK,      /* `statements` */
    AST_DECLARE,    /* `variable`, a local or shared one */
    AST_EXPRESSION, /* `value` */
    AST_IF,         /* `value`, `body`, `otherwise` or null */
    AST_LOOP, /* while (`value`, or always) { `body`; `step` or nothing }; a for's first clause precedes it */
    AST_SWITCH, /* `value`, and `statements`, among which the labels stand at the top level */
    AST_LABEL,  /* case `label`, or default */
    AST_BREAK,
    AST_CONTINUE,
    AST_RETURN, /* `value` or null */
    AST_REFUSED /* `refusal` */
} ast_stmt_kind;

struct ast_stmt {
    ast_stmt_kind kind;
    source_location at;
    uint32_t text_hash; /* of its first line, which survives edits elsewhere in the file */
    const ast_expr *value, *step;
    const ast_stmt *body, *otherwise;
    LIST(const ast_stmt *) statements;
    const ast_variable *variable;
    bool unroll;     /* EK_UNROLL */
    bool body_first; /* do ... while */
    bool is_default;
    int64_t label;
    ast_refusal refusal;
};

typedef enum { AST_HELPER, AST_KERNEL, AST_OPERATOR } ast_role;

struct ast_function {
    const char *name;
    ast_role role;
    source_location at;
    const ast_type *result;
    LIST(const ast_variable *) parameters;
    const ast_stmt *body; /* null for a primitive, and for a function of the prelude, found by name */
    uint32_t slot_count;
    LIST(const char *) cases;       /* EK_CASES */
    bool reference_takes_constants; /* the host's NAME_reference has all of its parameters */
};

/* One DSL file. */
typedef struct {
    const char *path;
    LIST(const ast_function *) functions; /* kernels, operators, and helpers that are not static */
    LIST(const ast_variable *) formats;   /* the objects that EK_FORMAT defines */
    LIST(const source_file *) files;      /* the file and all that it includes */
} ast_unit;

static inline bool ast_is_aggregate(const ast_type *type) {
    return type->kind == AST_ARRAY || type->kind == AST_STRUCT || type->kind == AST_UNION;
}

void ast_print(text *out, const ast_unit *unit);

#endif
