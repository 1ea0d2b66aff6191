/* What ties evidence to the kernels that it was gathered on. */
#ifndef REFERENCE_VERIFY_DIGEST_H
#define REFERENCE_VERIFY_DIGEST_H

#include "runtime/manifest.h"
#include "support/arena.h"

/* One for each of the bundle's instances: a hash of its entry in the manifest, its kernels' text and its
 * formats' fingerprints. Binaries depend on the installed tools, and are left out. Null, with the reason in
 * ekrt_error, if a file cannot be read. */
const char *const *bundle_digests(arena *memory, const ekrt_bundle *bundle);

#endif
