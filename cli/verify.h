/* The parts of `verify`, some of which `bench` and `emit` use too. Functions that give false or null have
 * reported why: return the command's `status`. */
#ifndef CLI_VERIFY_H
#define CLI_VERIFY_H

#include "cli/against.h"
#include "reference/tester.h"
#include "support/progress.h"

#include <cJSON.h>
#include <stdio.h>
#include <time.h>

/* ---- verify_instances.c: which instances to run */

/* Reads the files and directories of --fixture. */
bool load_fixtures(cli *self, const string_list *paths, fixture_list *cases);
/* The instance that a fixture's case needs. */
instance_spec fixture_instance(cli *self, const fixture_case *c);
/* Appends those that the cases need and the selection allows. */
void add_fixture_instances(cli *self, const fixture_list *cases, instance_list *instances);
/* Appends the instances of a sweep that the selection allows: all of them, or a sample drawn from the seed.
 */
bool add_sweep_instances(cli *self, const char *target, bool quick, uint64_t seed, instance_list *instances);

/* --instance and --shard. */
typedef struct instance_filter {
    string_list patterns; /* shell patterns, each entry a comma-separated list of them */
    const char *shard;
    uint32_t shard_index, shard_count; /* from 0; set by filter_check */
} instance_filter;

bool filter_check(cli *self, instance_filter *filter);
/* Keeps the instances that a pattern names; it is an error if one names none. */
bool filter_by_name(cli *self, const instance_filter *filter, instance_list *instances);
bool filter_takes_turn(const instance_filter *filter, uint32_t turn);
string_list split_at_commas(arena *memory, const string_list *entries);

/* ---- verify_targets.c: devices and their bundles */

/* The CPU comes first: its results stand in for an oracle where an operator has none. */
enum { TARGET_COUNT = 5 };
extern const char *const target_names[TARGET_COUNT];
/* What reports and contracts call a target. */
const char *backend_name(const char *target);

/* The bundle for the instances, its teams as wide as the device's subgroups unless --team-width says
 * otherwise. Without a device they are as `emit` makes them, which is what a foreign shader was written for.
 */
ekrt_bundle *open_bundle_for(cli *self, const char *target, const ekrt_device *device,
                             instance_list *instances);
ekrt_device_info describe_device(const ekrt_device *device);

/* One --tune: "key=a,b,c". */
typedef struct {
    const char *key;
    LIST(int64_t) values;
} tuning_axis;

typedef LIST(tuning_axis) tuning_axes;

/* False, after reporting, for a list that looks like a number with separators. */
bool check_number_list(cli *self, const char *option, const char *typed);
bool parse_tuning(cli *self, const string_list *typed, tuning_axes *axes);
bool bundle_has_tunable(const ekrt_bundle *bundle, const char *key);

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
    cli *command;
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

/* ---- verify_sites.c: the targets of a run */

/* Opens the devices, each with its first batch of instances. */
bool open_targets(verification *v);
/* After the last, the tester is left without sites. */
bool open_next_batches(verification *v);
/* Where only one GPU target was named and an operator has no oracle, opens the CPU as well, to compare with.
 */
bool find_witness(verification *v);
void close_targets(verification *v);

/* ---- verify_report.c: what came of it */

/* Of the target of this name, or with null, of any. */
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
void print_json(cJSON *object);

/* ---- verify_evidence.c: --report and --graph-smoke */

/* The file of --report, in a call that is too wrong to parse; or null. */
const char *report_named_in(const cli *self);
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

/* ---- verify_reference.c: --reference. Without that option these do nothing. */

bool parse_reference(verification *v);
/* A difference is a failed case, and not a reason to give false. */
bool run_reference(verification *v);

/* ---- verify_causes.c: why a shader fails */

/* Fills in `passes_without` and `generated_passes`. */
void find_causes(verification *v, site generated);
void print_causes(const verification *v, FILE *stream);

#endif
