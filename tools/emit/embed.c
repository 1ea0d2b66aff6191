/* Writes files as string literals, which compile many times faster than lists of numbers. */
#include "tools/emit/embed.h"

#include "emitters/print/names.h"
#include "support/files.h"

#include <string.h>

enum { LINE_LENGTH = 100 };

const char *embed_name(arena *memory, const char *path) {
    const char *name = path_name(path);
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
    if (!length || strchr("0123456789", *name) || strcmp(name + length, ".c") != 0) return NULL;
    name = arena_printf(memory, "%.*s", (int)length, name);
    return name_is_taken_in_c(name) ? NULL : name;
}

/* An escape always has three digits, so that it takes none that follows. Two ? could start a trigraph. */
static void print_literal(text *out, const char *bytes, size_t length) {
    size_t line = out->length;
    text_add(out, "\"");
    for (size_t i = 0; i < length; i++) {
        const unsigned char c = (unsigned char)bytes[i];
        if (out->length - line >= LINE_LENGTH) text_add(out, "\"\n\""), line = out->length;
        if (c >= ' ' && c <= '~' && !strchr("\"\\?", c))
            text_append(out, &bytes[i], 1);
        else
            text_append(
                out, (char[]){'\\', (char)('0' + c / 64), (char)('0' + c / 8 % 8), (char)('0' + c % 8)}, 4);
    }
    text_add(out, "\"");
}

static void print_file(text *out, const bundle_file *file) {
    text_add(out, "{");
    print_literal(out, file->name, strlen(file->name));
    text_add(out, ",\n");
    print_literal(out, file->bytes, file->length);
    text_printf(out, ", %zu},\n", file->length);
}

static bool is_for_the_tester(const bundle *b, const bundle_file *file) {
    for (uint32_t i = 0; i < b->natives.count; i++)
        if (!strcmp(b->natives.items[i].binary, file->name)) return true;
    return false;
}

void embed_print(text *out, const bundle *b, const char *name) {
    text_printf(out,
                EMBED_BANNER EKGEN_VERSION ". Do not edit.\n"
                                           "// Open it with ekrt_bundle_open_embedded(%s, &bundle).\n"
                                           "#include <ekrt.h>\n\n"
                                           "#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n\n"
                                           "extern const ekrt_embedded_file %s[];\n"
                                           "const ekrt_embedded_file %s[] = {\n",
                name, name, name);
    print_file(out, &b->texts.items[b->texts.count - 1]);
    /* CUDA's source serves the GPUs for which there is no PTX. */
    for (uint32_t i = 0; i < b->kernels.count && b->loading != LOADS_SPIRV && b->loading != LOADS_LIBRARY;
         i++)
        print_file(out, &b->kernels.items[i].source);
    for (const bundle_file *file = b->binaries.items; file < b->binaries.items + b->binaries.count; file++)
        if (!is_for_the_tester(b, file)) print_file(out, file);
    text_add(out, "{0, 0, 0}};\n");
}
