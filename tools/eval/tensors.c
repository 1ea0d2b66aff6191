/* The user's queries, keys and values. */
#include "support/files.h"
#include "support/suggest.h"
#include "support/tensor.h"
#include "tools/eval/eval.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_POSITIONS = 64, MOST_ELEMENTS = 1 << 28, MOST_NAMES_LISTED = 8 };

typedef struct {
    workspace *work;
    const eval_options *options;
} reading;

/* One of the three. Without a path it is absent. */
typedef struct {
    const char *role, *usual_name;
    const char *path, *name;
    bool optional,
        takes_any; /* if no tensor has the usual name: whether none will do, or a file's only one */
} source;

static source source_of(const reading *r, const char *role, const char *usual_name, const char *typed) {
    const bool is_keys = *usual_name == 'k';
    if (!typed)
        return (source){role, usual_name, r->options->tensors, .optional = !is_keys, .takes_any = is_keys};
    char *path = arena_string(r->work->memory, typed),
         *colon = file_exists(typed) ? NULL : strrchr(path, ':');
    if (colon) *colon = '\0';
    return (source){role, usual_name, path, colon ? colon + 1 : NULL, .takes_any = true};
}

/* Null, and a report unless the source may be absent. */
static const tensor *find_tensor(const reading *r, const source *from, const tensor_set *set) {
    const char *name = from->name ? from->name : from->usual_name;
    const tensor *found = tensors_find(set, name);
    if (!found && !from->name && from->takes_any && set->tensors.count == 1) found = set->tensors.items;
    if (found || from->optional) return found;
    string_list names = {0};
    for (uint32_t i = 0; i < set->tensors.count; i++)
        if (*set->tensors.items[i].name) LIST_PUSH(r->work->memory, names, set->tensors.items[i].name);
    if (names.count > MOST_NAMES_LISTED && !suggest_nearest(name, &names)) names.count = 0;
    workspace_fail(r->work, "%s has no tensor '%s'%s", from->path, name,
                   suggest_ending(r->work->memory, name, &names));
    if (!from->name) workspace_note(r->work, "--%s FILE:NAME takes a tensor of any name", from->role);
    return NULL;
}

static const char *tensor_fault(arena *memory, const tensor *t) {
    if (t->type->kind != TENSOR_FLOAT && t->type->kind != TENSOR_BRAIN_FLOAT)
        return arena_printf(memory, "are of type %s; they must be F16, BF16, F32 or F64", t->type->name);
    if (t->rank < 2 || t->rank > 4 || (t->rank == 4 && t->shape[0] != 1) || !tensor_count(t))
        return arena_printf(
            memory,
            "have the shape %s; it must be [tokens, size], [tokens, heads, size] or [1, heads, tokens, size]",
            tensor_shape_text(memory, t->shape, t->rank));
    if (tensor_count(t) > MOST_ELEMENTS)
        return arena_printf(memory, "have more than %d numbers", MOST_ELEMENTS);
    return NULL;
}

static const char *convert(const reading *r, const tensor *t, head_array *a) {
    arena *memory = r->work->memory;
    const char *fault = tensor_fault(memory, t), *layout = r->options->layout;
    if (fault) return fault;
    const bool head_major = t->rank > 2 && (layout ? !strcmp(layout, "head-major") : t->rank == 4);
    const int64_t length = (int64_t)t->shape[t->rank - 1],
                  middle = t->rank > 2 ? (int64_t)t->shape[t->rank - 2] : 1,
                  outer = (int64_t)tensor_count(t) / length / middle;
    *a = (head_array){head_major ? middle : outer, head_major ? outer : middle, length,
                      ARENA_ARRAY(memory, float, tensor_count(t))};
    bool any = false;
    for (int64_t i = 0; i < head_array_count(a); i++) {
        const int64_t slow = i / length / middle, fast = i / length % middle;
        const int64_t row = head_major ? fast : slow, head = head_major ? slow : fast;
        const float value = (float)tensor_value(t, (uint64_t)i);
        if (!isfinite(value))
            return arena_printf(memory,
                                "are not finite at token %" PRId64 ", head %" PRId64 ", channel %" PRId64,
                                row, head, i % length);
        head_array_at(a, row, head)[i % length] = value;
        any |= value != 0;
    }
    return any ? NULL : "are all zero, so an error relative to them means nothing";
}

