/* What the commands of ekgen and ekrun share: their description, and their options. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "compiler/selection/workspace.h"

/* ---- Commands */

typedef struct cli_command cli_command;
typedef struct cli_option cli_option;
typedef LIST(cli_option) option_list;

/* One run of a command. */
typedef struct {
    workspace *work;
    const cli_command *command;
    const cli_command *const *commands; /* all of the program's, null-terminated */
    option_list *listed;                /* unless null, cli_parse only puts the command's options here */
    int argc;                           /* the arguments after the command's name */
    char **argv;
    const char *operand; /* the first argument that is not an option, if the command has an `operand` */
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

extern const cli_command command_bench, command_completion, command_manual, command_contract, command_devices,
    command_emit, command_eval, command_explain, command_list, command_new, command_quantize, command_report,
    command_run, command_stage, command_tune, command_verify;

/* ---- Options */

/* The values of --target, for a command that runs kernels. */
#define RUNNING_TARGETS "c|vulkan|cuda|hip|metal|wgsl"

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
    OUTPUT_MODEL,
    OUTPUT_EMBEDDED,
    OUTPUT_SOURCE
} output_kind;

/* Exactly one of the four destinations is set. An option that is not given leaves it as it was. */
struct cli_option {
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
};

/* Fills the destinations and `selection`. False after --help or a wrong call: return `status`. */
bool cli_parse(cli *self, const cli_option *options, size_t count);

/* The only values that the option takes, or none if it takes others. */
string_list cli_choices(arena *memory, const cli_option *option);
option_list cli_options_of(const cli *self, const cli_command *command);

/* Runs the command that argv names. `commands` is null-terminated. */
int cli_main(const char *program, const cli_command *const *commands, const compiler_interface *compiler,
             int argc, char **argv);

#endif
