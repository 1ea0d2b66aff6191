/* What the runtime's tests share. */
#include "tests/runtime/common.h"

#include <stdio.h>
#include <string.h>

void check_status(ekrt_status status, ekrt_status expected, const char *part, const char *file, int line) {
    if (status != expected) {
        print_error("the status is %d, not %d: %s\n", status, expected,
                    status == EKRT_OK ? "" : ekrt_error());
        _fail(file, line);
    }
    test_check_contains(ekrt_error(), part, true, file, line);
}

void request_start(test_request *r, const char *instance) {
    r->request = (ekrt_request){.size = sizeof r->request, .instance = instance, .arguments = r->arguments};
}

void request_set(test_request *r, ekrt_argument argument) {
    size_t i = 0;
    while (i < r->request.argument_count && strcmp(r->arguments[i].name, argument.name) != 0)
        i++;
    assert_true(i < COUNT_OF(r->arguments));
    r->arguments[i] = argument;
    if (i == r->request.argument_count) r->request.argument_count++;
}

void count_validation_message(void *context, const char *message) {
    ++*(unsigned *)context;
    fprintf(stderr, "%s\n", message);
}

const char *probe_emit(const char *target, uint32_t team_width) {
    const char *directory = test_directory();
    test_expect(0,
                "ekgen emit --target %s -o '%s' --op probe --team-width %u \"$ROOT/tests/runtime/probe.c\"",
                target, directory, team_width);
    return path_join(test_memory(), directory, target);
}

void probe_request(test_request *r, ekrt_argument bytes, ekrt_argument out) {
    request_start(r, "probe");
    request_set(r, bytes);
    request_set(r, out);
    request_set(r, ekrt_int("n", PROBE_COUNT));
    request_set(r, ekrt_int("bias", PROBE_BIAS));
    request_set(r, ekrt_float("scale", 0.5F));
}

void probe_input(uint8_t bytes[PROBE_COUNT]) {
    for (int i = 0; i < PROBE_COUNT; i++)
        bytes[i] = (uint8_t)(37 * i + 11);
}

/* Every value is exact in binary32. */
void probe_check(const float out[PROBE_COUNT], const float *added, int32_t offset) {
    uint8_t bytes[PROBE_COUNT];
    probe_input(bytes);
    for (int i = 0; i < PROBE_COUNT; i++) {
        const int from = PROBE_COUNT - 1 - i, weight = (from % 512) * (from % 512) % 251;
        const float expected =
            0.5F * (float)((bytes[from] + offset) * weight + PROBE_BIAS) + (added ? added[i] : 0);
        if (out[i] != expected) fail_msg("out[%d] is %g, not %g", i, out[i], expected);
    }
}
