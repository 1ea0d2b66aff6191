/* Subjects with no bundle behind them: enough for generators and oracles, which never see a kernel. */
#ifndef TESTS_REFERENCE_SUBJECTS_H
#define TESTS_REFERENCE_SUBJECTS_H

#include "reference/subject.h"
#include "tests/support/testing.h"

/* `constants` reads "format=f16 head_dim=64". Fails the test if a format is unknown. */
subject test_subject(const char *operator_name, const char *constants);
/* A case's inputs and expectations. */
trial test_trial(arena *memory, const subject *s, const char *words, uint64_t seed);
/* What a flawless binary32 kernel would leave in the output. */
float *test_ideal_result(arena *memory, const trial_argument *output);

#endif
