/* Selection by a workgroup: the highest-ranked of some floats, and the k-th highest rank, by radix select.
 * All lanes call the functions that have barriers together. */
#ifndef EK_TILE_REDUCE_SELECT_H
#define EK_TILE_REDUCE_SELECT_H

#include "tile/target.h"

enum {
    RANK_BYTES = 4,
    BYTE_VALUES = 256,
    BINS_AT_ONCE = 16, /* a histogram is searched in two steps of this many bins */
    SELECT_LOADS = 4,  /* that a lane of a GPU keeps in flight */
};

/* A float's *rank*: an integer in the order of the float with these bits, with NaN lowest and the two zeros
 * equal. Bits are compared, since a target may assume that no float is infinite. */
static inline uint32_t rank_of(uint32_t bits) {
    const uint32_t magnitude = bits & 0x7fffffff;
    if (magnitude > 0x7f800000) return 0;
    return bits >> 31 ? 0x80000000 - magnitude : 0x80000000 + magnitude;
}

typedef struct {
    uint32_t rank, index;
} candidate;

static const candidate no_candidate = {0, UINT32_MAX};

/* Of equals, the lower index is the better. */
static inline void keep_better(candidate *best, candidate other) {
    if (other.rank > best->rank || (other.rank == best->rank && other.index < best->index)) *best = other;
}

/* The best of all lanes' candidates. */
static inline candidate workgroup_best(candidate mine) {
    EK_SHARED candidate winner;
    if (ek_local_id() == 0) winner = no_candidate;
    ek_barrier();
    ek_atomic_max(&winner.rank, mine.rank);
    ek_barrier();
    if (mine.rank == winner.rank) ek_atomic_min(&winner.index, mine.index);
    ek_barrier();
    return winner;
}

/* ---- The values to select from */

/* The places from `first` up to `end` of a row. With `chunks`, the places count through the listed chunks of
 * the row, each of 2^chunk_bits values; the row's last chunk may be short. */
typedef struct {
    const uint32_t *row;
    bool holds_ranks; /* or else the bits of floats */
    uint32_t length, first, end;
    const uint32_t *chunks;
    uint32_t chunk_bits;
} value_set;

static inline value_set whole_row(const void *row, uint32_t length) {
    return (value_set){.row = row, .length = length, .end = length};
}

static inline uint32_t value_index(const value_set *set, uint32_t place) {
    if (!set->chunks) return place;
    return set->chunks[place >> set->chunk_bits] << set->chunk_bits | (place & ((1u << set->chunk_bits) - 1));
}

static inline uint32_t select_loads(void) {
    return ek_target(EK_SERIAL_LANES) ? 1 : SELECT_LOADS;
}

/* Reads select_loads() places, `step` apart, of which the first is in the set. Those outside it give
 * no_candidate. No load is under a branch, so that all are in flight together. */
static inline void load_candidates(const value_set *set, uint32_t first, uint32_t step, candidate *loaded) {
    EK_UNROLL for (uint32_t i = 0; i < select_loads(); i++) {
        const uint32_t place = first + i * step;
        const bool has_place = i == 0 || place < set->end;
        const uint32_t index = value_index(set, has_place ? place : first);
        const bool in_row = !set->chunks || index < set->length;
        const uint32_t word = set->row[in_row ? index : 0], rank = set->holds_ranks ? word : rank_of(word);
        loaded[i] = has_place && in_row ? (candidate){rank, index} : no_candidate;
    }
}

/* The best of the share that falls to `lane` of `lanes`. The set has no `chunks`. */
static inline candidate lane_best(const value_set *set, uint32_t lane, uint32_t lanes) {
    candidate best = no_candidate;
    for (uint32_t place = set->first + lane; place < set->end; place += select_loads() * lanes) {
        candidate loaded[SELECT_LOADS];
        load_candidates(set, place, lanes, loaded);
        EK_UNROLL for (uint32_t i = 0; i < select_loads(); i++) {
            if (loaded[i].rank > best.rank || best.index == no_candidate.index) best = loaded[i];
        }
    }
    return best;
}

/* ---- Radix select */

/* The rank that is sought starts with the bytes in `prefix`, and is the k-th highest of those that do. */
typedef struct {
    uint32_t prefix, k;
} selection;

/* Fills a histogram, in shared memory, with byte number `byte`, from the top, of the ranks that start with
 * `prefix` and are at least `least`. */
static inline void count_ranks(const value_set *set, uint32_t least, uint32_t prefix, uint32_t byte,
                               uint32_t *counts) {
    for (uint32_t bin = ek_local_id(); bin < BYTE_VALUES; bin += ek_local_size())
        counts[bin] = 0;
    ek_barrier();
    for (uint32_t place = set->first + ek_local_id(); place < set->end;
         place += select_loads() * ek_local_size()) {
        candidate loaded[SELECT_LOADS];
        load_candidates(set, place, ek_local_size(), loaded);
        /* A place outside the set counts as the lowest rank, which changes no selection. */
        EK_UNROLL for (uint32_t i = 0; i < select_loads(); i++) {
            const uint32_t leading = loaded[i].rank >> (24 - 8 * byte);
            if (leading / BYTE_VALUES == prefix && loaded[i].rank >= least)
                ek_atomic_add(&counts[leading % BYTE_VALUES], 1);
        }
    }
    ek_barrier();
}

/* Extends the prefix by the bin, of BINS_AT_ONCE, that holds the k-th highest; by 0 if there are fewer. */
static inline selection choose_bin(selection sought, const uint32_t *counts) {
    uint32_t total = 0, above = 0, bin = BINS_AT_ONCE - 1;
    EK_UNROLL for (uint32_t i = BINS_AT_ONCE - 1; i > 0; i--) {
        total += counts[i];
        above = total < sought.k ? total : above;
        bin -= total < sought.k;
    }
    return (selection){sought.prefix * BINS_AT_ONCE + bin, sought.k - above};
}

/* Extends the prefix by a byte, given that byte's histogram. */
static inline selection narrow_selection(selection sought, const uint32_t *counts) {
    EK_SHARED uint32_t sums[BINS_AT_ONCE];
    EK_SHARED selection narrowed;
    for (uint32_t group = ek_local_id(); group < BINS_AT_ONCE; group += ek_local_size()) {
        const uint32_t turn = ek_target(EK_SERIAL_LANES) ? 0 : group; /* spreads the lanes over the banks */
        uint32_t sum = 0;
        EK_UNROLL for (uint32_t i = 0; i < BINS_AT_ONCE; i++) {
            sum += counts[group * BINS_AT_ONCE + (i + turn) % BINS_AT_ONCE];
        }
        sums[group] = sum;
    }
    ek_barrier();
    if (ek_local_id() == 0) {
        const selection coarse = choose_bin(sought, sums);
        narrowed = choose_bin(coarse, counts + coarse.prefix % BINS_AT_ONCE * BINS_AT_ONCE);
    }
    ek_barrier();
    return narrowed;
}

/* The k-th highest rank of the set, or `least` if that is higher or the set has fewer. */
static inline uint32_t kth_highest_rank(const value_set *set, uint32_t k, uint32_t least) {
    EK_SHARED uint32_t counts[BYTE_VALUES];
    selection sought = {0, k};
    for (uint32_t byte = 0; byte < RANK_BYTES; byte++) {
        count_ranks(set, least, sought.prefix, byte, counts);
        sought = narrow_selection(sought, counts);
    }
    return max_u32(sought.prefix, least);
}

#endif
