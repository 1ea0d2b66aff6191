/* The disk cache. An entry is a file named by a hash of its key. It holds the contents, the whole key, so
 * that a collision is only a miss, and a trailer. Writers rename a finished file into place. */
#include "runtime/cache.h"

#include "runtime/checksums.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    uint64_t size, checksum; /* of the contents */
    char magic[8];           /* ends in the version of this layout */
} entry_trailer;

static entry_trailer trailer_of(const void *bytes, size_t size) {
    return (entry_trailer){
        size, ekrt_hash(EKRT_HASH_START, bytes, size), {'e', 'k', 'c', 'a', 'c', 'h', 'e', '1'}};
}

static bool kind_path(const char *kind, char path[PATH_MAX]) {
    const char *root = getenv("EKGEN_CACHE"), *below = "";
    if (!root) {
        root = getenv("XDG_CACHE_HOME");
        below = "/ekgen";
        if (!root || root[0] != '/') {
            root = getenv("HOME");
            below = "/.cache/ekgen";
        }
    }
    return root && root[0] && snprintf(path, PATH_MAX, "%s%s/%s/", root, below, kind) < PATH_MAX;
}

static bool entry_path(const char *kind, const char *const *key, char path[PATH_MAX]) {
    char directory[PATH_MAX];
    if (!kind_path(kind, directory)) return false;
    uint64_t hash = EKRT_HASH_START;
    for (; *key; key++)
        hash = ekrt_hash(hash, *key, strlen(*key) + 1);
    return snprintf(path, PATH_MAX, "%s%016" PRIx64, directory, hash) < PATH_MAX;
}

static bool key_matches(const char *const *key, const char *stored, size_t size) {
    for (; *key; key++) {
        const size_t length = strlen(*key) + 1;
        if (length > size || memcmp(stored, *key, length) != 0) return false;
        stored += length;
        size -= length;
    }
    return size == 0;
}

/* Cuts a sound entry for this key down to its contents. */
static bool unwrap(ekrt_blob *entry, const char *const *key) {
    entry_trailer stored;
    if (entry->size < sizeof stored) return false;
    const size_t body = entry->size - sizeof stored;
    memcpy(&stored, entry->bytes + body, sizeof stored);
    if (stored.size > body) return false;
    const entry_trailer expected = trailer_of(entry->bytes, stored.size);
    if (memcmp(&stored, &expected, sizeof stored) != 0) return false;
    if (!key_matches(key, entry->bytes + stored.size, body - stored.size)) return false;
    entry->size = stored.size;
    entry->bytes[entry->size] = 0;
    return true;
}

bool ekrt_cache_get(const char *kind, const char *const *key, ekrt_blob *contents) {
    char path[PATH_MAX];
    *contents = (ekrt_blob){0};
    if (!entry_path(kind, key, path) || !ekrt_read_file(path, contents)) return false;
    if (unwrap(contents, key)) return true;
    free(contents->bytes);
    *contents = (ekrt_blob){0};
    return false;
}

/* Entries are code, so the folders are private. A failure shows when the file is created. */
static void make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

bool ekrt_cache_directory(const char *kind, char path[PATH_MAX]) {
    if (!kind_path(kind, path)) return false;
    make_parents(path);
    path[strlen(path) - 1] = 0;
    return true;
}

static bool write_all(int file, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(file, (const char *)bytes + done, size - done);
        if (count > 0) done += (size_t)count;
        if (count == 0 || (count < 0 && errno != EINTR)) return false;
    }
    return true;
}

void ekrt_cache_put(const char *kind, const char *const *key, const void *bytes, size_t size) {
    char path[PATH_MAX], unfinished[PATH_MAX + 8];
    if (!entry_path(kind, key, path)) return;
    make_parents(path);
    snprintf(unfinished, sizeof unfinished, "%s.XXXXXX", path);
    const int file = mkostemp(unfinished, O_CLOEXEC);
    if (file < 0) return;
    const entry_trailer trailer = trailer_of(bytes, size);
    bool written = write_all(file, bytes, size);
    for (; written && *key; key++)
        written = write_all(file, *key, strlen(*key) + 1);
    written = written && write_all(file, &trailer, sizeof trailer);
    if (close(file) != 0 || !written || rename(unfinished, path) != 0) unlink(unfinished);
}
