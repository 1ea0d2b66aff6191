/* A hash table in an arena, from strings of bytes to pointers. */
#ifndef SUPPORT_MAP_H
#define SUPPORT_MAP_H

#include "support/arena.h"

/* Start with {.memory = arena}. */
typedef struct {
    arena *memory;
    struct map_entry *entries;
    uint32_t count, capacity;
} map;

uint32_t hash_bytes(uint32_t seed, const void *bytes, size_t length);

/* Hashes a word alike on every machine, whatever its byte order. */
static inline uint32_t hash_word(uint32_t seed, uint32_t word) {
    const uint8_t bytes[] = {word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24};
    return hash_bytes(seed, bytes, sizeof bytes);
}

/* Null if the key has no value. */
void *map_get(const map *m, const void *key, size_t length);
/* Sets or replaces a value. The map keeps a copy of the key. */
void map_put(map *m, const void *key, size_t length, const void *value);

/* map_get and map_put, where the key is an object's address. */
static inline void *map_get_at(const map *m, const void *address) {
    return map_get(m, (const void *)&address, sizeof address);
}

static inline void map_put_at(map *m, const void *address, const void *value) {
    map_put(m, (const void *)&address, sizeof address, value);
}

#endif
