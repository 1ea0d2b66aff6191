/* A format's change of basis, applied by a whole workgroup to vectors in shared memory.
 *
 * The vectors lie end to end, so only their total length matters. The format is known at generation: every
 * loop over its steps unrolls, and what remains is a few passes over the values with a barrier between them.
 * Each result comes from the same binary32 operations, in the same order, however many lanes share the work;
 * docs/formats.md states that order. */
#ifndef EK_TILE_TRANSFORM_BASIS_H
#define EK_TILE_TRANSFORM_BASIS_H

#include "tile/common.h"

/* ---- Sizes. A `length` counts natural values, and is a multiple of the span. */

static inline uint32_t basis_steps(const ek_format *format) {
    uint32_t count = 0;
    EK_UNROLL for (uint32_t k = 0; k < EK_MAX_BASIS_STEPS; k++) {
        if (format->basis[k].kind != EK_STEP_END) count = k + 1;
    }
    return count;
}

/* The fewest natural values that make whole blocks and whole steps. */
static inline uint32_t basis_span(const ek_format *format) {
    uint32_t span = format->values, length = span;
    EK_UNROLL for (uint32_t k = 0; k < basis_steps(format); k++) {
        const ek_basis_step *step = &format->basis[k];
        const uint32_t factor = step->inputs / greatest_common_divisor(length, step->inputs);
        span *= factor;
        length = length * factor / step->inputs * step->outputs;
    }
    return span;
}

/* The floats that stand for `length` natural values in the given basis. */
static inline uint32_t basis_length(const ek_format *format, ek_basis basis, uint32_t length) {
    if (basis == EK_NATURAL || ek_stored_values(format) == format->values) return length;
    return length / format->values * ek_stored_values(format);
}

/* The most floats that the values take at any step. */
static inline uint32_t basis_floats(const ek_format *format, uint32_t length) {
    uint32_t floats = length;
    EK_UNROLL for (uint32_t k = 0; k < basis_steps(format); k++) {
        length = length / format->basis[k].inputs * format->basis[k].outputs;
        floats = max_u32(floats, length);
    }
    return floats;
}

static inline bool basis_step_scales(const ek_basis_step *step) {
    return step->kind == EK_STEP_DIAGONAL || step->kind == EK_STEP_GAIN;
}

static inline bool basis_step_moves(const ek_basis_step *step) {
    return !basis_step_scales(step) && step->kind != EK_STEP_HADAMARD;
}

/* The length of the spare array. Where every step works in place it is 1, and the array is never touched. */
static inline uint32_t basis_spare_floats(const ek_format *format, uint32_t length) {
    uint32_t floats = 1;
    EK_UNROLL for (uint32_t k = 0; k < basis_steps(format); k++) {
        if (basis_step_moves(&format->basis[k])) floats = basis_floats(format, length);
    }
    return floats;
}

/* ---- Steps, in the order in which they are applied */

typedef struct {
    const ek_format *format;
    const void *params;
    bool transposed; /* from stored to natural: the steps run backwards, each one transposed */
    uint32_t pieces; /* the pieces that a lane holds at once, from 2 to BASIS_PIECES; fewer make more and
                        shorter passes */
} basis_map;

static inline const ek_basis_step *basis_step(const basis_map *map, uint32_t k) {
    return &map->format->basis[map->transposed ? basis_steps(map->format) - 1 - k : k];
}

/* Consecutive diagonals and gains. They get no pass of their own, but are fused into a neighbouring step's.
 */
typedef struct {
    uint32_t first, end;
} basis_scalings;

static inline basis_scalings basis_scalings_from(const basis_map *map, uint32_t first) {
    basis_scalings run = {first, first};
    EK_UNROLL for (uint32_t k = first; k < basis_steps(map->format); k++) {
        if (run.end == k && basis_step_scales(basis_step(map, k))) run.end++;
    }
    return run;
}

enum {
    BASIS_PIECE = 4,      /* floats in the widest load */
    BASIS_PIECES = 8,     /* the most that a lane holds at once */
    BASIS_SIGN_WORDS = 8, /* in the longest diagonal that is kept as bits */
};

