/* What to tell the author of an operator about how it is tested. */
#ifndef REFERENCE_OPERATORS_USER_H
#define REFERENCE_OPERATORS_USER_H

#include "reference/subject.h"

/* The declaration that its reference is called by. */
const char *user_reference_signature(arena *memory, const manifest_instance *instance);
/* The words that a case must have, with placeholders for their values. */
const char *user_case_pattern(arena *memory, const manifest_instance *instance);

#endif
