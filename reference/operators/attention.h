/* What attention's generator and its oracle both need to know: which tokens a query sees. */
#ifndef REFERENCE_OPERATORS_ATTENTION_H
#define REFERENCE_OPERATORS_ATTENTION_H

#include "reference/operators/heads.h"

typedef struct {
    row_array mask; /* without an argument where there is none */
    bool causal;
    int64_t q_pos_base;
    const int32_t *lengths; /* null unless the cache is paged */
    head_counts counts;
} visibility;

array_shape attention_mask_shape(const head_counts *counts);
visibility find_visibility(const trial *t, const head_counts *counts);
/* The mask's entry, or −∞ for a token that is hidden in any way. */
double visibility_bias(const visibility *v, int64_t entry, int64_t position, int64_t token);

void attention_expect(trial *t, const subject *s);

#endif
