/* Attention for one query, by one workgroup: all that the fork's grid gives to a head.
 *
 * The tokens go by in tiles of one for each lane. For the logits a lane takes a whole key, and adds up
 * entries of a table of the query's products with a few codes at a time. For the values it takes one run of
 * every few tokens. The lanes that share those tokens are a *stream*, which has a running softmax of its own,
 * so nothing is reduced across lanes until the end. */
#ifndef EK_ELIZA_ATTENDING_H
#define EK_ELIZA_ATTENDING_H

#include "eliza/reading.h"
#include "tile/reduce/partials.h"

enum {
    ATTEND_RUNS = 8,     /* of a key and of a value; also the lanes of a stream, and its tokens in a tile */
    FIELD_BITS = 4,      /* of the index into a table of products, whose entries then have a bank each */
    MERGING_STREAMS = 8, /* that add their sums to shared memory at once */
};

typedef struct {
    const ek_format *k_format;
    const ek_format *plain,
        *corrected; /* of the values; the second has the first's terms, and perhaps more */
    bool corrects;
    const float *q; /* in the stored basis */
    cache_rows keys, values;
    uint32_t n_visible;
    float scale;
    float *out;
} attend_task;

/* ---- Logits */

static inline uint32_t field_slots(const row_runs *row) {
    return max_u32(FIELD_BITS / row->code_bits, 1);
}

static inline uint32_t field_entries(const row_runs *row) {
    return 1u << field_slots(row) * row->code_bits;
}

static inline uint32_t products_room(const row_runs *row) {
    return row->values / field_slots(row) * field_entries(row);
}

static inline uint32_t product_index(const row_runs *row, uint32_t run, uint32_t slot) {
    return (slot / field_slots(row) * row->count + run) * field_entries(row);
}

static inline void tabulate_products(const row_runs *row, const float *q, float *products) {
    const uint32_t slots = field_slots(row), entries = field_entries(row);
    ek_require(row->terms == 1 && row->length % slots == 0, "{} cannot be the keys", row->format->name);
    for (uint32_t item = ek_local_id(); item < row->count * entries; item += ek_local_size()) {
        const uint32_t run = item / entries, field = item % entries;
        EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot += slots) {
            float sum = EMPTY_SUM;
            EK_UNROLL for (uint32_t i = 0; i < slots; i++) {
                sum += q[run_value(row, run, slot + i)] * lane_weight(row, 0, run, slot + i) *
                       ek_level(row->format, field_code(row, field, slots, i), NULL);
            }
            products[product_index(row, run, slot) + field] = sum;
        }
    }
}

static inline float key_score(const row_runs *row, row_place place, const float *products) {
    float score = EMPTY_SUM;
    EK_UNROLL for (uint32_t run = 0; run < row->count; run++) {
        run_codes codes;
        run_load_exactly(row, place, run, &codes);
        float sum = EMPTY_SUM;
        EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot += field_slots(row)) {
            const uint8_t *entries = (const uint8_t *)(products + product_index(row, run, slot));
            sum += *(const float *)(entries + run_field_onto(row, &codes, slot, field_slots(row), 2, 0));
        }
        score += sum * run_scale(row, place, run, 0, NULL);
    }
    return score;
}

/* ---- Values */

/* One lane's part of a stream. The sums are weighted relative to `largest`, a logit in base 2. */
typedef struct {
    float largest, total;
    float levels[RUN_MAX_LENGTH]; /* by slot: of term 0 */
    float scales[EK_MAX_TERMS];   /* of the later terms */
} stream_sums;

static inline void stream_rebase(stream_sums *sums, const row_runs *row, float largest) {
    const float factor = ek_native_exp2(sums->largest - largest);
    sums->largest = largest;
    sums->total *= factor;
    EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
        sums->levels[slot] *= factor;
    }
    EK_UNROLL for (uint32_t term = 1; term < row->terms; term++) {
        sums->scales[term] *= factor;
    }
}

static inline void stream_add(stream_sums *sums, const row_runs *row, row_place place, float logit,
                              const float *levels, bool corrects) {
    const uint32_t run = ek_local_id() % ATTEND_RUNS;
    const float weight = ek_native_exp2(logit - sums->largest);
    const float scale = weight * run_scale(row, place, run, 0, NULL);
    run_codes codes;
    run_load_exactly(row, place, run, &codes);
    sums->total += weight;
    EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
        sums->levels[slot] += scale * tabulated_level(row, levels, &codes, slot);
    }
    EK_UNROLL for (uint32_t term = 1; term < row->terms; term++) {
        if (corrects) sums->scales[term] += weight * run_scale(row, place, run, term, NULL);
    }
}

static inline float stream_value(const stream_sums *sums, const row_runs *row, uint32_t run, uint32_t slot) {
    float value = sums->levels[slot] * lane_weight(row, 0, run, slot);
    EK_UNROLL for (uint32_t term = 1; term < row->terms; term++) {
        value += sums->scales[term] * lane_weight(row, term, run, slot);
    }
    return value;
}

