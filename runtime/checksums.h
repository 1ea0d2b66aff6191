/* The two files that tell a whole bundle from a damaged one. docs/bundle.md defines them. */
#ifndef RUNTIME_CHECKSUMS_H
#define RUNTIME_CHECKSUMS_H

#include "runtime/ekrt.h"

#define CHECKSUMS_OF_TEXT "checksums.json"
#define CHECKSUMS_OF_BINARIES "bin/checksums.json"

enum { CHECKSUMS_SCHEMA = 1 };

#define EKRT_HASH_START UINT64_C(0xcbf29ce484222325)

/* Carries on a 64-bit FNV-1a hash. */
uint64_t ekrt_hash(uint64_t hash, const void *bytes, size_t size);

typedef struct {
    char digits[17];
} ekrt_checksum;

/* The checksum of the file with this name within a bundle. */
ekrt_checksum ekrt_checksum_of(const char *name, const char *bytes, size_t size);

/* EKRT_BAD_BUNDLE if a file that is there differs from its checksum. Either list may be absent. */
ekrt_status ekrt_verify_checksums(const char *directory);

/* A number that changes when the bundle is emitted anew with any difference; 0 without a list of checksums.
 */
uint64_t ekrt_bundle_edition(const char *directory);

#endif
