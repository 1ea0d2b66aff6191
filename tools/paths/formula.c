/* Evaluates a formula as it reads it, by precedence climbing. An operand that its operator does not need is
 * read all the same, but is not `live`: it must be well formed, and may have no value. */
#include "tools/paths/formula.h"

#include "support/suggest.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* These stop definitions that name themselves, or each other many times over. */
enum { MAX_DEPTH = 100, MAX_STEPS = 100000 };

static const formula_value null = {.kind = FORMULA_NULL};

formula_value formula_number(double number) {
    return (formula_value){FORMULA_NUMBER, .number = number};
}

formula_value formula_string(const char *string) {
    return (formula_value){FORMULA_STRING, .string = string};
}

formula_value formula_json(const cJSON *json) {
    if (cJSON_IsNumber(json)) return formula_number(json->valuedouble);
    if (cJSON_IsBool(json)) return formula_number(cJSON_IsTrue(json));
    if (cJSON_IsString(json)) return formula_string(json->valuestring);
    return !json || cJSON_IsNull(json) ? null : (formula_value){FORMULA_JSON, .json = json};
}

const char *formula_find(const formula_list *list, const char *name) {
    for (uint32_t i = 0; i < list->count; i++)
        if (!strcmp(list->items[i].name, name)) return list->items[i].source;
    return NULL;
}

static bool is_true(formula_value v) {
    return v.kind == FORMULA_JSON || v.number != 0 || (v.string && *v.string);
}

/* ---- Reading */

typedef struct {
    formula_scope *scope;
    const char *source, *at;
} parser;

static formula_value fail(const parser *p, const char *format, ...) PRINTF_LIKE(2, 3);

static formula_value fail(const parser *p, const char *format, ...) {
    if (p->scope->error) return null;
    text message = {.memory = p->scope->memory};
    text_printf(&message, "in \"%.200s\": ", p->source);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    p->scope->error = message.chars;
    return null;
}

static bool sees(parser *p, const char *token) {
    p->at += strspn(p->at, " \t\r\n");
    return !p->scope->error && !strncmp(p->at, token, strlen(token));
}

static bool takes(parser *p, const char *token) {
    if (!sees(p, token)) return false;
    p->at += strlen(token);
    return true;
}

static formula_value expected(const parser *p, const char *what) {
    return *p->at ? fail(p, "expected %s at \"%.20s\"", what, p->at)
                  : fail(p, "expected %s at the end", what);
}

typedef struct {
    char chars[64];
} word;

static word take_word(parser *p) {
    word name = {{0}};
    for (size_t i = 0; i + 1 < sizeof name.chars && (isalnum((unsigned char)*p->at) || *p->at == '_'); i++)
        name.chars[i] = *p->at++;
    if (!name.chars[0]) expected(p, "a name or a value");
    return name;
}

static double number_of(const parser *p, formula_value v, bool live) {
    if (live && v.kind == FORMULA_NULL) fail(p, "a number is missing or null");
    if (live && v.kind != FORMULA_NUMBER) fail(p, "a string, an object or a list stands for a number");
    return v.number;
}

/* ---- Operands */

static formula_value read_conditional(parser *p, bool live);

static formula_value read_whole(formula_scope *scope, const char *source, bool live) {
    parser p = {scope, source, source};
    const formula_value v = read_conditional(&p, live);
    if (sees(&p, "") && *p.at) expected(&p, "an operator");
    return scope->error ? null : v;
}

/* has(object, 'key') tells a key that is null from one that is absent. */
static formula_value read_has(parser *p, bool of_weight, bool live) {
    const formula_value object = of_weight ? null : read_conditional(p, live);
    if (!of_weight && !takes(p, ",")) return expected(p, "a second argument");
    const formula_value key = read_conditional(p, live);
    if (!takes(p, ")")) return expected(p, "')'");
    if (!live) return null;
    if (key.kind != FORMULA_STRING) return fail(p, "a name must be a string");
    if (of_weight) return formula_number(p->scope->weights && tensors_find(p->scope->weights, key.string));
    return formula_number(cJSON_IsObject(object.json) &&
                          cJSON_GetObjectItemCaseSensitive(object.json, key.string));
}

