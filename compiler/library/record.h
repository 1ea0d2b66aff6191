/* What a worker says of a bundle that it has built, as protocol.h describes it. */
#ifndef COMPILER_LIBRARY_RECORD_H
#define COMPILER_LIBRARY_RECORD_H

#include "compiler/library/ekgen.h"

typedef struct {
    const char *directory; /* of the bundle itself. It is null in a record that has not been read */
    const char *messages;
    const char **names, **inputs;
    const ekgen_format *formats;
    uint32_t name_count, input_count, format_count;
    struct ekrt_block *owned;
} bundle_record;

/* Fails if the record is damaged, or a file that it lists has changed. Only `verify` reads those files. */
bool record_read(const char *text, bool verify, bundle_record *record);
void record_release(bundle_record *record);

#endif
