/* Captures what the back end prints, with EKGEN_TRACE on. */
#ifndef TESTS_LLAMA_TRACE_H
#define TESTS_LLAMA_TRACE_H

/* Assert nothing between these two, as cmocka's message would be captured too. */
void trace_start(void);
const char *trace_stop(void);
/* How often the text has this part. */
int trace_count(const char *trace, const char *part);

#endif
