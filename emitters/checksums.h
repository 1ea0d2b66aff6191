/* Writing a bundle's two lists of checksums. */
#ifndef EMITTERS_CHECKSUMS_H
#define EMITTERS_CHECKSUMS_H

#include "emitters/bundle.h"

const bundle_file *checksums_of_text(const bundle *b);
/* Whether a list of binaries, as it was read from disk, says that they were built from this text. */
bool checksums_vouch_for(const char *of_binaries, const bundle_file *of_text);
/* `earlier`, unless null, is such a list. It goes on speaking for any binary that was not built this time. */
const bundle_file *checksums_of_binaries(const bundle *b, const bundle_file *of_text, const char *earlier);

#endif
