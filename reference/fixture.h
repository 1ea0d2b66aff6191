/* Test vectors from files: docs/testing.md lists the schemas. */
#ifndef REFERENCE_FIXTURE_H
#define REFERENCE_FIXTURE_H

#include "reference/trial.h"
#include "runtime/manifest.h"

typedef struct {
    const char *file, *name;
    const char *operator_name; /* null for a case that holds no vectors */
    LIST(manifest_setting) constants;
    trial call;            /* with its expectations */
    bool needs_subnormals; /* a device that flushes binary32 subnormals is excused */
} fixture_case;

typedef LIST(fixture_case *) fixture_list;

/* Appends the cases of a file, or of every .json file below a directory. Null on success, else what is wrong.
 */
const char *fixtures_load(arena *memory, const char *path, fixture_list *cases);

#endif
