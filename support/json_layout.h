/* JSON that people review: cJSON's own printer gives either one line or a line for every value. */
#ifndef SUPPORT_JSON_LAYOUT_H
#define SUPPORT_JSON_LAYOUT_H

#include "support/text.h"

#include <cJSON.h>

/* Appends the document and a newline. Keys must need no escapes. */
void json_layout(text *out, const cJSON *json);

#endif
