/* The cases and the oracle of `attention_inputs`.
 *
 * A cache's bytes must be exactly its encoder's. So unless both caches hold plain floats, a case keeps the
 * arithmetic before the encoders exact: no norm, no turn, and Hadamard transforms that scale by a power of
 * two, of values on a grid. */
#include "reference/operators/tensors.h"
#include "reference/verify/sweep.h"

#include <math.h>

#define HEADS_CONSTANT 16

static const char *const cases[] = {
    "n_heads=4 n_kv_heads=2",
    "n_heads=0 n_kv_heads=1 n_rows=1 offset=1",
    "n_heads=3 n_kv_heads=3 norm=1 k_hadamard=16 v_hadamard=4 interleaved=1 divisors=1 layout=padded "
    "offset=1",
    "n_heads=2 n_kv_heads=1 n_pairs=5 axes=1 k_hadamard=32 v_hadamard=2 norm=1",
    "n_heads=1 n_kv_heads=1 wild=1",
    "n_heads=2 n_kv_heads=2 n_tokens=4 axes=1 norm=1",
    "n_heads=8 n_kv_heads=4 n_tokens=5 norm=1 k_hadamard=16",
    "n_heads=2 n_kv_heads=1 n_tokens=0",
    NULL};

typedef struct {
    native_format *format;
    const char *name, *params, *index, *stride, *hadamard;
} cache;

static void caches_of(const subject *s, cache *both) {
    both[0] = (cache){s->format, "k", "k_params", "k_index", "k_row_stride", "k_hadamard"};
    both[1] = (cache){s->v_format, "v", "v_params", "v_index", "v_row_stride", "v_hadamard"};
}

static bool holds_floats(const native_format *format) {
    return format->definition->values == 1 && format->definition->bytes == sizeof(float);
}

static array_shape cache_shape(const trial *t, const subject *s, const cache *c) {
    const int64_t length = trial_int(t, "n_kv_heads", 0) * subject_int(s, "head_dim");
    return (array_shape){c->name,
                         {NULL, NULL, c->stride},
                         {1, 1, trial_int(t, "n_rows", 0)},
                         format_row_bytes(c->format, length),
                         c->format->definition->alignment,
                         false};
}

static void generate(generator *g) {
    trial *t = g->trial;
    cache both[2];
    caches_of(g->subject, both);
    const bool inexact = holds_floats(both[0].format) && holds_floats(both[1].format);
    const int64_t size = subject_int(g->subject, "head_dim"), heads = generate_count(g, "n_heads", 32, 0),
                  kv_heads = generate_count(g, "n_kv_heads", 8, 1);
    const int64_t tokens = generate_optional_count(g, "n_tokens"),
                  rows = generate_count(g, "n_rows", tokens + 4, tokens),
                  count = tokens * (heads + 2 * kv_heads) * size;
    if (!generator_affords(g, 4 * (double)(heads + 2 * kv_heads) * (double)size * (double)rows)) return;
    float *qkv = generate_floats(g, "qkv", count, 1);
    trial_find(t, "qkv")->output = true;
    for (int64_t i = 0; !inexact && i < count; i++)
        qkv[i] = (floorf(qkv[i] * 512) + 0.5f) / 512;
    generate_rotary(g, tokens, size, inexact ? 4095 : 0);
    if (recipe_flag(&g->words, "norm") && inexact) {
        generate_floats(g, "q_weight", size, 1);
        generate_floats(g, "k_weight", size, 1);
        trial_add_float(t, "epsilon", 0.01f);
    }
    for (const cache *c = both; c < both + 2; c++) {
        if (!format_can_encode(c->format))
            recipe_reject(&g->words, "the format has no serial encoder to compare with");
        int64_t hadamard = recipe_int(&g->words, c->hadamard, 1, 1, 1024);
        while (size % hadamard || (!inexact && !(hadamard & 0x555)))
            hadamard /= 2;
        trial_add_int(t, c->hadamard, hadamard);
        const array_shape shape = cache_shape(t, g->subject, c);
        trial_argument *bytes = generate_output_array(g, &shape).argument;
        random_bytes(&g->random, bytes->bytes, bytes->size);
        generate_params(g, c->format, c->params, NULL, 1);
        int64_t *index = generate_input(g, c->index, 8 * tokens, 8);
        const int64_t first = random_below(&g->random, rows + 1);
        for (int64_t i = 0; i < tokens; i++)
            index[i] = (first + tokens - i) % rows;
        if (recipe_flag(&g->words, "wild") && tokens)
            index[0] = c == both ? rows : index[0] + (INT64_C(1) << 32);
    }
}

