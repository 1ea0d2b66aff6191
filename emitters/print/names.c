/* Makes authors' names safe and unique. A name that might be taken gets a trailing underscore, which no
 * keyword or built-in has; a second use of a name gets a *tag*. A tag comes from where the value was made,
 * and not from a counter, so that an edit to a kernel renames nothing else. */
#include "emitters/print/names.h"

#include "support/text.h"

#include <string.h>

enum { MAX_NAME = 40 };

static const char letters[] = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

/* ---- Sets */

typedef struct {
    const char *chars; /* not terminated */
    uint32_t length;
} word;

static bool contains(const word_set *set, word w) {
    return map_get(set, w.chars, w.length);
}

static const char *insert(word_set *set, word w) {
    map_put(set, w.chars, w.length, w.chars);
    return w.chars;
}

static word whole(const char *string) {
    return (word){string, (uint32_t)strlen(string)};
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Takes the next identifier or number from the text; its length is 0 at the end. */
static word take_word(const char **source) {
    const char *start = *source + strcspn(*source, letters);
    *source = start + strspn(start, letters);
    return (word){start, (uint32_t)(*source - start)};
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
    /* WGSL's vec4f and mat2x2h. */
    if (stem > 1 && strchr("fhiu", name->chars[stem - 1]) && is_digit(name->chars[stem - 2])) stem--;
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
    for (const char *const *prefix = reserved_prefixes; *prefix; prefix++)
        if (!strncmp(name->chars, *prefix, strlen(*prefix))) return true;
    return has_capital || is_typedef || is_sized_type(name) || contains(&names->reserved, whole(name->chars));
}

/* Whether the name starts as no identifier may, or as ours and GLSL's do. */
static bool starts_badly(const char *name) {
    static const char *const prefixes[] = {"ek_", "EK_", "gl_", "GL_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], 2) && (!name[2] || name[2] == '_')) return true;
    return is_digit(name[0]);
}

/* The stem and a tag: a digit, and then digits and small letters. The tag grows when shorter ones are taken.
 */
static const char *tagged(namer *names, const char *stem, uint32_t shortest, uint32_t origin) {
    static const char symbols[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    arena *memory = names->taken.memory;
    origin = hash_bytes(origin, stem, strlen(stem));
    uint32_t *earlier = map_get(&names->counters, &origin, sizeof origin);
    if (!earlier) map_put(&names->counters, &origin, sizeof origin, earlier = ARENA_NEW(memory, uint32_t));
    const uint32_t seed = hash_word(origin, (*earlier)++);
    for (uint32_t attempt = 0;; attempt++) {
        uint32_t bits = hash_word(seed, attempt);
        text name = {.memory = memory};
        text_add(&name, stem);
        for (uint32_t i = 0, base = 10; i < shortest + attempt / 2; i++, bits /= base, base = 36)
            text_append(&name, &symbols[bits % base], 1);
        const word w = whole(name.chars);
        if (!contains(&names->taken, w) && !contains(&names->reserved, w)) return insert(&names->taken, w);
    }
}

const char *namer_pick_for(namer *names, const char *wish, uint32_t origin) {
    arena *memory = names->taken.memory;
    text name = plain_name(memory, wish ? wish : "");
    if (!name.length) return tagged(names, "t", 3, origin);
    if (starts_badly(name.chars)) name = plain_name(memory, arena_printf(memory, "v_%s", name.chars));
    const char *stem = arena_printf(memory, "%s_", name.chars);
    const char *first = may_be_taken(names, &name) ? stem : name.chars;
    if (contains(&names->taken, whole(first))) return tagged(names, stem, 2, origin);
    return insert(&names->taken, whole(first));
}

const char *namer_pick(namer *names, const char *wish) {
    return namer_pick_for(names, wish, 0);
}
