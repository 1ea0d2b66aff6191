#include "tests/language/sentences.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>

static bool is_sentence(const char *words) {
    for (const char *space = strchr(words, ' '); space; space = strchr(space + 1, ' '))
        if (space > words && isalpha((unsigned char)space[-1]) && isalpha((unsigned char)space[1]))
            return true;
    return false;
}

/* Appends a literal's characters, with backslashes dropped, and returns what follows it. */
static const char *read_literal(text *out, const char *at) {
    const char quote = *at++;
    for (; *at != quote; at++)
        text_append(out, at += *at == '\\', 1);
    return at + 1;
}

string_list sentences_in(arena *memory, const char *source, bool only_failures) {
    string_list found = {0};
    bool in_failure = false;
    for (const char *at = source; *at;) {
        text literal = {.memory = memory};
        if (strncmp(at, "/*", 2) == 0) {
            at = strstr(at, "*/");
        } else if (*at == '\'') {
            at = read_literal(&literal, at);
        } else if (*at == '"') {
            while (*at == '"') {
                at = read_literal(&literal, at);
                at += strspn(at, " \n");
            }
            if (is_sentence(text_string(&literal)) && (in_failure || !only_failures))
                LIST_PUSH(memory, found, literal.chars);
        } else {
            in_failure = strncmp(at, "fail(", 5) == 0 || (in_failure && *at != ';');
            at++;
        }
    }
    return found;
}

bool sentence_occurs(arena *memory, const char *sentence, const char *output) {
    text pattern = {.memory = memory};
    for (const char *c = sentence; *c; c++) {
        if (*c == '%') {
            c += strcspn(c, "sdgux");
            if (pattern.length) text_add(&pattern, ".*");
        } else {
            text_printf(&pattern, strchr(".[\\*^$", *c) ? "\\%c" : "%c", *c);
        }
    }
    regex_t compiled;
    if (regcomp(&compiled, pattern.chars, REG_NEWLINE | REG_NOSUB) != 0) return false;
    const bool occurs = regexec(&compiled, output, 0, NULL, 0) == 0;
    regfree(&compiled);
    return occurs;
}
