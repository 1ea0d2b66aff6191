/* The hashes by which a cached bundle is known to be current. */
#include "compiler/library/protocol.h"

#include "runtime/checksums.h"
#include "runtime/file.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static content_hash spelled(uint64_t hash) {
    content_hash result;
    snprintf(result.digits, sizeof result.digits, "%016" PRIx64, hash);
    return result;
}

content_hash hash_of_bytes(const void *bytes, size_t size) {
    return spelled(ekrt_hash(EKRT_HASH_START, bytes, size));
}

content_hash hash_of_path(const char *path) {
    DIR *directory = opendir(path);
    if (directory) {
        uint64_t sum = 0; /* the names come in any order */
        for (const struct dirent *entry; (entry = readdir(directory));)
            sum += ekrt_hash(EKRT_HASH_START, entry->d_name, strlen(entry->d_name));
        closedir(directory);
        return spelled(sum);
    }
    ekrt_blob contents;
    if (!ekrt_read_file(path, &contents)) return (content_hash){""};
    const content_hash hash = hash_of_bytes(contents.bytes, contents.size);
    free(contents.bytes);
    return hash;
}
