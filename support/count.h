/* Whole numbers as people type them. */
#ifndef SUPPORT_COUNT_H
#define SUPPORT_COUNT_H

#include <stdbool.h>
#include <stdint.h>

/* Decimal, and times 1024 after a k or 1024 x 1024 after an M, in either case. False for anything else. */
bool count_parse(const char *typed, int64_t *count);

/* Whether a list of numbers with commas, such as 32,768, is more likely one number with separators. */
bool count_list_is_one_number(const char *typed);

#endif
