/* The instances of pitfalls.json on the CPU and on Vulkan, for tests that state their own right answers. */
#ifndef TESTS_OPERATORS_RIG_H
#define TESTS_OPERATORS_RIG_H

#include "reference/tester.h"
#include "tests/support/testing.h"

/* The CPU is the first site. Vulkan runs under its validation layers. */
extern tester rig;

/* For cmocka's group. */
int rig_open(void **state);
int rig_close(void **state);

/* A case's inputs, which a test may then overwrite. */
trial rig_trial(const char *instance, const char *words);
/* Expects every float of an output to be `value`, within `tolerance` times that. */
void rig_expect_all(trial *t, const char *output, float value, double tolerance);
/* Adds the oracle's expectations. */
void rig_expect_oracle(trial *t, const char *instance);
/* Fails the test unless every variant on every site passes. */
void rig_check(const char *instance, const trial *t);
/* An output's contents after one run. */
uint8_t *rig_run(site where, const launch_choice *launch, const trial *t, const char *output);

#endif
