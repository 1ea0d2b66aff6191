/* The look-ups that a format's kernels get on each target. They are compiled to find out. */
#ifndef TOOLS_EXPLAIN_LOOKUPS_H
#define TOOLS_EXPLAIN_LOOKUPS_H

#include "compiler/build.h"

#include <cJSON.h>

typedef struct {
    const char *target, *variant;
    const char *op, *precision; /* "fast" only where that has kernels of its own */
    lookup_report report;
} lookup_use;

typedef struct {
    uint32_t head_dim;
    LIST(lookup_use) uses;
    string_list refusals;
} lookup_survey;

/* Finds the look-ups of attention at the survey's head size, and of mul_mv. `target` may be "all". An
 * instance that cannot be built is left out, with a note. */
void lookups_survey(workspace *work, const format_info *format, const char *target, lookup_survey *survey);
bool lookups_include(const lookup_survey *survey, const char *method);
/* Whether decoding a value takes many instructions on some target. */
bool lookups_are_slow(const lookup_survey *survey);
void lookups_print(arena *memory, const lookup_survey *survey);
void lookups_describe(const lookup_survey *survey, cJSON *json);

#endif