static bool read_array(const reading *r, source from, head_array *a) {
    if (!from.path) return true;
    tensor_set set = {.memory = r->work->memory};
    const char *problem = tensors_open(&set, from.path);
    if (problem) workspace_fail(r->work, "%s", problem);
    const tensor *t = problem ? NULL : find_tensor(r, &from, &set);
    const char *fault = t ? convert(r, t, a) : NULL;
    if (fault) workspace_fail(r->work, "%s: the %s %s", from.path, from.role, fault);
    tensors_close(&set);
    return r->work->status == STATUS_OK;
}

static const char *shape_text(arena *memory, const head_array *a) {
    return arena_printf(memory, "%" PRId64 " tokens x %" PRId64 " heads x %" PRId64, a->rows, a->heads,
                        a->length);
}

static bool check_shapes(const reading *r, const eval_data *data, bool causal) {
    const head_array *q = &data->q, *k = &data->k, *v = &data->v;
    const bool values_differ = v->rows != k->rows || v->heads != k->heads;
    const char *need = values_differ            ? "the same tokens and heads"
                       : q->length != k->length ? "the same head size"
                       : q->heads % k->heads ? "a whole number of query heads for each KV head (see --layout)"
                       : causal && q->rows > k->rows ? "a key for each query, or --mask none"
                                                     : NULL;
    if (need)
        workspace_fail(r->work, "the keys are %s, and the %s are %s; they need %s",
                       shape_text(r->work->memory, k), values_differ ? "values" : "queries",
                       shape_text(r->work->memory, values_differ ? v : q), need);
    return !need;
}

/* Evenly spaced ones, the last among them. The queries stand at the ends of the tokens. */
static void sample_queries(const reading *r, eval_data *data, bool causal) {
    head_array *q = &data->q;
    const int64_t most = r->options->positions ? r->options->positions : MOST_POSITIONS, all = q->rows;
    if (q->rows > most) q->rows = most;
    data->visible = ARENA_ARRAY(r->work->memory, int64_t, q->rows);
    for (int64_t row = 0; row < q->rows; row++) {
        const int64_t position = (row + 1) * all / q->rows - 1;
        memmove(head_array_at(q, row, 0), head_array_at(q, position, 0),
                (size_t)(q->heads * q->length) * sizeof(float));
        data->visible[row] = causal ? data->k.rows - (all - 1 - position) : data->k.rows;
    }
}

bool eval_read(workspace *work, const eval_options *options, eval_data_list *sets) {
    const reading r = {work, options};
    const source keys = source_of(&r, "keys", "k", options->keys);
    eval_data data = {.name = path_name(keys.path)};
    if (!read_array(&r, keys, &data.k) ||
        !read_array(&r, source_of(&r, "values", "v", options->values), &data.v) ||
        !read_array(&r, source_of(&r, "queries", "q", options->queries), &data.q))
        return false;
    const bool invented = !data.q.values,
               causal = !invented && !(options->mask && !strcmp(options->mask, "none"));
    if (!data.v.values) {
        workspace_note(work, "there are no values, so the keys stand in for them");
        data.v = data.k;
    }
    if (invented) {
        workspace_note(work, "there are no queries, so they are drawn from a normal distribution");
        eval_invent_queries(work->memory, options, data.k.heads, &data);
    }
    if (!check_shapes(&r, &data, causal)) return false;
    if (!invented) sample_queries(&r, &data, causal);
    LIST_PUSH(work->memory, *sets, data);
    return true;
}
