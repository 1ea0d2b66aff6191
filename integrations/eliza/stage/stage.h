/* The parts of `ekgen stage`: the trees that it knows, their hosts' registrations, and the files that it
 * owns in them. docs/eliza.md defines the stamp. */
#ifndef INTEGRATIONS_ELIZA_STAGE_STAGE_H
#define INTEGRATIONS_ELIZA_STAGE_STAGE_H

#include "compiler/selection/workspace.h"
#include "support/text.h"

/* Within a tree: where the files that staging replaced are kept, under their own paths. */
#define STAGE_ORIGINALS ".ekgen/originals"

/* ---- Files */

typedef enum {
    STAGED_CURRENT,
    STAGED_MISSING,
    STAGED_STALE,   /* an earlier staging's, untouched */
    STAGED_FOREIGN, /* not ours: it is kept among the originals, and replaced */
    STAGED_REFUSED  /* nothing may replace it */
} staged_state;

typedef struct {
    const char *path;   /* within the tree */
    const char *source; /* what belongs there, less the stamp */
    staged_state state;
    const char *refusal;
    const char *found; /* what is there, or null */
    size_t found_length;
    const char *original; /* what was there before any staging, or null */
} staged_file;

typedef LIST(staged_file) staged_files;

staged_file stage_compare(arena *memory, const char *root, const char *path, const char *source);
/* Brings all the files up to date, or none. None may be refused. Returns an error, or null. */
const char *stage_write(arena *memory, const char *root, const staged_files *files);

/* ---- Hosts */

/* A kernel as the manifest has it. */
typedef struct {
    const char *symbol, *file;
    uint32_t bindings, push_bytes, specs;
} staged_symbol;

typedef struct {
    arena *memory;
    const char *root, *directory; /* the kernels' directory is within the root */
    LIST(staged_symbol) symbols;
    staged_files files;
    string_list problems; /* receives each difference */
} stage_host;

void stage_check_vulkan(stage_host *host);
void stage_check_metal(stage_host *host);

/* ---- The whole command */

#define STAGE_ABI "eliza"

typedef struct {
    const char *target;
    bool dry_run, check;
    /* Set by stage. */
    const char *root;
    bool standalone;
    staged_files files;
    string_list problems;
} staging;

/* Returns the command's status. */
int stage(workspace *work, const char *tree, staging *s);

#endif
