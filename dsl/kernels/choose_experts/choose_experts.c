/* choose_experts: a router's logits become each token's experts and their weights. A workgroup takes a token,
 * and a lane finds an expert's place by counting those that beat it. */
#include "tile/reduce/select.h"
#include "tile/reduce/workgroup.h"
#include "tile/transform/functions.h"

enum { MOST_EXPERTS = 1024 };

/* What turns logits into scores. */
typedef enum {
    EK_SOFTMAX_OF_ALL,
    EK_SOFTMAX_OF_CHOSEN,
    EK_SIGMOID_OF_EACH,
} router_gate;

typedef struct {
    uint32_t n_tokens, n_experts, n_used, index_stride;
    float least_sum, scale;
    bool has_bias, normalises;
} router_layout;

/* Each lane reads and writes only its own scores. */
static inline void router_scores(router_gate gate, const float *logits, uint32_t count, float *scores) {
    float largest = -FLT_MAX, total = 0.0f;
    for (uint32_t i = ek_local_id(); i < count; i += ek_local_size()) {
        scores[i] = gate == EK_SIGMOID_OF_EACH ? logistic(logits[i]) : logits[i];
        largest = fmaxf(largest, scores[i]);
    }
    if (gate != EK_SOFTMAX_OF_ALL) return;
    largest = workgroup_max(largest);
    for (uint32_t i = ek_local_id(); i < count; i += ek_local_size())
        total += scores[i] = expf(scores[i] - largest);
    total = workgroup_sum(total);
    for (uint32_t i = ek_local_id(); i < count; i += ek_local_size())
        scores[i] /= total;
}

/* The experts that come before this one. Of equals, the lower number is first. */
static inline uint32_t expert_place(const uint32_t *ranks, uint32_t count, uint32_t expert) {
    const uint32_t own = ranks[expert];
    uint32_t place = 0;
    for (uint32_t first = 0; first < count; first += QUAD) {
        const ek_u32x4 others = ((const ek_u32x4 *)ranks)[first / QUAD];
        EK_UNROLL for (uint32_t i = 0; i < QUAD; i++) {
            place += first + i < expert ? others[i] >= own : others[i] > own;
        }
    }
    return place;
}

static inline float chosen_weight(router_gate gate, const float *chosen, uint32_t place) {
    return gate == EK_SOFTMAX_OF_CHOSEN ? expf(chosen[place] - chosen[0]) : chosen[place];
}

EK_KERNEL choose_for_tokens(EK_CONST router_gate gate, const float *logits, const float *bias,
                            int32_t *indices, float *weights, router_layout n) {
    row_workgroup();
    EK_SHARED float scores[MOST_EXPERTS], chosen[MOST_EXPERTS];
    EK_SHARED uint32_t ranks[MOST_EXPERTS];
    const uint32_t token = min_u32(folded_group_id(), n.n_tokens - 1),
                   used = token == folded_group_id() ? n.n_used : 0;
    follow_previous_launch();
    router_scores(gate, logits + token * n.n_experts, n.n_experts, scores);
    for (uint32_t i = ek_local_id(); i < round_up_u32(n.n_experts, QUAD); i += ek_local_size())
        ranks[i] =
            i < n.n_experts ? rank_of(ek_f32_to_bits(n.has_bias ? scores[i] + bias[i] : scores[i])) : 0;
    ek_barrier();
    for (uint32_t i = ek_local_id(); i < n.n_experts; i += ek_local_size()) {
        const uint32_t place = expert_place(ranks, n.n_experts, i);
        if (place >= used) continue;
        indices[token * n.index_stride + place] = (int32_t)i;
        chosen[place] = scores[i];
    }
    ek_barrier();
    float sum = EMPTY_SUM;
    for (uint32_t place = 0; place < used; place++)
        sum += chosen_weight(gate, chosen, place);
    const float divisor = gate == EK_SOFTMAX_OF_CHOSEN ? sum : n.normalises ? fmaxf(sum, n.least_sum) : 1.0f;
    for (uint32_t place = ek_local_id(); place < used; place += ek_local_size())
        weights[token * used + place] = chosen_weight(gate, chosen, place) / divisor * n.scale;
}

EK_OPERATOR choose_experts(EK_CONST EK_DEFAULT(EK_SOFTMAX_OF_ALL) router_gate gate, const float *logits,
                           const float *bias, int32_t *indices, float *weights, ek_int n_tokens,
                           ek_int n_experts, ek_int n_used, ek_int index_stride, float least_sum,
                           float scale) {
    REQUIRE_AT_LEAST(n_tokens, 0);
    ek_require(n_experts >= 1 && n_experts <= MOST_EXPERTS, "n_experts is {}; it must be from 1 to {}",
               n_experts, MOST_EXPERTS);
    ek_require(n_used >= 1 && n_used <= n_experts, "n_used is {}; it must be from 1 to {}", n_used,
               n_experts);
    ek_require(gate != EK_SOFTMAX_OF_CHOSEN || (!ek_given(bias) && !ek_given(least_sum)),
               "the gate softmax_of_chosen takes neither bias nor least_sum");
    index_stride = ek_or_default(index_stride, 4 * n_used);
    REQUIRE_MULTIPLE(index_stride, 4);
    REQUIRE_AT_LEAST(index_stride, 4 * n_used);
    ek_extent(logits, 4 * n_tokens * n_experts);
    optional_extent(bias, 4 * n_experts);
    ek_extent(indices, strided_extent(n_tokens, index_stride, 4 * n_used));
    ek_extent(weights, 4 * n_tokens * n_used);
    folded_grid(n_tokens);
    choose_for_tokens(gate, logits, bias, indices, weights,
                      (router_layout){(uint32_t)n_tokens, (uint32_t)n_experts, (uint32_t)n_used,
                                      kernel_stride(n_tokens, index_stride / 4),
                                      ek_or_default(least_sum, 0.0f), ek_or_default(scale, 1.0f),
                                      ek_given(bias), ek_given(least_sum)});
}
