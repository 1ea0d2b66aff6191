/* Small models with random weights, in llama.cpp, on the back end or on its own CPU code. */
#ifndef TESTS_LLAMA_MODEL_H
#define TESTS_LLAMA_MODEL_H

#include <llama.h>

enum { VOCABULARY = 96, PROMPT = 21, CONTEXT = 256 };

/* Loads the back end for this target, and returns its number of devices. */
int back_end_load(const char *target);
/* Device i of the back end. */
ggml_backend_dev_t back_end_device(int i);

typedef struct {
    const char *architecture;
    /* "key=value" words, after those that all models have. Values with a point are floats, and those with
     * commas arrays. */
    const char *metadata;
    const char *keeps;      /* words that pick the optional tensors which it has, such as "bias" */
    enum ggml_type weights; /* of the layers' matrices */
    enum ggml_type k, v;    /* f32 stands for the default, f16 */
    bool no_flash_attention, embeds, unified;
    int sequences;
    int devices; /* how many of the back end's; 0 is llama.cpp's own CPU code */
    int layers;  /* how many go to the devices; 0 is all */
    bool experts_on_cpu;
} model_recipe;

void model_write(const model_recipe *recipe, const char *path);
struct llama_model *model_load(const model_recipe *recipe, const char *path);
/* Writes it to a temporary file, and loads that. */
struct llama_model *model_create(const model_recipe *recipe);
struct llama_context *context_create(struct llama_model *model, const model_recipe *recipe);
/* What llama.cpp has reported of the last context that this thread created. */
int context_graph_splits(void);

/* Runs `count` tokens of each of `sequences`, from `position` on, and returns llama_decode's status. The
 * tokens follow from their sequences and positions. Each sequence's last outputs, VOCABULARY of them, go to
 * `outputs`. */
int context_run(struct llama_context *context, int sequences, int position, int count, float *outputs);
/* The L2 norm of the difference, over that of `expected`. */
double relative_error(const float *got, const float *expected, int count);

#endif
