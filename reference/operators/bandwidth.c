/* The cases and the oracle of `bandwidth`. */
#include "reference/generator.h"
#include "reference/timing/benchmark.h"
#include "reference/timing/workload.h"

#include <string.h>

enum { SUM_WORDS = 4096, DISTINCT_BYTES = 65521 * 4 };

static const char *const cases[] = {"bytes=16", "bytes=0", "bytes=4112", "bytes=1000016", NULL};

static void generate(generator *g) {
    const int64_t bytes = recipe_int(&g->words, "bytes", 1 << 20, 0, UINT32_MAX);
    if (bytes % 16) recipe_reject(&g->words, "bytes must be a multiple of 16");
    trial_add_int(g->trial, "bytes", bytes);
    trial_argument *data = trial_add_input(g->trial, "data", (uint64_t)bytes);
    data->streamed = true;
    for (int64_t done = 0; done < bytes && !g->trial->shapes_only; done += DISTINCT_BYTES) {
        const size_t count = (size_t)(bytes - done < DISTINCT_BYTES ? bytes - done : DISTINCT_BYTES);
        if (done == 0)
            random_bytes(&g->random, data->bytes, count);
        else
            memcpy(data->bytes + done, data->bytes, count);
    }
    trial_add_output(g->trial, "sums", SUM_WORDS * sizeof(uint32_t));
}

static void expect(trial *t, const subject *s) {
    (void)s;
    const trial_argument *data = trial_find(t, "data");
    uint32_t *total = ARENA_NEW(t->memory, uint32_t);
    *total = trial_word_sum(data->bytes, data->size);
    trial_find(t, "sums")->expected_sum = total;
}

static void describe_workload(workload *w, const subject *s) {
    const ekrt_device_info info = describe_device(s->where.device);
    text_add(&w->shape, benchmark_bandwidth_case(w->shape.memory, &info));
}

const operator_model bandwidth_model = {.name = "bandwidth",
                                        .cases = cases,
                                        .generate = generate,
                                        .expect = expect,
                                        .workload = describe_workload,
                                        .judges_namesakes = true};
