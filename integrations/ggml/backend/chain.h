/* A *chain* is neighbouring nodes that one fused job, or a few, may replace. A matcher starts from its last
 * node and takes in sources, one by one. The chain is *sound* if it has no gap, and if nothing outside it
 * needs what it leaves unwritten. */
#ifndef INTEGRATIONS_GGML_BACKEND_CHAIN_H
#define INTEGRATIONS_GGML_BACKEND_CHAIN_H

#include "integrations/ggml/backend/backend.h"

enum { CHAIN_MOST_NODES = 64 };

typedef struct {
    graph_index *index;
    const tensor *nodes[CHAIN_MOST_NODES]; /* views among them */
    int count;
} chain;

/* ---- chain.c */

bool chain_take(chain *c, const tensor *node);
/* The node behind a source, if it is of the op `name`: it then joins the chain, with any views on the way,
 * which must leave its values in their order. Otherwise null, and the chain is as it was. */
const tensor *chain_follow(chain *c, const tensor *source, const char *name);
/* Whether the chain's computing nodes are exactly the `count` at `first`, and only those in `kept` are needed
 * outside it. */
bool chain_is_sound(const chain *c, const tensor *const *first, int count, const tensor *const *kept,
                    size_t kept_count);
/* Notes that the jobs from `first_job` on replace a sound chain. False if they cannot. */
bool chain_commit(const chain *c, const lowering *l, size_t first_job, const tensor *const *kept,
                  size_t kept_count);

/* Whether it is dense floats: so many columns of this length, or one. */
bool is_float_matrix(const tensor *t, int64_t length, int64_t columns);
bool is_float_vector(const tensor *t, int64_t length);

/* RMS_NORM and a MUL by a weight for each column. */
typedef struct {
    const tensor *x, *weight; /* the latter is null where there was no match; x is then the source itself */
    float epsilon;
} weighted_norm;

weighted_norm chain_follow_norm(chain *c, const tensor *source);

/* ---- fused_products.c */

/* A MUL_MAT or a MUL_MAT_ID of dense tensors, and the ADD or the ADD_ID of biases that may follow it. */
typedef struct {
    const tensor *matrix, *x, *indices, *bias;
    int64_t tokens;
} projection;

typedef struct {
    projection parts[2];  /* the second is `up` */
    element_formula gate; /* whose function is null if there is none */
    weighted_norm norm;
    const tensor *residual;
    int64_t more_rows; /* of later matrices of the same type, which go on where the first ends */
} linear_match;

bool chain_follow_projection(chain *c, const tensor *source, projection *p);
/* Follows a GLU of two projections, or else one projection. */
bool chain_follow_gate(chain *c, const tensor *source, linear_match *m);
/* Adds `matrices`, with each one's offset under its name; x, with its norm; and the row length. */
bool job_layer_inputs(lowering *l, job *j, const projection *parts, const char *const *offset_names,
                      int count, int64_t more_rows, const weighted_norm *norm);
/* Adds the format of a projection's matrix. */
bool job_layer_format(lowering *l, job *j, const char *name, const projection *p);
/* Adds y and the residual, which may be null, or y itself. */
bool job_summed_output(job *j, const tensor *residual, const view *y);
/* y has a column for each token, or for each of their experts. */
bool submit_linear(lowering *l, const linear_match *m, const view *y);

/* Each tries to fuse nodes from `nodes[0]` on, of `available`. It returns how many it has lowered, or 0. The
 * caller then discards any jobs that it has added. */
int fuse_linear(lowering *l, graph_index *index, const tensor *const *nodes, int available);
/* ---- fused_attention.c */
int fuse_attention(lowering *l, graph_index *index, const tensor *const *nodes, int available);
/* ---- fused_experts.c */
int fuse_router(lowering *l, graph_index *index, const tensor *const *nodes, int available);
int fuse_mix(lowering *l, graph_index *index, const tensor *const *nodes, int available);

#endif
