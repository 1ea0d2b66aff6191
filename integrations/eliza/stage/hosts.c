/* Reads how the fork's host code registers its kernels, and compares that with the manifest. This is no C++
 * parser: what it cannot read counts as a difference. */
#include "integrations/eliza/stage/stage.h"

#include "support/files.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The arguments of ggml_vk_create_pipeline. */
enum { NAME = 2, BLOB_LENGTH, BLOB, ENTRY, BINDINGS, PUSH_BYTES, DIVISORS, SPECS, PIPELINE_ARGUMENTS };

typedef struct {
    const char *path;
    const char *code; /* without comments, and with blanks only between words; null if it is unreadable */
} host_file;

PRINTF_LIKE(3, 4) static void differ(stage_host *host, const host_file *file, const char *format, ...) {
    text message = {.memory = host->memory};
    text_printf(&message, "%s: ", file->path);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    LIST_PUSH(host->memory, host->problems, message.chars);
}

/* ---- Reading */

static bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

/* The length of the string literal, character literal or single character at `c`. */
static size_t token_length(const char *c) {
    if (*c != '"' && *c != '\'') return 1;
    size_t length = 1;
    while (c[length] && c[length] != *c && c[length] != '\n')
        length += c[length] == '\\' && c[length + 1] ? 2 : 1;
    return c[length] == *c ? length + 1 : 1;
}

static const char *condense(arena *memory, const char *c) {
    text code = {.memory = memory};
    for (bool apart = false; *c;) {
        const char *end = NULL;
        if (c[0] == '/' && c[1] == '/') end = c + strcspn(c, "\n");
        if (c[0] == '/' && c[1] == '*') end = strstr(c + 2, "*/") ? strstr(c + 2, "*/") + 2 : c + strlen(c);
        if (isspace((unsigned char)*c)) end = c + 1;
        if (!end && apart && code.length && is_word(code.chars[code.length - 1]) && is_word(*c))
            text_add(&code, " ");
        if (!end) text_append(&code, c, token_length(c));
        apart = end != NULL;
        c = end ? end : c + token_length(c);
    }
    return text_string(&code);
}

static host_file read_file(stage_host *host, const char *directory, const char *name) {
    host_file file = {path_join(host->memory, host->root, path_join(host->memory, directory, name)), NULL};
    file.code = file_read(host->memory, file.path, NULL);
    if (!file.code) differ(host, &file, "%s", strerror(errno));
    return file;
}

static host_file read_code(stage_host *host, const char *directory, const char *name) {
    host_file file = read_file(host, directory, name);
    if (file.code) file.code = condense(host->memory, file.code);
    return file;
}

/* The items between the bracket at `open` and its partner. */
static string_list split(arena *memory, const char *open) {
    string_list items = {0};
    const char *start = open + 1;
    int depth = 0;
    for (const char *c = start; *c && depth >= 0; c += token_length(c)) {
        depth += (strchr("({[", *c) != NULL) - (strchr(")}]", *c) != NULL);
        if (depth >= 0 && (depth || *c != ',')) continue;
        if (c > start) LIST_PUSH(memory, items, arena_printf(memory, "%.*s", (int)(c - start), start));
        start = c + 1;
    }
    return items;
}

/* ---- Vulkan */

static long word_type_bytes(const char *type, size_t length) {
    static const char *const words[] = {"uint32_t", "int32_t", "float"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == length && strncmp(type, words[i], length) == 0) return 4;
    return -1;
}

/* The size of a 32-bit type, or of a struct with plain members of such types; or else -1. */
static long type_bytes(arena *memory, const char *code, const char *type, size_t length) {
    const char *member = strstr(code, arena_printf(memory, "struct %.*s{", (int)length, type));
    if (!member) return word_type_bytes(type, length);
    long bytes = 0;
    for (member = strchr(member, '{') + 1; *member != '}'; member++) {
        if (word_type_bytes(member, strcspn(member, " ")) < 0) return -1;
        for (; is_word(*member) || *member == ' ' || *member == ','; member++)
            bytes += *member == ',' ? 4 : 0;
        if (*member != ';') return -1;
        bytes += 4;
    }
    return bytes;
}

/* The value of a product of small numbers and sizeofs; or else -1. */
static long value_of(arena *memory, const char *code, const char *expression) {
    enum { LARGEST = 1 << 15 };
    for (long product = 1;; expression++) {
        char *end = NULL;
        long factor = strtol(expression, &end, 0);
        if (strncmp(expression, "sizeof(", strlen("sizeof(")) == 0 && strchr(expression, ')')) {
            const char *type = expression + strlen("sizeof(");
            end = strchr(type, ')');
            factor = type_bytes(memory, code, type, (size_t)(end++ - type));
        }
        if (end == expression || factor < 0 || factor > LARGEST || product > LARGEST) return -1;
        product *= factor;
        expression = end + strspn(end, "uU");
        if (*expression != '*') return *expression ? -1 : product;
    }
}

