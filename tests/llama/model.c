#include "tests/llama/model.h"

#include "reference/random.h"
#include "tests/support/testing.h"

#include <gguf.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MODEL_BYTES = 64 << 20 };

static const char common_metadata[] =
    "vocab_size=96 context_length=256 embedding_length=256 block_count=2 feed_forward_length=256 "
    "attention.head_count=4 attention.head_count_kv=2 attention.layer_norm_rms_epsilon=0.00001 "
    "attention.layer_norm_epsilon=0.00001";

/* The back end's pipelines last as long as the process. Lavapipe points just past the end of a block of each,
 * which looks like a leak. */
const char *__lsan_default_suppressions(void) {
    return "leak:libvulkan_lvp";
}

static ggml_backend_reg_t registry;
static _Thread_local int graph_splits;

static void take_log(enum ggml_log_level level, const char *line, void *context) {
    (void)context;
    const char *splits = strstr(line, "graph splits = ");
    if (splits) graph_splits = (int)strtol(strchr(splits, '=') + 1, NULL, 10);
    if (level == GGML_LOG_LEVEL_ERROR || getenv("GGML_SCHED_DEBUG")) fputs(line, stderr);
}

int back_end_load(const char *target) {
    setenv("EKGEN_TARGET", target, 1);
    llama_log_set(take_log, NULL);
    registry = ggml_backend_load(BACK_END);
    return registry ? (int)ggml_backend_reg_dev_count(registry) : 0;
}

ggml_backend_dev_t back_end_device(int i) {
    return ggml_backend_reg_dev_get(registry, (size_t)i);
}

static void add_metadata(struct gguf_context *file, const char *architecture, const char *words) {
    char copy[2048], key[128], *rest = NULL;
    snprintf(copy, sizeof copy, "%s %s", common_metadata, words ? words : "");
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        char *value = strchr(word, '=');
        snprintf(key, sizeof key, "%s.%.*s", architecture, (int)(value++ - word), word);
        int32_t items[8];
        size_t count = 0;
        for (char *next = value; count == 0 || *next++ == ',';)
            items[count++] = (int32_t)strtol(next, &next, 10);
        if (strchr(value, '.'))
            gguf_set_val_f32(file, key, strtof(value, NULL));
        else if (count > 1)
            gguf_set_arr_data(file, key, GGUF_TYPE_INT32, items, count);
        else if (!strcmp(value, "true") || !strcmp(value, "false"))
            gguf_set_val_bool(file, key, *value == 't');
        else if (*value > '9')
            gguf_set_val_str(file, key, value);
        else
            gguf_set_val_u32(file, key, (uint32_t)items[0]);
    }
}

typedef struct {
    const model_recipe *recipe;
    struct gguf_context *file;
    struct ggml_context *tensors;
} model_writer;

/* llama.cpp offers every tensor that the architecture may have. Real models have few of the optional ones. */
static bool is_left_out(const model_writer *w, const char *name) {
    static const char *const optional[] = {"scale",      "bias", "attn_qkv", "gate_up", "rope_factors",
                                           "rope_freqs", "cls",  "dense_",   "q_norm",  "k_norm"};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        if (strstr(name, optional[i]) && !(w->recipe->keeps && strstr(w->recipe->keeps, optional[i])))
            return true;
    return gguf_find_tensor(w->file, name) >= 0;
}

/* Matrices keep their inputs' size, biases are small, the recurrence decays, and every other vector is
 * near 1. */
static void add_tensor(struct ggml_tensor *offered, void *context) {
    const model_writer *w = context;
    const char *name = offered->name;
    if (is_left_out(w, name)) return;
    const bool is_bias = strstr(name, "bias"), is_matrix = !is_bias && ggml_n_dims(offered) > 1;
    const bool is_quantised =
        is_matrix && strstr(name, "blk.") && offered->ne[0] % ggml_blck_size(w->recipe->weights) == 0;
    struct ggml_tensor *t = ggml_new_tensor(w->tensors, is_quantised ? w->recipe->weights : GGML_TYPE_F32,
                                            GGML_MAX_DIMS, offered->ne);
    const size_t count = (size_t)ggml_nelements(t);
    float *values = calloc(count, sizeof *values);
    random_source random = random_start(1, name);
    random_normals(&random, values, count, is_matrix ? 1 / sqrt((double)t->ne[0]) : 0.1);
    for (size_t i = 0; i < count && !is_matrix && !is_bias; i++)
        values[i] += strstr(name, "ssm_a") ? -1.0f : 1.0f;
    ggml_quantize_chunk(t->type, values, t->data, 0, ggml_nrows(t), t->ne[0], NULL);
    free(values);
    gguf_add_tensor(w->file, ggml_set_name(t, name));
}

