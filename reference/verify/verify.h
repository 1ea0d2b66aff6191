/* The parts of `verify`. Functions that give false or null have
 * reported why: return the command's `status`. */
#ifndef REFERENCE_VERIFY_VERIFY_H
#define REFERENCE_VERIFY_VERIFY_H

#include "reference/tester.h"
#include "reference/verify/against.h"
#include "reference/verify/targets.h"
#include "support/progress.h"

#include <cJSON.h>
#include <stdio.h>
#include <time.h>

/* ---- One run */

typedef struct {
    const char *name;
    ekrt_device *device;
    instance_list instances;
    instance_list batch; /* those of them that `bundle` holds */
    ekrt_bundle *bundle;
    site tested;               /* the two, or with --against the copy that has the shader */
    bool only_witness;         /* opened to give expected results, and not itself under test */
    const char *directory;     /* of the latest bundle */
    instance_settings digests; /* for a report: by instance */
} verify_target;

typedef struct {
    workspace *work;
    const char *target, *sweep, *report, *graph_smoke;
    string_list fixture_paths, tuning, params;
    instance_filter filter;
    int64_t seed, device, threads, drawn;
    bool json, validate, emulate;
    against against;
    struct {
        const char *typed, *path, *decoder, *encoder;
    } reference;
    fixture_list fixtures;
    LIST(verify_target) targets;
    tester tester;
    time_t started;
    string_list obstacles;    /* to a recordable pass */
    const char *smoke_output; /* null unless the graph smoke test ran */
    int smoke_status;
} verification;

/* Runs the cases, prints the results and writes the report. Returns the command's status. */
int verify(verification *v);

/* ---- sites.c: the targets of a run */

/* Opens the devices, each with its first batch of instances. */
bool open_targets(verification *v);
/* Opens the next batch of instances on each target. After the last batch, the tester is left without sites.
 */
bool open_next_batches(verification *v);
/* Where only one GPU target was named and an operator has no oracle, opens the CPU as well, to compare with.
 */
bool find_witness(verification *v);
void close_targets(verification *v);

/* ---- report.c: what came of it */

/* Whether the target of this name is emulated; or with null, whether any is. */
bool is_emulated(const verification *v, const char *name);
const char *target_label(const verification *v, const char *name);

/* The command that runs this case alone. */
const char *repeat_command(const verification *v, arena *memory, const outcome *o);
void print_outcome(const verification *v, const outcome *o);
/* One line on the outcomes from `first` on, which belong to `what`. */
void print_progress(const verification *v, const char *what, uint32_t first);
/* Adds the keys of --json, and returns the object. */
cJSON *add_results(const verification *v, cJSON *results);
/* Prints the totals or the JSON; `status` is the command's so far. */
int finish_verification(const verification *v, int status);
/* ---- evidence.c: --report and --graph-smoke */

/* Writes a report of failure, which stays if the run never gets to replace it. */
bool begin_report(const verification *v);
/* Call it for each bundle that is tested. */
void note_evidence(verification *v, verify_target *target);
/* Runs the graph smoke test if all has gone well, and gives the new status. */
int gather_evidence(verification *v, int status);
/* The part of a report that needs the devices open. */
cJSON *describe_run(const verification *v);
/* Adds the verdict, writes the report and deletes it. Gives the command's status. */
int write_report(const verification *v, cJSON *report, int status, const char *failure);

/* ---- codec.c: --reference. Without that option these do nothing. */

bool parse_reference(verification *v);
/* A difference is a failed case, and not a reason to give false. */
bool run_reference(verification *v);

/* ---- causes.c: why a shader fails */

/* Fills in `passes_without` and `generated_passes`. */
void find_causes(verification *v, site generated);
void print_causes(const verification *v, FILE *stream);

#endif