static void check_number(stage_host *host, const host_file *file, const staged_symbol *s, const char *what,
                         const char *expression, long value, uint32_t wanted) {
    if (value < 0)
        differ(host, file, "cannot work out the %s of %s from '%s'", what, s->symbol, expression);
    else if (value != (long)wanted)
        differ(host, file, "%s has %ld %s, but %s takes %u", s->symbol, value, what, s->file, wanted);
}

static void check_pipeline(stage_host *host, const host_file *file, const staged_symbol *s,
                           const char *const *arguments) {
    arena *memory = host->memory;
    const struct {
        int argument;
        const char *wanted;
    } spellings[] = {{BLOB_LENGTH, arena_printf(memory, "%s_len", s->symbol)},
                     {BLOB, arena_printf(memory, "%s_data", s->symbol)},
                     {ENTRY, "\"main\""},
                     {DIVISORS, "{1,1,1}"}}; /* or the grid would not count workgroups */
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(arguments[spellings[i].argument], spellings[i].wanted) != 0)
            differ(host, file, "%s is created with %s, not %s", s->symbol, arguments[spellings[i].argument],
                   spellings[i].wanted);
    check_number(host, file, s, "bindings", arguments[BINDINGS],
                 value_of(memory, file->code, arguments[BINDINGS]), s->bindings);
    check_number(host, file, s, "bytes of push constants", arguments[PUSH_BYTES],
                 value_of(memory, file->code, arguments[PUSH_BYTES]), s->push_bytes);
    check_number(host, file, s, "spec constants", arguments[SPECS],
                 arguments[SPECS][0] == '{' ? (long)split(memory, arguments[SPECS]).count : -1, s->specs);
}

static void check_pipelines(stage_host *host, const host_file *file) {
    static const char call[] = "ggml_vk_create_pipeline(";
    bool *created = ARENA_ARRAY(host->memory, bool, host->symbols.count);
    for (const char *at = strstr(file->code, call); at; at = strstr(at + 1, call)) {
        const string_list arguments = split(host->memory, at + strlen(call) - 1);
        for (uint32_t i = 0; i < host->symbols.count && arguments.count >= PIPELINE_ARGUMENTS; i++) {
            const staged_symbol *s = &host->symbols.items[i];
            if (strcmp(arguments.items[NAME], arena_printf(host->memory, "\"%s\"", s->symbol)) != 0) continue;
            created[i] = true;
            check_pipeline(host, file, s, arguments.items);
        }
    }
    for (uint32_t i = 0; i < host->symbols.count; i++)
        if (!created[i]) differ(host, file, "no pipeline %s is created", host->symbols.items[i].symbol);
}

void stage_check_vulkan(stage_host *host) {
    const host_file generator = read_code(host, host->directory, "vulkan-shaders-gen.cpp");
    for (uint32_t i = 0; generator.code && i < host->symbols.count; i++) {
        const staged_symbol *s = &host->symbols.items[i];
        if (!strstr(generator.code,
                    arena_printf(host->memory, "string_to_spv(\"%s\",\"%s\"", s->symbol, s->file)))
            differ(host, &generator, "%s is not compiled as %s", s->file, s->symbol);
    }
    const host_file backend =
        read_code(host, path_directory(host->memory, host->directory), "ggml-vulkan.cpp");
    if (backend.code) check_pipelines(host, &backend);
}

/* ---- Metal */

static bool is_exported(const stage_host *host, const char *symbol) {
    for (uint32_t i = 0; i < host->symbols.count; i++)
        if (strcmp(host->symbols.items[i].symbol, symbol) == 0) return true;
    return false;
}

/* The host finds a kernel by its name, and only when it first needs it. */
static void check_lookups(stage_host *host, const host_file *device, const staged_file *file) {
    const char *original = condense(host->memory, file->original);
    for (const char *at = strstr(device->code, "\"kernel_"); at; at = strstr(at + 1, "\"kernel_")) {
        const char *name = arena_printf(host->memory, "%.*s", (int)strcspn(at + 1, "\""), at + 1);
        if (strstr(original, arena_printf(host->memory, "void %s(", name)) && !is_exported(host, name))
            differ(host, device, "%s is used, but the new %s lacks it", name, path_name(file->path));
    }
}

void stage_check_metal(stage_host *host) {
    const char *parent = path_directory(host->memory, host->directory);
    const host_file list = read_file(host, parent, "CMakeLists.txt");
    const host_file device = read_code(host, parent, "ggml-metal-device.cpp");
    for (const staged_file *file = host->files.items; file < host->files.items + host->files.count; file++) {
        const char *listed = file->path + strlen(parent) + 1;
        if (list.code && !strstr(list.code, listed)) differ(host, &list, "%s is not compiled", listed);
        if (device.code && file->original) check_lookups(host, &device, file);
    }
}