static struct gguf_context *metadata_of(const model_recipe *recipe) {
    struct gguf_context *file = gguf_init_empty();
    gguf_set_val_str(file, "general.architecture", recipe->architecture);
    gguf_set_val_str(file, "tokenizer.ggml.model", "no_vocab");
    gguf_set_val_u32(file, "tokenizer.ggml.token_type_count", 2);
    add_metadata(file, recipe->architecture, recipe->metadata);
    return file;
}

void model_write(const model_recipe *recipe, const char *path) {
    llama_log_set(take_log, NULL);
    struct gguf_context *metadata = metadata_of(recipe);
    model_writer w = {recipe, metadata_of(recipe),
                      ggml_init((struct ggml_init_params){.mem_size = MODEL_BYTES})};
    struct llama_model_params params = llama_model_default_params();
    params.devices = (ggml_backend_dev_t[]){NULL};
    llama_model_free(llama_model_init_from_user(metadata, add_tensor, &w, params));
    gguf_write_to_file(w.file, path, false);
    ggml_free(w.tensors);
    gguf_free(w.file);
    gguf_free(metadata);
}

struct llama_model *model_load(const model_recipe *recipe, const char *path) {
    ggml_backend_dev_t devices[3] = {0};
    for (int i = 0; i < recipe->devices; i++)
        devices[i] = back_end_device(i);
    static struct llama_model_tensor_buft_override on_cpu[2] = {{.pattern = "_exps"}};
    on_cpu[0].buft = ggml_backend_cpu_buffer_type();
    struct llama_model_params params = llama_model_default_params();
    params.devices = devices;
    params.n_gpu_layers = recipe->layers ? recipe->layers : 99;
    params.tensor_buft_overrides = recipe->experts_on_cpu ? on_cpu : NULL;
    return llama_model_load_from_file(path, params);
}

struct llama_model *model_create(const model_recipe *recipe) {
    const char *path = path_join(test_memory(), test_directory(), "model.gguf");
    model_write(recipe, path);
    return model_load(recipe, path);
}

struct llama_context *context_create(struct llama_model *model, const model_recipe *recipe) {
    struct llama_context_params params = llama_context_default_params();
    params.n_seq_max = recipe->sequences ? (uint32_t)recipe->sequences : 1;
    params.n_ctx = 2 * CONTEXT * params.n_seq_max;
    params.n_batch = params.n_ubatch = CONTEXT;
    params.n_threads = params.n_threads_batch = 1;
    params.type_k = recipe->k ? recipe->k : GGML_TYPE_F16;
    params.type_v = recipe->v ? recipe->v : GGML_TYPE_F16;
    params.flash_attn_type =
        recipe->no_flash_attention ? LLAMA_FLASH_ATTN_TYPE_DISABLED : LLAMA_FLASH_ATTN_TYPE_ENABLED;
    params.embeddings = recipe->embeds;
    params.pooling_type = recipe->embeds ? LLAMA_POOLING_TYPE_MEAN : LLAMA_POOLING_TYPE_NONE;
    params.kv_unified = recipe->unified;
    return model ? llama_init_from_model(model, params) : NULL;
}

int context_graph_splits(void) {
    return graph_splits;
}

int context_run(struct llama_context *context, int sequences, int position, int count, float *outputs) {
    const bool embeds = llama_pooling_type(context) == LLAMA_POOLING_TYPE_MEAN;
    struct llama_batch batch = llama_batch_init(sequences * count, 0, 1);
    for (int i = 0; i < sequences * count; i++) {
        batch.seq_id[i][0] = i / count;
        batch.n_seq_id[i] = 1;
        batch.pos[i] = position + i % count;
        batch.token[i] =
            (batch.pos[i] * batch.pos[i] * 7 + batch.pos[i] + 31 * batch.seq_id[i][0]) % VOCABULARY;
        batch.logits[i] = (int8_t)(embeds || i % count == count - 1);
    }
    batch.n_tokens = sequences * count;
    const int status = llama_decode(context, batch);
    for (int i = 0; status == 0 && i < sequences; i++)
        memcpy(outputs + (size_t)i * VOCABULARY,
               embeds ? llama_get_embeddings_seq(context, i)
                      : llama_get_logits_ith(context, (i + 1) * count - 1),
               VOCABULARY * sizeof *outputs);
    llama_batch_free(batch);
    return status;
}

double relative_error(const float *got, const float *expected, int count) {
    double differences = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        differences += ((double)got[i] - expected[i]) * ((double)got[i] - expected[i]);
        squares += (double)expected[i] * expected[i];
    }
    return sqrt(differences / squares);
}
