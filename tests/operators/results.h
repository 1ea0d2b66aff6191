/* Runs commands that print JSON, and reads it. Each function fails the test if it cannot do its job. */
#ifndef TESTS_OPERATORS_RESULTS_H
#define TESTS_OPERATORS_RESULTS_H

#include "tests/support/testing.h"

#include <cJSON.h>

/* test_expect, for a command whose output is one JSON object. */
const cJSON *test_json(int status, const char *format, ...) PRINTF_LIKE(2, 3);
const char *json_string(const cJSON *object, const char *key);
double json_number(const cJSON *object, const char *key);

/* Of `verify`'s cases, those with this status whose instance's name starts with `prefix`. */
int count_cases(const cJSON *results, const char *status, const char *prefix);
const cJSON *last_case(const cJSON *results, const char *status);

bool has_emulator(void);
/* Leaves the test as skipped where there is no Vulkan device. */
void require_vulkan(void);

#endif
