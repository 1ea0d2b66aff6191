/* A kernel path applied to a model. It becomes runnable in three stages, each of which can refuse it:
 *
 *     model.c        reads the configuration and the weights, and sizes the buffers
 *     model_route.c  lays the steps out for each layer, given the cache's formats, and names their instances
 *     model_calls.c  resolves them against a bundle and a device, and then launches them
 *
 * Functions that give false or null have reported why: return the command's `status`. */
#ifndef TOOLS_PATHS_MODEL_H
#define TOOLS_PATHS_MODEL_H

#include "compiler/selection/workspace.h"
#include "support/map.h"
#include "support/tensor.h"
#include "tools/paths/path.h"

/* What formulas can read. Those from VARIABLE_CONTEXT on may differ between runs of one bundle. */
typedef enum {
    VARIABLE_CONFIG,
    VARIABLE_INDEX,
    VARIABLE_LAYER,
    VARIABLE_K_FORMAT,
    VARIABLE_V_FORMAT,
    VARIABLE_K_ROW_BYTES,
    VARIABLE_V_ROW_BYTES,
    VARIABLE_WEIGHTS_FORMAT,
    VARIABLE_CONTEXT,
    VARIABLE_TOP_K,
    VARIABLE_TEMPERATURE,
    VARIABLE_SEED,
    VARIABLE_FIRST_POSITION,
    VARIABLE_N_POSITIONS,
    VARIABLE_N_OUTPUTS,
    VARIABLES
} model_variable;

enum { SIDE_K, SIDE_V, SIDES };

typedef struct {
    const char *name;
    uint64_t bytes;
    uint64_t row_bytes;   /* of one position, in a buffer that has a row for each */
    const tensor *weight; /* or null */
    const void *contents; /* of a weight or a table, as the device is to have them */
    bool used, written;   /* by the steps that were resolved so far */
    ekrt_buffer *on_device;
} model_buffer;

typedef struct {
    const char *directory;
    int64_t context, batch; /* the most positions that the cache holds, and that one pass takes */
    int64_t top_k, seed;
    double temperature;
} model_settings;

typedef struct {
    const char *place, *instance, *variant, *reason;
} model_remap;

typedef struct {
    workspace *work;
    arena *memory;
    kernel_path path;
    model_settings settings;
    cJSON *config;
    tensor_set tensors;
    formula_value variables[VARIABLES];
    formula_scope scope;
    int64_t n_layers, n_vocabulary, n_kv_heads, head_dim;
    LIST(model_buffer *) buffers; /* all of them, weights and caches too */
    map named;                    /* those that a step's `buffers` may name, but for the caches */
    model_buffer *tokens, *positions, *logits, *next_token;
    instance_list instances;

    ekrt_device *device;
    ekrt_bundle *bundle;
    model_buffer *scratch;
    map weights; /* their buffers, by the tensor and whether it was converted */
    LIST(model_remap) remaps;
    LIST(struct route_step *) prepared;
} model;

/* ---- model.c */

/* Close the model either way. */
bool model_open(model *m, workspace *work, const char *path_file, model_settings settings);
void model_close(model *m);
/* Reports a fault at a place in the path's file. */
bool model_fail(const model *m, const char *place, const char *format, ...) PRINTF_LIKE(3, 4);
/* Whether every formula so far had a value. If not, reports the one at this place and key, which may be null.
 */
bool model_check_formulas(const model *m, const char *place, const char *key);
model_buffer *model_add_buffer(model *m, const char *name, uint64_t bytes);
model_buffer *model_find_buffer(const model *m, const char *name);

/* ---- model_route.c */

typedef struct {
    int64_t index;
    format_facts formats[SIDES];
    uint64_t row_bytes[SIDES];
    model_buffer *caches[SIDES]; /* [KV head][position][row] */
} route_layer;

/* A step, in one layer. */
typedef struct route_step {
    const path_step *step;
    const char *place;        /* such as "decode[3] (q_proj)" */
    const route_layer *layer; /* null outside the layers */
    const tensor **weights;
    uint32_t instance; /* an index into the model's */
    /* The call stays until a variable that its arguments read has changed. */
    ekrt_call *call;
    bool known;
    uint32_t reads;
    double seen[VARIABLES];
} route_step;

/* All the steps, for one choice of the cache's formats. */
typedef struct {
    route_layer *layers;
    LIST(route_step) lists[PATH_LISTS];
} model_route;

typedef struct {
    int64_t first, last;
    const char *formats[SIDES];
} layer_formats;

/* For each layer the last range that holds it applies, else `formats`, else where those are null the path's.
 */
typedef struct {
    const char *formats[SIDES];
    LIST(layer_formats) ranges;
} cache_choice;

model_route *route_lay_out(model *m, const format_list *formats, const cache_choice *choice);
/* Sets the variables that belong to a step. */
void route_enter(model *m, const route_step *s);
/* Its place, with its layer. */
const char *route_place(const model *m, const route_step *s);
/* Whether a weight is the rows that the step's `format` and `row_length` describe. */
bool route_weight_is_rows(const path_step *step, uint32_t weight);

/* ---- model_calls.c */

/* Consecutive positions, which go through the model together. */
typedef struct {
    int64_t first_position, n_positions;
    int64_t n_outputs; /* the last so many get logits */
    bool samples;
} model_pass;

typedef LIST(model_pass) pass_list;

/* Receives copies of buffers as they are after a layer's last step. */
typedef struct {
    int64_t layer;
    uint32_t count;
    model_buffer *const *buffers;
    uint8_t *const *copies; /* with room for the context */
} model_tap;

/* Opens the bundle, checks every step of every pass, and puts the weights on the device. Nothing is launched.
 */
bool model_resolve(model *m, const char *target, model_route *const *routes, uint32_t route_count,
                   const pass_list *passes);
/* `tap` may be null. */
bool model_run(model *m, model_route *route, const model_pass *pass, const int32_t *tokens,
               const model_tap *tap);
bool model_read(const model *m, const model_buffer *buffer, void *to, uint64_t bytes);

#endif
