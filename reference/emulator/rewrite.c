/* Reads a kernel as tokens, to rewrite it and to check its pointers. */
#include "reference/emulator/rewrite.h"

#include <ctype.h>
#include <string.h>

/* A word, a string or one other character. Spaces and comments run from `gap` to `start`. */
typedef struct {
    const char *gap, *start, *end;
} token;

static bool is_letter(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static const char *skip_gap(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
        const char *ending = at[1] == '/' ? "\n" : "*/", *end = strstr(at + 2, ending);
        at = end ? end + strlen(ending) : at + strlen(at);
    }
}

/* It is empty at the end of the text. */
static token token_at(const char *at) {
    const char *start = skip_gap(at), *end = start + (*start != '\0');
    while (is_letter(*start) && is_letter(*end))
        end++;
    if (*start == '"') {
        while (*end && *end != '"')
            end += end[0] == '\\' && end[1] ? 2 : 1;
        end += *end == '"';
    }
    return (token){at, start, end};
}

static bool is_word(token t, const char *word) {
    return (size_t)(t.end - t.start) == strlen(word) && !strncmp(t.start, word, strlen(word));
}

static void copy_between(text *out, const char *from, const char *to) {
    text_append(out, from, (size_t)(to - from));
}

/* ---- The rewrite. Each part takes the text after its first token, and returns what it leaves. */

static const char *rewrite_asm(text *out, const char *at) {
    enum { TEMPLATE, OUTPUTS, INPUTS, CLOBBERS } part = TEMPLATE;
    int depth = 0;
    text_add(out, "ek_ptx");
    for (token t = token_at(at); *t.start; t = token_at(t.end)) {
        copy_between(out, t.gap, t.start);
        const char first = *t.start;
        depth += (first == '(') - (first == ')');
        if (depth == 0 && first == ')') {
            text_add(out, part == TEMPLATE ? ", __LINE__, nullptr)" : ", nullptr)");
            return t.end;
        }
        if (depth == 0 || (depth == 1 && first == ',')) continue;
        if (depth == 1 && first == ':') {
            if (part++ == TEMPLATE) text_add(out, ", __LINE__");
        } else if (depth == 1 && first == '"' && part != TEMPLATE) {
            if (part != CLOBBERS)
                text_printf(out, ", %.*s, %s", (int)(t.end - t.start), t.start, part == OUTPUTS ? "&" : "");
        } else {
            copy_between(out, t.start, t.end);
        }
    }
    return at + strlen(at);
}

static const char *rewrite_attribute(text *out, const char *at) {
    const char *name = skip_gap(at + 1), *end = strstr(name, "]]");
    if (!end) end = name + strlen(name);
    text_add(out, "= ek_attribute_");
    copy_between(out, name, end);
    return *end ? end + 2 : end;
}

/* A local array would be each lane's own. The launch has as much threadgroup memory as the array. */
static const char *rewrite_shared_array(text *out, const char *at) {
    const char *end = strchr(at, ']');
    text_add(out, "*ek_shared = ek_threadgroup_argument{}");
    return end ? end + 1 : at;
}

static const char *rewrite_directive(text *out, const char *at) {
    static const struct {
        const char *metal, *clang;
    } pragmas[] = {{"pragma METAL fp math_mode(safe)", "pragma float_control(precise, on)"},
                   {"pragma METAL fp contract", "pragma clang fp contract"}};
    text_add(out, "#");
    for (size_t i = 0; i < COUNT_OF(pragmas); i++) {
        if (strncmp(at, pragmas[i].metal, strlen(pragmas[i].metal)) != 0) continue;
        text_add(out, pragmas[i].clang);
        return at + strlen(pragmas[i].metal);
    }
    return at;
}

void rewrite_for_host(text *out, const char *source) {
    for (token t = {source, source, source}; *source;) {
        const bool after_vector = is_word(t, "uint4");
        t = token_at(source);
        copy_between(out, t.gap, t.start);
        source = t.end;
        if (is_word(t, "asm"))
            source = rewrite_asm(out, source);
        else if (is_word(t, "[") && *source == '[')
            source = rewrite_attribute(out, source);
        else if (after_vector && is_word(t, "ek_shared"))
            source = rewrite_shared_array(out, source);
        else if (is_word(t, "#"))
            source = rewrite_directive(out, source);
        else
            copy_between(out, t.start, t.end);
    }
}

/* ---- Pointers */

static bool is_any_of(token t, const char *words) {
    for (token word = token_at(words); *word.start; word = token_at(word.end))
        if (word.end - word.start == t.end - t.start &&
            !strncmp(word.start, t.start, (size_t)(t.end - t.start)))
            return true;
    return false;
}

/* No variable may have one of these names, so a * or & after one makes a pointer or a reference. */
static bool names_a_type(token t) {
    if (t.end - t.start > 1 && isdigit((unsigned char)t.end[-1])) t.end--;
    return is_any_of(t,
                     "void bool char uchar short ushort int uint unsigned long ulong half float atomic_uint");
}

uint32_t find_missing_address_space(const char *source) {
    bool typed = false, placed = false; /* of the words since the last punctuation */
    for (token t = token_at(source); *t.start; t = token_at(t.end)) {
        if (is_letter(*t.start) || *t.start == ':') {
            typed |= names_a_type(t);
            placed |= is_any_of(t, "device constant threadgroup thread");
            continue;
        }
        if (typed && !placed && (*t.start == '*' || *t.start == '&')) {
            uint32_t line = 1;
            for (; source < t.start; source++)
                line += *source == '\n';
            return line;
        }
        typed = placed = false;
    }
    return 0;
}