/* The values in a lane's registers: `pieces` stretches of `width` floats, `stride` apart from `at` on. */
typedef struct {
    uint32_t at, stride, pieces, width;
} basis_share;

/* Packs a constant diagonal of ones and minus ones into bits, which spares a short kernel the wait for a
 * table. Returns whether the step is one. */
static inline bool basis_pack_signs(const ek_basis_step *step, uint32_t *words) {
    if (step->kind != EK_STEP_DIAGONAL || !step->table || step->inputs > 32 * BASIS_SIGN_WORDS) return false;
    bool only_signs = true;
    EK_UNROLL for (uint32_t i = 0; i < step->inputs; i++) {
        const float entry = ek_step_entry(step, NULL, i);
        only_signs = only_signs && (entry == 1.0f || entry == -1.0f);
        words[i / 32] |= (uint32_t)(entry < 0.0f) << i % 32;
    }
    return only_signs;
}

static inline void basis_flip_signs(const uint32_t *words, uint32_t period, basis_share share, float *x) {
    EK_UNROLL for (uint32_t piece = 0; piece < share.pieces; piece++) {
        const uint32_t at = (share.at + piece * share.stride) % period;
        uint32_t word = words[0];
        EK_UNROLL for (uint32_t w = 1; 32 * w < period; w++) {
            word = at / 32 == w ? words[w] : word;
        }
        EK_UNROLL for (uint32_t i = 0; i < share.width; i++) {
            float *value = &x[piece * share.width + i];
            *value = ek_bits_to_f32(ek_f32_to_bits(*value) ^ (word >> at % 32 >> i) << 31);
        }
    }
}

static inline void basis_scale(const basis_map *map, basis_scalings run, basis_share share, float *x) {
    EK_UNROLL for (uint32_t k = run.first; k < run.end; k++) {
        const ek_basis_step *step = basis_step(map, k);
        uint32_t signs[BASIS_SIGN_WORDS] = {0};
        if (step->inputs % share.width == 0 && basis_pack_signs(step, signs)) {
            basis_flip_signs(signs, step->inputs, share, x);
        } else {
            EK_UNROLL for (uint32_t i = 0; i < share.pieces * share.width; i++) {
                const uint32_t at = share.at + i / share.width * share.stride + i % share.width;
                x[i] *= step->kind == EK_STEP_GAIN ? step->gain
                                                   : ek_step_entry(step, map->params, at % step->inputs);
            }
        }
    }
}

/* ---- Passes */

/* One step with the scalings around it, over `count` values. Only a Hadamard step takes any before it. */
typedef struct {
    const ek_basis_step *step;
    basis_scalings before, after;
    uint32_t count;
} basis_stage;

static inline void basis_load(const float *from, basis_share share, float *x) {
    EK_UNROLL for (uint32_t piece = 0; piece < share.pieces; piece++) {
        const float *source = from + (share.at + piece * share.stride);
        const ek_f32x4 wide = share.width == BASIS_PIECE ? *(const ek_f32x4 *)source : (ek_f32x4){0};
        EK_UNROLL for (uint32_t i = 0; i < share.width; i++) {
            x[piece * share.width + i] = share.width == BASIS_PIECE ? wide[i] : source[i];
        }
    }
}

static inline void basis_store(float *to, basis_share share, const float *x) {
    EK_UNROLL for (uint32_t piece = 0; piece < share.pieces; piece++) {
        float *target = to + (share.at + piece * share.stride);
        const float *value = &x[piece * share.width];
        if (share.width == BASIS_PIECE) {
            *(ek_f32x4 *)target = (ek_f32x4){value[0], value[1], value[2], value[3]};
        } else {
            EK_UNROLL for (uint32_t i = 0; i < share.width; i++) {
                target[i] = value[i];
            }
        }
    }
}

