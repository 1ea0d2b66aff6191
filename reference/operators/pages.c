/* Generates and reads page tables. */
#include "reference/operators/pages.h"

static array_shape table_shape(const subject *s, int64_t batch, int64_t tokens) {
    const int64_t page_tokens = subject_int(s, "page_tokens");
    return (array_shape){.name = "page_table",
                         .stride_names = {NULL, "page_table_stride", NULL},
                         .counts = {1, batch, 1},
                         .row_bytes = (tokens + page_tokens - 1) / page_tokens * (int64_t)sizeof(int32_t),
                         .alignment = sizeof(int32_t)};
}

enum { USUAL, FULL, RAGGED, WILD };

static void generate_lengths(generator *g, int kind, int64_t batch, int64_t tokens) {
    const bool full = kind == FULL || (kind == USUAL && (g->trial->sampled || g->trial->shapes_only));
    const int64_t wild[] = {0, -1, tokens + 1, INT32_MAX, INT32_MIN};
    int32_t *lengths = generate_input(g, "lengths", batch * (int64_t)sizeof *lengths, sizeof *lengths);
    for (int64_t entry = 0; entry < batch; entry++) {
        const int64_t shorter = full ? 0 : random_below(&g->random, entry ? tokens + 1 : tokens / 8 + 1);
        lengths[entry] = (int32_t)(kind == WILD ? wild[entry % (int64_t)COUNT_OF(wild)] : tokens - shorter);
    }
}

void generate_pages(generator *g, int64_t batch, int64_t tokens, bool lengths) {
    const int kind = recipe_choice(&g->words, "lengths", "usual|full|ragged|wild");
    if (!subject_int(g->subject, "page_tokens")) return;
    const array_shape shape = table_shape(g->subject, batch, tokens);
    const row_array table = generate_array(g, &shape);
    const int64_t each = shape.row_bytes / (int64_t)sizeof(int32_t), pages = batch * each + 1;
    trial_add_int(g->trial, "n_pages", pages);
    int32_t *order = ARENA_ARRAY(g->trial->memory, int32_t, pages);
    for (int64_t i = 0; i < pages; i++)
        order[i] = (int32_t)i;
    random_shuffle(&g->random, order, (size_t)pages, sizeof *order);
    for (int64_t i = 0; i < batch * each; i++)
        ((int32_t *)array_row(&table, 0, i / each, 0))[i % each] = order[i];
    if (lengths) generate_lengths(g, kind, batch, tokens);
}

void spoil_unused_pages(generator *g, int64_t batch, int64_t tokens) {
    static const int32_t wild[] = {-1, INT32_MAX, INT32_MIN};
    const int32_t *lengths = trial_bytes(g->trial, "lengths");
    if (!lengths) return;
    const array_shape shape = table_shape(g->subject, batch, tokens);
    const row_array table = find_array(g->trial, &shape);
    const int64_t page_tokens = subject_int(g->subject, "page_tokens");
    for (int64_t entry = 0; entry < batch; entry++)
        for (int64_t page = 0; page * page_tokens < tokens; page++)
            if (page * page_tokens >= lengths[entry])
                ((int32_t *)array_row(&table, 0, entry, 0))[page] = RANDOM_PICK(&g->random, wild);
}

static array_shape pool_shape(const trial *t, const subject *s, array_shape shape, int level,
                              const char *stride_name) {
    if (!subject_int(s, "page_tokens")) return shape;
    shape.stride_names[level] = stride_name;
    shape.counts[level] = trial_int(t, "n_pages", 0);
    shape.counts[2] = subject_int(s, "page_tokens");
    return shape;
}

row_array generate_paged_array(generator *g, const array_shape *shape, int level, const char *stride_name) {
    const array_shape pool = pool_shape(g->trial, g->subject, *shape, level, stride_name);
    const row_array array = generate_array(g, &pool);
    if (!subject_int(g->subject, "page_tokens")) return array;
    const array_shape lists = table_shape(g->subject, shape->counts[level], shape->counts[2]);
    const row_array table = find_array(g->trial, &lists);
    array.argument->pages = (array_pages){(const int32_t *)table.argument->bytes,
                                          table.strides[1] / (int64_t)sizeof(int32_t), pool.counts[2], level};
    return array;
}

row_array find_paged_array(const trial *t, const subject *s, const array_shape *shape, int level,
                           const char *stride_name) {
    const array_shape pool = pool_shape(t, s, *shape, level, stride_name);
    return find_array(t, &pool);
}
