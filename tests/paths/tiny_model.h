/* Seeded decoders of two layers, and what they compute in float64. Nothing here reads a path. */
#ifndef TESTS_PATHS_TINY_MODEL_H
#define TESTS_PATHS_TINY_MODEL_H

#include "support/tensor.h"

enum { TINY_LAYERS = 2, TINY_WIDTH = 72, TINY_MLP_WIDTH = 100, TINY_VOCABULARY = 97 };

typedef struct {
    const char *family; /* its model_type */
    int n_heads, n_kv_heads, head_dim;
    bool tied, gelu, llama3_scaling;
    /* Set by tiny_write. */
    const char *directory;
    LIST(tensor) tensors;
} tiny_model;

extern const tiny_model tiny_llama, tiny_qwen2, tiny_qwen3;

/* Draws the weights, and saves the model in a new directory. */
tiny_model tiny_write(tiny_model model);
/* Saves it anew, with any changes to its tensors. `overrides` are members that come first in its config.json.
 */
const char *tiny_save(const tiny_model *model, const char *overrides);

/* The last layer's attention. Each array is [position][head][value]. */
typedef struct {
    const double *cached_k, *cached_v; /* unless null, these stand for k and v */
    double *q, *k, *v;                 /* set by tiny_logits */
} tiny_attention;

/* [position][token]. `last` may be null. */
double *tiny_logits(const tiny_model *model, const int *tokens, int count, tiny_attention *last);

#endif
