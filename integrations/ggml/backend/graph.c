/* Looks things up in one of ggml's graphs. */
#include "integrations/ggml/backend/backend.h"

#include <stdlib.h>

static int compare_addresses(const void *a, const void *b) {
    const uintptr_t x = (uintptr_t)*(const tensor *const *)a, y = (uintptr_t)*(const tensor *const *)b;
    return (x > y) - (x < y);
}

bool graph_index_start(graph_index *index, const ggml_graph *graph) {
    const size_t count = (size_t)graph->node_count;
    *index = (graph_index){graph, (const tensor **)calloc(count + 1, sizeof(tensor *)),
                           calloc(count + 1, sizeof(elided_tensor)), 0};
    if (!index->sorted || !index->elided) return false;
    for (size_t i = 0; i < count; i++)
        index->sorted[i] = graph->nodes[i];
    qsort((void *)index->sorted, count, sizeof(tensor *), compare_addresses);
    return true;
}

void graph_index_release(graph_index *index) {
    free((void *)index->sorted);
    free(index->elided);
}

bool graph_has_node(const graph_index *index, const tensor *t) {
    return bsearch((const void *)&t, (const void *)index->sorted, (size_t)index->graph->node_count,
                   sizeof(tensor *), compare_addresses);
}

int32_t graph_use_count(const ggml_graph *graph, const tensor *t) {
    for (size_t i = 0; graph->use_counts && i < graph->slot_count; i++) {
        const size_t slot = ((uintptr_t)t / 16 + i) % graph->slot_count;
        if (!(graph->slots_used[slot / 32] >> slot % 32 & 1)) break;
        if (graph->slot_keys[slot] == t) return graph->use_counts[slot];
    }
    return -1;
}

bool node_computes(const tensor *node) {
    return (node->flags & TENSOR_IS_COMPUTED) && node->ne[0] && node->ne[1] && node->ne[2] && node->ne[3] &&
           !node_is_view(node);
}
