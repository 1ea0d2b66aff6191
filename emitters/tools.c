/* What all tools share, and those that come through the runtime: its disk cache and NVRTC. */
#include "emitters/tools.h"

#include "runtime/cache.h"
#include "runtime/nvrtc.h"
#include "support/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static tool_result take_blob(arena *memory, ekrt_blob blob) {
    const tool_result result = {.bytes = arena_copy(memory, blob.bytes, blob.size), .length = blob.size};
    free(blob.bytes);
    return result;
}

tool_result tool_run(arena *memory, string_list words) {
    LIST_PUSH(memory, words, NULL);
    const process_result result = process_run(memory, words.items);
    if (result.status == 0) return (tool_result){.bytes = result.out, .length = strlen(result.out)};
    return (tool_result){
        .error =
            *result.err ? result.err : arena_printf(memory, "%s failed (%d)", words.items[0], result.status)};
}

tool_result tool_file_error(arena *memory, const char *path) {
    return (tool_result){.error = arena_printf(memory, "%s: %s", path, strerror(errno))};
}

tool_result tool_recall(arena *memory, const char *kind, const char *const *key) {
    ekrt_blob blob;
    return ekrt_cache_get(kind, key, &blob) ? take_blob(memory, blob) : (tool_result){0};
}

tool_result tool_remember(const char *kind, const char *const *key, tool_result result) {
    if (!result.error) ekrt_cache_put(kind, key, result.bytes, result.length);
    return result;
}

tool_result tool_ptx(arena *memory, const bundle_kernel *kernel) {
    const ekrt_nvrtc_job job = {.name = kernel->source.name,
                                .source = kernel->source.bytes,
                                .architecture = kernel->matrices ? EKRT_MATRIX_ARCHITECTURE : 0,
                                .ptx = true};
    ekrt_blob code;
    if (ekrt_nvrtc_compile(&job, &code) != EKRT_OK)
        return (tool_result){.error = arena_string(memory, ekrt_error())};
    return take_blob(memory, code);
}
