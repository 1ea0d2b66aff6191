/* The formulas of a kernel path: C's expressions, over doubles, strings and the members of JSON objects.
 * docs/paths.md defines them. */
#ifndef TOOLS_PATHS_FORMULA_H
#define TOOLS_PATHS_FORMULA_H

#include "support/tensor.h"
#include "support/text.h"

#include <cJSON.h>

typedef enum {
    FORMULA_UNSET, /* a variable that has no meaning where the formula stands */
    FORMULA_NULL,
    FORMULA_NUMBER, /* false and true are 0 and 1 */
    FORMULA_STRING,
    FORMULA_JSON /* an object or a list */
} formula_kind;

typedef struct {
    formula_kind kind;
    double number;
    const char *string;
    const cJSON *json;
} formula_value;

formula_value formula_number(double number);
formula_value formula_string(const char *string);
formula_value formula_json(const cJSON *json);

typedef struct {
    const char *name, *source;
} named_formula;

typedef struct {
    named_formula *items;
    uint32_t count;
} formula_list;

/* The source, or null. */
const char *formula_find(const formula_list *list, const char *name);

typedef struct {
    arena *memory;
    const char *const *names; /* of at most 32 variables, up to a null */
    formula_value *values;
    const formula_list *definitions; /* each is evaluated where it is used */
    const tensor_set *weights;       /* for has_weight; may be null */
    uint32_t reads;                  /* bit i is set when variable i is read */
    const char *error;               /* the first; after it every result is null, 0, false or empty */
    uint32_t depth, steps;
} formula_scope;

formula_value formula_evaluate(formula_scope *scope, const char *source);
/* Null, 0 and the empty string are false. */
bool formula_holds(formula_scope *scope, const char *source);
/* A finite number. */
double formula_real(formula_scope *scope, const char *source);
int64_t formula_integer(formula_scope *scope, const char *source, int64_t low, int64_t high);
/* The text, with each {formula} replaced by its value. */
const char *formula_fill(formula_scope *scope, const char *pattern);

#endif