/* Butterflies among n registers, at distances from `first` up to, but without, `end`. */
static inline void basis_butterflies(float *x, uint32_t n, uint32_t first, uint32_t end) {
    EK_UNROLL for (uint32_t distance = first; distance < end; distance *= 2) {
        EK_UNROLL for (uint32_t pair = 0; pair < n / 2; pair++) {
            const uint32_t i = 2 * pair - pair % distance;
            const float a = x[i], b = x[i + distance];
            x[i] = a + b;
            x[i + distance] = a - b;
        }
    }
}

/* Butterflies between the same registers of `lanes` neighbouring lanes. */
static inline void basis_team_butterflies(float *x, uint32_t n, uint32_t lanes) {
    EK_UNROLL for (uint32_t distance = 1; distance < lanes; distance *= 2) {
        const float sign = ek_lane() & distance ? -1.0f : 1.0f;
        EK_UNROLL for (uint32_t i = 0; i < n; i++) {
            x[i] = ek_shuffle_xor_f32(x[i], distance) + sign * x[i];
        }
    }
}

/* The binary32 nearest to 1 / sqrt(n), for a power of two. */
static inline float basis_hadamard_gain(uint32_t n) {
    float gain = 1.0f;
    EK_UNROLL for (; n >= 4; n /= 4) {
        gain *= 0.5f;
    }
    return n == 2 ? gain * 0.70710678118654752f : gain;
}

/* The lanes that exchange values by shuffles, which pay off only where they are instructions. */
static inline uint32_t basis_team_width(void) {
    return ek_target(EK_SUBGROUPS) ? ek_team_width() : 1;
}

/* Completes the butterflies from `distance` on, as far as one pass reaches, and returns the next distance.
 * Neighbouring lanes hold neighbouring pieces, which keeps them on different banks. The first pass works
 * within a piece, then across a team, then across a lane's pieces: with teams of 32 that covers 1024 values.
 */
static inline uint32_t basis_hadamard_pass(const basis_map *map, const basis_stage *stage, uint32_t distance,
                                           const float *from, float *to) {
    const uint32_t n = stage->step->inputs, width = min_u32(n, BASIS_PIECE), team = basis_team_width();
    const uint32_t stride = distance == 1 ? min_u32(n, width * team) : distance,
                   lanes_across = stride / width;
    const uint32_t pieces = min_u32(n / stride, map->pieces), length = pieces * width,
                   shares = stage->count / length;
    for (uint32_t first = team > 1 ? ek_team_id() * team : ek_local_id(); first < shares;
         first += ek_local_size()) {
        const uint32_t mine = team > 1 ? first + ek_lane() : first;
        const basis_share share = {mine / lanes_across * stride * pieces + mine % lanes_across * width,
                                   stride, pieces, width};
        float x[BASIS_PIECES * BASIS_PIECE] = {0};
        if (mine < shares) basis_load(from, share, x);
        if (distance == 1) {
            basis_scale(map, stage->before, share, x);
            basis_butterflies(x, length, 1, width);
            basis_team_butterflies(x, length, lanes_across);
        }
        basis_butterflies(x, length, width, length);
        if (stride * pieces == n) {
            EK_UNROLL for (uint32_t i = 0; i < length; i++) {
                x[i] *= basis_hadamard_gain(n);
            }
            basis_scale(map, stage->after, share, x);
        }
        if (mine < shares) basis_store(to, share, x);
    }
    ek_barrier();
    return stride * pieces;
}

static inline void basis_hadamard(const basis_map *map, const basis_stage *stage, const float *from,
                                  float *to) {
    uint32_t distance = basis_hadamard_pass(map, stage, 1, from, to);
    EK_UNROLL while (distance < stage->step->inputs) {
        distance = basis_hadamard_pass(map, stage, distance, to, to);
    }
}

static inline void basis_put(const basis_map *map, basis_scalings run, float value, float *to, uint32_t at) {
    basis_scale(map, run, (basis_share){at, 1, 1, 1}, &value);
    to[at] = value;
}

static inline void basis_copy(const basis_map *map, basis_scalings run, uint32_t count, const float *from,
                              float *to) {
    for (uint32_t at = ek_local_id(); at < count; at += ek_local_size())
        basis_put(map, run, from[at], to, at);
    ek_barrier();
}

