/* JSON that people review: cJSON's own printer gives either one line or a line for every value. */
#ifndef SUPPORT_JSON_LAYOUT_H
#define SUPPORT_JSON_LAYOUT_H

#include "support/text.h"

#include <cJSON.h>

/* Appends the document and a newline. Keys must need no escapes. */
void json_layout(text *out, const cJSON *json);

/* Prints the object to stdout in cJSON's own layout, and deletes it. */
void print_json(cJSON *object);

#endif
