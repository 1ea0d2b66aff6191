#include "tests/paths/tiny_model.h"

#include "dsl/ek.h"
#include "reference/random.h"
#include "tests/support/testing.h"

#define EPSILON 1e-5
#define THETA 50000.0

const tiny_model tiny_llama = {"llama", 6, 2, 64, .tied = true, .llama3_scaling = true};
const tiny_model tiny_qwen2 = {"qwen2", 1, 1, 64, .gelu = true};
const tiny_model tiny_qwen3 = {"qwen3", 2, 1, 128, .tied = false};

static bool is_family(const tiny_model *model, const char *family) {
    return !strcmp(model->family, family);
}

static const char *layer_name(int layer, const char *name) {
    return arena_printf(test_memory(), "model.layers.%d.%s", layer, name);
}

/* ---- Writing */

/* A vector where `rows` is 0. */
static void add_tensor(tiny_model *model, const char *name, const char *ending, int rows, int length,
                       double mean) {
    tensor t = {arena_printf(test_memory(), "%s.%s", name, ending),
                tensor_type_named("BF16"),
                rows ? 2 : 1,
                {(uint64_t)(rows ? rows : length), (uint64_t)length},
                NULL};
    random_source random = random_start(1, t.name);
    uint16_t *bits = ARENA_ARRAY(test_memory(), uint16_t, tensor_count(&t));
    for (uint64_t i = 0; i < tensor_count(&t); i++) {
        const float value = (float)(mean + random_normal(&random) * (rows ? 1.5 / sqrt(length) : 0.2));
        bits[i] = ek_f32_to_bf16(value).bits;
    }
    t.bytes = (const uint8_t *)bits;
    LIST_PUSH(test_memory(), model->tensors, t);
}

static void add_layer(tiny_model *model, int layer) {
    const int q_width = model->n_heads * model->head_dim, kv_width = model->n_kv_heads * model->head_dim;
    const struct {
        const char *name;
        int rows, length;
    } matrices[] = {
        {"self_attn.q_proj", q_width, TINY_WIDTH},     {"self_attn.k_proj", kv_width, TINY_WIDTH},
        {"self_attn.v_proj", kv_width, TINY_WIDTH},    {"self_attn.o_proj", TINY_WIDTH, q_width},
        {"mlp.gate_proj", TINY_MLP_WIDTH, TINY_WIDTH}, {"mlp.up_proj", TINY_MLP_WIDTH, TINY_WIDTH},
        {"mlp.down_proj", TINY_WIDTH, TINY_MLP_WIDTH}};
    for (size_t i = 0; i < COUNT_OF(matrices); i++) {
        const char *name = layer_name(layer, matrices[i].name);
        add_tensor(model, name, "weight", matrices[i].rows, matrices[i].length, 0);
        if (i < 3 && is_family(model, "qwen2")) add_tensor(model, name, "bias", 0, matrices[i].rows, 0);
    }
    add_tensor(model, layer_name(layer, "input_layernorm"), "weight", 0, TINY_WIDTH, 1);
    add_tensor(model, layer_name(layer, "post_attention_layernorm"), "weight", 0, TINY_WIDTH, 1);
    if (!is_family(model, "qwen3")) return;
    add_tensor(model, layer_name(layer, "self_attn.q_norm"), "weight", 0, model->head_dim, 1);
    add_tensor(model, layer_name(layer, "self_attn.k_norm"), "weight", 0, model->head_dim, 1);
}

