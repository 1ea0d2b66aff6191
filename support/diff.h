/* A few lines that show how two texts differ. */
#ifndef SUPPORT_DIFF_H
#define SUPPORT_DIFF_H

#include "support/text.h"

/* Appends the first change from `before` to `after`, with the lines around it, and says how much it leaves
 * out. Returns the number of the first line that differs, from 1. */
uint32_t diff_first_change(text *out, const char *before, const char *after);

#endif
