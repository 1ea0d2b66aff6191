/* Nodes as engines build them: over views, permutations and batches. */
#include "tests/ggml/world.h"

#include <math.h>

#define F16 GGML_TYPE_F16
#define F32 GGML_TYPE_F32

/* `n1` entries of axis 1, from the fourth on, and `n0` values of each row, from the 33rd on. */
static tensor *window(world *w, tensor *t, int64_t n0, int64_t n1) {
    const size_t offset = 3 * t->nb[1] + (n0 < t->ne[0] ? ggml_row_size(t->type, 32) : 0);
    return ggml_view_4d(w->context, t, n0, n1, t->ne[2], t->ne[3], t->nb[1], t->nb[2], t->nb[3], offset);
}

static tensor *swap_axes(world *w, tensor *t) {
    return ggml_permute(w->context, t, 0, 2, 1, 3);
}

/* llama.cpp's cache: a token's heads lie together, and only some of the tokens are in use. */
static tensor *token_major(world *w, enum ggml_type type, int64_t size, int64_t tokens, int64_t batch) {
    return window(w, swap_axes(w, world_values(w, type, size, 2, tokens + 9, batch)), size, tokens);
}

/* With more rows than there are positions, as llama.cpp pads it. */
static tensor *mask_of(world *w, int64_t tokens, int64_t batch) {
    tensor *mask = ggml_new_tensor_4d(w->context, F16, tokens, 8, 1, batch);
    for (int i = 0; i < ggml_nelements(mask); i++)
        ggml_set_f32_1d(mask, i, random_below(&w->random, 4) ? (float)random_normal(&w->random) : -INFINITY);
    return mask;
}

static tensor *plain_attention(world *w) {
    tensor *q = world_values(w, F32, 64, 1, 8, 1), *k = world_values(w, F16, 64, 77, 2, 1);
    return ggml_flash_attn_ext(w->context, q, k, world_values(w, F16, 64, 77, 2, 1), NULL, 0.125F, 0, 0);
}

static tensor *masked(world *w, int64_t batch, int64_t masks, float max_bias, float softcap) {
    tensor *q = swap_axes(w, world_values(w, F32, 64, 6, 3, batch));
    tensor *k = token_major(w, GGML_TYPE_Q8_0, 64, 131, batch);
    tensor *v = token_major(w, GGML_TYPE_Q4_0, 32, 131, batch);
    return ggml_flash_attn_ext(w->context, q, k, v, mask_of(w, 131, masks), 0.125F, max_bias, softcap);
}

static tensor *attention_over_views(world *w) {
    return masked(w, 1, 1, 0, 0);
}

static tensor *attention_with_slopes_cap_and_sinks(world *w) {
    tensor *node = masked(w, 1, 1, 8, 1.5F);
    ggml_flash_attn_ext_add_sinks(node, world_values(w, F32, 6, 1, 1, 1));
    return node;
}

static tensor *attention_with_a_shared_mask(world *w) {
    return masked(w, 3, 1, 0, 0);
}

static tensor *attention_with_a_mask_each(world *w) {
    return masked(w, 3, 3, 0, 0);
}

static tensor *attention_with_repeating_masks(world *w) {
    return masked(w, 4, 2, 0, 0);
}

static tensor *product_of_one_column(world *w) {
    tensor *matrix = world_values(w, GGML_TYPE_Q4_0, 256, 37, 1, 1);
    return ggml_mul_mat(w->context, matrix, world_values(w, F32, 256, 1, 1, 1));
}

static tensor *product_of_views(world *w) {
    tensor *matrix = window(w, world_values(w, GGML_TYPE_Q4_0, 160, 40, 1, 1), 96, 33);
    return ggml_mul_mat(w->context, matrix, window(w, world_values(w, F32, 129, 12, 1, 1), 96, 8));
}

static tensor *product_broadcast_over_heads_and_batch(world *w) {
    tensor *k = token_major(w, F16, 64, 21, 2);
    return ggml_mul_mat(w->context, k, swap_axes(w, world_values(w, F32, 64, 6, 3, 4)));
}

static tensor *rows_picked(world *w) {
    tensor *rows = world_values(w, GGML_TYPE_Q6_K, 512, 19, 1, 1);
    return ggml_get_rows(w->context, rows, world_indices(w, GGML_TYPE_I32, 19, 5, 1, 1));
}

static tensor *rows_picked_from_batches_of_views(world *w) {
    tensor *rows = token_major(w, GGML_TYPE_Q6_K, 256, 11, 3);
    tensor *lists = world_indices(w, GGML_TYPE_I32, 11, 5, 2, 3);
    return ggml_get_rows(w->context, rows,
                         ggml_view_3d(w->context, lists, 4, 2, 3, lists->nb[1], lists->nb[2], 4));
}

static tensor *rows_set_in_a_cache(world *w) {
    tensor *rows = token_major(w, GGML_TYPE_Q4_0, 64, 20, 2);
    tensor *values = swap_axes(w, world_values(w, F32, 64, 2, 5, 2));
    return ggml_set_rows(w->context, rows, values, world_indices(w, GGML_TYPE_I64, 20, 5, 1, 2));
}

static tensor *rows_set_by_repeating_indices(world *w) {
    tensor *rows = window(w, world_values(w, GGML_TYPE_Q4_0, 128, 14, 4, 2), 64, 10);
    tensor *values = world_values(w, F32, 64, 3, 4, 2);
    return ggml_set_rows(w->context, rows, values, world_indices(w, GGML_TYPE_I32, 10, 3, 2, 1));
}

/* That is how llama.cpp writes a transposed cache. */
static tensor *rows_of_one_value_set(world *w) {
    tensor *rows = world_values(w, F16, 1, 301, 2, 1), *values = world_values(w, F32, 1, 99, 2, 1);
    return ggml_set_rows(w->context, rows, values, world_indices(w, GGML_TYPE_I64, 301, 99, 2, 1));
}

static tensor *no_rows_set(world *w) {
    tensor *rows = world_values(w, F16, 8, 5, 1, 1), *values = world_values(w, F32, 8, 0, 1, 1);
    return ggml_set_rows(w->context, rows, values, world_indices(w, GGML_TYPE_I64, 5, 0, 1, 1));
}

const graph_case stock_cases[STOCK_CASES] = {
    GRAPH_CASE(plain_attention),
    GRAPH_CASE(attention_over_views),
    GRAPH_CASE(attention_with_slopes_cap_and_sinks),
    GRAPH_CASE(attention_with_a_shared_mask),
    GRAPH_CASE(attention_with_a_mask_each),
    GRAPH_CASE(attention_with_repeating_masks),
    GRAPH_CASE(product_of_one_column),
    GRAPH_CASE(product_of_views),
    GRAPH_CASE(product_broadcast_over_heads_and_batch),
    GRAPH_CASE(rows_picked),
    GRAPH_CASE(rows_picked_from_batches_of_views),
    GRAPH_CASE(rows_set_in_a_cache),
    GRAPH_CASE(rows_set_by_repeating_indices),
    GRAPH_CASE(rows_of_one_value_set),
    GRAPH_CASE(no_rows_set),
};
