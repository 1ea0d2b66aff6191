/* A program: the library's files and the user's, and the formats and operators that they define. */
#include "codegen/analysis/analysis.h"
#include "codegen/front/front.h"
#include "support/files.h"
#include "support/map.h"

#include <errno.h>
#include <string.h>

const format_info *program_format(const program *p, const char *name) {
    for (uint32_t i = 0; i < p->formats.count; i++)
        if (!strcmp(p->formats.items[i]->name, name)) return p->formats.items[i];
    return NULL;
}

static const ast_unit *load_file(program *p, const char *path, bool built_in);

static operator_info *find_operator(const program *p, const char *name) {
    for (uint32_t i = 0; i < p->operators.count; i++)
        if (!strcmp(p->operators.items[i]->name, name)) return p->operators.items[i];
    return NULL;
}

const operator_info *program_operator(const program *p, const char *name) {
    const operator_info *op = find_operator(p, name);
    /* To its callers, the program has had the operator all along. */
    if (op && !op->function) load_file((program *)p, op->path, true);
    return op && op->function ? op : NULL;
}

/* ---- Which kernels an operator launches */

typedef struct {
    map reached;
    LIST(const ast_function *) pending; /* helpers whose bodies are still to be searched */
} reach;

static void reach_expression(reach *r, const ast_expr *e) {
    if (!e) return;
    if (e->kind == AST_FUNCTION_NAME && !map_get_at(&r->reached, e->function)) {
        map_put_at(&r->reached, e->function, e->function);
        if (e->function->role == AST_HELPER) LIST_PUSH(r->reached.memory, r->pending, e->function);
    }
    reach_expression(r, e->a);
    reach_expression(r, e->b);
    reach_expression(r, e->c);
    for (uint32_t i = 0; e->kind == AST_CALL && i < e->arguments.count; i++)
        reach_expression(r, e->arguments.items[i]);
}

static void reach_statement(reach *r, const ast_stmt *statement) {
    if (!statement) return;
    reach_expression(r, statement->value);
    reach_expression(r, statement->step);
    if (statement->kind == AST_DECLARE) reach_expression(r, statement->variable->initializer);
    reach_statement(r, statement->body);
    reach_statement(r, statement->otherwise);
    for (uint32_t i = 0; i < statement->statements.count; i++)
        reach_statement(r, statement->statements.items[i]);
}

/* ---- Definitions */

typedef struct {
    program *p;
    const ast_unit *unit;
    bool built_in;
    size_t memory_before;
} loading;

/* A user's definition shadows a built-in one. The same one may come twice, from a header that two files
 * include. */
static void check_redefinition(const loading *l, const char *kind, const char *name, source_location at,
                               source_location old, bool old_is_built_in) {
    if (at.line == old.line && at.file->length == old.file->length &&
        !memcmp(at.file->chars, old.file->chars, at.file->length))
        return;
    if (old_is_built_in && !l->built_in) {
        diag_report(l->p->diag, DIAG_NOTE, at, "this %s shadows the built-in '%s'", kind, name);
        return;
    }
    diag_report(l->p->diag, DIAG_ERROR, at, "the %s '%s' is defined twice", kind, name);
    diag_report(l->p->diag, DIAG_NOTE, old, "the other definition is here");
    diag_report(l->p->diag, DIAG_HELP, (source_location){0}, "rename one of them");
    diag_abort(l->p->diag);
}

static void check_size(const loading *l, const format_info *format) {
    const source_location at = format->descriptor->at;
    if (format->bytes > MAX_OBJECT_BYTES || format->params_bytes > MAX_PARAMS_BYTES)
        diag_fail(l->p->diag, at, "check the lengths of its arrays",
                  "the format '%s' has %u bytes in a block and %u of parameters; the limits are %d and %d",
                  format->name, format->bytes, format->params_bytes, MAX_OBJECT_BYTES, MAX_PARAMS_BYTES);
    if (l->p->memory->bytes - l->memory_before > (size_t)MAX_MEBIBYTES << 20)
        diag_fail(l->p->diag, at, "give them smaller tables, or split the file",
                  "checking the formats up to here needs more than the limit of %d MiB", MAX_MEBIBYTES);
}

static void add_format(const loading *l, const ast_variable *descriptor) {
    program *p = l->p;
    format_info *format = describe_format(p, descriptor);
    check_size(l, format);
    format->unit = l->unit;
    format->built_in = l->built_in;
    for (uint32_t i = 0; i < p->formats.count; i++) {
        const format_info *old = p->formats.items[i];
        if (strcmp(old->name, format->name) != 0) continue;
        check_redefinition(l, "format", format->name, descriptor->at, old->descriptor->at, old->built_in);
        LIST_PUSH(p->memory, p->shadowed, old);
        p->formats.items[i] = format;
        return;
    }
    LIST_PUSH(p->memory, p->formats, format);
}

