/* Finds the messages in the compiler's own source. */
#ifndef TESTS_LANGUAGE_SENTENCES_H
#define TESTS_LANGUAGE_SENTENCES_H

#include "support/text.h"

/* The string literals of C source that hold two words in a row, with adjacent ones joined. With
 * `only_failures`, just those in calls of `fail`. */
string_list sentences_in(arena *memory, const char *source, bool only_failures);
/* Whether some line of `output` holds what printf could make of the sentence. */
bool sentence_occurs(arena *memory, const char *sentence, const char *output);

#endif
