/* Decodes a run to the pairs of a GEMM's A operand. Unlike those of f16.h, these pairs are final: a value is
 * its binary16 number times one constant, operand_unit, whatever terms the format has. */
#ifndef EK_TILE_DECODE_OPERANDS_H
#define EK_TILE_DECODE_OPERANDS_H

#include "tile/decode/f16.h"

/* Weights are small, so they are multiplied by this to keep them, and their scales, clear of underflow. */
#define OPERAND_GAIN 16.0f

/* A way to decode. It is known at generation. */
typedef struct {
    f16_lookup pairs;
    /* Whether a value is scale * (code - centre) + rest, where the centre is the code whose value is nearest
     * to 0. Unlike scale * code + offset, that cannot cancel, so even the smallest values keep their
     * precision. */
    bool centred;
} operand_lookup;

static inline bool has_one_weight(const row_runs *row, uint32_t term) {
    bool same = true;
    EK_UNROLL for (uint32_t i = 1; same && i < ek_stored_values(row->format); i++) {
        same = ek_weight(row->format, term, i) == ek_weight(row->format, term, 0);
    }
    return same;
}

static inline operand_lookup operand_choose(const row_runs *row, uint32_t budget) {
    bool plain = row->code_bits > 0;
    EK_UNROLL for (uint32_t term = 0; plain && term < row->terms; term++) {
        plain = has_one_weight(row, term);
    }
    const f16_kind wanted = plain ? (f16_kind)ek_option("halves", F16_BEST) : F16_FLOATS;
    if (wanted != F16_FLOATS && !f16_can_scale(row) && levels_can_be_spliced(row) &&
        row->code_bits <= F16_MANTISSA)
        return (operand_lookup){{.kind = F16_SPLICE,
                                 .how = {.kind = LOOKUP_DIRECT},
                                 .pair_distance = f16_reach(row),
                                 .gain = affine_slope(row->format)},
                                true};
    return (operand_lookup){f16_choose(row, SCALES_EARLY, wanted, budget), false};
}

/* Whether a scale is rounded to binary16, so that its underflow is multiplied by a level. */
static inline bool operand_rounds_scales(const row_runs *row, const operand_lookup *o) {
    return o->centred || (o->pairs.kind != F16_FLOATS && !ek_analysed(row->format, EK_SCALES_HALF));
}

static inline float operand_gain(const row_runs *row, const operand_lookup *o) {
    if (o->pairs.kind == F16_RAW) return 1.0f;
    return operand_rounds_scales(row, o) ? OPERAND_GAIN * OPERAND_GAIN : OPERAND_GAIN;
}

static inline float operand_unit(const row_runs *row, const operand_lookup *o) {
    return 1.0f / operand_gain(row, o) *
           (o->centred || operand_rounds_scales(row, o) ? 1.0f : f16_weight(row, &o->pairs, 0, 0));
}

/* The most that underflow takes from one number. The whole team calls this. */
static inline float operand_underflow(const row_runs *row, const operand_lookup *o, const void *params) {
    if (o->pairs.kind == F16_RAW) return 0.0f;
    if (!operand_rounds_scales(row, o)) return F16_UNDERFLOW;
    if (o->centred) return F16_UNDERFLOW * (float)(1u << row->code_bits);
    return F16_UNDERFLOW * (1.0f + level_sizes_of(row, o->pairs.gain, params).peak);
}

/* ---- Decoding */

/* A run that has been loaded. */
typedef struct {
    run_codes codes;
    uint32_t scales, rests; /* pairs of equal halves */
    float centre;           /* the code that stands for 0, or nearly */
    bool scaled;
    float values[RUN_MAX_LENGTH]; /* for F16_FLOATS */
} operand_run;

/* Where a slot's code goes in a mantissa. As f16_place, but for a twin too. */
static inline uint32_t operand_place(const row_runs *row, uint32_t slot, uint32_t skip) {
    const uint32_t there = (ek_code_bit(row->format, row->length, slot, 0) + skip) % F16_PLACES;
    return there + row->code_bits <= F16_MANTISSA ? there : 0;
}