const char *tiny_save(const tiny_model *model, const char *overrides) {
    const char *directory = test_directory();
    const char *scaling = "{\"rope_type\": \"llama3\", \"factor\": 8, \"low_freq_factor\": 1, "
                          "\"high_freq_factor\": 4, \"original_max_position_embeddings\": 64}";
    test_write(directory, "config.json",
               arena_printf(test_memory(),
                            "{%s%s\"model_type\": \"%s\", \"num_hidden_layers\": %d, \"hidden_size\": %d, "
                            "\"intermediate_size\": %d, \"vocab_size\": %d, \"num_attention_heads\": %d, "
                            "\"num_key_value_heads\": %d, \"head_dim\": %d, \"rms_norm_eps\": %g, "
                            "\"rope_theta\": %g, \"rope_scaling\": %s, \"hidden_act\": \"%s\", "
                            "\"tie_word_embeddings\": %s}",
                            overrides, *overrides ? ", " : "", model->family, TINY_LAYERS, TINY_WIDTH,
                            TINY_MLP_WIDTH, TINY_VOCABULARY, model->n_heads, model->n_kv_heads,
                            model->head_dim, EPSILON, THETA, model->llama3_scaling ? scaling : "null",
                            model->gelu ? "gelu" : "silu", model->tied ? "true" : "false"));
    assert_true(safetensors_write(test_memory(), path_join(test_memory(), directory, "model.safetensors"),
                                  model->tensors.items, model->tensors.count));
    return directory;
}

tiny_model tiny_write(tiny_model model) {
    add_tensor(&model, "model.embed_tokens", "weight", TINY_VOCABULARY, TINY_WIDTH, 0);
    if (!model.tied) add_tensor(&model, "lm_head", "weight", TINY_VOCABULARY, TINY_WIDTH, 0);
    add_tensor(&model, "model.norm", "weight", 0, TINY_WIDTH, 1);
    for (int layer = 0; layer < TINY_LAYERS; layer++)
        add_layer(&model, layer);
    model.directory = tiny_save(&model, "");
    return model;
}

/* ---- Computing. Arrays have a row for each of `count` positions. */

static const tensor *find(const tiny_model *model, const char *name, const char *ending) {
    const tensor_set set = {.tensors = {model->tensors.items, model->tensors.count, 0}};
    return tensors_find(&set, arena_printf(test_memory(), "%s.%s", name, ending));
}

static double *doubles(int count) {
    return ARENA_ARRAY(test_memory(), double, count);
}

static double *project(const tiny_model *model, const char *name, const double *x, int count) {
    const tensor *matrix = find(model, name, "weight"), *bias = find(model, name, "bias");
    const int rows = (int)matrix->shape[0], length = (int)matrix->shape[1];
    double *y = doubles(count * rows);
    for (int i = 0; i < rows * length; i++) {
        const double weight = tensor_value(matrix, (uint64_t)i);
        for (int p = 0; p < count; p++)
            y[p * rows + i / length] += weight * x[p * length + i % length];
    }
    for (int i = 0; bias && i < count * rows; i++)
        y[i] += tensor_value(bias, (uint64_t)(i % rows));
    return y;
}

static double *normalise(const tiny_model *model, const char *name, const double *x, int count) {
    const tensor *weight = find(model, name, "weight");
    const int length = (int)weight->shape[0];
    double *y = doubles(count * length);
    for (int first = 0; first < count * length; first += length) {
        double squares = 0;
        for (int i = 0; i < length; i++)
            squares += x[first + i] * x[first + i];
        for (int i = 0; i < length; i++)
            y[first + i] =
                x[first + i] / sqrt(squares / length + EPSILON) * tensor_value(weight, (uint64_t)i);
    }
    return y;
}

/* Llama 3 slows the waves that are longer than its first context, and blends those down to a quarter of it.
 */
static double frequency_of(const tiny_model *model, int pair) {
    const double frequency = 1 / pow(THETA, 2.0 * pair / model->head_dim), wavelength = 2 * M_PI / frequency;
    if (!model->llama3_scaling || wavelength < 16) return frequency;
    const double blend = wavelength > 64 ? 0 : (64 / wavelength - 1) / 3;
    return (1 - blend) * frequency / 8 + blend * frequency;
}

