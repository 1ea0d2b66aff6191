/* Converts statements. */
#include "codegen/front/reader.h"

/* `case 1 ... 9` becomes a label for each value. */
enum { MAX_CASE_RANGE = 256 };

enum { HASHED_TEXT = 128 };

static void add_statements(reader *r, ast_stmt *block, CXCursor statement);

ast_stmt *add_statement(reader *r, ast_stmt *block, ast_stmt_kind kind, CXCursor cursor) {
    ast_stmt *s = ARENA_NEW(r->memory, ast_stmt);
    s->kind = kind;
    s->at = cursor_location(r, cursor);
    const char *source = source_text_at(r, clang_getCursorLocation(cursor));
    size_t length = 0;
    while (length < HASHED_TEXT && source[length] && source[length] != '\r' && source[length] != '\n')
        length++;
    s->text_hash = hash_bytes(0, source, length);
    LIST_PUSH(r->memory, block->statements, s);
    return s;
}

void add_refusal(reader *r, ast_stmt *block, CXCursor cursor, const char *message, const char *help) {
    add_statement(r, block, AST_REFUSED, cursor)->refusal = (ast_refusal){message, help};
}

const ast_stmt *read_statement(reader *r, CXCursor statement) {
    ast_stmt *block = ARENA_NEW(r->memory, ast_stmt);
    block->kind = AST_BLOCK;
    block->at = cursor_location(r, statement);
    add_statements(r, block, statement);
    return block->statements.count == 1 ? block->statements.items[0] : block;
}

static const ast_expr *read_optional(reader *r, CXCursor expression) {
    return clang_Cursor_isNull(expression) ? NULL : read_expression(r, expression);
}

static void add_loop(reader *r, ast_stmt *block, CXCursor loop, bool unroll) {
    const CXCursor none = clang_getNullCursor(), *parts = cursor_children(r, loop).items;
    for_clauses clauses;
    switch (loop.kind) {
    case CXCursor_WhileStmt: clauses = (for_clauses){none, parts[0], none, parts[1]}; break;
    case CXCursor_DoStmt: clauses = (for_clauses){none, parts[1], none, parts[0]}; break;
    default: clauses = read_for_clauses(r, loop);
    }
    if (!clang_Cursor_isNull(clauses.start)) {
        block = add_statement(r, block, AST_BLOCK, loop);
        add_statements(r, block, clauses.start);
    }
    ast_stmt *s = add_statement(r, block, AST_LOOP, loop);
    s->unroll = unroll;
    s->body_first = loop.kind == CXCursor_DoStmt;
    s->value = read_optional(r, clauses.condition);
    s->step = read_optional(r, clauses.step);
    s->body = read_statement(r, clauses.body);
}

static bool is_loop(CXCursor statement) {
    return statement.kind == CXCursor_ForStmt || statement.kind == CXCursor_WhileStmt ||
           statement.kind == CXCursor_DoStmt;
}

static bool is_label(CXCursor statement) {
    return statement.kind == CXCursor_CaseStmt || statement.kind == CXCursor_DefaultStmt;
}

/* A statement with an attribute. A loop's is EK_UNROLL, unless it is a #pragma, which is only a hint. */
static void add_attributed(reader *r, ast_stmt *block, CXCursor statement, CXCursor inner) {
    if (is_loop(inner))
        add_loop(r, block, inner, *source_text_at(r, clang_getCursorLocation(statement)) != '#');
    else
        add_statements(r, block, inner);
}

/* `parts` are a label's values, of which a default has none and a range two, and then its statement. */
static bool add_labels(reader *r, ast_stmt *choice, CXCursor label, cursor_list parts) {
    int64_t first = 0, last = 0;
    if (parts.count > 1 &&
        !(cursor_integer(parts.items[0], &first) && cursor_integer(parts.items[parts.count - 2], &last)))
        return false;
    if (last < first) return true;
    const uint64_t span = (uint64_t)last - (uint64_t)first;
    if (span >= MAX_CASE_RANGE) return false;
    for (int64_t i = 0; i <= (int64_t)span; i++) {
        ast_stmt *s = add_statement(r, choice, AST_LABEL, label);
        s->is_default = parts.count == 1;
        s->label = first + i;
    }
    return true;
}

static void refuse_switch(ast_stmt *choice, source_location at, const char *message, const char *help) {
    *choice = (ast_stmt){.kind = AST_REFUSED, .at = at, .refusal = {message, help}};
}

