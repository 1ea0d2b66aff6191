/* What the two GPU schedules of score share: where a lane's scores go. */
#ifndef EK_KERNELS_SCORE_OUTPUT_H
#define EK_KERNELS_SCORE_OUTPUT_H

#include "tile/product/qk_fma.h"

typedef struct {
    key_schedule keys;
    uint32_t tokens; /* the tokens in a tile */
} score_schedule;

/* Where a lane writes its scores for one quad. */
typedef struct {
    uint32_t first;
    uint32_t end; /* it writes the tokens below this; 0 in a lane whose scores duplicate another's */
} score_row;

static inline void score_rows(const score_schedule *schedule, const query_layout *queries, uint32_t n_tokens,
                              score_row *rows) {
    const key_schedule *k = &schedule->keys;
    EK_UNROLL for (uint32_t quad = 0; quad < k->quads; quad++) {
        const query_row row =
            query_row_of(queries, QUAD * k->quads, team_kv_head(queries), QUAD * quad + ek_lane() % QUAD);
        rows[quad] = (score_row){row.index * n_tokens,
                                 row.real && keys_first_copy(k, schedule->tokens) ? n_tokens : 0};
    }
}

static inline void score_store(const score_schedule *schedule, const score_row *rows, uint32_t tile,
                               const float *found, float *scores) {
    const uint32_t count = keys_scores(&schedule->keys, schedule->tokens);
    EK_UNROLL for (uint32_t i = 0; i < schedule->keys.quads * count; i++) {
        const uint32_t token =
            tile * schedule->tokens + keys_token(&schedule->keys, schedule->tokens, i % count);
        if (token < rows[i / count].end) scores[rows[i / count].first + token] = found[i];
    }
}

#endif
