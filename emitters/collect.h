/* Compiles instances, and collects their texts into a bundle. */
#ifndef EMITTERS_COLLECT_H
#define EMITTERS_COLLECT_H

#include "emitters/bundle.h"

bundle *bundle_begin(arena *memory, program *p, const emitter *target, uint32_t team_width);
/* Compiles and prints an instance. On failure it reports to the program's diagnostics, and adds nothing. */
bool bundle_add(bundle *b, const instance *request);
/* Only compiles `compiled->request`, in the variants that bundle_add would give it. */
bool bundle_compile(bundle *b, arena *memory, bundle_instance *compiled);
/* Adds the host header and the manifest. Every bundle that is begun must be finished. */
void bundle_finish(bundle *b);

#endif
