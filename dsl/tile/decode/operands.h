/* Decodes a run to the pairs of a GEMM's A operand. Unlike those of f16.h, these pairs are final: a value is
 * its binary16 number times one constant, operand_unit, whatever terms the format has. */
#ifndef EK_TILE_DECODE_OPERANDS_H
#define EK_TILE_DECODE_OPERANDS_H

#include "tile/decode/f16.h"

/* Weights are small, so they are multiplied by this to keep them, and their scales, clear of underflow. */
#define OPERAND_GAIN 16.0f

static inline f16_lookup operand_choose(const row_runs *row, uint32_t budget) {
    return f16_choose_or_centre(
        row, SCALES_EARLY, is_unweighted(row) ? (f16_kind)ek_option("halves", F16_BEST) : F16_FLOATS, budget);
}

/* Whether a scale is rounded to binary16, so that its underflow is multiplied by a level. */
static inline bool operand_rounds_scales(const row_runs *row, const f16_lookup *o) {
    return o->centred || (o->kind != F16_FLOATS && !ek_analysed(row->format, EK_SCALES_HALF));
}

static inline float operand_gain(const row_runs *row, const f16_lookup *o) {
    if (o->kind == F16_RAW) return 1.0f;
    return operand_rounds_scales(row, o) ? OPERAND_GAIN * OPERAND_GAIN : OPERAND_GAIN;
}

static inline float operand_unit(const row_runs *row, const f16_lookup *o) {
    return 1.0f / operand_gain(row, o) *
           (o->centred || operand_rounds_scales(row, o) ? 1.0f : f16_weight(row, o, 0, 0));
}

/* The most that underflow takes from one number. The whole team calls this. */
static inline float operand_underflow(const row_runs *row, const f16_lookup *o, const void *params) {
    if (o->kind == F16_RAW) return 0.0f;
    if (!operand_rounds_scales(row, o)) return F16_UNDERFLOW;
    if (o->centred) return F16_UNDERFLOW * (float)(1u << affine_bits(row));
    return F16_UNDERFLOW * (1.0f + level_sizes_of(row, o->gain, params).peak);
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

/* Adds the constants into which twins' codes are spliced. */
static inline void operand_prepare_twins(f16_decoder *d) {
    const row_runs *row = d->floats.row;
    EK_UNROLL for (uint32_t slot = 0; d->lookup->kind == F16_SPLICE && slot < row->length; slot++) {
        const uint32_t segment = ek_code_bit(row->format, row->length, slot, 0) / EK_SEGMENT_SPAN;
        f16_prepare_splice(d, f16_place(row, slot, twin_skip(row, segment)));
    }
}

/* With `twins`, an even run's words serve the next run too, which must follow in the same `r`. */
static inline void operand_load(const f16_decoder *d, row_place place, uint32_t run, bool twins, bool odd,
                                operand_run *r) {
    const row_runs *row = d->floats.row;
    const f16_lookup *o = d->lookup;
    const float gain = operand_gain(row, o);
    if (o->kind == F16_FLOATS) {
        decoder_values(&d->floats, place, run, r->values);
        return;
    }
    if (twins && odd)
        codes_to_twin(row, &r->codes);
    else
        run_load_words(row, place, run, twins, &r->codes);
    if (o->centred) {
        const centred_run c = run_centred(&d->floats, place, run, false);
        r->centre = c.centre;
        r->scales = ek_pack_halves(gain * c.step, gain * c.step);
        r->rests = ek_pack_halves(gain * c.rest, gain * c.rest);
        return;
    }
    const float scale = run_bare_scale(row, place, run, 0, d->floats.params) *
                        (operand_rounds_scales(row, o) ? gain * o->gain * common_weight(row) : gain);
    r->scaled = !ek_known(ek_f32_to_bits(scale)) || scale != 1.0f;
    r->scales = ek_pack_halves(scale, scale);
}

static inline uint32_t operand_pair(const f16_decoder *d, const operand_run *r, uint32_t pair) {
    if (d->lookup->kind == F16_FLOATS)
        return ek_pack_halves(OPERAND_GAIN * r->values[2 * pair], OPERAND_GAIN * r->values[2 * pair + 1]);
    if (d->lookup->centred)
        return ek_halves_fma(integer_pair(d, &r->codes, pair, r->centre), r->scales, r->rests);
    const uint32_t levels = unscaled_pair(d, &r->codes, pair);
    return r->scaled ? ek_halves_multiply(levels, r->scales) : levels;
}

#endif