static formula_value read_call(parser *p, const char *name, bool live) {
    if (!strcmp(name, "has") || !strcmp(name, "has_weight"))
        return read_has(p, strcmp(name, "has") != 0, live);
    static const struct {
        const char *name;
        double (*of_one)(double), (*of_two)(double, double);
    } functions[] = {{"sqrt", sqrt, NULL}, {"log", log, NULL},  {"floor", floor, NULL}, {"ceil", ceil, NULL},
                     {"pow", NULL, pow},   {"min", NULL, fmin}, {"max", NULL, fmax}};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(functions[i].name, name) != 0) continue;
        const double a = number_of(p, read_conditional(p, live), live);
        if (functions[i].of_two && !takes(p, ",")) return expected(p, "a second argument");
        const double b = functions[i].of_two ? number_of(p, read_conditional(p, live), live) : 0;
        if (!takes(p, ")")) return expected(p, "')'");
        return formula_number(functions[i].of_two ? functions[i].of_two(a, b) : functions[i].of_one(a));
    }
    return fail(p, "unknown function '%s'", name);
}

static formula_value unknown_name(const parser *p, const char *name) {
    formula_scope *scope = p->scope;
    string_list names = {0};
    for (const char *const *known = scope->names; *known; known++)
        LIST_PUSH(scope->memory, names, *known);
    for (uint32_t i = 0; i < scope->definitions->count; i++)
        LIST_PUSH(scope->memory, names, scope->definitions->items[i].name);
    return fail(p, "unknown name '%s'%s", name,
                suggest_nearest(name, &names) ? suggest_ending(scope->memory, name, &names) : "");
}

static formula_value look_up(const parser *p, const char *name, bool live) {
    formula_scope *scope = p->scope;
    if (!strcmp(name, "null")) return null;
    if (!strcmp(name, "true") || !strcmp(name, "false")) return formula_number(name[0] == 't');
    if (!strcmp(name, "pi")) return formula_number(M_PI);
    for (uint32_t i = 0; scope->names[i]; i++) {
        if (strcmp(scope->names[i], name) != 0) continue;
        if (!live) return null;
        scope->reads |= 1u << i;
        return scope->values[i].kind == FORMULA_UNSET ? fail(p, "'%s' has no value here", name)
                                                      : scope->values[i];
    }
    const char *definition = formula_find(scope->definitions, name);
    if (!definition) return unknown_name(p, name);
    return live ? read_whole(scope, definition, true) : null;
}

static formula_value read_primary(parser *p, bool live) {
    if (takes(p, "(")) {
        const formula_value inner = read_conditional(p, live);
        return takes(p, ")") ? inner : expected(p, "')'");
    }
    if (takes(p, "'")) {
        const size_t length = strcspn(p->at, "'");
        const char *string = memcpy(arena_alloc(p->scope->memory, length + 1), p->at, length);
        p->at += length;
        return takes(p, "'") ? formula_string(string) : expected(p, "a closing quote");
    }
    if (isdigit((unsigned char)*p->at)) {
        char *end;
        const double number = strtod(p->at, &end);
        p->at = end;
        return formula_number(number);
    }
    const word name = take_word(p);
    return takes(p, "(") ? read_call(p, name.chars, live) : look_up(p, name.chars, live);
}

/* Whatever has no such member gives null. */
static formula_value read_members(parser *p, bool live) {
    formula_value v = read_primary(p, live);
    while (takes(p, ".")) {
        const word key = take_word(p);
        v = formula_json(cJSON_IsObject(v.json) ? cJSON_GetObjectItemCaseSensitive(v.json, key.chars) : NULL);
    }
    return v;
}

static formula_value nested(parser *p, formula_value (*read)(parser *, bool), bool live) {
    if (p->scope->error) return null;
    if (p->scope->depth == MAX_DEPTH || ++p->scope->steps > MAX_STEPS)
        return fail(p, "the formula is too deep or too long; does a definition depend on itself?");
    p->scope->depth++;
    const formula_value v = read(p, live);
    p->scope->depth--;
    return v;
}

static formula_value read_unary(parser *p, bool live) {
    if (takes(p, "!")) return formula_number(!is_true(nested(p, read_unary, live)));
    if (takes(p, "-")) return formula_number(-number_of(p, nested(p, read_unary, live), live));
    return nested(p, read_members, live);
}

