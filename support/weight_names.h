/* Which tensors of a model are matrices of weights that may be quantised, by their names. The others are
 * those that engines need as they are, or that are too small to gain from it. */
#ifndef SUPPORT_WEIGHT_NAMES_H
#define SUPPORT_WEIGHT_NAMES_H

#include <stdbool.h>
#include <string.h>

static inline bool name_has_any(const char *name, const char *const *parts) {
    while (*parts && !strstr(name, *parts))
        parts++;
    return *parts != NULL;
}

static inline bool is_gguf_weight_matrix(const char *name) {
    static const char *const kept[] = {"norm",
                                       "gate_inp",
                                       "conv",
                                       "position",
                                       "pos_embd",
                                       "token_types",
                                       "patch_embd",
                                       "time_mix_",
                                       "altup",
                                       "laurel",
                                       "per_layer_model_proj",
                                       "rel_b",
                                       "rel_pos",
                                       NULL};
    const char *ending = strrchr(name, '.');
    return ending && strcmp(ending, ".weight") == 0 && !name_has_any(name, kept);
}

/* As transformers names them. Its quantisers leave the embeddings and the output layer too. */
static inline bool is_safetensors_weight_matrix(const char *name) {
    static const char *const kept[] = {"norm", ".gate.weight", "router",  "conv", "embed",
                                       "wte.", "wpe.",         "lm_head", "bias", NULL};
    return !name_has_any(name, kept);
}

#endif
