/* The state of a random program that is being written. Everything is written straight to the text, one part
 * after another, so that no result depends on the order in which C evaluates arguments. */
#ifndef TESTS_RANDOM_WRITER_H
#define TESTS_RANDOM_WRITER_H

#include "reference/random.h"
#include "support/map.h"
#include "support/text.h"

typedef enum { INTEGER, REAL, ARRAY, STRUCT, UNION } type_kind;

/* A record's members are named m0, m1 and so on. An array's one member is its element. */
typedef struct type {
    const char *name;
    type_kind kind;
    uint32_t count;
    const struct type *members[4];
    bool packed; /* so its members have no aligned address */
} type;

typedef struct {
    const char *name; /* or an expression, such as (*p3) */
    const type *type;
    bool writable;
    bool alone;                   /* nothing points to it, so an expression may change it in passing */
    uint32_t used_in, changed_in; /* the numbers of statements */
} variable;

typedef struct {
    const char *name;
    const type *result, *parameters[3]; /* the last is passed by pointer */
    bool pure;
    uint32_t cost;
} helper;

typedef struct {
    arena *memory;
    text out;
    random_source random;
    LIST(const type *) types; /* the integers come first */
    LIST(variable) variables;
    LIST(helper) helpers;
    const helper *function; /* the one being written; null for the program itself */
    map taken_words;
    uint32_t names, statement;
    uint32_t depth; /* how many more operators may nest */
    uint32_t indent;
    uint32_t cost, repeats; /* of the function once inlined and unrolled; of the present statement */
    bool may_break, may_continue;
} writer;

enum { INTEGER_TYPES = 7 };

static inline uint32_t below(writer *w, uint32_t limit) {
    return (uint32_t)random_below(&w->random, limit);
}

static inline bool one_in(writer *w, uint32_t n) {
    return below(w, n) == 0;
}

/* ---- words.c */

/* A word that some target has taken, or null if the program has already used the one drawn. */
const char *reserved_word(writer *w);

/* ---- data.c */

extern const type type_int32, type_uint32, type_float;

const char *new_name(writer *w, char letter);
void write_types(writer *w);
const type *any_type(writer *w);
void add_variable(writer *w, const char *name, const type *t, bool writable, bool alone);

/* A variable or a part of one. Either `type` is exact, or it is null for any integer. */
typedef struct {
    const type *type, *except;
    bool writable, addressable;
    bool any_alignment; /* for an address that only memcpy gets */
} place_wish;

/* False, having written nothing, if there is none. */
bool write_place(writer *w, place_wish wish);
void write_constant(writer *w);
/* An expression of any type but an array's; and what may follow the = of a declaration. */
void write_value(writer *w, const type *t);
void write_initializer(writer *w, const type *t, bool constant);
/* Adds all of an object's scalars to the output. */
void write_checksum(writer *w, const char *name, const type *t);

/* ---- expressions.c */

/* Writes a form of grammar.h. */
void write_form(writer *w, const char *form);
void write_any_form(writer *w, const char *const *forms);
/* A helper that may be called here and gives this type, or any if that is null. Null if there is none. */
const helper *find_helper(writer *w, const type *result, bool pure);
void write_call(writer *w, const helper *callee);

/* ---- generator.c */

void write_block(writer *w, const char *ending);

#endif
