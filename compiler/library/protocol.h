/* How libekgen and its workers talk, through a directory.
 *
 * The library writes PROTOCOL_REQUEST there: {"target", "team_width", "processor", "files": [], "bundles":
 * [[instance,
 * ...], ...]}. A worker takes bundle i by creating the subdirectory i. It leaves the bundle there, with
 * PROTOCOL_MESSAGES and at last PROTOCOL_RECORD, and prints a line. A bundle with messages and no record has
 * failed.
 *
 * A record is {"directory", "names": [], "inputs": [], "formats": [], "messages", "files": [{"path", "hash"},
 * ...]}. Its files are all that the worker read and wrote, so it is current for as long as they keep their
 * hashes. */
#ifndef COMPILER_LIBRARY_PROTOCOL_H
#define COMPILER_LIBRARY_PROTOCOL_H

#include <stddef.h>

#define PROTOCOL_REQUEST "request.json"
#define PROTOCOL_MESSAGES "messages.txt"
#define PROTOCOL_RECORD "record.json"

typedef struct {
    char digits[17];
} content_hash;

content_hash hash_of_bytes(const void *bytes, size_t size);
/* The hash of a file's contents or of a directory's names. It is empty if the path cannot be read. */
content_hash hash_of_path(const char *path);

#endif
