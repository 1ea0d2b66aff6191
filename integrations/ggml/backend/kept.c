/* Keeps each graph's list of calls. A list is reused only for a graph in which everything that lowering read
 * is the same: each node and each source, byte for byte, and the number of users of each tensor that fusion
 * did away with. */
#include "integrations/ggml/backend/backend.h"

#include <stdlib.h>
#include <string.h>

/* The latest lists are kept, up to this many nodes in all. A model that is split with the CPU has many small
 * ones. */
enum { KEPT_NODES = 20000, NODES_PER_LIST = 16 };
/* A server's prompts give an endless series of graphs that run once. An engine builds each where the last one
 * was, so only this many such lists are kept for one address. */
enum { KEPT_UNREPLAYED = 4 };

typedef struct {
    const tensor *address;
    tensor contents;
} tensor_copy;

struct kept_list {
    kept_list *next;
    ekrt_call *call;
    uint64_t runs;
    elided_tensor *elided;
    size_t node_count, copy_count, elided_count;
    tensor_copy copies[]; /* the nodes, and then their sources from outside the graph */
};

/* An address is followed only once the nodes that hold it have matched, and so is a live tensor's. */
static bool matches(const kept_list *list, const ggml_graph *graph) {
    if (list->node_count != (size_t)graph->node_count) return false;
    for (size_t i = 0; i < list->copy_count; i++) {
        const tensor_copy *copy = &list->copies[i];
        if (i < list->node_count && graph->nodes[i] != copy->address) return false;
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the copy has the padding too */
        if (memcmp(copy->address, &copy->contents, sizeof(tensor)) != 0) return false;
    }
    for (size_t i = 0; i < list->elided_count; i++)
        if (graph_use_count(graph, list->elided[i].tensor) != list->elided[i].uses) return false;
    return true;
}

ekrt_call *kept_find(backend_device *d, const ggml_graph *graph, uint64_t *runs) {
    for (kept_list **link = &d->lists; *link; link = &(*link)->next) {
        kept_list *list = *link;
        if (!matches(list, graph)) continue;
        *link = list->next;
        list->next = d->lists;
        d->lists = list;
        *runs = list->runs++;
        return list->call;
    }
    return NULL;
}

static void drop(backend_device *d, kept_list **link) {
    kept_list *list = *link;
    if (d->busy) device_wait(d);
    *link = list->next;
    ekrt_call_destroy(list->call);
    free(list->elided);
    free(list);
}

void kept_clear(backend_device *d) {
    if (d->lists) device_wait(d);
    while (d->lists)
        drop(d, &d->lists);
}

static const tensor *first_node(const kept_list *list) {
    return list->node_count ? list->copies[0].address : NULL;
}

/* Drops the oldest lists that exceed a limit, now that the first has been added. */
static void trim(backend_device *d) {
    size_t nodes = 0, unreplayed = 1;
    for (kept_list **link = &d->lists->next; *link;) {
        kept_list *list = *link;
        const bool rival = list->runs == 1 && first_node(list) == first_node(d->lists);
        if (nodes >= KEPT_NODES || (rival && ++unreplayed > KEPT_UNREPLAYED)) {
            drop(d, link);
            continue;
        }
        nodes += list->node_count + NODES_PER_LIST;
        link = &list->next;
    }
}

static void add_copy(kept_list *list, size_t *count, const tensor *t) {
    if (list) {
        list->copies[*count].address = t;
        memcpy(&list->copies[*count].contents, t, sizeof *t);
    }
    ++*count;
}

/* Returns the number of copies. With no list it only counts them. */
static size_t copy_graph(kept_list *list, const graph_index *index) {
    const ggml_graph *graph = index->graph;
    size_t count = 0;
    for (int i = 0; i < graph->node_count; i++)
        add_copy(list, &count, graph->nodes[i]);
    for (int i = 0; i < graph->node_count; i++)
        for (tensor *const *source = graph->nodes[i]->src; source < graph->nodes[i]->src + TENSOR_SOURCES;
             source++)
            if (*source && !graph_has_node(index, *source)) add_copy(list, &count, *source);
    return count;
}

bool kept_add(backend_device *d, const graph_index *index, ekrt_call *call) {
    const size_t count = copy_graph(NULL, index);
    kept_list *list = malloc(sizeof *list + count * sizeof(tensor_copy));
    elided_tensor *elided = list ? malloc((index->elided_count + 1) * sizeof *elided) : NULL;
    if (!elided) {
        free(list);
        return false;
    }
    memcpy(elided, index->elided, index->elided_count * sizeof *elided);
    *list =
        (kept_list){d->lists, call, 1, elided, (size_t)index->graph->node_count, count, index->elided_count};
    copy_graph(list, index);
    d->lists = list;
    trim(d);
    return true;
}
