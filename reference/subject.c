/* The constants of an instance under test. */
#include "reference/subject.h"

#include <stdlib.h>
#include <string.h>

bool is_fast_instance(const manifest_instance *instance) {
    const char *precision = ekrt_find_constant(instance, "precision");
    return precision && !strcmp(precision, "fast");
}

int64_t subject_int(const subject *s, const char *name) {
    const char *value = ekrt_find_constant(s->instance, name);
    return value ? strtoll(value, NULL, 10) : 0;
}

ek_basis subject_basis(const subject *s, const char *name) {
    const char *value = ekrt_find_constant(s->instance, name);
    return value && !strcmp(value, "stored") ? EK_STORED : EK_NATURAL;
}
