/* The cases and the oracles of `from_planes` and `to_planes`, which move bits one at a time. */
#include "reference/generator.h"
#include "reference/verify/sweep.h"

static const char *const cases[] = {"n_rows=24 row_length=700", "n_rows=8 row_length=1 offset=1",
                                    "n_rows=0 row_length=256", "n_rows=203 row_length=300", NULL};

typedef struct {
    const ek_plane *plane;
    const char *name;
    int64_t rows, elements, line_bytes, bytes;
} plane_shape;

/* Its `plane` is null past the last. */
static plane_shape shape_of(const trial *t, const ek_format *format, int which) {
    if (which == EK_MAX_PLANES || !format->planes[which].bytes) return (plane_shape){0};
    const ek_plane *plane = &format->planes[which];
    plane_shape s = {plane,
                     arena_printf(t->memory, "plane%d", which),
                     plane->scope == EK_EACH_TENSOR ? 1 : trial_int(t, "n_rows", 0),
                     ek_plane_count(plane) *
                         (plane->scope == EK_EACH_BLOCK ? trial_int(t, "row_length", 0) / format->values : 1),
                     0,
                     0};
    s.line_bytes = ((plane->transposed ? s.rows : s.elements) * ek_plane_bits(plane) + 7) / 8;
    s.bytes = s.line_bytes * (plane->transposed ? s.elements : s.rows);
    return s;
}

static void add_buffer(generator *g, const char *name, int64_t bytes, uint32_t alignment, bool output) {
    const array_shape shape = {name, {NULL}, {1, 1, 1}, bytes, alignment, false};
    trial_argument *argument =
        (output ? generate_output_array(g, &shape) : generate_array(g, &shape)).argument;
    argument->streamed = true;
    for (int64_t i = 0; !output && i < bytes; i++)
        argument->bytes[i] = (uint8_t)random_below(&g->random, 256);
}

/* The case's counts are rounded to the nearest that the planes allow. */
static void generate(generator *g, bool to_planes) {
    const ek_format *format = g->subject->format->definition;
    int64_t rows = recipe_int(&g->words, "n_rows", 4096, 0, INT32_MAX),
            blocks = (recipe_int(&g->words, "row_length", 4096, 0, INT32_MAX) + format->values - 1) /
                     format->values;
    for (const ek_plane *plane = format->planes; plane < format->planes + EK_MAX_PLANES; plane++) {
        if (plane->order && plane->transposed) rows = (rows + 7) / 8 * 8;
        if (plane->order && !plane->transposed) blocks = (blocks + 7) / 8 * 8;
        if (to_planes && plane->scope != EK_EACH_BLOCK) blocks = 1;
        if (to_planes && plane->scope == EK_EACH_TENSOR) rows = 1;
    }
    if (!generator_affords(g, 2 * (double)rows * (double)blocks * format->bytes)) return;
    trial_add_int(g->trial, "n_rows", rows);
    trial_add_int(g->trial, "row_length", blocks * format->values);
    add_buffer(g, "rows", rows * blocks * format->bytes, format->alignment, !to_planes);
    plane_shape s;
    for (int which = 0; (s = shape_of(g->trial, format, which)).plane; which++)
        add_buffer(g, s.name, s.bytes, (ek_plane_bits(s.plane) + 7) / 8, to_planes);
}

static uint8_t *bytes_of(trial *t, const char *name, bool output) {
    trial_argument *argument = trial_find(t, name);
    uint8_t *bytes = output ? arena_alloc(t->memory, argument->size) : argument->bytes;
    if (output) argument->expected_bytes = bytes;
    return bytes;
}

static void move_block(const plane_shape *s, int64_t row, int64_t block, uint8_t *member, uint8_t *memory,
                       bool to_planes) {
    const ek_plane *plane = s->plane;
    const int64_t bits = ek_plane_bits(plane), count = ek_plane_count(plane);
    if (plane->scope == EK_EACH_TENSOR) row = 0;
    for (int64_t bit = 0; bit < count * bits; bit++) {
        const int64_t element = (plane->scope == EK_EACH_BLOCK ? block * count : 0) + bit / bits;
        int64_t place = plane->transposed ? row : element;
        if (plane->order) place = place / 8 * 8 + (plane->order >> place % 8 * 4 & 15);
        const int64_t at =
            8 * s->line_bytes * (plane->transposed ? element : row) + place * bits + bit % bits;
        if (to_planes)
            memory[at / 8] |= (member[bit / 8] >> bit % 8 & 1) << at % 8;
        else
            member[bit / 8] |= (memory[at / 8] >> at % 8 & 1) << bit % 8;
    }
}

static void expect(trial *t, const ek_format *format, bool to_planes) {
    const int64_t blocks = trial_int(t, "row_length", 0) / format->values;
    uint8_t *rows = bytes_of(t, "rows", !to_planes);
    plane_shape s;
    for (int which = 0; (s = shape_of(t, format, which)).plane; which++) {
        uint8_t *memory = bytes_of(t, s.name, to_planes);
        for (int64_t i = 0; i < trial_int(t, "n_rows", 0) * blocks; i++)
            move_block(&s, i / blocks, i % blocks, rows + i * format->bytes + s.plane->offset, memory,
                       to_planes);
    }
}

static void generate_from(generator *g) {
    generate(g, false);
}

static void generate_to(generator *g) {
    generate(g, true);
}

static void expect_from(trial *t, const subject *s) {
    expect(t, s->format->definition, false);
}

static void expect_to(trial *t, const subject *s) {
    expect(t, s->format->definition, true);
}

static void offer_instances(sweep *s) {
    EACH_FORMAT(f, s) {
        if (f->has_planes) sweep_offer(s, "format=%s", f->name);
    }
}

const operator_model from_planes_model = {.name = "from_planes",
                                          .cases = cases,
                                          .generate = generate_from,
                                          .expect = expect_from,
                                          .sweep = offer_instances};
const operator_model to_planes_model = {.name = "to_planes",
                                        .cases = cases,
                                        .generate = generate_to,
                                        .expect = expect_to,
                                        .sweep = offer_instances};
