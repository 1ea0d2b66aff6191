/* linear_qkv: three products with one normalised column, in one launch. Each matrix has a format of its own
 * and a share of the workgroups, and y is the three results, end to end. */
#include "kernels/fused/layer.h"

enum { PARTS = 3 };

typedef struct {
    const ek_format *formats[PARTS];
    slice_style style;
} qkv_formats;

typedef struct {
    uint32_t offset, n_rows, group_tiles;
    uint32_t slicing; /* the split's slices, and its streams in the upper half */
    uint32_t end_group;
} qkv_part;

typedef struct {
    qkv_part q, k, v;
    uint32_t row_length, extent;
    bool has_biases;
    float epsilon;
} qkv_layout;

static inline uint32_t qkv_shared_bytes(const qkv_formats *f, uint32_t teams, uint32_t stages) {
    uint32_t bytes = 0;
    EK_UNROLL for (uint32_t i = 0; i < PARTS; i++) {
        const slice_schedule s = slice_schedule_of(f->formats[i], 1, f->style);
        bytes = max_u32(bytes, stream_memory_of(&s, teams, stages).end);
    }
    return bytes;
}

/* Whether no earlier part has the same format, and so the same code. */
static inline bool qkv_has_own_code(const qkv_formats *f, uint32_t part) {
    return f->formats[part] != f->formats[0] && (part == 1 || f->formats[part] != f->formats[1]);
}

/* A workgroup's part, and its place in that. */
typedef struct {
    qkv_part part;
    uint32_t which, group, y_at;
} qkv_share;

typedef struct {
    const uint8_t *matrices;
    const float *x, *q_bias, *k_bias, *v_bias;
    float *y;
    uint8_t *shared;
} qkv_buffers;

static inline void qkv_multiply(const ek_format *format, slice_style style, const qkv_layout *all,
                                const qkv_share *own, const stream_shape *shape, const stream_extras *extras,
                                const qkv_buffers *b) {
    const slice_schedule s = slice_schedule_of(format, 1, style);
    const uint32_t slices = own->part.slicing & 0xffff, blocks = all->row_length / format->values;
    const product_split split = {slices, own->part.slicing >> 16, ceil_div_u32(1 << 16, slices),
                                 own->part.group_tiles};
    const product_layout layout = {own->part.n_rows, blocks, 1, blocks * format->bytes, all->extent, 0, 0};
    product_team t = product_team_of(&s, shape, &layout, &split, extras, own->group, b->shared);
    layer_begin(&t, shape, b->matrices);
    stream_multiply(&t, shape, b->matrices, b->x, b->shared);
    for (uint32_t first = layer_first_row(&t); first < stream_end_row(&t); first += ek_local_size()) {
        const float product = stream_rows(&t, b->matrices, b->x, 0, first);
        const uint32_t row = first + ek_lane();
        if (row >= stream_end_row(&t)) continue;
        b->y[own->y_at + row] = product + (!all->has_biases  ? EMPTY_SUM
                                           : own->which == 0 ? b->q_bias[row]
                                           : own->which == 1 ? b->k_bias[row]
                                                             : b->v_bias[row]);
    }
}

EK_KERNEL linear_qkv_stream(EK_CONST qkv_formats f, const uint8_t *matrices, const float *x,
                            const float *weight, const float *q_bias, const float *k_bias,
                            const float *v_bias, float *y, qkv_layout all, EK_SPEC(4) uint32_t teams,
                            EK_SPEC(1) uint32_t stages, EK_SPEC(0) uint32_t aligned_rows,
                            EK_SPEC(0) uint32_t one_pass, EK_SPEC(0) uint32_t normalises,
                            EK_SPEC(0) uint32_t prefetches) {
    ek_workgroup_of_teams(workgroup_teams(teams), ek_target(EK_TEAM_WIDTH));
    const stream_shape shape = {teams, stages, aligned_rows, one_pass};
    EK_SHARED uint8_t shared[qkv_shared_bytes(&f, ek_team_count(), stages)];
    const qkv_part parts[PARTS] = {all.q, all.k, all.v};
    qkv_share own = {parts[0], 0, ek_group_id(0), 0};
    bool as_k = false, as_v = false; /* whether its format is that part's */
    EK_UNROLL for (uint32_t i = 1; i < PARTS; i++) {
        if (ek_group_id(0) < parts[i - 1].end_group) continue;
        own = (qkv_share){parts[i], i, ek_group_id(0) - parts[i - 1].end_group, own.y_at + own.part.n_rows};
        as_k = f.formats[i] == f.formats[1];
        as_v = f.formats[i] == f.formats[2];
    }
    const stream_extras extras = {true,   prefetches, normalises, false, {own.part.offset},
                                  weight, all.epsilon};
    const qkv_buffers buffers = {matrices, x, q_bias, k_bias, v_bias, y, shared};
    if (qkv_has_own_code(&f, 1) && as_k)
        qkv_multiply(f.formats[1], f.style, &all, &own, &shape, &extras, &buffers);
    else if (qkv_has_own_code(&f, 2) && as_v)
        qkv_multiply(f.formats[2], f.style, &all, &own, &shape, &extras, &buffers);
    else
        qkv_multiply(f.formats[0], f.style, &all, &own, &shape, &extras, &buffers);
}

