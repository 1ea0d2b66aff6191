/* elementwise: y = combine(function(a), b), for tensors with any strides and element types. It is every
 * activation, gate, sum, product, copy and conversion. A lane takes a few values of one row. */
#include "tile/rows/tensor.h"
#include "tile/transform/functions.h"

typedef struct {
    value_function function;
    value_combination combine;
    element_type a, b, y;
} element_work;

typedef struct {
    uint32_t value_stride;
    tensor_axes strides;
} element_operand;

typedef struct {
    uint32_t length, row_lanes;
    tensor_axes counts, b_counts;
    uint32_t b_length; /* 0 unless b's rows repeat within one of y */
    element_operand a, b, y;
    bool has_a, has_b; /* if not, y stands in */
    float alpha, beta;
} element_layout;

enum { ELEMENT_LANES = 128, ELEMENTS_AT_ONCE = 4, CPU_ELEMENTS = 4096 };

static inline uint32_t element_lanes(void) {
    return ek_target(EK_SERIAL_LANES) ? 1 : ELEMENT_LANES;
}

/* A copy between like types moves bits, and so also suits integers. */
static inline uint32_t element_result(element_work work, uint32_t a, uint32_t b, float alpha, float beta) {
    if (work.combine == EK_FIRST && work.function == EK_IDENTITY && work.a == work.y) return a;
    if (work.combine == EK_SECOND && work.b == work.y) return b;
    const float first = function_value(work.function, element_widen(work.a, a), alpha, beta);
    return element_narrow(work.y, combined(work.combine, first, element_widen(work.b, b), beta));
}

EK_KERNEL map_elements(EK_CONST element_work work, const uint8_t *a, const uint8_t *b, uint8_t *y,
                       element_layout layout) {
    ek_workgroup(element_lanes());
    follow_previous_launch();
    const uint32_t id = folded_group_id() * element_lanes() + ek_local_id(), lane = id % layout.row_lanes;
    const tensor_axes row = tensor_row(&layout.counts, id / layout.row_lanes);
    if (row.batch >= layout.counts.batch) return;
    const uint32_t a_row = tensor_offset(&layout.a.strides, row),
                   y_row = tensor_offset(&layout.y.strides, row),
                   b_row = tensor_offset(&layout.b.strides, tensor_repeated(&layout.b_counts, row));
    /* A CPU's lane takes neighbouring values. A GPU's lanes interleave, so that their loads coalesce. */
    const bool serial = ek_target(EK_SERIAL_LANES);
    const uint32_t first = serial ? lane * CPU_ELEMENTS : lane, step = serial ? 1 : layout.row_lanes;
    const uint32_t end = serial ? min_u32(first + CPU_ELEMENTS, layout.length) : layout.length;
    for (uint32_t done = first; done < end; done += ELEMENTS_AT_ONCE * step) {
        uint32_t results[ELEMENTS_AT_ONCE];
        EK_UNROLL for (uint32_t k = 0; k < ELEMENTS_AT_ONCE; k++) {
            const uint32_t i = done + k * step < end ? done + k * step : done,
                           y_at = y_row + i * layout.y.value_stride;
            uint32_t a_bits = 0, b_bits = 0;
            if (work.function != EK_CONSTANT && work.combine != EK_SECOND)
                a_bits = layout.has_a ? element_bits(work.a, a, a_row + i * layout.a.value_stride)
                                      : element_bits(work.y, y, y_at);
            const uint32_t b_at = b_row + (layout.b_length ? i % layout.b_length : i) * layout.b.value_stride;
            if (work.combine != EK_FIRST)
                b_bits = layout.has_b ? element_bits(work.b, b, b_at) : element_bits(work.y, y, y_at);
            results[k] = element_result(work, a_bits, b_bits, layout.alpha, layout.beta);
        }
        EK_UNROLL for (uint32_t k = 0; k < ELEMENTS_AT_ONCE; k++) {
            const uint32_t i = done + k * step;
            if (i < end) element_set_bits(work.y, y, y_row + i * layout.y.value_stride, results[k]);
        }
    }
}

static inline element_operand plan_operand(const char *name, const uint8_t *buffer, bool given,
                                           element_type type, const tensor_counts *n, ek_int value_stride,
                                           ek_int row_stride, ek_int plane_stride, ek_int batch_stride) {
    const uint32_t unit = element_bytes(type);
    value_stride = plan_stride(name, "value", ek_or_default(value_stride, unit), unit);
    return (element_operand){kernel_stride(n->length, value_stride),
                             plan_tensor(name, buffer, given, unit, n,
                                         strided_extent(n->length, value_stride, unit), row_stride,
                                         plane_stride, batch_stride)};
}

