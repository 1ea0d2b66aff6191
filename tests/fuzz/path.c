/* Fuzzes the reader of kernel paths, and the evaluation of their formulas. */
#include "tools/paths/path.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void evaluate(arena *memory, const kernel_path *path, const formula_list *formulas) {
    static const char *const names[] = {"config", "i", "layer", "n_tokens", NULL};
    static cJSON *config;
    if (!config)
        config = cJSON_Parse("{\"model_type\": \"llama\", \"hidden_size\": 64, \"num_attention_heads\": 4, "
                             "\"rope_scaling\": {\"rope_type\": \"yarn\", \"factor\": 4}}");
    formula_value values[] = {
        formula_json(config), formula_number(3), formula_number(0), {.kind = FORMULA_UNSET}};
    for (uint32_t i = 0; i < formulas->count; i++) {
        const formula_scope fresh = {
            .memory = memory, .names = names, .values = values, .definitions = &path->definitions};
        formula_scope scope = fresh;
        const int64_t number = formula_integer(&scope, formulas->items[i].source, 1, INT32_MAX);
        assert(scope.error ? number == 0 : number >= 1);
        scope = fresh;
        formula_fill(&scope, formulas->items[i].source);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    arena memory = {0};
    kernel_path path;
    if (path_parse("path.json", memcpy(arena_alloc(&memory, size + 1), bytes, size), size, &path)) {
        evaluate(&memory, &path, &path.definitions);
        const path_steps *steps = &path.lists[PATH_DECODE];
        for (uint32_t i = 0; i < steps->count; i++)
            evaluate(&memory, &path, &steps->items[i].weights);
    }
    path_release(&path);
    arena_release(&memory);
    return 0;
}
