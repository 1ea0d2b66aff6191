/* Writing manifest.json. */
#ifndef EMITTERS_MANIFEST_H
#define EMITTERS_MANIFEST_H

#include "emitters/bundle.h"

#include <cJSON.h>

/* How every manifest of ours says so. */
#define MANIFEST_SIGNATURE "\"generator\": \"ekgen "

/* An entry of "instances". */
cJSON *manifest_describe(const bundle *b, const bundle_instance *compiled);
/* The whole file. Takes ownership of `instances`. */
void manifest_print(text *out, const bundle *b, cJSON *instances);

#endif