static inline ek_int plan_repeats(const char *name, ek_int count, ek_int whole) {
    count = ek_or_default(count, whole);
    ek_require(whole == 0 ? count >= 0 : count > 0 && whole % count == 0, "{} is {}; it must divide {}", name,
               count, whole);
    return count;
}

EK_OPERATOR elementwise(EK_CONST EK_DEFAULT(EK_IDENTITY) value_function function,
                        EK_CONST EK_DEFAULT(EK_FIRST) value_combination combine,
                        EK_CONST EK_DEFAULT(EK_F32) element_type a_type,
                        EK_CONST EK_DEFAULT(EK_F32) element_type b_type,
                        EK_CONST EK_DEFAULT(EK_F32) element_type y_type, const uint8_t *a, const uint8_t *b,
                        uint8_t *y, ek_int row_length, ek_int n_rows, ek_int n_planes, ek_int n_batch,
                        ek_int a_value_stride, ek_int a_row_stride, ek_int a_plane_stride,
                        ek_int a_batch_stride, ek_int b_value_stride, ek_int b_row_stride,
                        ek_int b_plane_stride, ek_int b_batch_stride, ek_int y_value_stride,
                        ek_int y_row_stride, ek_int y_plane_stride, ek_int y_batch_stride, ek_int b_length,
                        ek_int b_rows, ek_int b_planes, ek_int b_batch, float alpha, float beta) {
    const tensor_counts n = plan_tensor_counts(row_length, n_rows, n_planes, n_batch);
    const tensor_counts b_n = {
        plan_repeats("b_length", b_length, n.length), plan_repeats("b_rows", b_rows, n.rows),
        plan_repeats("b_planes", b_planes, n.planes), plan_repeats("b_batch", b_batch, n.batch)};
    ek_require(ek_given(a) || a_type == y_type || function == EK_CONSTANT || combine == EK_SECOND,
               "a is missing, and y cannot stand in for it, since their types differ");
    ek_require(ek_given(b) || b_type == y_type || combine == EK_FIRST,
               "b is missing, and y cannot stand in for it, since their types differ");
    const ek_int row_lanes = ceil_div(n.length, ek_target(EK_SERIAL_LANES) ? CPU_ELEMENTS : ELEMENTS_AT_ONCE);
    const element_layout layout = {
        (uint32_t)n.length,
        (uint32_t)row_lanes,
        kernel_counts(&n),
        kernel_counts(&b_n),
        (uint32_t)(b_n.length > 1 && b_n.length < n.length ? b_n.length : 0),
        plan_operand("a", a, ek_given(a), a_type, &n, a_value_stride, a_row_stride, a_plane_stride,
                     a_batch_stride),
        plan_operand("b", b, ek_given(b), b_type, &b_n, b_value_stride, b_row_stride, b_plane_stride,
                     b_batch_stride),
        plan_operand("y", y, true, y_type, &n, y_value_stride, y_row_stride, y_plane_stride, y_batch_stride),
        ek_given(a),
        ek_given(b),
        ek_or_default(alpha, 1.0f),
        ek_or_default(beta, 0.0f)};
    ek_require(tensor_rows(&n) * n.length <= INT32_MAX, "y has {} values; the limit is {}",
               tensor_rows(&n) * n.length, INT32_MAX);
    folded_grid(ceil_div(tensor_rows(&n) * row_lanes, element_lanes()));
    map_elements((element_work){function, combine, a_type, b_type, y_type}, a, b, y, layout);
}

/* For other plans: elementwise on floats, in rows that are dense but for those of b. */
static inline void elementwise_rows(value_function function, value_combination combine, const float *a,
                                    const float *b, float *y, ek_int row_length, ek_int n_rows,
                                    ek_int b_row_stride) {
    const ek_int none = EK_OMITTED;
    elementwise(function, combine, EK_F32, EK_F32, EK_F32, (const uint8_t *)a, (const uint8_t *)b,
                (uint8_t *)y, row_length, n_rows, none, none, none, none, none, none, none, b_row_stride,
                none, none, none, none, none, none, none, none, none, none, 1.0f, 0.0f);
}