/* ---- The whole */

/* Gives every stream the same reference, and returns the inverse of their total weight, or 0. */
static inline float align_streams(stream_sums *sums, const row_runs *row, float *by_lane) {
    by_lane[ek_local_id()] = sums->largest;
    ek_barrier();
    float largest = NO_LOGIT, total = 0.0f;
    for (uint32_t lane = 0; lane < ek_local_size(); lane += ATTEND_RUNS)
        largest = fmaxf(largest, by_lane[lane]);
    stream_rebase(sums, row, largest);
    ek_barrier();
    by_lane[ek_local_id()] = sums->total;
    ek_barrier();
    for (uint32_t lane = 0; lane < ek_local_size(); lane += ATTEND_RUNS)
        total += by_lane[lane];
    return total > 0.0f ? 1.0f / total : 0.0f;
}

/* Leaves the sum over the streams, times `gain`, at the start of `room`. */
static inline void merge_streams(const stream_sums *sums, const row_runs *row, float gain, float *room) {
    const uint32_t stream = ek_local_id() / ATTEND_RUNS, run = ek_local_id() % ATTEND_RUNS;
    const uint32_t streams = ek_local_size() / ATTEND_RUNS, lines = min_u32(streams, MERGING_STREAMS);
    for (uint32_t turn = 0; turn < streams / lines; turn++) {
        if (stream / lines == turn) {
            EK_UNROLL for (uint32_t slot = 0; slot < row->length; slot++) {
                float *sum = &room[stream % lines * HEAD_DIM + run_value(row, run, slot)];
                *sum = (turn ? *sum : 0.0f) + stream_value(sums, row, run, slot);
            }
        }
        ek_barrier();
    }
    for (uint32_t i = ek_local_id(); i < HEAD_DIM; i += ek_local_size()) {
        float sum = EMPTY_SUM;
        EK_UNROLL for (uint32_t line = 0; line < lines; line++) {
            sum += room[line * HEAD_DIM + i];
        }
        room[i] = sum * gain;
    }
}

/* Whether the second format's first term is all of the first format, as far as the analysis can tell. */
static inline bool only_adds_terms(const row_runs *plain, const row_runs *corrected) {
    bool same =
        plain->terms == 1 && plain->code_bits == corrected->code_bits && plain->bytes == corrected->bytes;
    EK_UNROLL for (uint32_t code = 0; same && code < level_count(plain); code++) {
        same = ek_level(plain->format, code, NULL) == ek_level(corrected->format, code, NULL);
    }
    return same;
}

static inline void attend(const attend_task *task) {
    const row_runs keys = head_runs(task->k_format, ATTEND_RUNS), plain = head_runs(task->plain, ATTEND_RUNS),
                   values = head_runs(task->corrected, ATTEND_RUNS);
    ek_require(only_adds_terms(&plain, &values), "{} is not {} and a correction", task->corrected->name,
               task->plain->name);
    const uint32_t stream = ek_local_id() / ATTEND_RUNS, streams = ek_local_size() / ATTEND_RUNS;
    const uint32_t last = task->n_visible - 1;
    /* `room` holds the products, and then the streams' sums. */
    EK_SHARED float room[max_u32(products_room(&keys), MERGING_STREAMS * HEAD_DIM)], by_lane[ek_local_size()];
    EK_SHARED float levels[level_count(&values)];
    tabulate_levels(&values, levels);
    tabulate_products(&keys, task->q, room);
    ek_barrier();

    /* Past the last visible token lanes repeat it, with no weight: a hidden one may hold anything. */
    stream_sums sums = {.largest = NO_LOGIT};
    for (uint32_t first = 0; first < task->n_visible; first += ek_local_size()) {
        const uint32_t mine = first + ek_local_id();
        const float score = key_score(&keys, cache_row(&task->keys, min_u32(mine, last)), room);
        by_lane[ek_local_id()] = mine <= last ? score * (task->scale * LOG2_E) : HIDDEN_LOGIT;
        ek_barrier();
        float largest = sums.largest;
        EK_UNROLL for (uint32_t i = 0; i < ATTEND_RUNS; i++) {
            largest = fmaxf(largest, by_lane[i * streams + stream]);
        }
        stream_rebase(&sums, &values, largest);
        EK_UNROLL for (uint32_t i = 0; i < ATTEND_RUNS; i++) {
            const uint32_t place = i * streams + stream;
            stream_add(&sums, &values, cache_row(&task->values, min_u32(first + place, last)), by_lane[place],
                       levels, task->corrects);
        }
        ek_barrier();
    }
    merge_streams(&sums, &values, align_streams(&sums, &values, by_lane), room);
    change_basis(task->corrected, NULL, EK_NATURAL, room);
    for (uint32_t i = ek_local_id(); i < HEAD_DIM; i += ek_local_size())
        task->out[i] = room[i];
}

#endif