/* Gives each part workgroups in proportion to its bytes, and sets the grid. */
static inline stream_shape plan_parts(const qkv_formats *f, const ek_int *offsets, const ek_int *rows,
                                      ek_int row_length, qkv_part *parts) {
    ek_int bytes[PARTS], all_bytes = 0, teams = 16, groups = 0;
    stream_shape shape = {0};
    for (uint32_t i = 0; i < PARTS; i++) {
        const slice_schedule s = slice_schedule_of(f->formats[i], 1, f->style);
        shape = plan_stream_shape(&s, teams);
        shape.teams = (uint32_t)(teams = min_int(teams, shape.teams));
        /* Decoding takes time too: about as much for a value as for half a byte. */
        bytes[i] = rows[i] * (row_length / f->formats[i]->values * f->formats[i]->bytes + row_length / 2);
        all_bytes += bytes[i];
    }
    for (uint32_t i = 0; i < PARTS; i++) {
        const slice_schedule s = slice_schedule_of(f->formats[i], 1, f->style);
        const ek_int blocks = row_length / f->formats[i]->values, tiles = ceil_div(rows[i], s.rows);
        const ek_int wave = max_int(1, plan_stream_wave() * bytes[i] / max_int(1, all_bytes));
        const product_split split =
            plan_stream_split(&s, &shape, blocks, blocks * f->formats[i]->bytes, tiles, 1, wave);
        groups += ceil_div(tiles, split.group_tiles);
        parts[i] = (qkv_part){(uint32_t)offsets[i], (uint32_t)rows[i], split.group_tiles,
                              split.slices + 65536 * split.streams, (uint32_t)groups};
    }
    ek_grid(groups, 1, 1);
    return shape;
}

EK_OPERATOR linear_qkv(EK_CONST const ek_format *q_format, EK_CONST const ek_format *k_format,
                       EK_CONST const ek_format *v_format,
                       EK_CONST EK_DEFAULT(EK_EXACT) ek_precision precision, const uint8_t *matrices,
                       const float *x, const float *weight, const float *q_bias, const float *k_bias,
                       const float *v_bias, float *y, ek_int row_length, ek_int q_rows, ek_int k_rows,
                       ek_int v_rows, ek_int q_offset, ek_int k_offset, ek_int v_offset, ek_int prefetch,
                       float epsilon) {
    const ek_int offsets[PARTS] = {q_offset, k_offset, v_offset}, rows[PARTS] = {q_rows, k_rows, v_rows};
    epsilon = plan_layer_input(x, weight, row_length, 1, epsilon);
    const ek_int end =
        max_int(plan_layer_matrix(q_format, "q_offset", matrices, q_offset, q_rows, row_length),
                max_int(plan_layer_matrix(k_format, "k_offset", matrices, k_offset, k_rows, row_length),
                        plan_layer_matrix(v_format, "v_offset", matrices, v_offset, v_rows, row_length)));
    ek_require(ek_given(q_bias) == ek_given(k_bias) && ek_given(q_bias) == ek_given(v_bias),
               "give all three biases, or none");
    optional_extent(q_bias, 4 * q_rows);
    optional_extent(k_bias, 4 * k_rows);
    optional_extent(v_bias, 4 * v_rows);
    ek_extent(y, 4 * (q_rows + k_rows + v_rows));
    const bool prefetches = ek_or_default(prefetch, 0) != 0;

    if (!layer_streams(q_format) || !layer_streams(k_format) || !layer_streams(v_format)) {
        const float *input = layer_normalised(x, weight, row_length, 1, epsilon);
        layer_product(q_format, precision, matrices + q_offset, input, q_bias, y, q_rows, row_length);
        layer_product(k_format, precision, matrices + k_offset, input, k_bias, y + q_rows, k_rows,
                      row_length);
        layer_product(v_format, precision, matrices + v_offset, input, v_bias, y + (q_rows + k_rows), v_rows,
                      row_length);
        return;
    }
    const bool wants_light = plan_light((q_rows + k_rows + v_rows) * row_length, row_length);
    for (uint32_t light = 0; light <= target_has_warps(); light++) {
        if (wants_light != light) continue;
        const qkv_formats f = {{q_format, k_format, v_format}, {precision, light}};
        qkv_part parts[PARTS];
        const stream_shape shape = plan_parts(&f, offsets, rows, row_length, parts);
        const qkv_layout all = {parts[0],      parts[1],         parts[2], (uint32_t)row_length,
                                (uint32_t)end, ek_given(q_bias), epsilon};
        linear_qkv_stream(f, matrices, x, weight, q_bias, k_bias, v_bias, y, all, shape.teams, shape.stages,
                          shape.aligned_rows, shape.one_pass, ek_given(weight),
                          prefetches && target_copies_async());
    }
}
