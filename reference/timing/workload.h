/* The calls that `bench` and `tune` time: a shape from the command line, at several sizes. */
#ifndef REFERENCE_TIMING_WORKLOAD_H
#define REFERENCE_TIMING_WORKLOAD_H

#include "reference/subject.h"
#include "reference/verify/instances.h"
#include "reference/verify/targets.h"

typedef LIST(int64_t) size_list;

/* The options as typed: null, 0 or empty where not given. */
typedef struct {
    const char *layout, *mask, *words;
    string_list kv, rows;
    int64_t heads, kv_heads, positions, columns;
    const char *size; /* NAME=A,B,... */
    /* Set by workload_parse. */
    size_list token_counts, row_counts, sizes;
    const char *size_name;
} workload_options;

/* The sizes to take where the options give none. */
typedef struct {
    size_list token_counts, row_counts;
} workload_defaults;

typedef struct workload {
    const workload_options *options;
    const workload_defaults *defaults; /* only while an operator's model describes it */
    text shape;                        /* the case's words, less its size and those of --case */
    const char *size_name;             /* the word that varies, or null */
    size_list sizes;                   /* a single 0 where none does */
    int64_t row_length;                /* where the sizes count rows, else 0 */
} workload;

/* A workload of rows, for an operator's model. They have the length that the options give, or else this one.
 */
void rows_workload(workload *w, int64_t usual_length);

workload workload_of(arena *memory, const workload_options *options, const workload_defaults *defaults,
                     const subject *s);
const char *workload_case(arena *memory, const workload *w, int64_t size);
/* The size as a table shows it. */
/* A generator rounds rows up to whole blocks, and --case overrides the rest. This gives the case that `call`
 * came to, and corrects the workload and the size. */
const char *workload_as_run(arena *memory, workload *w, int64_t *size, const trial *call);
const char *workload_label(arena *memory, const workload *w, int64_t size);

/* Closes the device and gives null, after reporting, if a layer would distort its times. */
ekrt_device *keep_if_fit_for_timing(workspace *work, ekrt_device *device);
/* Opens a device whose times can be trusted. Null after reporting. */
ekrt_device *open_timed_device(workspace *work, const char *target, const ekrt_device_options *options);

#endif
