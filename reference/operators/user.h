/* What to tell the author of an operator about how it is tested. */
#ifndef REFERENCE_OPERATORS_USER_H
#define REFERENCE_OPERATORS_USER_H

#include "reference/subject.h"

/* The declaration that its reference is called by. */
const char *user_reference_signature(arena *memory, const manifest_instance *instance);
/* The words that a case must have, with placeholders for their values. */
const char *user_case_pattern(arena *memory, const manifest_instance *instance);

/* Makes `results`, which has the contents of each output at its argument's index, what the operator must
 * give. Null on success, else why they would prove nothing. */
const char *user_expect_results(trial *t, const subject *s, uint8_t *const *results);

/* Prepares to call the subject's reference. Null on success, else why it cannot be called. */
const char *user_reference_open(subject *s, format_shelf *shelf);
/* Returns each buffer as the reference left it, at its argument's index. */
uint8_t **user_reference_call(const trial *t, const subject *s);

#endif
