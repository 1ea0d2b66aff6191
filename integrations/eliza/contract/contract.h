/* The parts of `contract`, which docs/eliza.md describes. Functions that give false have reported why. */
#ifndef INTEGRATIONS_ELIZA_CONTRACT_CONTRACT_H
#define INTEGRATIONS_ELIZA_CONTRACT_CONTRACT_H

#include "compiler/selection/workspace.h"
#include "runtime/manifest.h"
#include "runtime/reader.h"

/* ---- What is required */

/* Some instances that a capability rests on. */
typedef struct {
    const char *operator_name;
    const manifest_setting *constants; /* each value reads "this|or|that" */
    uint32_t constant_count;
    bool any;          /* evidence for one of them is enough */
    const char *words; /* a passed case must have arguments at least this large */
} contract_need;

typedef struct {
    const char *id;
    const char *manifest_name, *key, *section; /* each may be null */
    bool required;
    const cJSON *fields; /* copied into the contract; or null */
    const contract_need *needs;
    const uint32_t *after; /* the earlier capabilities that it also rests on */
    uint32_t need_count, after_count;
} capability;

/* ---- What there is */

typedef struct {
    const char *directory; /* as the user named it */
    ekrt_bundle *bundle;
    const char *const *digests;
} contract_bundle;

/* An instance of one of the bundles. */
typedef struct {
    const contract_bundle *home;
    const manifest_instance *instance;
    const char *digest;
} shipped_instance;

typedef LIST(shipped_instance) shipped_list;

typedef struct {
    const char *instance, *target, *fixture, *shape; /* each may be null */
    bool passed, failed;
} reported_case;

/* What a report says of one target. */
typedef struct {
    const char *target, *platform;
    bool hardware;
    const manifest_setting *digests;
    uint32_t digest_count;
} reported_target;

typedef struct {
    const char *path, *finished, *device, *smoke_command; /* the last two may be null */
    bool recordable, smoke_failed;
    const reported_target *targets;
    const reported_case *cases;
    uint32_t target_count, case_count;
} contract_report;

typedef struct {
    workspace *work;
    struct ekrt_block *owned; /* by the readers */
    cJSON *requirements;
    capability *capabilities;
    uint32_t capability_count;
    LIST(contract_bundle) bundles;
    LIST(contract_report) reports;
    string_list targets, platforms;
} contract;

/* ---- read.c */

/* A null path stands for the built-in requirements. */
bool contract_read_requirements(contract *c, const char *path);
/* `path` is a bundle, or holds one for each target. */
bool contract_read_bundles(contract *c, const char *path);
/* `path` is a report, or a directory of them. */
bool contract_read_reports(contract *c, const char *path);
void contract_release(contract *c);

/* ---- judge.c */

/* From the worst to the best. */
typedef enum {
    GRADE_FAILING,
    GRADE_MISSING,
    GRADE_UNTESTED,
    GRADE_SOFTWARE,
    GRADE_HARDWARE,
    GRADE_READY
} grade;

typedef struct {
    grade grade;
    const char *reason; /* why it is no better; null where it is ready */
} standing;

/* The instances that a capability rests on, for one target. */
shipped_list contract_instances(const contract *c, const capability *wanted, const char *target);
/* What the report says of these very kernels, or null. `*stale` is set if it tested others of the same name.
 */
const reported_target *report_covers(const contract_report *report, const shipped_instance *shipped,
                                     bool *stale);
bool case_is_about(const reported_case *one, const shipped_instance *shipped);
standing standing_on_platform(const contract *c, const capability *wanted, const char *platform);
/* That of its best platform, unless it fails on any. */
standing standing_on_target(const contract *c, const capability *wanted, const char *target);
/* The target in a name such as linux-x64-cpu, or null. */
const char *platform_target(const char *platform);

/* ---- write.c */

void contract_print(text *out, const contract *c);
/* How many of the bundles' instances the report still speaks for, and how many have changed since. */
void report_count_instances(const contract *c, const contract_report *report, uint32_t *current,
                            uint32_t *stale);

/* ---- contract.c: the whole command */

typedef struct {
    string_list bundles, reports, platforms, required;
    const char *output, *requirements;
    bool check;
} contract_options;

/* Returns the command's status. */
int contract_run(workspace *work, const contract_options *o);

#endif
