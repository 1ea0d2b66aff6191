#include "tests/ggml/world.h"

#include <math.h>
#include <stdlib.h>

world world_create(world_kind kind) {
    const world w = {ggml_init((struct ggml_init_params){.mem_size = 8 << 20}), random_start(1, "ggml"),
                     kind};
    assert_non_null(w.context);
    return w;
}

tensor *world_values(world *w, enum ggml_type type, int64_t n0, int64_t n1, int64_t n2, int64_t n3) {
    tensor *floats = ggml_new_tensor_4d(w->context, GGML_TYPE_F32, n0, n1, n2, n3);
    const int64_t count = ggml_nelements(floats);
    random_normals(&w->random, floats->data, (size_t)count, 1);
    if (type == GGML_TYPE_F32) return floats;
    tensor *encoded = ggml_new_tensor(w->context, type, GGML_MAX_DIMS, floats->ne);
    ggml_get_type_traits(type)->from_float_ref(floats->data, encoded->data, count);
    ggml_get_type_traits(type)->to_float(encoded->data, floats->data, count);
    return w->kind == FOR_GGML_WIDENED ? floats : encoded;
}

tensor *world_indices(world *w, enum ggml_type type, int64_t below, int64_t n0, int64_t n1, int64_t n2) {
    tensor *indices = ggml_new_tensor_3d(w->context, type, n0, n1, n2);
    for (int64_t list = 0; list < n1 * n2; list++) {
        const int64_t first = random_below(&w->random, below);
        for (int64_t i = 0; i < n0; i++) {
            const int64_t index = (first + (n0 - i) * (below / n0)) % below;
            if (type == GGML_TYPE_I64)
                ((int64_t *)indices->data)[list * n0 + i] = index;
            else
                ((int32_t *)indices->data)[list * n0 + i] = (int32_t)index;
        }
    }
    return indices;
}

void world_compute(world *w, tensor *node) {
    struct ggml_cgraph *graph = ggml_new_graph(w->context);
    ggml_build_forward_expand(graph, node);
    assert_int_equal(ggml_graph_compute_with_ctx(w->context, graph, 1), GGML_STATUS_SUCCESS);
}

void world_move(world *w, uintptr_t from, uintptr_t to) {
    for (tensor *t = ggml_get_first_tensor(w->context); t; t = ggml_get_next_tensor(w->context, t))
        if (t->data)
            t->data = (void *)((uintptr_t)t->data - from + to); /* NOLINT(performance-no-int-to-ptr) */
}

double relative_error(const tensor *found, const tensor *expected) {
    assert_true(ggml_are_same_shape(found, expected));
    double error = 0, largest = 0;
    for (int i = 0; i < ggml_nelements(expected); i++) {
        const double a = ggml_get_f32_1d(found, i), b = ggml_get_f32_1d(expected, i);
        if (!isfinite(a) || !isfinite(b)) return INFINITY;
        error = fmax(error, fabs(a - b));
        largest = fmax(largest, fabs(b));
    }
    assert_true(largest > 0);
    return error / largest;
}

ekrt_bundle *open_test_bundle(const char *target, bool with_binaries) {
    /* A machine with a GPU need not have the compiler. */
    const char *parent = getenv("EKGEN_TEST_BUNDLES");
    if (!parent) {
        parent = test_directory();
        test_expect(0, "ekgen emit --target %s %s --config \"$ROOT/tests/ggml/ekgen.json\" -o '%s'", target,
                    with_binaries ? "" : "--no-binaries", parent);
    }
    ekrt_bundle *bundle = NULL;
    if (ekrt_bundle_open(path_join(test_memory(), parent, target), &bundle) != EKRT_OK)
        fail_msg("%s", ekrt_error());
    return bundle;
}
