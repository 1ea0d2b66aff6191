/* Chooses a block's scales by weighted least squares, for encoders of weights that can afford a search.
 *
 * A block is a few *groups*. A group's value is d * scale * level(code) - dmin * minimum, where the scale and
 * the minimum are small integers of the group's. First each group finds the real line that suits it best. The
 * block's d and dmin follow from the largest, and then each group tries the integers around its line. */
#ifndef EK_FORMATS_FIT_H
#define EK_FORMATS_FIT_H

#include "formats/codec.h"

enum { FIT_MOST_GROUPS = 16, FIT_LONGEST_GROUP = 32, FIT_TRIALS = 14 };

/* Binary16 scales reach neither of these. Between them no sum overflows or is subnormal, so every device
 * gives the same bytes. */
#define FIT_SMALLEST 0x1p-30f
#define FIT_LARGEST 0x1p30f
/* The least importance, beside the block's greatest. */
#define FIT_LEAST_IMPORTANCE 0x1p-20f

typedef enum { FIT_NO_MINIMA, FIT_POSITIVE_MINIMA, FIT_ANY_MINIMA } fit_minima;

typedef struct {
    uint32_t groups, length;
    uint32_t codes;                  /* a power of two */
    int32_t lowest;                  /* the level of code 0, where levels are consecutive integers */
    const float *levels;             /* or else they are these, ascending */
    int32_t least_scale, most_scale; /* a minimum has the same range. Both are 1 for a block of one group */
    fit_minima minima;
} fit_shape;

typedef struct {
    ek_f16 d, dmin;
    int32_t scales[FIT_MOST_GROUPS], minima[FIT_MOST_GROUPS];
} fitted_block;

/* value = scale * level - minimum */
typedef struct {
    float scale, minimum;
} fit_line;

static inline float fit_clamp(float x, float low, float high) {
    return x > high ? high : x > low ? x : low;
}

static inline float fit_level(const fit_shape *s, uint32_t code) {
    return s->levels ? s->levels[code] : (float)(s->lowest + (int32_t)code);
}

/* The code whose level is nearest. */
static inline uint32_t fit_nearest(const fit_shape *s, float level) {
    if (!s->levels)
        return (uint32_t)(int32_t)fit_clamp(level + (0.5f - (float)s->lowest), 0.0f, (float)(s->codes - 1));
    uint32_t code = 0;
    EK_UNROLL for (uint32_t step = s->codes / 2; step > 0; step /= 2) {
        code += step * (uint32_t)(2.0f * level > s->levels[code + step - 1] + s->levels[code + step]);
    }
    return code;
}

static inline float fit_input(float x) {
    return fabsf(x) < FIT_SMALLEST ? 0.0f : fit_clamp(x, -FIT_LARGEST, FIT_LARGEST);
}

/* ---- One group */

typedef struct {
    float x[FIT_LONGEST_GROUP], weights[FIT_LONGEST_GROUP];
    float weight, weighted_x; /* sums */
} fit_group;

/* What a block's groups have in common. */
typedef struct {
    const float *x, *importance; /* the latter may be null */
    float mean_square, most_importance;
} fit_block;

/* Large weights matter more to a model than small ones, so their errors count for more. */
static inline void fit_load(const fit_shape *s, const fit_block *b, uint32_t group, fit_group *g) {
    g->weight = g->weighted_x = 0.0f;
    for (uint32_t i = 0; i < s->length; i++) {
        const uint32_t at = group * s->length + i;
        const float x = fit_input(b->x[at]);
        const float importance =
            b->importance ? fit_clamp(b->importance[at] / b->most_importance, FIT_LEAST_IMPORTANCE, 1.0f)
                          : 1.0f;
        g->x[i] = x;
        g->weights[i] = importance * sqrtf(b->mean_square + x * x);
        g->weight += g->weights[i];
        g->weighted_x += g->weights[i] * x;
    }
}

static inline float fit_error(const fit_shape *s, const fit_group *g, fit_line line) {
    const float gain = codec_reciprocal(line.scale);
    float sum = 0.0f;
    for (uint32_t i = 0; i < s->length; i++) {
        const float shifted = g->x[i] + line.minimum,
                    error = line.scale * fit_level(s, fit_nearest(s, shifted * gain)) - shifted;
        sum += g->weights[i] * error * error;
    }
    return sum;
}

/* Takes the codes that a line gives, and fits a better line to them. Returns how much of the values' weighted
 * squares that explains. */
static inline float fit_again(const fit_shape *s, const fit_group *g, fit_line *line) {
    const float gain = codec_reciprocal(line->scale);
    float levels = 0.0f, squares = 0.0f, products = 0.0f;
    for (uint32_t i = 0; i < s->length; i++) {
        const float level = fit_level(s, fit_nearest(s, (g->x[i] + line->minimum) * gain)),
                    weighted = g->weights[i] * level;
        levels += weighted;
        squares += weighted * level;
        products += weighted * g->x[i];
    }
    *line = (fit_line){products * codec_reciprocal(squares), 0.0f};
    if (s->minima == FIT_NO_MINIMA) return line->scale * products;
    const float mean_level = levels / g->weight, variance = squares - mean_level * levels;
    const float scale =
                    variance > 0x1p-12f * squares ? (products - mean_level * g->weighted_x) / variance : 0.0f,
                minimum = scale * mean_level - g->weighted_x / g->weight;
    if (minimum >= 0.0f || s->minima == FIT_ANY_MINIMA) *line = (fit_line){scale, minimum};
    return line->scale * products - line->minimum * g->weighted_x;
}

