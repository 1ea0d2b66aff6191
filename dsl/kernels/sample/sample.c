/* sample_greedy and sample_top_k: a token from each row of logits. Nothing is sorted or summed, so every way
 * of sharing out a row gives the same token.
 *
 * A workgroup takes a short row in one launch. A long one is cut into parts (parts.h). Its k-th largest logit
 * is then found from the maxima of chunks if k is small (chunks.h), and otherwise by counting (radix.h). */
#include "kernels/sample/chunks.h"
#include "kernels/sample/radix.h"

/* A higher temperature times the noise could overflow. */
#define MOST_TEMPERATURE 1e30f

EK_KERNEL take_largest(const float *logits, uint32_t *results, uint32_t n_logits, uint32_t part_length,
                       EK_SPEC(128) uint32_t lanes) {
    ek_workgroup(lanes);
    follow_previous_launch();
    const value_set part = my_part(logits, n_logits, part_length);
    store_winner(workgroup_best(lane_best(&part, ek_local_id(), ek_local_size())), results);
}

/* A row may have several parts only if top_k leaves out no logit. */
EK_KERNEL draw_from_largest(const float *logits, uint32_t *results, uint32_t n_logits, uint32_t part_length,
                            draw_settings draw, EK_SPEC(128) uint32_t lanes) {
    ek_workgroup(lanes);
    follow_previous_launch();
    const value_set part = my_part(logits, n_logits, part_length);
    const uint32_t least = draw.top_k < n_logits ? kth_highest_rank(&part, draw.top_k, 0) : 0;
    store_winner(draw_token(&part, least, &draw), results);
}

/* Checks the arguments, declares the buffers and returns the number of rows. */
static ek_int plan_sampling(const float *logits, uint32_t *tokens, ek_int n_logits, ek_int n_rows) {
    n_rows = ek_or_default(n_rows, 1);
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_AT_LEAST(n_logits, 1);
    ek_require(n_logits / most_sample_lanes() < ek_device(EK_MAX_LOOP_TRIPS) / 8,
               "n_logits is too large for this device's limit of {} loop trips",
               ek_device(EK_MAX_LOOP_TRIPS));
    ek_extent(logits, 4 * n_rows * n_logits);
    ek_extent(tokens, 4 * n_rows);
    return n_rows;
}

EK_OPERATOR sample_greedy(const float *logits, uint32_t *tokens, ek_int n_logits, ek_int n_rows) {
    n_rows = plan_sampling(logits, tokens, n_logits, n_rows);
    const row_parts parts = cut_rows(n_logits, n_rows, SELECT_LOADS);
    ek_grid(n_rows, parts.count, 1);
    if (parts.count == 1) {
        take_largest(logits, tokens, (uint32_t)n_logits, parts.length, parts.lanes);
    } else {
        uint32_t *winners = scratch_for_winners(&parts);
        take_largest(logits, winners, (uint32_t)n_logits, parts.length, parts.lanes);
        launch_merge(&parts, winners, tokens);
    }
}

EK_OPERATOR sample_top_k(const float *logits, uint32_t *tokens, ek_int n_logits, ek_int n_rows, ek_int top_k,
                         float temperature, ek_int seed, ek_int counter) {
    n_rows = plan_sampling(logits, tokens, n_logits, n_rows);
    REQUIRE_AT_LEAST(top_k, 1);
    top_k = min_int(top_k, n_logits);
    temperature = ek_or_default(temperature, 1.0f);
    ek_require(temperature >= 0.0f && temperature <= MOST_TEMPERATURE,
               "temperature must be a number from 0 to 1e30");
    const draw_settings draw = {(uint32_t)top_k, (uint32_t)ek_or_default(seed, 0),
                                (uint32_t)ek_or_default(counter, 0), temperature};
    /* The noise takes longer than a load, so a draw from all the logits gets the shortest parts. */
    const row_parts parts = cut_rows(n_logits, n_rows, top_k == n_logits ? 1 : SELECT_LOADS);
    ek_grid(n_rows, parts.count, 1);
    if (chunks_save_time(n_logits, top_k, parts.count)) {
        launch_by_chunks(logits, tokens, n_logits, n_rows, draw);
    } else if (parts.count == 1) {
        draw_from_largest(logits, tokens, (uint32_t)n_logits, parts.length, draw, parts.lanes);
    } else if (top_k < n_logits) {
        launch_by_radix(logits, tokens, n_logits, &parts, draw);
    } else {
        uint32_t *winners = scratch_for_winners(&parts);
        draw_from_largest(logits, winners, (uint32_t)n_logits, parts.length, draw, parts.lanes);
        launch_merge(&parts, winners, tokens);
    }
}