/* ---- Operators */

/* A token comes before those that it starts with. */
static const struct {
    const char *token;
    int precedence;
} operators[] = {{"??", 1}, {"||", 2}, {"&&", 3}, {"==", 4}, {"!=", 4}, {"<=", 5}, {">=", 5},
                 {"<", 5},  {">", 5},  {"+", 6},  {"-", 6},  {"*", 7},  {"/", 7},  {"%", 7}};

static bool are_equal(formula_value a, formula_value b) {
    if (a.kind != b.kind) return false;
    return a.kind == FORMULA_STRING ? !strcmp(a.string, b.string) : a.number == b.number && a.json == b.json;
}

static double calculate(const char *token, double a, double b) {
    switch (token[0]) {
    case '<': return token[1] ? a <= b : a < b;
    case '>': return token[1] ? a >= b : a > b;
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    default: return fmod(a, b);
    }
}

/* Whether the left operand alone gives the result. */
static bool decides(const char *token, formula_value left) {
    if (token[0] == '?') return left.kind != FORMULA_NULL;
    return token[0] == '|' ? is_true(left) : token[0] == '&' && !is_true(left);
}

static formula_value read_binary(parser *p, int least, bool live) {
    formula_value left = read_unary(p, live);
    for (;;) {
        size_t i = 0;
        while (i < COUNT_OF(operators) && !sees(p, operators[i].token))
            i++;
        if (i == COUNT_OF(operators) || operators[i].precedence < least) return left;
        const char *token = operators[i].token;
        takes(p, token);
        const bool decided = decides(token, left);
        const formula_value right = read_binary(p, operators[i].precedence + 1, live && !decided);
        if (token[0] == '?')
            left = decided ? left : right;
        else if (token[0] == '|' || token[0] == '&')
            left = formula_number(is_true(decided ? left : right));
        else if (token[0] == '=' || token[0] == '!')
            left = formula_number(are_equal(left, right) == (token[0] == '='));
        else
            left = formula_number(calculate(token, number_of(p, left, live), number_of(p, right, live)));
    }
}

static formula_value read_conditional(parser *p, bool live) {
    const formula_value condition = read_binary(p, 1, live);
    if (!takes(p, "?")) return condition;
    const formula_value then = nested(p, read_conditional, live && is_true(condition));
    if (!takes(p, ":")) return expected(p, "':'");
    const formula_value otherwise = nested(p, read_conditional, live && !is_true(condition));
    return is_true(condition) ? then : otherwise;
}

/* ---- Results */

formula_value formula_evaluate(formula_scope *scope, const char *source) {
    scope->steps = 0;
    return read_whole(scope, source, true);
}

bool formula_holds(formula_scope *scope, const char *source) {
    return is_true(formula_evaluate(scope, source));
}

double formula_real(formula_scope *scope, const char *source) {
    /* A name alone says less about what is missing than its definition does. */
    const char *definition = formula_find(scope->definitions, source);
    const parser p = {scope, definition ? definition : source, ""};
    const double number = number_of(&p, formula_evaluate(scope, source), true);
    if (!isfinite(number)) fail(&p, "the result is not finite");
    return scope->error ? 0 : number;
}

int64_t formula_integer(formula_scope *scope, const char *source, int64_t low, int64_t high) {
    const double number = formula_real(scope, source);
    if (number >= (double)low && number <= (double)high && number == floor(number)) return (int64_t)number;
    fail(&(parser){scope, source, ""}, "expected a whole number from %" PRId64 " to %" PRId64 ", not %.15g",
         low, high, number);
    return 0;
}

const char *formula_fill(formula_scope *scope, const char *pattern) {
    text out = {.memory = scope->memory};
    parser p = {scope, pattern, pattern};
    scope->steps = 0;
    while (*p.at && !scope->error) {
        if (*p.at++ != '{') {
            text_append(&out, p.at - 1, 1);
            continue;
        }
        const formula_value v = read_conditional(&p, true);
        if (!takes(&p, "}")) expected(&p, "'}'");
        if (v.kind == FORMULA_STRING)
            text_add(&out, v.string);
        else
            text_printf(&out, "%.15g", number_of(&p, v, true));
    }
    return scope->error ? "" : text_string(&out);
}
