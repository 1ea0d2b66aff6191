/* The side of the command line that only ekgen has: the DSL library, ekgen.json and building bundles.
 * Functions that can fail return false or null after reporting. */
#ifndef CLI_COMPILER_H
#define CLI_COMPILER_H

#include "cli/cli.h"
#include "emitters/bundle.h"

/* ---- ekgen.json */

typedef struct {
    const char *path;
    bool default_set;  /* the default set's instances come first */
    string_list files; /* as paths from the working directory */
    instance_list instances;
} config;

bool config_read(cli *self, const char *path, config *result);

/* ---- The program */

typedef LIST(const ast_unit *) unit_list;

typedef struct cli_build {
    diagnostics diag;
    program *program;                    /* null if it did not load */
    config config;                       /* with no path where none applies */
    unit_list config_units, named_units; /* its files, and FILE.c */
    string_list temporaries;             /* directories */
    string_list option_keys;             /* those that the bundles so far have asked for */
    bool abi_sought;
    const struct abi *abi; /* once build_abi has loaded one */
} cli_build;

/* Loads the library, the configuration and the user's files, the first time that it is called. */
cli_build *build_load(cli *self);
/* Prints the diagnostics so far, and forgets them. */
void build_flush(cli *self);
void build_finish(cli *self);

/* `where` starts the message: a place and a colon, or nothing. */
const operator_info *build_operator(cli *self, const char *where, const char *name);
const format_info *build_format(cli *self, const char *where, const char *name);
format_facts facts_of_format(const format_info *f);
/* As cli_compiler's `check_params`. */
bool check_params_file(cli *self, const struct params_file *file);

/* ---- Instances */

/* An operator's EK_CONST parameter with this name, or null. */
const ast_variable *operator_constant(const operator_info *op, const char *name);
bool constant_is_format(const ast_variable *constant);

bool choose_instances(cli *self, instance_list *instances);
/* Appends the selected entry points of the selection's ABI, of which this target may have none. Null means
 * all. */
bool choose_abi_instances(cli *self, const char *target, instance_list *instances);

/* ---- Bundles */

/* A finished bundle without binaries. With `tolerant`, an instance that does not compile gets a refusal and
 * is left out; without, it is an error. `ir` may be null. */
bundle *build_bundle(cli *self, const emitter *target, instance_list *instances, bool tolerant, text *ir);
/* Once all bundles are built: refuses a --set key, and notes a configured option, that nothing has read. */
bool build_check_options(cli *self, const instance_list *instances);
bool build_binaries(cli *self, bundle *b, bool for_this_machine);
/* A rule by which `outputs` depend on every file that was loaded, and on `more_inputs`. */
bool build_write_depfile(cli *self, const char *path, const string_list *outputs,
                         const string_list *more_inputs);
/* As cli_compiler's `bundle`: returns the parent of the target's directory. */
const char *build_temporary_bundle(cli *self, const char *target, instance_list *instances);

#endif
