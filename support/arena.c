#include "support/arena.h"

#include "support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* AddressSanitizer sees an overrun within a chunk only if it is told of a gap after each allocation. */
#if defined(__SANITIZE_ADDRESS__) || defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
#include <sanitizer/asan_interface.h>
enum { GAP_BYTES = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)0)
enum { GAP_BYTES = 0 };
#endif

enum { CHUNK_BYTES = 1 << 18, ALIGNMENT = 16 };

struct arena_chunk {
    struct arena_chunk *next;
    _Alignas(ALIGNMENT) char bytes[];
};

void *allocate_or_exit(size_t bytes) {
    void *allocated = bytes < SIZE_MAX / 2 ? calloc(1, bytes) : NULL;
    if (allocated) return allocated;
    fprintf(stderr, "error: out of memory (asked for %zu bytes)\n", bytes);
    exit(1);
}

static char *add_chunk(arena *memory, size_t bytes) {
    struct arena_chunk *chunk = allocate_or_exit(bytes < SIZE_MAX / 2 ? sizeof *chunk + bytes : bytes);
    chunk->next = memory->chunks;
    memory->chunks = chunk;
    memory->bytes += bytes;
    return chunk->bytes;
}

void *arena_alloc(arena *memory, size_t bytes) {
    if (bytes > CHUNK_BYTES / 4) return add_chunk(memory, bytes);
    const size_t span = (bytes + GAP_BYTES + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!memory->next || span > (size_t)(memory->end - memory->next)) {
        memory->next = add_chunk(memory, CHUNK_BYTES);
        memory->end = memory->next + CHUNK_BYTES;
    }
    ASAN_POISON_MEMORY_REGION(memory->next + bytes, span - bytes);
    memory->next += span;
    return memory->next - span;
}

void *arena_copy(arena *memory, const void *from, size_t bytes) {
    void *copy = arena_alloc(memory, bytes);
    return bytes ? memcpy(copy, from, bytes) : copy;
}

char *arena_string(arena *memory, const char *string) {
    return arena_copy(memory, string, strlen(string) + 1);
}

char *arena_printf(arena *memory, const char *format, ...) {
    text out = {.memory = memory};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&out, format, arguments);
    va_end(arguments);
    return out.chars;
}

void *arena_grow(arena *memory, const void *items, uint32_t *capacity, size_t item_bytes) {
    const uint32_t old = *capacity;
    *capacity = old ? 2 * old : 4;
    void *larger = arena_alloc(memory, *capacity * item_bytes);
    return old ? memcpy(larger, items, old * item_bytes) : larger;
}

void arena_release(arena *memory) {
    while (memory->chunks) {
        struct arena_chunk *chunk = memory->chunks;
        memory->chunks = chunk->next;
        free(chunk);
    }
    *memory = (arena){0};
}