static void new_operator(program *p, operator_info op) {
    LIST_PUSH(p->memory, p->operators, arena_copy(p->memory, &op, sizeof op));
}

static void add_operator(const loading *l, const ast_function *function) {
    const operator_info op = {function->name, l->unit->path, l->unit, function, l->built_in};
    /* What is about to be shadowed must be read now, or its file would later take the name back. */
    if (!l->built_in) program_operator(l->p, op.name);
    operator_info *old = find_operator(l->p, op.name);
    if (old && old->function)
        check_redefinition(l, "operator", op.name, function->at, old->function->at, old->built_in);
    if (old)
        *old = op;
    else
        new_operator(l->p, op);
}

static void add_definitions(void *context) {
    const loading *l = context;
    const ast_unit *unit = l->unit;
    reach launched = {.reached = {.memory = l->p->memory}};
    for (uint32_t i = 0; i < unit->formats.count; i++)
        add_format(l, unit->formats.items[i]);
    for (uint32_t i = 0; i < unit->functions.count; i++)
        if (unit->functions.items[i]->role == AST_OPERATOR)
            reach_statement(&launched, unit->functions.items[i]->body);
    while (launched.pending.count)
        reach_statement(&launched, launched.pending.items[--launched.pending.count]->body);
    for (uint32_t i = 0; i < unit->functions.count; i++) {
        const ast_function *function = unit->functions.items[i];
        const bool loose = function->role == AST_KERNEL && !map_get_at(&launched.reached, function) &&
                           !function->at.file->library;
        /* A file includes one of the library's operators to call it, which does not define it again. */
        const bool included = function->at.file->library && strcmp(function->at.file->path, unit->path) != 0;
        if ((function->role == AST_OPERATOR && !included) || loose) add_operator(l, function);
    }
}

static const ast_unit *load_file(program *p, const char *path, bool built_in) {
    loading l = {p, front_parse(p->memory, p->diag, p->library, path), built_in, 0};
    l.memory_before = p->memory->bytes;
    if (!l.unit || !diag_try(p->diag, add_definitions, &l)) return NULL;
    LIST_PUSH(p->memory, p->units, l.unit);
    return l.unit;
}

/* ---- The library */

static bool load_prelude(program *p, const char *path) {
    LIST_PUSH(p->memory, p->prelude, load_file(p, path, true));
    return p->prelude.items[p->prelude.count - 1];
}

static bool load_formats(program *p, const char *path) {
    return load_file(p, path, true);
}

/* Notes the name after each EK_OPERATOR that starts a line. A file with none is parsed at once. */
static bool announce_operators(program *p, const char *path) {
    static const char mark[] = "\nEK_OPERATOR";
    const uint32_t before = p->operators.count;
    for (const char *at = file_read(p->memory, path, NULL); at && (at = strstr(at, mark));) {
        at += strlen(mark);
        at += strspn(at, " \r\n");
        const char *name = arena_printf(p->memory, "%.*s", (int)strcspn(at, " ("), at);
        new_operator(p, (operator_info){.name = name, .path = path, .built_in = true});
    }
    return p->operators.count > before || load_file(p, path, true);
}

static bool for_each_file(program *p, const char *folder, bool (*take)(program *p, const char *path)) {
    const char *directory = path_join(p->memory, p->library, folder);
    string_list names = {0};
    if (!directory_list(p->memory, directory, &names)) {
        diag_report(p->diag, DIAG_ERROR, (source_location){0}, "cannot read the library at %s: %s", directory,
                    strerror(errno));
        return false;
    }
    for (uint32_t i = 0; i < names.count; i++) {
        const char *inner = path_join(p->memory, folder, names.items[i]),
                   *path = path_join(p->memory, p->library, inner);
        if (path_ends_with(path, ".c") ? !take(p, path)
                                       : directory_exists(path) && !for_each_file(p, inner, take))
            return false;
    }
    return true;
}

program *program_create(arena *memory, diagnostics *diag, const char *library) {
    program *p = ARENA_NEW(memory, program);
    *p = (program){.memory = memory, .diag = diag, .library = library};
    if (!for_each_file(p, "prelude", load_prelude)) return NULL;
    p->probe = program_operator(p, "ek_probe");
    p->operators.count = 0;
    return for_each_file(p, "formats", load_formats) && for_each_file(p, "kernels", announce_operators)
               ? p
               : NULL;
}

const ast_unit *program_load(program *p, const char *path) {
    return load_file(p, path, false);
}