static inline void basis_permute(const basis_map *map, const basis_stage *stage, const float *from,
                                 float *to) {
    const uint32_t n = stage->step->inputs;
    for (uint32_t at = ek_local_id(); at < stage->count; at += ek_local_size()) {
        /* The table may be the caller's data, so keep it within bounds. */
        const uint32_t other = at - at % n + (uint32_t)ek_step_entry(stage->step, map->params, at % n) % n;
        basis_put(map, stage->after, from[map->transposed ? at : other], to, map->transposed ? other : at);
    }
    ek_barrier();
}

/* Returns the number of values that it wrote. */
static inline uint32_t basis_multiply(const basis_map *map, const basis_stage *stage, const float *from,
                                      float *to) {
    const ek_basis_step *step = stage->step;
    const uint32_t inputs = map->transposed ? step->outputs : step->inputs;
    const uint32_t outputs = map->transposed ? step->inputs : step->outputs,
                   count = stage->count / inputs * outputs;
    const bool row_per_output = (step->kind == EK_STEP_BLOCK_MATRIX) != map->transposed;
    for (uint32_t at = ek_local_id(); at < count; at += ek_local_size()) {
        const uint32_t first = at / outputs * inputs, j = at % outputs;
        float sum = 0.0f;
        for (uint32_t i = 0; i < inputs; i++)
            sum += from[first + i] *
                   ek_step_entry(step, map->params, row_per_output ? j * inputs + i : i * outputs + j);
        basis_put(map, stage->after, sum, to, at);
    }
    ek_barrier();
    return count;
}

static inline void basis_apply(const basis_map *map, float *values, float *spare, uint32_t count) {
    const basis_scalings none = {0, 0};
    basis_scalings waiting = basis_scalings_from(map, 0);
    bool in_spare = false;
    ek_barrier();
    EK_UNROLL for (uint32_t k = waiting.end; k < basis_steps(map->format);) {
        const basis_stage stage = {basis_step(map, k), waiting, basis_scalings_from(map, k + 1), count};
        float *here = in_spare ? spare : values, *there = in_spare ? values : spare;
        const bool moves = basis_step_moves(stage.step);
        if (moves && waiting.end > waiting.first) basis_copy(map, waiting, count, here, here);
        if (!moves)
            basis_hadamard(map, &stage, here, values);
        else if (stage.step->kind == EK_STEP_PERMUTE)
            basis_permute(map, &stage, here, there);
        else
            count = basis_multiply(map, &stage, here, there);
        in_spare = moves && !in_spare;
        waiting = none;
        k = stage.after.end;
    }
    if (in_spare || waiting.end > waiting.first)
        basis_copy(map, waiting, count, in_spare ? spare : values, values);
}

/* ---- The two directions
 *
 * All lanes call these together. `values` and `spare` are shared, start on a multiple of 16 bytes, and have
 * basis_floats and basis_spare_floats floats. `length` is the same in every lane. Each function has a barrier
 * before its first read and after its last write, and so one even for a format without steps. */

/* Declares the workgroup of a kernel that changes a basis: as teams, where those are subgroups. */
static inline void basis_workgroup(uint32_t lanes) {
    if (ek_target(EK_SUBGROUPS))
        ek_workgroup_of_teams(lanes / ek_target(EK_TEAM_WIDTH), ek_target(EK_TEAM_WIDTH));
    else
        ek_workgroup(lanes);
}

/* Replaces `length` natural values x with Mᵀx. */
static inline void basis_to_stored(const ek_format *format, const void *params, float *values, float *spare,
                                   uint32_t length) {
    const basis_map map = {format, params, false, BASIS_PIECES};
    basis_apply(&map, values, spare, length);
}

/* Replaces stored values y with the `length` natural ones, My. */
static inline void basis_to_natural(const ek_format *format, const void *params, float *values, float *spare,
                                    uint32_t length) {
    const basis_map map = {format, params, true, BASIS_PIECES};
    basis_apply(&map, values, spare, basis_length(format, EK_STORED, length));
}

#endif
