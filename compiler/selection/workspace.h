/* The state of one command: its memory, its messages, and the instances that the user selected. Nothing in
 * this folder needs LLVM. Without a compiler, as in ekrun, instances come from a ready bundle. */
#ifndef COMPILER_SELECTION_WORKSPACE_H
#define COMPILER_SELECTION_WORKSPACE_H

#include "compiler/selection/instances.h"

enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1, /* a failed check or a rejected input */
    STATUS_USAGE = 2,  /* a wrong call */
};

/* The SELECTION options and what goes with them, as typed. Null, 0 or empty where not given. */
typedef struct {
    const char *op, *format, *k, *v, *basis, *precision;
    int64_t head_dim, v_head_dim;
    string_list
        settings;      /* --set key=value: a constant where the operator has one so named, else an option */
    string_list files; /* FILE.c */
    const char *config;
    const char *ggml_type; /* a format's name */
    int64_t team_width;
    uint32_t processor; /* as in a bundle */
    const char *bundle;
    const char *abi;      /* NAME[:EDITION], or null: the instances are then that ABI's entry points */
    const char *abi_file; /* with an ABI, only its entry points in a file with this stem */
    bool ignores_config;  /* ./ekgen.json is not read */
} selection;

/* Its memory and temporary files last until workspace_finish. */
typedef struct {
    arena *memory;
    const char *program, *command; /* such as "ekgen" and "emit", for messages. Either may be null */
    selection selection;
    int status;                                /* what to exit with once a function below has failed */
    const char *error;                         /* the first that was reported, or null */
    const struct compiler_interface *compiler; /* null in ekrun */
    struct build_state *build;                 /* the compiler's state */
} workspace;

void workspace_finish(workspace *work);

/* ---- Messages, on stderr. The first two set `status` and return it. */

int workspace_fail(workspace *work, const char *format, ...) PRINTF_LIKE(2, 3);
int workspace_misuse(workspace *work, const char *format, ...) PRINTF_LIKE(2, 3);
void workspace_note(const workspace *work, const char *format, ...) PRINTF_LIKE(2, 3);

/* ---- From a selection to a bundle. These return false or null after reporting: return `status`. */

/* Whether the call narrows the instances: SELECTION, --config or FILE.c. */
bool has_selection(const workspace *work);

/* Appends the selected instances, at least one. Without a selection they are those of ./ekgen.json, else the
 * default set. With --bundle they are those of the target's bundle that match, the plainest first. */
bool selected_instances(workspace *work, const char *target, instance_list *instances);

typedef struct {
    const char *name;
    uint32_t values, stored, span, bytes, params_bytes;
    int32_t ggml_type;
    bool has_encoder, has_weighted_encoder, has_planes;
} format_facts;

typedef LIST(format_facts) format_list;

/* Every format within reach: the library's and those of FILE.c, or with --bundle the bundle's. */
bool available_formats(workspace *work, const char *target, format_list *formats);

/* The directory, for ekrt_bundle_open, of a bundle with binaries that holds the instances: that of --bundle,
 * or else one built now, which lasts until the command returns. It sets each instance's `name` to the one in
 * the bundle and fills in its constants, or sets its `refusal` if the bundle lacks it or it did not compile.
 */
const char *bundle_of_instances(workspace *work, const char *target, instance_list *instances);

/* The value that the selection gives a constant with this name, or null. */
const char *selection_constant(const workspace *work, const char *name, bool is_format);
/* Whether an instance is among those that the selection describes. */
bool selection_matches(const workspace *work, const instance_spec *spec);
/* Gives the formats that the selection names the spelling that they have among these. */
void selection_respell(workspace *work, const format_list *formats);
/* The format with this name, in any case where only one has it; or null. */
const format_facts *formats_find(arena *memory, const format_list *formats, const char *typed);
/* The pairs of --set. */
instance_settings selection_settings(const workspace *work);

/* ---- The entry points of an ABI */

/* Whether the target's instances are entry points: by --abi, or because --bundle is an ABI's. */
bool selection_has_abi(workspace *work, const char *target);
/* Whether the selection's ABI has nothing for the target, or nothing that is selected. */
bool selection_abi_lacks(workspace *work, const char *target);
/* Whether a file of an ABI is among those selected. */
bool selection_takes_file(const workspace *work, const char *file);
/* Whether an entry point computes what an instance of a built-in operator does. */
bool entry_point_serves(const instance_spec *entry, const instance_spec *wanted);

/* ---- The compiler */

/* A GLSL or SPIR-V file of the user's. */
typedef struct {
    const char *path;
    string_list defines, includes;
} shader_file;

struct params_file;

/* What ekgen has and ekrun lacks. The first three are selected_instances, available_formats and
 * bundle_of_instances without
 * --bundle. */
typedef struct compiler_interface {
    bool (*instances)(workspace *work, instance_list *instances);
    bool (*formats)(workspace *work, format_list *formats);
    const char *(*bundle)(workspace *work, const char *target, instance_list *instances);
    void (*finish)(workspace *work);
    bool (*abi_instances)(workspace *work, const char *target, instance_list *instances);
    /* Reports an unknown one, after `where`. */
    bool (*has_operator)(workspace *work, const char *where, const char *name);
    /* The field at this byte of a format's block, such as "qs[3]". */
    const char *(*field_name)(workspace *work, const char *format, uint32_t offset);
    /* Reports numbers that do not suit the members that they would fill. */
    bool (*check_params)(workspace *work, const struct params_file *file);
    /* Selects the library's ABI that has an entry point which the words mention, if there is one. */
    bool (*find_abi)(workspace *work, const char *words);
    /* Replaces GLSL with its SPIR-V, and validates. Returns an error, or null. */
    const char *(*shader)(workspace *work, const shader_file *shader, bool old_device, const char **bytes,
                          size_t *size);
} compiler_interface;

#endif
