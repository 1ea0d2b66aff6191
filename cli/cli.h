/* What the commands of ekgen and ekrun share: options, messages, the selection and its bundle. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "cli/instances.h"

enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1, /* a failed check or a rejected input */
    STATUS_USAGE = 2,  /* a wrong call */
};

/* ---- Commands */

typedef struct cli_command cli_command;

/* The SELECTION options and what goes with them, as typed. Null, 0 or empty where not given. */
typedef struct {
    const char *op, *format, *k, *v, *basis, *precision;
    int64_t head_dim, v_head_dim;
    string_list
        settings;      /* --set key=value: a constant where the operator has one so named, else an option */
    string_list files; /* FILE.c */
    const char *config;
    int64_t team_width;
    const char *bundle;
    const char *abi;      /* NAME[:EDITION], or null: the instances are then that ABI's entry points */
    const char *abi_file; /* with an ABI, only its entry points in a file with this stem */
} cli_selection;

/* One run of a command. Its memory and temporary files last until the command returns. */
typedef struct {
    arena *memory;
    const char *program; /* "ekgen" or "ekrun" */
    const cli_command *command;
    int argc; /* the arguments after the command's name */
    char **argv;
    const char *operand; /* the first argument that is not an option, if the command has an `operand` */
    cli_selection selection;
    int status;                          /* what to exit with once a function below has failed */
    const char *error;                   /* the first that was reported, or null */
    const struct cli_compiler *compiler; /* null in ekrun */
    struct cli_build *build;             /* the compiler's state */
} cli;

struct cli_command {
    const char *name;
    const char *summary;   /* one line */
    const char *usage;     /* what follows the name */
    const char *examples;  /* for --help: lines of arguments that start with the name; or null */
    const char *operand;   /* the name of a first argument that it needs, such as "FORMAT"; or null */
    bool takes_files;      /* FILE.c and --config, for a command that takes no other selection */
    bool takes_selection;  /* SELECTION, --set, --config, --team-width and FILE.c */
    bool takes_bundle;     /* --bundle */
    int (*run)(cli *self); /* returns a STATUS_ */
};

extern const cli_command command_bench, command_contract, command_devices, command_emit, command_eval,
    command_explain, command_list, command_new, command_run, command_stage, command_tune, command_verify;

/* ---- Options */

/* What an option's file receives. See outputs.h. */
typedef enum {
    NO_OUTPUT,
    OUTPUT_REPORT,
    OUTPUT_CONTRACT,
    OUTPUT_PROFILE,
    OUTPUT_CONFIG,
    OUTPUT_DEPFILE,
    OUTPUT_CHART,
    OUTPUT_LOGITS,
    OUTPUT_DUMP,
    OUTPUT_SOURCE
} output_kind;

/* Exactly one of the four destinations is set. An option that is not given leaves it as it was. */
typedef struct {
    const char *name; /* "--target" */
    const char
        *value; /* as --help shows it; lower case with bars, as in "a|b", lists the only values allowed */
    const char *help;
    bool *flag;
    const char **string;
    string_list *list; /* may be repeated */
    int64_t *integer;  /* as count_parse reads it, from `minimum` to `maximum`; a maximum of 0 means none */
    int64_t minimum, maximum;
    output_kind writes; /* to the file that `string` names */
} cli_option;

/* Fills the destinations and `selection`. False after --help or a wrong call: return `status`. */
bool cli_parse(cli *self, const cli_option *options, size_t count);

/* ---- Messages, on stderr. The first two set `status` and return it. */

int cli_fail(cli *self, const char *format, ...) PRINTF_LIKE(2, 3);
int cli_misuse(cli *self, const char *format, ...) PRINTF_LIKE(2, 3);
void cli_note(const cli *self, const char *format, ...) PRINTF_LIKE(2, 3);

/* ---- From a selection to a bundle. These return false or null after reporting: return `status`. */

/* Whether the call narrows the instances: SELECTION, --config or FILE.c. */
bool cli_has_selection(const cli *self);

/* Appends the selected instances, at least one. Without a selection they are those of ./ekgen.json, else the
 * default set. With --bundle they are those of the target's bundle that match, the plainest first. */
bool cli_instances(cli *self, const char *target, instance_list *instances);

typedef struct {
    const char *name;
    uint32_t values, stored, span, bytes, params_bytes;
    int32_t ggml_type;
    bool has_encoder;
} format_facts;

typedef LIST(format_facts) format_list;

/* Every format within reach: the library's and those of FILE.c, or with --bundle the bundle's. */
bool cli_formats(cli *self, const char *target, format_list *formats);

/* The directory, for ekrt_bundle_open, of a bundle with binaries that holds the instances: that of --bundle,
 * or else one built now, which lasts until the command returns. It sets each instance's `name` to the one in
 * the bundle and fills in its constants, or sets its `refusal` if the bundle lacks it or it did not compile.
 */
const char *cli_bundle(cli *self, const char *target, instance_list *instances);

/* The value that the selection gives a constant with this name, or null. */
const char *selection_constant(const cli *self, const char *name, bool is_format);
/* Whether an instance is among those that the selection describes. */
bool selection_matches(const cli *self, const instance_spec *spec);
/* Gives the formats that the selection names the spelling that they have among these. */
void selection_respell(cli *self, const format_list *formats);
/* The format with this name, in any case where only one has it; or null. */
const format_facts *formats_find(arena *memory, const format_list *formats, const char *typed);
/* The pairs of --set. */
instance_settings selection_settings(const cli *self);

struct against;
struct params_file;

/* What ekgen has and ekrun lacks. The first three are cli_instances, cli_formats and cli_bundle without
 * --bundle. */
typedef struct cli_compiler {
    bool (*instances)(cli *self, instance_list *instances);
    bool (*formats)(cli *self, format_list *formats);
    const char *(*bundle)(cli *self, const char *target, instance_list *instances);
    void (*finish)(cli *self);
    bool (*abi_instances)(cli *self, const char *target, instance_list *instances);
    /* Reports an unknown one, after `where`. */
    bool (*has_operator)(cli *self, const char *where, const char *name);
    /* The field at this byte of a format's block, such as "qs[3]". */
    const char *(*field_name)(cli *self, const char *format, uint32_t offset);
    /* Reports numbers that do not suit the members that they would fill. */
    bool (*check_params)(cli *self, const struct params_file *file);
    /* Selects the library's ABI that has an entry point which the words mention, if there is one. */
    bool (*find_abi)(cli *self, const char *words);
    /* Replaces GLSL with its SPIR-V, and validates. Returns an error, or null. */
    const char *(*shader)(cli *self, const struct against *a, bool old_device, const char **bytes,
                          size_t *size);
} cli_compiler;

/* Runs the command that argv names. `commands` is null-terminated. */
int cli_main(const char *program, const cli_command *const *commands, const cli_compiler *compiler, int argc,
             char **argv);

#endif
