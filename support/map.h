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

/* Null if the key has no value. */
void *map_get(const map *m, const void *key, size_t length);
/* Sets or replaces a value. The map keeps a copy of the key. */
void map_put(map *m, const void *key, size_t length, const void *value);

/* The same, where the key is an object's address. */
static inline void *map_get_at(const map *m, const void *address) {
    return map_get(m, (const void *)&address, sizeof address);
}

static inline void map_put_at(map *m, const void *address, const void *value) {
    map_put(m, (const void *)&address, sizeof address, value);
}

#endif
