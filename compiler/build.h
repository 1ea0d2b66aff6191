/* The compiler's side of a workspace: the DSL library, ekgen.json and building bundles.
 * Functions that can fail return false or null after reporting. */
#ifndef COMPILER_BUILD_H
#define COMPILER_BUILD_H

#include "compiler/selection/workspace.h"
#include "emitters/binaries.h"
#include "emitters/bundle.h"

extern const compiler_interface the_compiler;

/* ---- ekgen.json */

typedef struct {
    const char *path, *text;     /* the latter without its comments */
    bool default_set;            /* the default set's instances come first */
    string_list default_targets; /* unless empty, the only targets that get those */
    string_list omitted_variants;
    string_list files; /* as paths from the working directory */
    instance_list instances;
} config;

bool config_read(workspace *work, const char *path, config *result);

/* ---- The program */

typedef LIST(const ast_unit *) unit_list;

typedef struct build_state {
    diagnostics diag;
    program *program;                    /* null if it did not load */
    config config;                       /* with no path where none applies */
    unit_list config_units, named_units; /* its files, and FILE.c */
    string_list temporaries;             /* directories */
    string_list option_keys;             /* those that the bundles so far have asked for */
    bool abi_sought;
    const struct abi *abi; /* once build_abi has loaded one */
} build_state;

/* Loads the library, the configuration and the user's files, the first time that it is called. */
build_state *build_load(workspace *work);
/* Prints the diagnostics so far, and forgets them. */
void build_flush(workspace *work);
void build_finish(workspace *work);

/* `where` starts the message: a place and a colon, or nothing. */
const operator_info *build_operator(workspace *work, const char *where, const char *name);
const format_info *build_format(workspace *work, const char *where, const char *name);
format_facts facts_of_format(const format_info *f);
/* As compiler_interface's `check_params`. */
bool check_params_file(workspace *work, const struct params_file *file);

/* ---- Instances */

/* An operator's EK_CONST parameter with this name, or null. */
const ast_variable *operator_constant(const operator_info *op, const char *name);
bool constant_is_format(const ast_variable *constant);

bool choose_instances(workspace *work, instance_list *instances);
/* Appends the selected entry points of the selection's ABI, of which this target may have none. Null means
 * all. */
bool choose_abi_instances(workspace *work, const char *target, instance_list *instances);

/* ---- Bundles */

/* A finished bundle without binaries. With `tolerant`, an instance that does not compile gets a refusal and
 * is left out; without, it is an error. `ir` may be null. */
bundle *build_bundle(workspace *work, const emitter *target, instance_list *instances, bool tolerant,
                     text *ir);
/* Once all bundles are built: refuses a --set key, and notes a configured option, that nothing has read. */
bool build_check_options(workspace *work, const instance_list *instances);
bool build_binaries(workspace *work, bundle *b, binaries_purpose purpose);
/* A rule by which `outputs` depend on every file that was loaded, and on `more_inputs`. */
bool build_write_depfile(workspace *work, const char *path, const string_list *outputs,
                         const string_list *more_inputs);
/* As compiler_interface's `bundle`: returns the parent of the target's directory. */
const char *build_temporary_bundle(workspace *work, const char *target, instance_list *instances);

#endif
