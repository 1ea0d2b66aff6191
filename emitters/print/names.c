/* Makes authors' names safe and unique. A name that might be taken gets a trailing underscore, which no
 * keyword or built-in has; a second use of a name gets a number. */
#include "emitters/print/names.h"

#include "support/text.h"

#include <string.h>

enum { MAX_NAME = 40 };

static const char letters[] = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/* ---- Sets */

typedef struct word {
    const char *chars; /* not terminated; null in an empty slot */
    uint32_t length;
    uint32_t numbered; /* how many numbers have been tried after it */
} word;

static word *slot_of(const word_set *set, word w) {
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (uint32_t i = 0; i < w.length; i++)
        hash = (hash ^ (uint8_t)w.chars[i]) * 16777619U;
    for (;; hash++) {
        word *slot = &set->slots[hash & (set->capacity - 1)];
        if (!slot->chars || (slot->length == w.length && !memcmp(slot->chars, w.chars, w.length)))
            return slot;
    }
}

static bool contains(const word_set *set, word w) {
    return set->count && slot_of(set, w)->chars;
}

static void grow(word_set *set) {
    const word_set old = *set;
    set->capacity = old.capacity ? 2 * old.capacity : 64;
    set->slots = ARENA_ARRAY(set->memory, word, set->capacity);
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.slots[i].chars) *slot_of(set, old.slots[i]) = old.slots[i];
}

/* The word's slot, which is good until the next insertion. */
static word *insert(word_set *set, word w) {
    if (2 * set->count >= set->capacity) grow(set);
    word *slot = slot_of(set, w);
    if (!slot->chars) {
        *slot = w;
        set->count++;
    }
    return slot;
}

static word whole(const char *string) {
    return (word){string, (uint32_t)strlen(string), 0};
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Takes the next identifier or number from the text; its length is 0 at the end. */
static word take_word(const char **source) {
    const char *start = *source + strcspn(*source, letters);
    *source = start + strspn(start, letters);
    return (word){start, (uint32_t)(*source - start), 0};
}

void words_add(word_set *set, const char *source) {
    for (word w = take_word(&source); w.length; w = take_word(&source))
        if (!is_digit(w.chars[0])) insert(set, w);
}

bool words_have(const word_set *set, const char *source) {
    for (word w = take_word(&source); w.length; w = take_word(&source))
        if (contains(set, w)) return true;
    return false;
}

/* ---- Names */

namer namer_create(arena *memory) {
    namer names = {
        .reserved = {.memory = memory}, .taken = {.memory = memory}, .counters = {.memory = memory}};
    for (const char *const *list = reserved_words; *list; list++)
        words_add(&names.reserved, *list);
    return names;
}

void namer_reserve_calls(namer *names, const char *source) {
    if (!source) return;
    for (const char *rest = source; *rest;) {
        const word w = take_word(&rest);
        const bool is_blank = w.chars > source && w.chars[-1] == '$';
        if (*rest == '(' && !is_blank) insert(&names->reserved, w);
    }
}

/* The letters and digits of `wish`, with one underscore for each gap between them. */
static text plain_name(arena *memory, const char *wish) {
    text name = {.memory = memory};
    const char *alphanumeric = letters + 1;
    for (wish += strcspn(wish, alphanumeric); *wish && name.length + 1 < MAX_NAME;
         wish += strcspn(wish, alphanumeric)) {
        if (name.length) text_add(&name, "_");
        const size_t length = strspn(wish, alphanumeric), room = MAX_NAME - name.length;
        text_append(&name, wish, length < room ? length : room);
        wish += length;
    }
    return name;
}

static bool is_sized_type(const text *name) {
    size_t stem = name->length;
    while (stem && (is_digit(name->chars[stem - 1]) || (name->chars[stem - 1] == 'x' && stem < name->length)))
        stem--;
    const char *list = sized_words;
    for (word w = take_word(&list); stem < name->length && w.length; w = take_word(&list))
        if (w.length == stem && !memcmp(w.chars, name->chars, stem)) return true;
    return false;
}

/* Names with capitals are too many to list: macros in C, and most built-ins of GLSL and CUDA. */
static bool may_be_taken(const namer *names, const text *name) {
    const bool has_capital = name->length > 1 && strpbrk(name->chars, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    const bool is_typedef = name->length > 2 && !strcmp(name->chars + name->length - 2, "_t");
    return has_capital || is_typedef || is_sized_type(name) || contains(&names->reserved, whole(name->chars));
}

/* Whether the name starts as no identifier may, or as ours and GLSL's do. */
static bool starts_badly(const char *name) {
    static const char *const prefixes[] = {"ek_", "EK_", "gl_", "GL_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], 2) && (!name[2] || name[2] == '_')) return true;
    return is_digit(name[0]);
}

/* The first free one of stem + 1, stem + 2 and so on, from `first`. */
static const char *numbered(namer *names, const char *stem, uint32_t first) {
    arena *memory = names->taken.memory;
    for (;;) {
        const uint32_t number = first + insert(&names->counters, whole(stem))->numbered++;
        const char *name = arena_printf(memory, "%s%u", stem, number);
        if (!contains(&names->taken, whole(name))) return insert(&names->taken, whole(name))->chars;
    }
}

const char *namer_pick(namer *names, const char *wish) {
    arena *memory = names->taken.memory;
    text name = plain_name(memory, wish ? wish : "");
    if (!name.length) return numbered(names, "t", 1);
    if (starts_badly(name.chars)) name = plain_name(memory, arena_printf(memory, "v_%s", name.chars));
    const char *stem = arena_printf(memory, "%s_", name.chars);
    const char *first = may_be_taken(names, &name) ? stem : name.chars;
    if (contains(&names->taken, whole(first))) return numbered(names, stem, 2);
    return insert(&names->taken, whole(first))->chars;
}
