/* Which instances to run: those of fixtures and sweeps, and the filters that narrow a list. Functions that
 * give false have reported why. */
#ifndef REFERENCE_VERIFY_INSTANCES_H
#define REFERENCE_VERIFY_INSTANCES_H

#include "compiler/selection/workspace.h"
#include "reference/fixture.h"

/* Reads the files and directories of --fixture. */
bool load_fixtures(workspace *work, const string_list *paths, fixture_list *cases);
/* The instance that a fixture's case needs. */
instance_spec fixture_instance(workspace *work, const fixture_case *c);
/* Appends those that the cases need and the selection allows. */
void add_fixture_instances(workspace *work, const fixture_list *cases, instance_list *instances);
/* What a fixture or a sweep leaves open, such as the tile or an option, --set and --precision may choose. */
instance_spec with_settings(workspace *work, instance_spec spec);
/* Matches the selection against every constant of a built-in operator, those at their defaults too. */
bool is_selected(workspace *work, instance_spec spec);

/* --instance and --shard. */
typedef struct {
    string_list patterns; /* shell patterns, each entry a comma-separated list of them */
    const char *shard;
    uint32_t shard_index, shard_count; /* from 0; set by filter_check */
} instance_filter;

bool filter_check(workspace *work, instance_filter *filter);
/* Keeps the instances that a pattern names; it is an error if one names none. */
bool filter_by_name(workspace *work, const instance_filter *filter, instance_list *instances);
bool filter_takes_turn(const instance_filter *filter, uint32_t turn);

#endif
