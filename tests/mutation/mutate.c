#include "tests/mutation/mutate.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *const mutation_names[MUTATION_KINDS] = {"index", "bound", "sign", "term", "barrier"};

/* `length` characters at `at` become `text`. */
typedef struct {
    const char *at, *text;
    size_t length;
} change;

static bool starts(const char *at, const char *part) {
    return !strncmp(at, part, strlen(part));
}

static bool declares_integer(const char *line) {
    return starts(line, "unsigned ") || starts(line, "uint32_t ");
}

/* An access's offset moves by a word, and any other integer by one. */
static change change_index(arena *memory, const char *line, const char *at) {
    char *end;
    const unsigned long number = strtoul(at + 1, &end, 10);
    const bool accesses = strstr(line, "ek_load") || strstr(line, "ek_store") || strstr(line, "ek_fetch");
    if (*at != ' ' || !isdigit((unsigned char)at[1]) || *end != 'u' || !(accesses || declares_integer(line)))
        return (change){0};
    const unsigned long step = accesses && at[-1] == '+' ? 4 : 1;
    return (change){at + 1, arena_printf(memory, "%lu", number + step), (size_t)(end - at - 1)};
}

/* Whether the operator at `at` is in a float's formula, and not in a subscript or an address. */
static bool is_on_floats(const char *line, const char *at) {
    const char *next = at + strlen(" + ");
    const char *after_number = next + strspn(next, "0123456789");
    return starts(line, "float") && !strstr(line, "ek_load") && !strstr(line, "ek_fetch") &&
           !(after_number > next && *after_number == 'u');
}

static change change_at(arena *memory, mutation_kind kind, const char *line, const char *at) {
    const bool adds = (starts(at, " + ") || starts(at, " - ")) && is_on_floats(line, at);
    switch (kind) {
    case WRONG_INDEX: return change_index(memory, line, at);
    case WRONG_BOUND:
        if (starts(at, " < ") || starts(at, " > ")) return (change){at + 2, "=", 0};
        return starts(at, " <= ") || starts(at, " >= ") ? (change){at + 2, "", 1} : (change){0};
    case WRONG_SIGN: return adds ? (change){at + 1, at[1] == '+' ? "-" : "+", 1} : (change){0};
    case DROPPED_TERM: return adds && starts(line, "float ") ? (change){at + 3, "0.0f * ", 0} : (change){0};
    default:
        return at == line && (starts(line, "__syncthreads(") || starts(line, "__syncwarp("))
                   ? (change){line, ";", strlen(line)}
                   : (change){0};
    }
}

mutant mutate(arena *memory, const char *source, mutation_kind kind, random_source *random) {
    const char *body = strstr(source, "__global__ void");
    if (!body) body = strstr(source, " void ek_workgroup(");
    mutant made = {0};
    int64_t places = 0;
    uint32_t number = 1;
    for (const char *start = source, *end; (end = strchr(start, '\n')); start = end + 1, number++) {
        start += strspn(start, "\t ");
        const char *line = arena_printf(memory, "%.*s", (int)(end - start), start);
        for (const char *at = line; start > body && *at; at++) {
            const change c = change_at(memory, kind, line, at);
            if (!c.at || random_below(random, ++places)) continue;
            const char *after =
                arena_printf(memory, "%.*s%s%s", (int)(c.at - line), line, c.text, c.at + c.length);
            made = (mutant){arena_printf(memory, "%.*s%s%s", (int)(start - source), source, after, end), line,
                            after, number};
        }
    }
    return made;
}
