/* Token ids, as text or in a .npy file. */
#include "tools/paths/run.h"

#include "support/files.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A JSON list is such a text too. */
#define SEPARATORS " \t\r\n,[]"

#define SEVERAL "it holds several lists of token ids, and a run takes one"

static const char *parse_text(arena *memory, const char *at, size_t size, token_list *tokens) {
    const char *const end = at + size;
    at = text_after_mark(at);
    const char *closed = strchr(at, ']');
    for (at += strspn(at, SEPARATORS); at < end; at += strspn(at, SEPARATORS)) {
        char *after;
        const long long token = strtoll(at, &after, 10);
        if (!isdigit((unsigned char)*at) || token > INT32_MAX || !strchr(SEPARATORS, *after))
            return arena_printf(memory, "after %u token ids comes '%.*s', which is not one", tokens->count,
                                (int)strnlen(at, 12), at);
        if (closed && at > closed) return SEVERAL;
        LIST_PUSH(memory, *tokens, (int32_t)token);
        at = after;
    }
    return NULL;
}

static const char *parse_array(arena *memory, const char *bytes, size_t size, token_list *tokens) {
    tensor_set set = {.memory = memory};
    const char *problem = npy_parse(&set, (const uint8_t *)bytes, size);
    if (problem) return problem;
    const tensor *ids = set.tensors.items;
    if (ids->type->kind == TENSOR_FLOAT) return "it holds floats, not token ids";
    uint32_t long_sides = 0;
    for (uint32_t i = 0; i < ids->rank; i++)
        long_sides += ids->shape[i] > 1;
    if (long_sides > 1) return SEVERAL;
    for (uint64_t i = 0; i < tensor_count(ids); i++) {
        const double token = tensor_value(ids, i);
        if (token < 0 || token > INT32_MAX) return arena_printf(memory, "%.0f is not a token id", token);
        LIST_PUSH(memory, *tokens, (int32_t)token);
    }
    return NULL;
}

bool read_tokens(workspace *work, const char *source, bool may_be_inline, token_list *tokens) {
    size_t size = strlen(source);
    const bool is_inline = may_be_inline && strspn(source, SEPARATORS "0123456789") == size;
    const char *contents = is_inline ? source : file_read(work->memory, source, &size);
    if (!contents) return !workspace_fail(work, "cannot read token ids from %s: %s", source, strerror(errno));
    const char *problem =
        (path_ends_with(source, ".npy") ? parse_array : parse_text)(work->memory, contents, size, tokens);
    if (!problem && !tokens->count) problem = "there are no token ids";
    return !problem || !workspace_fail(work, "%s: %s", source, problem);
}
