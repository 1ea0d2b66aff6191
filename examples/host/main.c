/* A host of libekrt: quantises rows into a cache on the device, and scores a query against them.
 *
 *     ekgen emit --target vulkan -o kernels --config examples/host/ekgen.json
 *     score_host kernels/vulkan
 */
#include <ekrt.h>

#include <stdio.h>
#include <stdlib.h>

enum { HEAD_DIM = 128, TOKENS = 1000, WANTED_TOKEN = 617 };

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static void check(ekrt_status status) {
    if (status == EKRT_OK) return;
    fprintf(stderr, "error: %s\n", ekrt_error());
    exit(1);
}

static ekrt_request request_for(const char *instance, const ekrt_argument *arguments, size_t count) {
    return (ekrt_request){
        .size = sizeof(ekrt_request), .instance = instance, .arguments = arguments, .argument_count = count};
}

static ekrt_buffer *upload(ekrt_device *device, const void *contents, size_t bytes) {
    ekrt_buffer *buffer = NULL;
    check(ekrt_buffer_create(device, bytes, &buffer));
    check(ekrt_buffer_write(buffer, 0, contents, bytes));
    return buffer;
}

/* An engine would prepare a call once, and launch it many times. */
static void run(ekrt_device *device, const ekrt_bundle *bundle, const ekrt_request *request) {
    ekrt_choice choice = {.size = sizeof choice};
    ekrt_call *call = NULL;
    check(ekrt_prepare(device, bundle, request, &choice, &call));
    check(ekrt_launch(call, NULL));
    check(ekrt_device_wait(device));
    ekrt_call_destroy(call);
    printf("ran %s, variant %s\n", request->instance, choice.variant);
}

static ekrt_buffer *quantise(ekrt_device *device, const ekrt_bundle *bundle, const float *keys) {
    ekrt_buffer *values = upload(device, keys, sizeof(float[TOKENS][HEAD_DIM]));
    ekrt_argument arguments[] = {ekrt_view("rows", NULL, 0), ekrt_view("values", values, 0),
                                 ekrt_int("row_length", HEAD_DIM), ekrt_int("n_rows", TOKENS),
                                 ekrt_int("n_indices", TOKENS)};
    const ekrt_request request = request_for("set_rows_tbq4_0", arguments, COUNT(arguments));

    /* The plan says how large the cache must be, so the host need not know the format. */
    uint64_t extents[COUNT(arguments)];
    check(ekrt_query(device, bundle, &request, NULL, extents));
    check(ekrt_buffer_create(device, extents[0], &arguments[0].buffer));

    run(device, bundle, &request);
    ekrt_buffer_destroy(values);
    return arguments[0].buffer;
}

static int best_token(ekrt_device *device, const ekrt_bundle *bundle, ekrt_buffer *cache,
                      const float *query) {
    float scores[TOKENS];
    ekrt_buffer *q = upload(device, query, sizeof(float[HEAD_DIM])), *out = NULL;
    check(ekrt_buffer_create(device, sizeof scores, &out));
    const ekrt_argument arguments[] = {ekrt_view("q", q, 0),        ekrt_view("k", cache, 0),
                                       ekrt_view("scores", out, 0), ekrt_int("n_heads", 1),
                                       ekrt_int("n_kv_heads", 1),   ekrt_int("n_tokens", TOKENS)};
    const ekrt_request request = request_for("score_tbq4_0_d128", arguments, COUNT(arguments));
    run(device, bundle, &request);
    check(ekrt_buffer_read(out, 0, scores, sizeof scores));
    ekrt_buffer_destroy(q);
    ekrt_buffer_destroy(out);

    int best = 0;
    for (int token = 1; token < TOKENS; token++)
        if (scores[token] > scores[best]) best = token;
    return best;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s BUNDLE\n", argv[0]);
        return 2;
    }
    ekrt_bundle *bundle = NULL;
    ekrt_device *device = NULL;
    check(ekrt_bundle_open(argv[1], &bundle));
    check(ekrt_device_open(ekrt_bundle_target(bundle), NULL, &device));

    static float keys[TOKENS * HEAD_DIM];
    uint32_t noise = 1;
    for (size_t i = 0; i < COUNT(keys); i++) {
        noise = noise * 1664525 + 1013904223;
        keys[i] = (float)(noise >> 8) * 0x1p-23F - 1;
    }
    ekrt_buffer *cache = quantise(device, bundle, keys);
    const int best = best_token(device, bundle, cache, &keys[WANTED_TOKEN * HEAD_DIM]);
    printf("the query is key %d, and key %d scores highest\n", WANTED_TOKEN, best);

    ekrt_buffer_destroy(cache);
    ekrt_device_close(device);
    ekrt_bundle_close(bundle);
    return best == WANTED_TOKEN ? 0 : 1;
}
