/* What the runtime's tests share. */
#ifndef TESTS_RUNTIME_COMMON_H
#define TESTS_RUNTIME_COMMON_H

#include "runtime/ekrt.h"
#include "tests/support/testing.h"

#define assert_ok(call) check_status(call, EKRT_OK, "", __FILE__, __LINE__)
/* The call gives this status, and `part` is in its message. */
#define assert_refused(call, status, part) check_status(call, status, part, __FILE__, __LINE__)
void check_status(ekrt_status status, ekrt_status expected, const char *part, const char *file, int line);

/* A request that holds its arguments, so it must not be copied. */
typedef struct {
    ekrt_request request;
    ekrt_argument arguments[16];
} test_request;

void request_start(test_request *r, const char *instance);
/* Replaces the argument of that name, or adds it. */
void request_set(test_request *r, ekrt_argument argument);

/* Counts the messages of Vulkan's validation layers in the `unsigned` at `context`, and shows them. */
void count_validation_message(void *context, const char *message);

/* ---- The operator of probe.c */

enum { PROBE_COUNT = 1001, PROBE_BIAS = -7 };

/* The directory of a new bundle of it. */
const char *probe_emit(const char *target, uint32_t team_width);
/* Sets all that it needs, over views of PROBE_COUNT bytes and as many floats. */
void probe_request(test_request *r, ekrt_argument bytes, ekrt_argument out);
void probe_input(uint8_t bytes[PROBE_COUNT]);
/* Checks an output. `added` may be null; `offset` is the parameter, which is 3 by default. */
void probe_check(const float out[PROBE_COUNT], const float *added, int32_t offset);

#endif
