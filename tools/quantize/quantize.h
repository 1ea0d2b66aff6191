/* The parts of `ekgen quantize`; docs/quantizing.md is its manual. Functions that can fail return false after
 * reporting. */
#ifndef TOOLS_QUANTIZE_QUANTIZE_H
#define TOOLS_QUANTIZE_QUANTIZE_H

#include "compiler/build.h"
#include "reference/format.h"
#include "support/files.h"
#include "support/gguf.h"

/* The options as typed: null, 0 or empty where not given. */
typedef struct {
    const char *input, *output, *format, *target, *importance;
    string_list rules, params;
    int64_t device, threads;
    bool json;
} quantize_options;

/* A tensor of the model, and what becomes of it. */
typedef struct {
    tensor source;      /* of a GGUF file, its type is null */
    uint64_t size;      /* of its bytes there */
    uint32_t ggml_type; /* there */
    const format_info *from,
        *to;                  /* the former is null if no format decodes it, and the latter if it is copied */
    const tensor *importance; /* a row for each of its matrices, or one for all; or null */
    double error;             /* the L2 norm of what it lost, over its own */
} model_tensor;

static inline uint64_t row_length_of(const model_tensor *t) {
    return t->source.rank ? t->source.shape[t->source.rank - 1] : 1;
}

static inline uint64_t bytes_in(const format_info *format, uint64_t values) {
    return values / format->values * format->bytes;
}

static inline uint64_t output_size(const model_tensor *t) {
    return t->to ? bytes_in(t->to, tensor_count(&t->source)) : t->size;
}

/* A format's parameters. */
typedef struct {
    const format_info *format;
    const uint8_t *bytes;
} used_params;

typedef struct {
    workspace *work;
    const quantize_options *options;
    bool is_gguf;
    gguf_header gguf;
    tensor_set set, importance; /* the former is the model, if that is safetensors */
    LIST(model_tensor) tensors; /* in the order in which they are written */
    LIST(used_params) params;
} quantized_model;

/* ---- model_files.c */

bool quantized_model_open(quantized_model *m);
/* Everything before the first tensor's bytes. Each tensor's are padded to a multiple of `alignment`. */
text quantized_model_header(quantized_model *m, uint64_t *alignment);
/* Adds the formats' parameters as tensors. */
void quantized_model_keep_params(quantized_model *m);
void quantized_model_close(quantized_model *m);

/* ---- choice.c */

/* Sets each tensor's `to` and `importance`. */
bool choose_tensor_formats(quantized_model *m);

/* ---- coder.c */

typedef enum {
    CODER_SOURCE,
    CODER_VALUES,
    CODER_IMPORTANCE,
    CODER_BLOCKS,
    CODER_DECODED,
    CODER_PARAMS,
    CODER_BUFFERS
} coder_buffer;

/* Encodes rows on a device, and decodes them again. */
typedef struct {
    quantized_model *model;
    instance_list instances;
    ekrt_device *device;
    ekrt_bundle *bundle;
    format_shelf shelf;
    ekrt_buffer *buffers[CODER_BUFFERS];
    uint64_t most_values; /* in one call */
    float *values, *decoded, *importance;
    uint8_t *blocks;
} row_coder;

/* The sums of the squares of some values, and of their errors. */
typedef struct {
    double values, errors;
} squared_sums;

/* Also finds the model's `params`. Close it either way. */
bool coder_open(row_coder *c, quantized_model *m);
/* Leaves `count` rows from `first` on, all of one matrix, in `blocks`, and adds to the sums. */
bool coder_encode(row_coder *c, const model_tensor *t, uint64_t first, uint64_t count, squared_sums *sums);
void coder_close(row_coder *c);

/* ---- quantize.c: the whole command. Returns its status. */

int quantize_run(workspace *work, const quantize_options *options);

#endif