static void add_switch(reader *r, ast_stmt *block, CXCursor statement, CXCursor value, CXCursor body) {
    const source_location outer = r->stray_label;
    r->stray_label = (source_location){0};
    ast_stmt *choice = add_statement(r, block, AST_SWITCH, statement);
    choice->value = read_expression(r, value);
    const cursor_list items =
        body.kind == CXCursor_CompoundStmt ? cursor_children(r, body) : (cursor_list){&body, 1, 1};
    for (uint32_t i = 0; i < items.count; i++) {
        CXCursor item = items.items[i];
        while (is_label(item)) {
            const cursor_list parts = cursor_children(r, item);
            if (!add_labels(r, choice, item, parts))
                refuse_switch(choice, cursor_location(r, item), "this range has more than 256 cases",
                              "use an if");
            item = parts.items[parts.count - 1];
        }
        add_statements(r, choice, item);
    }
    if (r->stray_label.file)
        refuse_switch(choice, r->stray_label, "a case label cannot stand inside another statement",
                      "move it to the top level of its switch");
    r->stray_label = outer;
}

static void add_if(reader *r, ast_stmt *block, CXCursor statement, cursor_list parts) {
    ast_stmt *s = add_statement(r, block, AST_IF, statement);
    s->value = read_expression(r, parts.items[0]);
    s->body = read_statement(r, parts.items[1]);
    if (parts.count > 2) s->otherwise = read_statement(r, parts.items[2]);
}

static void add_return(reader *r, ast_stmt *block, CXCursor statement, cursor_list parts) {
    const ast_type *result = r->current.function->result;
    const bool has_value = parts.count && result->kind != AST_VOID;
    if (parts.count && !has_value) add_statements(r, block, parts.items[0]);
    ast_stmt *s = add_statement(r, block, AST_RETURN, statement);
    if (has_value) s->value = convert(r, read_expression(r, parts.items[0]), result);
}

static void add_each(reader *r, ast_stmt *block, cursor_list statements) {
    for (uint32_t i = 0; i < statements.count; i++)
        add_statements(r, block, statements.items[i]);
}

static void add_by_kind(reader *r, ast_stmt *block, CXCursor statement) {
    if (clang_isExpression(statement.kind)) {
        add_statement(r, block, AST_EXPRESSION, statement)->value = read_expression(r, statement);
        return;
    }
    if (clang_isDeclaration(statement.kind)) {
        if (statement.kind == CXCursor_VarDecl) read_local(r, block, statement);
        return;
    }
    const cursor_list parts = cursor_children(r, statement);
    switch (statement.kind) {
    case CXCursor_CompoundStmt: add_each(r, add_statement(r, block, AST_BLOCK, statement), parts); break;
    case CXCursor_NullStmt:
    case CXCursor_DeclStmt:
    case CXCursor_LabelStmt: add_each(r, block, parts); break;
    case CXCursor_IfStmt: add_if(r, block, statement, parts); break;
    case CXCursor_SwitchStmt: add_switch(r, block, statement, parts.items[0], parts.items[1]); break;
    case CXCursor_CaseStmt:
    case CXCursor_DefaultStmt:
        r->stray_label = cursor_location(r, statement);
        add_statements(r, block, parts.items[parts.count - 1]);
        break;
    case CXCursor_ForStmt:
    case CXCursor_WhileStmt:
    case CXCursor_DoStmt: add_loop(r, block, statement, false); break;
    case CXCursor_BreakStmt: add_statement(r, block, AST_BREAK, statement); break;
    case CXCursor_ContinueStmt: add_statement(r, block, AST_CONTINUE, statement); break;
    case CXCursor_ReturnStmt: add_return(r, block, statement, parts); break;
    case CXCursor_GotoStmt:
    case CXCursor_IndirectGotoStmt:
        add_refusal(r, block, statement, "goto is not supported, because shaders have no jumps",
                    "use break, continue, or return from a helper function");
        break;
    default:
        if (statement.kind == CXCursor_UnexposedStmt && parts.count == 1)
            add_attributed(r, block, statement, parts.items[0]);
        else
            add_refusal(r, block, statement, "this statement is not supported", "write it in standard C");
    }
}

/* Adds what one of C's statements or declarations becomes, which may be nothing. */
static void add_statements(reader *r, ast_stmt *block, CXCursor statement) {
    if (r->depth++ < MAX_SYNTAX_DEPTH)
        add_by_kind(r, block, statement);
    else
        add_statement(r, block, AST_EXPRESSION, statement)->value = refuse_depth(r, statement);
    r->depth--;
}