/* `weight` may be null. */
static measured *prepared_head(const trial *t, int64_t token, const float *x, int64_t size,
                               const float *weight, bool turns, int64_t hadamard) {
    measured *head = normalised_row(t->memory, "rms", x, size, trial_float(t, "epsilon", 0));
    for (int64_t i = 0; i < size; i++)
        head[i] = weight ? (measured){head[i].value * weight[i], head[i].size * fabsf(weight[i])}
                         : (measured){x[i], fabsf(x[i])};
    if (turns) rotary_of(t, trial_int(t, "n_tokens", 1), token, head, size);
    hadamard_of(head, size, hadamard);
    return head;
}

static void expect_cache(trial *t, const subject *s, const cache *c, int64_t token, const float *x,
                         bool keys) {
    const array_shape shape = cache_shape(t, s, c);
    const row_array rows = find_array(t, &shape);
    const int64_t size = subject_int(s, "head_dim"), row = ((const int64_t *)trial_bytes(t, c->index))[token],
                  head_bytes = format_row_bytes(c->format, size);
    uint8_t *bytes = (uint8_t *)rows.argument->expected_bytes;
    float *floats = ARENA_ARRAY(t->memory, float, size);
    for (int64_t h = 0; row < shape.counts[2] && h < trial_int(t, "n_kv_heads", 0); h++) {
        const measured *head =
            prepared_head(t, token, x + h * size, size, keys ? trial_bytes(t, "k_weight") : NULL, keys,
                          trial_int(t, c->hadamard, 1));
        expected_float *expected =
            holds_floats(c->format) ? expect_in_row(t, &rows, (tensor_index){0, 0, row}, h * head_bytes, size)
                                    : NULL;
        for (int64_t i = 0; i < size; i++) {
            floats[i] = (float)head[i].value;
            if (expected) expected[i] = expect_measured(head[i], HEADS_CONSTANT);
        }
        format_encode(c->format, find_params(t, c->format, c->params, NULL, 0), EK_NATURAL, floats, size,
                      bytes + array_offset(&rows, 0, 0, row) + h * head_bytes);
    }
}

static void expect(trial *t, const subject *s) {
    cache both[2];
    caches_of(s, both);
    for (const cache *c = both; c < both + 2; c++) {
        trial_argument *rows = trial_find(t, c->name);
        rows->expected_bytes = arena_copy(t->memory, rows->bytes, rows->size);
    }
    const int64_t size = subject_int(s, "head_dim"), heads = trial_int(t, "n_heads", 0),
                  kv_heads = trial_int(t, "n_kv_heads", 0);
    for (int64_t token = 0; token < trial_int(t, "n_tokens", 1); token++) {
        const int64_t first = token * (heads + 2 * kv_heads);
        const float *qkv = (const float *)trial_bytes(t, "qkv") + first * size;
        for (int64_t h = 0; h < heads; h++) {
            const measured *head = prepared_head(t, token, qkv + h * size, size, trial_bytes(t, "q_weight"),
                                                 true, trial_int(t, "k_hadamard", 1));
            expected_float *expected = expect_row(t, "qkv", first + h, size, size);
            for (int64_t i = 0; i < size; i++)
                expected[i] = expect_measured(head[i], HEADS_CONSTANT);
        }
        expect_cache(t, s, &both[0], token, qkv + heads * size, true);
        expect_cache(t, s, &both[1], token, qkv + (heads + kv_heads) * size, false);
    }
}

static void offer_instances(sweep *s) {
    for (int floats = 1; floats >= 0; floats--) {
        EACH_FORMAT(f, s) {
            if (f->has_encoder && 256 % f->span == 0 &&
                (f->values == 1 && f->bytes == sizeof(float)) == floats)
                sweep_offer(s, "k_format=%s v_format=%s head_dim=%u", f->name, f->name,
                            floats          ? 320
                            : f->span > 128 ? 256
                                            : 128);
        }
        sweep_close_group(s, 1);
    }
}

const operator_model attention_inputs_model = {.name = "attention_inputs",
                                               .cases = cases,
                                               .generate = generate,
                                               .expect = expect,
                                               .sweep = offer_instances,
                                               .encodes = true};
