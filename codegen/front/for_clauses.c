/* Tells the clauses of a `for` apart. libclang lists only those that are present, and the loop may come from
 * a macro, so where some are missing this reads the loop's header in clang's reprint of the function. */
#include "codegen/front/reader.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

typedef struct {
    CXCursor loop;
    uint32_t before;
} loop_search;

static enum CXChildVisitResult count_loops(CXCursor cursor, CXCursor parent, CXClientData data) {
    (void)parent;
    loop_search *search = data;
    if (cursor.kind != CXCursor_ForStmt) return CXChildVisit_Recurse;
    if (clang_equalLocations(clang_getCursorLocation(cursor), clang_getCursorLocation(search->loop)))
        return CXChildVisit_Break;
    search->before++;
    return CXChildVisit_Recurse;
}

/* Skips a word, a string or character literal, or else one character. */
static const char *next_token(const char *chars) {
    const char first = *chars++;
    if (first == '"' || first == '\'') {
        while (*chars && *chars != first)
            chars += *chars == '\\' ? 2 : 1;
        return *chars ? chars + 1 : chars;
    }
    if (isalnum((unsigned char)first) || first == '_') {
        while (isalnum((unsigned char)*chars) || *chars == '_')
            chars++;
    }
    return chars;
}

/* The opening parenthesis of the loop's header. */
static const char *find_header(reader *r, CXCursor loop) {
    loop_search search = {.loop = loop};
    clang_visitChildren(r->current.definition, count_loops, &search);
    const char *chars = take_string(r->scratch, clang_getCursorPrettyPrinted(r->current.definition, NULL));
    while (*chars && (strncmp(chars, "for (", 5) != 0 || search.before-- > 0))
        chars = next_token(chars);
    assert(*chars);
    return chars + strlen("for ");
}

static const char *closing_parenthesis(const char *chars) {
    for (int depth = 0; *chars; chars = next_token(chars)) {
        depth += (*chars == '(') - (*chars == ')');
        if (depth == 0) break;
    }
    return chars;
}

for_clauses read_for_clauses(reader *r, CXCursor loop) {
    const cursor_list children = cursor_children(r, loop);
    const CXCursor none = clang_getNullCursor(), *next = children.items;
    const uint32_t present = children.count - 1;
    bool has_start = present == 3, has_step = present == 3;
    if (present == 1 || present == 2) {
        const char *header = find_header(r, loop);
        has_start = header[1] != ';';
        has_step = closing_parenthesis(header)[-1] != ';';
    }
    for_clauses clauses = {.body = children.items[present]};
    clauses.start = has_start ? *next++ : none;
    clauses.condition = present > (uint32_t)(has_start + has_step) ? *next++ : none;
    clauses.step = has_step ? *next : none;
    return clauses;
}
