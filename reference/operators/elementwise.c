/* The cases and the oracle of `elementwise`. */
#include "reference/operators/tensors.h"
#include "reference/verify/sweep.h"

#include <math.h>
#include <string.h>

#define ELEMENT_CONSTANT 8

static const char *const cases[] = {
    "row_length=517 n_rows=3",
    "row_length=1 n_rows=1 offset=1",
    "row_length=0 n_rows=3",
    "row_length=5 n_rows=0",
    "row_length=4101 n_rows=1 in_place=a",
    "row_length=30 n_rows=4 n_planes=3 n_batch=2 in_place=b layout=token-major",
    "row_length=12 n_rows=6 n_planes=4 n_batch=2 b_length=4 b_rows=2 b_planes=1 layout=padded offset=1",
    "row_length=7 n_rows=5 n_planes=4 n_batch=4 b_length=1 b_planes=2 b_batch=2 gaps=1 layout=padded",
    NULL,
};

typedef struct {
    const char *name, *type, *value_stride;
    tensor_counts n;
} operand;

static operand operand_of(const trial *t, const subject *s, const char *name) {
    operand o = {name, ekrt_find_constant(s->instance, arena_printf(t->memory, "%s_type", name)),
                 arena_printf(t->memory, "%s_value_stride", name), find_tensor_counts(t)};
    if (strcmp(name, "b") == 0)
        o.n = (tensor_counts){trial_int(t, "b_length", o.n.length), trial_int(t, "b_rows", o.n.rows),
                              trial_int(t, "b_planes", o.n.planes), trial_int(t, "b_batch", o.n.batch)};
    return o;
}

static int64_t value_stride(const trial *t, const operand *o) {
    return trial_int(t, o->value_stride, element_size(o->type));
}

static array_shape shape_of(const trial *t, const operand *o) {
    const int64_t row_bytes =
        o->n.length ? (o->n.length - 1) * value_stride(t, o) + element_size(o->type) : 0;
    return tensor_shape(t->memory, o->name, o->name, &o->n, row_bytes, element_size(o->type));
}

/* An operand that has been found, or y where it stands in. */
typedef struct {
    operand o;
    row_array array;
    int64_t stride;
} placed;

static placed find_operand(const trial *t, const subject *s, const char *name) {
    const operand o = operand_of(t, s, trial_find(t, name) ? name : "y");
    const array_shape shape = shape_of(t, &o);
    return (placed){o, find_array(t, &shape), value_stride(t, &o)};
}

static uint8_t *element_at(const placed *p, tensor_index at, int64_t i) {
    const tensor_counts *n = &p->o.n;
    return (uint8_t *)array_row(&p->array, at.batch % n->batch, at.plane % n->planes, at.row % n->rows) +
           i % n->length * p->stride;
}

typedef struct {
    const char *function, *combine;
    double alpha, beta;
    placed a, b, y;
} formula;

static formula formula_of(const trial *t, const subject *s) {
    return (formula){ekrt_find_constant(s->instance, "function"),
                     ekrt_find_constant(s->instance, "combine"),
                     trial_float(t, "alpha", 1),
                     trial_float(t, "beta", 0),
                     find_operand(t, s, "a"),
                     find_operand(t, s, "b"),
                     find_operand(t, s, "y")};
}

static expected_float result_at(const formula *f, tensor_index at, int64_t i) {
    const measured a =
        function_of(f->function, element_get(f->a.o.type, element_at(&f->a, at, i)), f->alpha, f->beta);
    const double b = element_get(f->b.o.type, element_at(&f->b, at, i)),
                 gate = 1 + fmin(fmax(b, -f->beta), f->beta);
    const double size = a.size + fabs(a.value);
    const struct {
        const char *name;
        measured result;
    } all[] = {{"first", a},
               {"second", {b, 0}},
               {"add", {a.value + b, a.size + fabs(a.value + b)}},
               {"subtract", {a.value - b, a.size + fabs(a.value - b)}},
               {"multiply", {a.value * b, size * fabs(b)}},
               {"divide", {a.value / b, size / fabs(b)}},
               {"limited_gate", {a.value * gate, size * fabs(gate)}}};
    size_t which = 0;
    while (which + 1 < COUNT_OF(all) && strcmp(all[which].name, f->combine) != 0)
        which++;
    return all[which].result.size == 0 ? (expected_float){all[which].result.value, 0}
                                       : expect_measured(all[which].result, ELEMENT_CONSTANT);
}