/* Adds the constants into which twins' codes are spliced. */
static inline void operand_prepare_twins(f16_decoder *d) {
    const row_runs *row = d->floats.row;
    EK_UNROLL for (uint32_t slot = 0; d->lookup->kind == F16_SPLICE && slot < row->length; slot++) {
        const uint32_t segment = ek_code_bit(row->format, row->length, slot, 0) / EK_SEGMENT_SPAN;
        f16_prepare_splice(d, operand_place(row, slot, twin_skip(row, segment)));
    }
}

static inline void operand_centre(const f16_decoder *d, float gain, row_place place, uint32_t run,
                                  operand_run *r) {
    const row_runs *row = d->floats.row;
    const float slope = affine_slope(row->format),
                step = run_scale(row, place, run, 0, d->floats.params) * slope;
    float first = affine_offset(row->format), offset = EMPTY_SUM;
    if (row->zero_point) first -= run_bare_scale(row, place, run, EK_ZERO_POINT, d->floats.params) / slope;
    EK_UNROLL for (uint32_t term = 1; term < row->terms; term++) {
        offset += run_scale(row, place, run, term, d->floats.params) * ek_weight(row->format, term, 0);
    }
    const float zero = -first - (row->terms > 1 && step != 0.0f ? offset * ek_native_reciprocal(step) : 0.0f);
    r->centre = rintf(fminf(fmaxf(zero, 0.0f), (float)low_mask(row->code_bits)));
    const float rest = gain * (step * (r->centre + first) + offset);
    r->scales = ek_pack_halves(gain * step, gain * step);
    r->rests = ek_pack_halves(rest, rest);
}

/* With `twins`, an even run's words serve the next run too, which must follow in the same `r`. */
static inline void operand_load(const f16_decoder *d, const operand_lookup *o, row_place place, uint32_t run,
                                bool twins, bool odd, operand_run *r) {
    const row_runs *row = d->floats.row;
    const float gain = operand_gain(row, o);
    if (o->pairs.kind == F16_FLOATS) {
        decoder_values(&d->floats, place, run, r->values);
        return;
    }
    if (twins && odd)
        codes_to_twin(row, &r->codes);
    else
        run_load_words(row, place, run, twins, &r->codes);
    r->centre = o->pairs.kind == F16_SPLICE ? -affine_offset(row->format) : 0.0f;
    if (o->centred) {
        operand_centre(d, gain, place, run, r);
        return;
    }
    const float scale = run_bare_scale(row, place, run, 0, d->floats.params) *
                        (operand_rounds_scales(row, o) ? gain * o->pairs.gain * common_weight(row) : gain);
    r->scaled = !ek_known(ek_f32_to_bits(scale)) || scale != 1.0f;
    r->scales = ek_pack_halves(scale, scale);
}

static inline uint32_t operand_pair(const f16_decoder *d, const operand_lookup *o, const operand_run *r,
                                    uint32_t pair) {
    const row_runs *row = d->floats.row;
    const uint32_t low = pair_slot(o->pairs.pair_distance, pair, 0),
                   high = pair_slot(o->pairs.pair_distance, pair, 1);
    if (o->pairs.kind == F16_FLOATS)
        return ek_pack_halves(OPERAND_GAIN * r->values[low], OPERAND_GAIN * r->values[high]);
    uint32_t levels;
    if (o->pairs.kind == F16_SPLICE) {
        const uint32_t segment = ek_code_bit(row->format, row->length, low, 0) / EK_SEGMENT_SPAN,
                       to = operand_place(row, low, r->codes.skips[segment]);
        const float bias = f16_splice_base(to) + r->centre;
        levels = ek_halves_subtract(pair_onto(row, &r->codes, low, high, to, d->splices[to]),
                                    ek_pack_halves(bias, bias));
    } else {
        levels = unscaled_pair(d, &r->codes, pair);
    }
    if (o->centred) return ek_halves_fma(levels, r->scales, r->rests);
    return r->scaled ? ek_halves_multiply(levels, r->scales) : levels;
}

#endif
