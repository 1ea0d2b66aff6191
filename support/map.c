/* Open addressing, at most half full. */
#include "support/map.h"

#include <string.h>

typedef struct map_entry {
    const void *key; /* null in an empty slot */
    const void *value;
    size_t length;
    uint32_t hash;
} map_entry;

/* FNV-1a */
uint32_t hash_bytes(uint32_t seed, const void *bytes, size_t length) {
    uint64_t hash = 0xcbf29ce484222325 ^ seed;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return (uint32_t)(hash ^ hash >> 32);
}

static map_entry *slot_of(const map *m, const void *key, size_t length, uint32_t hash) {
    for (uint32_t at = hash;; at++) {
        map_entry *slot = &m->entries[at & (m->capacity - 1)];
        if (!slot->key || (slot->hash == hash && slot->length == length && !memcmp(slot->key, key, length)))
            return slot;
    }
}

static void grow(map *m) {
    const map old = *m;
    m->capacity = old.capacity ? 4 * old.capacity : 16;
    m->entries = ARENA_ARRAY(m->memory, map_entry, m->capacity);
    for (uint32_t i = 0; i < old.capacity; i++) {
        const map_entry *entry = &old.entries[i];
        if (entry->key) *slot_of(m, entry->key, entry->length, entry->hash) = *entry;
    }
}

void *map_get(const map *m, const void *key, size_t length) {
    return m->count ? (void *)slot_of(m, key, length, hash_bytes(0, key, length))->value : NULL;
}

void map_put(map *m, const void *key, size_t length, const void *value) {
    if (2 * m->count >= m->capacity) grow(m);
    const uint32_t hash = hash_bytes(0, key, length);
    map_entry *slot = slot_of(m, key, length, hash);
    if (!slot->key) {
        *slot = (map_entry){.key = arena_copy(m->memory, key, length), .length = length, .hash = hash};
        m->count++;
    }
    slot->value = value;
}
