/* Finds where two texts part and the nearest place where they meet again. */
#include "support/diff.h"

#include "support/terminal.h"

#include <string.h>

enum {
    CONTEXT_LINES = 2,
    SHOWN_LINES = 6, /* of each side of the change */
    SHOWN_WIDTH = 160,
    FARTHEST_MEETING = 200, /* in lines of both sides together */
};

/* Each keeps its line ending, so that a change in that counts too. */
static string_list split_lines(arena *memory, const char *chars) {
    string_list lines = {0};
    while (*chars) {
        size_t length = strcspn(chars, "\n");
        length += chars[length] == '\n';
        text line = {.memory = memory};
        text_append(&line, chars, length);
        LIST_PUSH(memory, lines, line.chars);
        chars += length;
    }
    return lines;
}

/* Whether the next `count` lines are the same. Two texts that end together are the same from there on. */
static bool agree(const string_list *a, uint32_t i, const string_list *b, uint32_t j, uint32_t count) {
    if (i > a->count || j > b->count) return false;
    for (; count && i < a->count && j < b->count; i++, j++, count--)
        if (strcmp(a->items[i], b->items[j]) != 0) return false;
    return !count || (i == a->count && j == b->count);
}

static void show_lines(text *out, char sign, const string_list *lines, uint32_t first, uint32_t end) {
    if (end > lines->count) end = lines->count;
    for (uint32_t i = first; i < end && i < first + SHOWN_LINES; i++) {
        const size_t length = strcspn(lines->items[i], "\n");
        text_printf(out, "  %c ", sign);
        terminal_add_plainly(out, lines->items[i], length < SHOWN_WIDTH ? length : SHOWN_WIDTH);
        text_add(out, length > SHOWN_WIDTH      ? "...\n"
                      : lines->items[i][length] ? "\n"
                                                : " (no line ending)\n");
    }
    if (end > first + SHOWN_LINES) text_printf(out, "  %c ... %u more\n", sign, end - first - SHOWN_LINES);
}

uint32_t diff_first_change(text *out, const char *before, const char *after) {
    const string_list a = split_lines(out->memory, before), b = split_lines(out->memory, after);
    uint32_t start = 0, a_end = a.count, b_end = b.count;
    while (start < a.count && agree(&a, start, &b, start, 1))
        start++;
    bool met = false;
    for (uint32_t apart = 1; !met && apart <= FARTHEST_MEETING; apart++) {
        for (uint32_t removed = 0; !met && removed <= apart; removed++) {
            met = agree(&a, start + removed, &b, start + apart - removed, CONTEXT_LINES + 1);
            if (met) a_end = start + removed, b_end = start + apart - removed;
        }
    }
    show_lines(out, ' ', &a, start > CONTEXT_LINES ? start - CONTEXT_LINES : 0, start);
    show_lines(out, '-', &a, start, a_end);
    show_lines(out, '+', &b, start, b_end);
    show_lines(out, ' ', &a, a_end, a_end + CONTEXT_LINES);
    if (!agree(&a, a_end, &b, b_end, UINT32_MAX)) text_add(out, "    (more changes follow)\n");
    return start + 1;
}
