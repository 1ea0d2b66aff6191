/* sample_greedy and sample_top_k: a token from each row of logits. A workgroup takes a row.
 *
 * Nothing is sorted or summed. The k-th largest logit is found a byte at a time, by counting. A draw from a
 * softmax is the largest of the logits after each has had Gumbel noise added, and the noise is a hash of the
 * token's number, so the result does not depend on how lanes share the row. */
#include "tile/plan.h"

enum { BYTE_VALUES = 256, MOST_SAMPLE_LANES = 1024 };
/* A higher temperature times the noise could overflow. */
#define MOST_TEMPERATURE 1e30f

/* An integer in the logits' order, with NaN lowest. Bits are compared, since a target may assume that no
 * float is infinite. */
static uint32_t rank_of(float logit) {
    const uint32_t magnitude = ek_f32_to_bits(logit) & 0x7fffffff;
    if (isnan(logit)) return 0;
    return signbit(logit) ? 0x80000000 - magnitude : 0x80000000 + magnitude;
}

typedef struct {
    uint32_t rank, token;
} candidate;

static const candidate no_candidate = {0, UINT32_MAX};

/* Keeps the better candidate. A lane meets its tokens in rising order, so of equals it keeps the first. */
static void consider(candidate *best, uint32_t rank, uint32_t token) {
    if (rank > best->rank || best->token == no_candidate.token) *best = (candidate){rank, token};
}

/* Stores the first token of the highest rank that any lane has. */
static void elect(candidate best, uint32_t *token) {
    EK_SHARED candidate winner;
    if (ek_local_id() == 0) winner = no_candidate;
    ek_barrier();
    ek_atomic_max(&winner.rank, best.rank);
    ek_barrier();
    if (best.rank == winner.rank) ek_atomic_min(&winner.token, best.token);
    ek_barrier();
    if (ek_local_id() == 0) *token = winner.token;
}

EK_KERNEL take_largest(const float *logits, uint32_t *tokens, uint32_t n_logits,
                       EK_SPEC(128) uint32_t lanes) {
    ek_workgroup(lanes);
    const float *row = logits + ek_group_id(0) * n_logits;
    candidate best = no_candidate;
    for (uint32_t token = ek_local_id(); token < n_logits; token += ek_local_size())
        consider(&best, rank_of(row[token]), token);
    elect(best, &tokens[ek_group_id(0)]);
}

/* Radix select: the k-th highest rank in the row, for k from 1 to n_logits. */
static uint32_t kth_highest_rank(const float *row, uint32_t n_logits, uint32_t k) {
    EK_SHARED uint32_t counts[BYTE_VALUES];
    uint32_t found = 0; /* its leading bytes, so far */
    for (uint32_t bytes = 0; bytes < 4; bytes++) {
        for (uint32_t i = ek_local_id(); i < BYTE_VALUES; i += ek_local_size())
            counts[i] = 0;
        ek_barrier();
        for (uint32_t token = ek_local_id(); token < n_logits; token += ek_local_size()) {
            const uint32_t leading = rank_of(row[token]) >> (24 - 8 * bytes);
            if (leading / BYTE_VALUES == found) ek_atomic_add(&counts[leading % BYTE_VALUES], 1);
        }
        ek_barrier();
        uint32_t byte = BYTE_VALUES - 1;
        for (; byte > 0 && counts[byte] < k; byte--)
            k -= counts[byte];
        found = found * BYTE_VALUES + byte;
        ek_barrier();
    }
    return found;
}

/* Number n, from 0, of the SplitMix64 sequence that starts at `state`. */
static uint64_t split_mix(uint64_t state, uint32_t n) {
    uint64_t x = state + ((uint64_t)n + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* A rare token wins only by a large noise. Those come from the smallest fractions, where floats are densest.
 */
static float gumbel_noise(uint64_t bits) {
    const float fraction = fminf((float)(bits | 1) * 0x1p-64f, 1.0f - 0x1p-24f);
    return -logf(-log1pf(-fraction));
}

EK_KERNEL draw_from_largest(const float *logits, uint32_t *tokens, uint32_t n_logits, uint32_t top_k,
                            float temperature, uint32_t seed, uint32_t counter, EK_SPEC(128) uint32_t lanes) {
    ek_workgroup(lanes);
    const float *row = logits + ek_group_id(0) * n_logits;
    const uint32_t least = top_k < n_logits ? kth_highest_rank(row, n_logits, top_k) : 0;
    const uint64_t stream = split_mix(split_mix((uint64_t)seed << 32 | counter, 0), ek_group_id(0));
    candidate best = no_candidate;
    for (uint32_t token = ek_local_id(); token < n_logits; token += ek_local_size()) {
        const float logit = row[token];
        if (rank_of(logit) < least) continue;
        uint32_t rank = rank_of(logit);
        if (isfinite(logit)) rank = rank_of(logit + temperature * gumbel_noise(split_mix(stream, token)));
        consider(&best, rank, token);
    }
    elect(best, &tokens[ek_group_id(0)]);
}

/* Checks the arguments, declares the buffers, sets the grid and returns a workgroup's lanes. */
static uint32_t plan_sampling(const float *logits, uint32_t *tokens, ek_int n_logits, ek_int n_rows) {
    n_rows = ek_or_default(n_rows, 1);
    REQUIRE_AT_LEAST(n_rows, 0);
    REQUIRE_AT_LEAST(n_logits, 1);
    const ek_int most =
        min_int(MOST_SAMPLE_LANES, min_int(ek_device(EK_MAX_LANES), ek_target(EK_LANE_LIMIT)));
    const ek_int lanes = ek_target(EK_SERIAL_LANES) ? 1 : n_logits > 16 * most ? most : 128;
    ek_require(n_logits / lanes < ek_device(EK_MAX_LOOP_TRIPS) / 8,
               "n_logits is too large for this device's limit of {} loop trips",
               ek_device(EK_MAX_LOOP_TRIPS));
    ek_extent(logits, 4 * n_rows * n_logits);
    ek_extent(tokens, 4 * n_rows);
    ek_grid(n_rows, 1, 1);
    return (uint32_t)lanes;
}

EK_OPERATOR sample_greedy(const float *logits, uint32_t *tokens, ek_int n_logits, ek_int n_rows) {
    const uint32_t lanes = plan_sampling(logits, tokens, n_logits, n_rows);
    take_largest(logits, tokens, (uint32_t)n_logits, lanes);
}

EK_OPERATOR sample_top_k(const float *logits, uint32_t *tokens, ek_int n_logits, ek_int n_rows, ek_int top_k,
                         float temperature, ek_int seed, ek_int counter) {
    const uint32_t lanes = plan_sampling(logits, tokens, n_logits, n_rows);
    REQUIRE_AT_LEAST(top_k, 1);
    temperature = ek_or_default(temperature, 1.0f);
    ek_require(temperature >= 0.0f && temperature <= MOST_TEMPERATURE,
               "temperature must be a number from 0 to 1e30");
    draw_from_largest(logits, tokens, (uint32_t)n_logits, (uint32_t)min_int(top_k, n_logits), temperature,
                      (uint32_t)ek_or_default(seed, 0), (uint32_t)ek_or_default(counter, 0), lanes);
}
