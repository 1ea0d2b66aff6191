/* Bundles on disk: what differs from a directory's files, and replacing them without losing anything. */
#ifndef EMITTERS_OUTPUT_H
#define EMITTERS_OUTPUT_H

#include "emitters/bundle.h"

typedef enum {
    CHANGE_MISSING,
    CHANGE_STALE,
    CHANGE_LEFTOVER, /* ours, and no longer part of the bundle */
    CHANGE_COPY,     /* somebody's copy of a file of ours, under another name: never removed */
    CHANGE_BLOCKED   /* not ours, and where one of ours belongs: never replaced */
} change_kind;

typedef struct {
    change_kind kind;
    const char *name;        /* within the bundle */
    const bundle_file *file; /* what belongs there, or null */
    const char *found;       /* what a stale file holds */
} output_change;

/* One bundle's directory. */
typedef struct {
    const bundle *bundle;
    const char *directory;
    uint32_t file_count;         /* of those that belong there */
    LIST(output_change) changes; /* in the order to make them, so with the manifest after what it names */
} output;

/* Lists the changes to text files that would bring `parent`/<target> up to date. */
output output_compare(const bundle *b, const char *parent);

/* Brings the directories under `parent` up to date, binaries included, and fills `outputs` with what it did.
 * Every new file is complete on disk before the first old one is replaced. Returns an error, or null. */
const char *output_write(const bundle *const *bundles, uint32_t count, const char *parent, output *outputs);

#endif
