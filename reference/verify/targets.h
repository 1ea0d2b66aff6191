/* Devices, their bundles, and the tunings to run them with. Functions that give false or null have reported
 * why. */
#ifndef REFERENCE_VERIFY_TARGETS_H
#define REFERENCE_VERIFY_TARGETS_H

#include "compiler/selection/workspace.h"
#include "runtime/ekrt.h"

/* The CPU comes first: its results stand in for an oracle where an operator has none. */
enum { TARGET_COUNT = 6 };
extern const char *const target_names[TARGET_COUNT];
/* What reports and contracts call a target. */
const char *backend_name(const char *target);

/* The bundle for the instances, its teams as wide as the device's subgroups unless --team-width says
 * otherwise. Without a device they are as `emit` makes them, which is what a foreign shader was written for.
 */
ekrt_bundle *open_bundle_for(workspace *work, const char *target, const ekrt_device *device,
                             instance_list *instances);
ekrt_device_info describe_device(const ekrt_device *device);

/* One --tune: "key=a,b,c". */
typedef struct {
    const char *key;
    LIST(int64_t) values;
} tuning_axis;

typedef LIST(tuning_axis) tuning_axes;

/* False, after reporting, for a list that looks like a number with separators. */
bool check_number_list(workspace *work, const char *option, const char *typed);
bool parse_tuning(workspace *work, const string_list *typed, tuning_axes *axes);
bool bundle_has_tunable(const ekrt_bundle *bundle, const char *key);

#endif