static double *turned_heads(const tiny_model *model, int layer, char side, int heads, const double *x,
                            int count) {
    const char *name = layer_name(layer, arena_printf(test_memory(), "self_attn.%c_", side));
    double *y = project(model, arena_printf(test_memory(), "%sproj", name), x, count);
    if (is_family(model, "qwen3"))
        y = normalise(model, arena_printf(test_memory(), "%snorm", name), y, count * heads);
    const int half = model->head_dim / 2;
    for (int row = 0; row < count * heads; row++) {
        const int position = row / heads;
        for (int pair = 0; pair < half; pair++) {
            double *a = &y[row * model->head_dim + pair];
            const double angle = position * frequency_of(model, pair), first = a[0];
            a[0] = first * cos(angle) - a[half] * sin(angle);
            a[half] = a[half] * cos(angle) + first * sin(angle);
        }
    }
    return y;
}

static double *attend(const tiny_model *model, const double *q, const double *k, const double *v, int count) {
    const int size = model->head_dim;
    double *out = doubles(count * model->n_heads * size);
    for (int row = 0; row < count * model->n_heads; row++) {
        const int kv_head = row % model->n_heads / (model->n_heads / model->n_kv_heads);
        double total = 0;
        for (int token = 0; token <= row / model->n_heads; token++) {
            const int at = (token * model->n_kv_heads + kv_head) * size;
            double score = 0;
            for (int i = 0; i < size; i++)
                score += q[row * size + i] * k[at + i] / sqrt(size);
            total += exp(score);
            for (int i = 0; i < size; i++)
                out[row * size + i] += exp(score) * v[at + i];
        }
        for (int i = 0; i < size; i++)
            out[row * size + i] /= total;
    }
    return out;
}

static void add_to(double *hidden, const double *update, int count) {
    for (int i = 0; i < count * TINY_WIDTH; i++)
        hidden[i] += update[i];
}

static void apply_layer(const tiny_model *model, int layer, double *hidden, int count, tiny_attention *a) {
    const double *x = normalise(model, layer_name(layer, "input_layernorm"), hidden, count);
    a->q = turned_heads(model, layer, 'q', model->n_heads, x, count);
    a->k = turned_heads(model, layer, 'k', model->n_kv_heads, x, count);
    a->v = project(model, layer_name(layer, "self_attn.v_proj"), x, count);
    x = attend(model, a->q, a->cached_k ? a->cached_k : a->k, a->cached_v ? a->cached_v : a->v, count);
    add_to(hidden, project(model, layer_name(layer, "self_attn.o_proj"), x, count), count);

    x = normalise(model, layer_name(layer, "post_attention_layernorm"), hidden, count);
    const double *gate = project(model, layer_name(layer, "mlp.gate_proj"), x, count);
    double *up = project(model, layer_name(layer, "mlp.up_proj"), x, count);
    for (int i = 0; i < count * TINY_MLP_WIDTH; i++)
        up[i] *= gate[i] * (model->gelu ? (1 + erf(gate[i] / sqrt(2))) / 2 : 1 / (1 + exp(-gate[i])));
    add_to(hidden, project(model, layer_name(layer, "mlp.down_proj"), up, count), count);
}

double *tiny_logits(const tiny_model *model, const int *tokens, int count, tiny_attention *last) {
    const tensor *embedding = find(model, "model.embed_tokens", "weight");
    double *hidden = doubles(count * TINY_WIDTH);
    for (int i = 0; i < count * TINY_WIDTH; i++)
        hidden[i] = tensor_value(embedding, (uint64_t)tokens[i / TINY_WIDTH] * TINY_WIDTH + i % TINY_WIDTH);
    for (int layer = 0; layer < TINY_LAYERS; layer++)
        apply_layer(model, layer, hidden, count,
                    last && layer == TINY_LAYERS - 1 ? last : &(tiny_attention){0});
    return project(model, model->tied ? "model.embed_tokens" : "lm_head",
                   normalise(model, "model.norm", hidden, count), count);
}
