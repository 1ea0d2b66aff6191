/* Fits the operator's fixtures to an entry point. */
#include "reference/entry_point.h"

#include <string.h>

/* Adds the `index`th of `count` equal parts of a buffer to `piece`. */
static void take_part(trial *piece, const trial *whole, const char *name, int64_t index, int64_t count) {
    const trial_argument *from = trial_find(whole, name);
    const uint64_t size = from->size / (uint64_t)count;
    if (!from->output) {
        memcpy(trial_add_input(piece, name, size)->bytes, from->bytes + (uint64_t)index * size, size);
        return;
    }
    const int64_t floats = (int64_t)(size / sizeof(float));
    const expected_run run = {.place = "", .first = index * floats, .count = floats};
    memcpy(trial_expect(piece, trial_add_output(piece, name, size), run),
           from->runs.items[0].floats + run.first, (size_t)floats * sizeof(expected_float));
}

static void take_query(trial *piece, const trial *whole, int64_t index, int64_t count) {
    const int64_t heads = trial_int(whole, "n_heads", 1), kv_heads = trial_int(whole, "n_kv_heads", 1);
    trial_add_int(piece, "n_heads", 1);
    trial_add_int(piece, "n_kv_heads", 1);
    trial_add_int(piece, "n_tokens", trial_int(whole, "n_tokens", 0));
    take_part(piece, whole, "q", index, count);
    take_part(piece, whole, "k", index % heads * kv_heads / heads, kv_heads);
    take_part(piece, whole, "scores", index, count);
}

static void take_block(trial *piece, const trial *whole, int64_t index, int64_t count) {
    trial_add_int(piece, "n_rows", 1);
    trial_add_int(piece, "row_length", trial_int(whole, "row_length", 0) / count);
    take_part(piece, whole, "rows", index, count);
    take_part(piece, whole, "values", index, count);
}

/* 0 where the call cannot be cut. */
static int64_t count_pieces(site where, const char *instance, const fixture_case *c) {
    const char *name = ekrt_find_constant(ekrt_find_instance(where.bundle, instance), "format");
    const manifest_format *format = name ? ekrt_find_format(where.bundle, name) : NULL;
    const int64_t heads = trial_int(&c->call, "n_heads", 1),
                  positions = trial_int(&c->call, "n_positions", 1);
    if (!strcmp(c->operator_name, "get_rows") && format)
        return trial_int(&c->call, "row_length", 0) / format->span;
    if (strcmp(c->operator_name, "score") != 0 || trial_int(&c->call, "n_kv_heads", 1) < 1) return 0;
    const int64_t floats = (int64_t)(trial_find(&c->call, "scores")->size / sizeof(float));
    return heads > 0 && positions > 0 && positions <= floats / heads ? heads * positions : 0;
}

void entry_point_run_fixture(tester *t, site where, const char *instance, const fixture_case *c) {
    const bool refused =
        trial_query(&c->call, where, &(launch_choice){.instance = instance}, NULL, NULL) == EKRT_UNSUPPORTED;
    const int64_t count = refused ? count_pieces(where, instance, c) : 0;
    if (count < 2) tester_run_fixture(t, where, instance, c);
    for (int64_t i = 0; count >= 2 && i < count; i++) {
        arena memory = {0};
        fixture_case piece = *c;
        piece.call = (trial){.memory = &memory};
        (strcmp(c->operator_name, "score") ? take_block : take_query)(&piece.call, &c->call, i, count);
        tester_run_fixture(t, where, instance, &piece);
        arena_release(&memory);
    }
}