/* Trial t of the lines that put the group's extremes on, or a little within or past, the outer levels. */
static inline fit_line fit_trial(const fit_shape *s, codec_range range, uint32_t t) {
    const uint32_t pair = t / 2;
    const float top = fit_level(s, s->codes - 1), bottom = fit_level(s, 0);
    if (s->minima != FIT_NO_MINIMA) {
        const float low = s->minima == FIT_POSITIVE_MINIMA && range.low > 0.0f ? 0.0f : range.low;
        const float past = 0.2f * (float)pair - 0.4f, scale = (range.high - low) / (top + past);
        return (fit_line){scale, -low - (t % 2 ? past * scale : 0.0f)};
    }
    const float peak = -range.low > range.high ? range.low : range.high;
    if (s->levels) return (fit_line){peak / ((t % 2 ? top : bottom) * (0.91f + 0.035f * (float)pair)), 0.0f};
    return (fit_line){peak / (bottom + (s->codes > 16 ? 0.2f : 0.14f) * ((float)t - 5.0f)), 0.0f};
}

static inline fit_line fit_best_line(const fit_shape *s, const fit_group *g) {
    const codec_range range = codec_range_of(g->x, s->length);
    fit_line best = {0.0f, 0.0f};
    float most = 0.0f;
    for (uint32_t t = 0; t < FIT_TRIALS + 2; t++) {
        fit_line line = t < FIT_TRIALS ? fit_trial(s, range, t) : best;
        const float explained = fit_again(s, g, &line);
        if (explained > most) best = line, most = explained;
    }
    return best;
}

/* ---- The block */

static inline ek_f16 fit_unit(float largest, int32_t multiple) {
    return ek_f32_to_f16(fit_clamp(largest / (float)multiple, -65504.0f, 65504.0f));
}

/* The lower of the two integers between which a multiple of `unit` lies. */
static inline int32_t fit_integer_below(const fit_shape *s, float x, float unit) {
    return (int32_t)floorf(
        fit_clamp(x * codec_reciprocal(unit), (float)s->least_scale, (float)(s->most_scale - 1)));
}

static inline void fit_integers(const fit_shape *s, const fit_group *g, fit_line line, uint32_t group,
                                fitted_block *fit) {
    const float d = ek_f16_to_f32(fit->d), dmin = ek_f16_to_f32(fit->dmin);
    const int32_t scale = fit_integer_below(s, line.scale, d),
                  minimum = fit_integer_below(s, line.minimum, dmin);
    float least = 0.0f;
    for (int32_t t = 0; t < (s->minima == FIT_NO_MINIMA ? 2 : 4); t++) {
        const int32_t up = t / 2;
        const float error =
            fit_error(s, g, (fit_line){d * (float)(scale + t % 2), dmin * (float)(minimum + up)});
        if (t > 0 && !(error < least)) continue;
        least = error;
        fit->scales[group] = scale + t % 2;
        fit->minima[group] = minimum + up;
    }
}

/* `importance` has a weight for each value's squared error, or is null. */
static inline void fit_scales(const fit_shape *s, const float *x, const float *importance,
                              fitted_block *fit) {
    fit_block b = {x, importance, FIT_SMALLEST * FIT_SMALLEST, FIT_SMALLEST};
    for (uint32_t i = 0; i < s->groups * s->length; i++) {
        b.mean_square += fit_input(x[i]) * fit_input(x[i]) * (2.0f / (float)(s->groups * s->length));
        if (importance && importance[i] > b.most_importance) b.most_importance = importance[i];
    }
    fit_group g;
    float scales[FIT_MOST_GROUPS], minima[FIT_MOST_GROUPS];
    for (uint32_t group = 0; group < s->groups; group++) {
        fit_load(s, &b, group, &g);
        const fit_line line = fit_best_line(s, &g);
        scales[group] = line.scale;
        minima[group] = line.minimum;
        fit->scales[group] = fit->minima[group] = 1;
    }
    fit->d = fit_unit(codec_peak(scales, s->groups), s->least_scale < 0 ? s->least_scale : s->most_scale);
    fit->dmin = fit_unit(codec_peak(minima, s->groups), s->most_scale);
    for (uint32_t group = 0; s->groups > 1 && group < s->groups; group++) {
        fit_load(s, &b, group, &g);
        fit_integers(s, &g, (fit_line){scales[group], minima[group]}, group, fit);
    }
}

/* The code of value i. */
static inline uint32_t fit_code(const fit_shape *s, const fitted_block *fit, const float *x, uint32_t i) {
    const uint32_t group = i / s->length;
    const float scale = ek_f16_to_f32(fit->d) * (float)fit->scales[group],
                minimum = ek_f16_to_f32(fit->dmin) * (float)fit->minima[group];
    return fit_nearest(s, (fit_input(x[i]) + minimum) * codec_reciprocal(scale));
}

#endif
