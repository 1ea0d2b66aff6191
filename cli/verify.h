/* The parts of `verify`, some of which `bench` and `emit` use too. Functions that give false or null have
 * reported why: return the command's `status`. */
#ifndef CLI_VERIFY_H
#define CLI_VERIFY_H

#include "cli/activity.h"
#include "cli/against.h"
#include "reference/tester.h"

#include <cJSON.h>
#include <stdio.h>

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

bool parse_tuning(cli *self, const string_list *typed, tuning_axes *axes);
bool bundle_has_tunable(const ekrt_bundle *bundle, const char *key);

/* ---- verify_report.c: what came of it */

typedef struct {
    const char *name;
    ekrt_device *device;
    instance_list instances;
    instance_list batch; /* those of them that `bundle` holds */
    ekrt_bundle *bundle;
    site tested;       /* the two, or with --against the copy that has the shader */
    bool only_witness; /* opened to give expected results, and not itself under test */
} verify_target;

typedef struct {
    cli *command;
    const char *target, *sweep, *report;
    string_list fixture_paths, tuning;
    instance_filter filter;
    int64_t seed, device, threads, drawn;
    bool json, validate, emulate;
    against against;
    fixture_list fixtures;
    LIST(verify_target) targets;
    tester tester;
} verification;

/* The command that runs this case alone. */
const char *repeat_command(const verification *v, arena *memory, const outcome *o);
void print_outcome(const verification *v, const outcome *o);
/* One line on the outcomes from `first` on, which belong to `what`. */
void print_progress(const verification *v, const char *what, uint32_t first);
/* Prints the totals or the JSON, and writes the report; `status` is the command's so far. */
int finish_verification(const verification *v, int status);
void print_json(cJSON *object);

/* ---- verify_causes.c: why a shader fails */

/* Fills in `passes_without` and `generated_passes`. */
void find_causes(verification *v, site generated);
void print_causes(const verification *v, FILE *stream);

#endif
