/* A kernel path as its file states it, before it meets a model. docs/paths.md defines the file. */
#ifndef TOOLS_PATHS_PATH_H
#define TOOLS_PATHS_PATH_H

#include "runtime/ekrt.h"
#include "tools/paths/formula.h"

enum { PATH_SCHEMA = 1 };

typedef enum {
    PATH_PRE_LAYER,
    PATH_DECODE,
    PATH_PREFILL,
    PATH_POST_LAYER,
    PATH_SAMPLING,
    PATH_LISTS
} path_list;

/* The lists' keys in the file. */
extern const char *const path_list_names[PATH_LISTS];

typedef struct {
    const char *op, *kernel;
    const char *when, *variant;      /* or null */
    formula_list constants, weights; /* texts with {formulas} */
    formula_list buffers;            /* NAME or NAME[formula] */
    formula_list arguments;
} path_step;

typedef struct {
    const char *name, *count, *value;
} path_table;

typedef struct {
    const char *that, *otherwise;
} path_requirement;

#define PATH_ITEMS(type)                                                                                     \
    struct {                                                                                                 \
        type *items;                                                                                         \
        uint32_t count;                                                                                      \
    }

typedef PATH_ITEMS(path_step) path_steps;
typedef PATH_ITEMS(path_table) path_tables;
typedef PATH_ITEMS(path_requirement) path_requirements;
typedef PATH_ITEMS(const char *) path_patterns;

typedef struct {
    const char *file, *id;
    ekrt_policy policy;
    ekrt_on_mismatch on_mismatch;
    const char *cache_formats[2]; /* of keys and of values: texts with {formulas}, or null */
    formula_list definitions, buffers;
    path_requirements requirements;
    path_tables tables;
    path_patterns unused_weights;
    path_steps lists[PATH_LISTS];
    struct ekrt_block *owned;
} kernel_path;

/* `source` has a zero after its last byte. False leaves the reason in ekrt_error. Release the path either
 * way. */
bool path_parse(const char *file, const char *source, size_t size, kernel_path *path);
void path_release(kernel_path *path);

#endif
