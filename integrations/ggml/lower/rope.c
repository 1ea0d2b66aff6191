/* ROPE. Every way in which ggml scales its frequencies or shares them among a position's axes becomes a
 * table. */
#include "lowering.h"

#include <math.h>
#include <string.h>

/* The indices of op_params. */
enum {
    ROPE_DIMENSIONS = 1,
    ROPE_MODE,
    ROPE_CONTEXT = 4,
    ROPE_BASE,
    ROPE_SCALE,
    ROPE_MIX,
    ROPE_GAIN,
    ROPE_FAST,
    ROPE_SLOW,
    ROPE_SECTIONS,
    ROPE_FIRST = 15
};
enum {
    MODE_NEIGHBOURS = 0,
    MODE_HALVES = 2,
    MODE_SECTIONS = 8,
    MODE_VISION = 24,
    MODE_INTERLEAVED_SECTIONS = 40
};

/* Which of a token's four positions turns a pair, and the pair's number among those of that position. */
static uint32_t pair_axis(const tensor *node, int32_t pair, int32_t *within) {
    const int32_t *sections = &node->op_params[ROPE_SECTIONS];
    *within = pair % (sections[0] + sections[1] + sections[2] + sections[3]);
    if (node->op_params[ROPE_MODE] == MODE_INTERLEAVED_SECTIONS)
        return *within / 3 < sections[*within % 3] ? (uint32_t)*within % 3 : 3;
    uint32_t axis = 0;
    while (axis < 3 && *within >= sections[axis])
        *within -= sections[axis++];
    return axis;
}

/* The pair whose wave makes this many turns over the original context. */
static float pair_with_turns(const tensor *node, float turns) {
    const float waves = (float)node->op_params[ROPE_CONTEXT] / (turns * 6.2831853f);
    return (float)node->op_params[ROPE_DIMENSIONS] * logf(waves) / (2 * logf(op_float(node, ROPE_BASE)));
}

/* YaRN leaves the fast pairs' frequencies alone, scales the slow ones', and ramps in between. */
static float frequency_factor(const tensor *node, int32_t pair) {
    const float scale = op_float(node, ROPE_SCALE), mix = op_float(node, ROPE_MIX);
    if (mix == 0) return scale;
    const float low = fmaxf(0, floorf(pair_with_turns(node, op_float(node, ROPE_FAST))));
    const float high = fminf((float)node->op_params[ROPE_DIMENSIONS] - 1,
                             ceilf(pair_with_turns(node, op_float(node, ROPE_SLOW))));
    const float unscaled = mix * (1 - fminf(1, fmaxf(0, ((float)pair - low) / fmaxf(0.001f, high - low))));
    return scale + (1 - scale) * unscaled;
}

bool job_rope(lowering *l, job *j, const tensor *node, const view *positions, int64_t head_dim) {
    const int32_t mode = node->op_params[ROPE_MODE], dimensions = node->op_params[ROPE_DIMENSIONS],
                  *sections = &node->op_params[ROPE_SECTIONS];
    const bool sectioned = mode == MODE_SECTIONS || mode == MODE_VISION || mode == MODE_INTERLEAVED_SECTIONS;
    const int32_t pairs = mode == MODE_VISION ? dimensions : dimensions / 2;
    if (sectioned ? sections[0] + sections[1] + sections[2] + sections[3] <= 0
                  : mode != MODE_NEIGHBOURS && mode != MODE_HALVES)
        return refuse(l, "there is no kernel for ROPE in mode %d", mode);
    if (pairs <= 0 || 2 * (int64_t)pairs > head_dim)
        return refuse(l, "ROPE turns more values than a head has");
    if (!has_type(l, "the positions", positions, TYPE_I32)) return false;
    view frequencies, axes = {0}, divisors = view_of(node->src[2]);
    float *frequency = table(l, pairs, &frequencies);
    uint32_t *axis = sectioned ? table(l, pairs, &axes) : NULL;
    if (!frequency || (sectioned && !axis) || !need_dense_floats(l, &divisors)) return false;
    const float ratio = powf(op_float(node, ROPE_BASE), -2.0f / (float)dimensions);
    for (int32_t pair = 0; pair < pairs; pair++) {
        int32_t within = 0;
        if (sectioned) axis[pair] = pair_axis(node, pair, &within);
        frequency[pair] =
            (float)pow(ratio, mode == MODE_VISION ? within : pair) * frequency_factor(node, pair);
    }
    const float growth = op_float(node, ROPE_MIX) != 0 ? 1 - 0.1f * logf(op_float(node, ROPE_SCALE)) : 1;
    job_reads(j, "positions", positions);
    job_reads(j, "frequencies", &frequencies);
    job_reads(j, "divisors", &divisors);
    job_reads(j, "axes", &axes);
    job_int(j, "n_pairs", pairs);
    job_int(j, "interleaved", mode == MODE_NEIGHBOURS);
    job_float(j, "scale", op_float(node, ROPE_GAIN) * growth);
    return true;
}

bool lower_rope(lowering *l, const operation *op) {
    const tensor *node = op->node;
    /* A shift of the cache rotates its keys where they are, unless ggml knows them to be quantised. */
    if (op->y.type >= TYPE_STAND_IN) {
        operation floats = *op;
        floats.y = temporary(l, TYPE_F32, op->y.ne);
        memcpy(floats.y.origin, op->y.origin, sizeof floats.y.origin);
        return lower_rope(l, &floats) && copy_view(l, &op->y, &floats.y);
    }
    const int64_t first = node->op_params[ROPE_FIRST];
    const view x = view_slice(op->y, 0, first, op->y.ne[0] - first);
    view positions = op->src[1];
    if (!element_name(x.type) || !view_has_dense_rows(&x))
        return refuse(l, "the result must be contiguous rows of floats");
    if (x.ne[2] < node->ne[2]) {
        if (node->op_params[ROPE_MODE] & MODE_SECTIONS)
            return refuse(l, "ROPE with sections is too large for the device");
        positions = view_slice(positions, 0, x.origin[2], x.ne[2]);
    }
    job j = {.operator_name = "rope"};
    job_constant_text(&j, "type", element_name(x.type));
    job_writes(&j, "x", &x);
    JOB_STRIDES(&j, "x", &x);
    job_int(&j, "head_dim", x.ne[0]);
    job_int(&j, "n_heads", x.ne[1]);
    job_int(&j, "n_positions", x.ne[2]);
    job_int(&j, "n_batch", x.ne[3]);
    if (views_overlap(&op->y, &positions))
        return refuse(l, "the positions of ROPE share memory with its result");
    if (!copy_view(l, &op->y, &op->src[0])) return false;
    /* llama.cpp asks with no dimensions whether the divisors may live on this device. */
    return node->op_params[ROPE_DIMENSIONS] == 0 ||
           (job_rope(l, &j, node, &positions, x.ne[0]) && job_submit(l, &j));
}