static void draw_element(generator *g, const formula *f, const placed *p, tensor_index at, int64_t i) {
    float x = 0;
    random_normals(&g->random, &x, 1, 3);
    const bool positive = strcmp(f->function, "log") == 0 || strcmp(f->function, "sqrt") == 0;
    element_put(p->o.type, element_at(p, at, i), positive ? fabsf(x) + 0.01 : x);
}

static void generate(generator *g) {
    trial *t = g->trial;
    tensor_counts n;
    if (!generate_tensor_counts(g, &n)) return;
    static const char *const repeats[] = {"b_length", "b_rows", "b_planes", "b_batch"}, *const names[] = {
                                                                                            "a", "b", "y"};
    for (size_t i = 0; i < COUNT_OF(repeats); i++)
        if (recipe_text(&g->words, repeats[i])) generate_count(g, repeats[i], 1, 1);
    trial_add_float(t, "alpha", -0.75f);
    trial_add_float(t, "beta", 2.5f);
    const int in_place = recipe_choice(&g->words, "in_place", "none|a|b");
    const bool gaps = recipe_flag(&g->words, "gaps");
    for (int i = 0; i < (int)COUNT_OF(names); i++) {
        const operand o = operand_of(t, g->subject, names[i]);
        if (i < 2 && in_place == i + 1 && strcmp(o.type, operand_of(t, g->subject, "y").type) == 0) continue;
        if (gaps) trial_add_int(t, o.value_stride, (int64_t)(i + 2) * element_size(o.type));
        const array_shape shape = shape_of(t, &o);
        (i < 2 ? generate_array(g, &shape) : generate_output_array(g, &shape)).argument->streamed = true;
    }
    const formula f = formula_of(t, g->subject);
    EACH_ROW(at, &n) {
        for (int64_t i = 0; i < n.length; i++)
            draw_element(g, &f, &f.b, at, i);
    }
    /* A value is drawn again while its result is at the edge between two narrow elements. */
    EACH_ROW(at, &n) {
        for (int64_t i = 0; i < n.length; i++)
            for (int attempt = 0; attempt == 0 || (attempt < 100 && element_size(f.y.o.type) < 4 &&
                                                   !element_is_certain(f.y.o.type, result_at(&f, at, i)));
                 attempt++)
                draw_element(g, &f, &f.a, at, i);
    }
}

static void expect(trial *t, const subject *s) {
    const formula f = formula_of(t, s);
    const int64_t length = f.y.o.n.length;
    EACH_ROW(at, &f.y.o.n) {
        expected_float *row = f.y.stride == 4 && element_size(f.y.o.type) == 4
                                  ? expect_in_row(t, &f.y.array, at, 0, length)
                                  : NULL;
        for (int64_t i = 0; i < length; i++) {
            if (row)
                row[i] = result_at(&f, at, i);
            else
                expect_element(t, f.y.o.type, &f.y.array, at, i * f.y.stride, result_at(&f, at, i));
        }
    }
}

static void offer_instances(sweep *s) {
    static const char *const functions[] = {
        "identity", "silu",     "gelu", "gelu_tanh", "gelu_quick", "relu",     "elu",          "sigmoid",
        "tanh",     "softplus", "exp",  "log",       "sqrt",       "square",   "abs",          "sin",
        "cos",      "floor",    "ceil", "affine",    "clamp",      "constant", "limited_swish"};
    static const char *const combinations[] = {"second",   "add",    "subtract",
                                               "multiply", "divide", "limited_gate"},
                             *const types[] = {"f32", "f16", "bf16"};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        sweep_offer(s, "function=%s", functions[i]);
    sweep_close_group(s, 2);
    for (size_t i = 0; i < COUNT_OF(combinations); i++)
        sweep_offer(s, "function=%s combine=%s", i % 2 ? "silu" : "identity", combinations[i]);
    sweep_close_group(s, 1);
    for (size_t i = 1; i < COUNT_OF(types) * COUNT_OF(types); i++)
        sweep_offer(s, "combine=%s a_type=%s b_type=%s y_type=%s", i % 2 ? "first" : "add", types[i % 3],
                    types[i % 3], types[i / 3]);
}

const operator_model elementwise_model = {.name = "elementwise",
                                          .cases = cases,
                                          .draw = draw_tensor,
                                          .generate = generate,
                                          .expect = expect,
                                          .sweep = offer_instances};
