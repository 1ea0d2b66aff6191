/* ekgen stage: installs the kernels of `emit --abi eliza` in a checkout of elizaOS's llama.cpp fork, or in
 * its standalone tree. Everything is generated and checked before the first file is touched. */
#include "cli/compiler/stage.h"

#include "cli/compiler/abi.h"
#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define ABI "eliza"
#define STANDALONE_IN_REPOSITORY "plugins/plugin-local-inference/native"
#define STANDALONE_MARKER "verify/kernel-contract.json"

typedef struct {
    const char *name;                     /* in the standalone tree, also that of its directory */
    const char *host;                     /* a file by which the fork shows that it has this back end */
    void (*check_host)(stage_host *host); /* null where the host compiles every file and the linker checks */
    /* The standalone tree holds the files whose names have this start, or else all but those. */
    const char *start;
    bool holds_start;
    const char *caution; /* for whoever replaces its files; or null */
} stage_target;

static const stage_target targets[] = {
    {"vulkan", "ggml/src/ggml-vulkan/ggml-vulkan.cpp", stage_check_vulkan, "istft", false, NULL},
    {"metal", "ggml/src/ggml-metal/CMakeLists.txt", stage_check_metal, "istft", false,
     "the Metal kernels are experimental, and have not been run on a Mac"},
    {"cuda", "ggml/src/ggml-cuda/CMakeLists.txt", NULL, "fused", true, NULL},
};

typedef struct {
    const char *root, *target;
    bool standalone, dry_run, check;
    staged_files files;
    string_list problems;
} staging;

/* ---- Trees */

static bool mentions(cli *self, const char *root, const char *path, const char *part) {
    const char *contents = file_read(self->memory, path_join(self->memory, root, path), NULL);
    return contents && strstr(contents, part);
}

static bool recognise(cli *self, staging *s) {
    arena *memory = self->memory;
    const char *roots[] = {self->operand, path_join(memory, self->operand, STANDALONE_IN_REPOSITORY)};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        s->root = roots[i];
        s->standalone = file_exists(path_join(memory, s->root, STANDALONE_MARKER));
        if (s->standalone) return true;
    }
    s->root = self->operand;
    if (mentions(self, s->root, "ggml/include/ggml.h", "GGML_OP_ATTN_SCORE_") ||
        mentions(self, s->root, targets[0].host, "\"eliza_"))
        return true;
    if (!directory_exists(s->root))
        cli_fail(self, "%s is not a directory", s->root);
    else if (directory_exists(path_join(memory, s->root, "ggml")))
        cli_fail(self, "%s has a ggml without the operators of elizaOS's fork; nothing was changed", s->root);
    else
        cli_fail(self,
                 "%s is neither the top of elizaOS's llama.cpp fork, which has ggml/, nor its standalone "
                 "tree, which has " STANDALONE_MARKER "; nothing was changed",
                 s->root);
    return false;
}

/* elizaOS's build copies the standalone tree's shaders over the fork's, so both get the fork's by default. */
static bool check_edition(cli *self, const staging *s, const abi *a) {
    if (a->edition && !s->standalone) {
        cli_fail(self, "the fork needs --abi " ABI ": the %s edition computes something else", a->edition);
        return false;
    }
    if (a->edition)
        cli_note(
            self,
            "some of this edition's kernels are wrong in the fork, to which elizaOS's build copies them");
    else if (s->standalone)
        cli_note(self,
                 "these kernels are right in the fork, to which elizaOS's build copies them; two of this "
                 "tree's own fixtures need --abi " ABI ":standalone instead");
    return true;
}

/* ---- What belongs in them */

static bool is_held(const staging *s, const stage_target *target, const char *name) {
    return !s->standalone ||
           (strncmp(name, target->start, strlen(target->start)) == 0) == target->holds_start;
}

static bool add_target(cli *self, staging *s, const abi *a, const stage_target *target) {
    arena *memory = self->memory;
    instance_list instances = {0};
    if (!choose_abi_instances(self, target->name, &instances)) return false;
    const bundle *b = build_bundle(self, emitter_find(target->name), &instances, false, NULL);
    if (!b) return false;
    stage_host host = {.memory = memory, .root = s->root, .problems = s->problems};
    host.directory = s->standalone ? target->name : abi_find_target(a, target->name)->directory;
    for (uint32_t i = 0; i < b->kernels.count; i++) {
        const bundle_file *source = &b->kernels.items[i].source;
        if (!is_held(s, target, source->name)) continue;
        const staged_file file =
            stage_compare(memory, s->root, path_join(memory, host.directory, source->name), source->bytes);
        if (file.refusal)
            LIST_PUSH(memory, host.problems,
                      arena_printf(memory, "%s %s", path_join(memory, s->root, file.path), file.refusal));
        LIST_PUSH(memory, host.files, file);
        LIST_PUSH(memory, s->files, file);
    }
    for (const bundle_export *e = b->exports.items; e < b->exports.items + b->exports.count; e++)
        LIST_PUSH(memory, host.symbols, {e->symbol, e->file, e->binding_count, e->push_bytes, e->spec_count});
    if (target->caution && !s->check) cli_note(self, "%s", target->caution);
    if (!s->standalone && target->check_host) target->check_host(&host);
    s->problems = host.problems;
    return true;
}

static bool add_targets(cli *self, staging *s, const abi *a) {
    for (const stage_target *target = targets; target < targets + COUNT_OF(targets); target++) {
        if (strcmp(s->target, "all") != 0 && strcmp(s->target, target->name) != 0) continue;
        if (!s->standalone && !file_exists(path_join(self->memory, s->root, target->host)))
            cli_note(self, "%s is left out: there is no %s", target->name, target->host);
        else if (!add_target(self, s, a, target))
            return false;
    }
    if (!s->files.count) cli_fail(self, "%s has no back end to stage", s->root);
    return s->files.count > 0;
}

/* ---- The command */

/* Returns how many files are not current. */
static uint32_t list_changes(cli *self, const staging *s) {
    static const char *const words[][3] = {[STAGED_MISSING] = {"added", "would add", "missing"},
                                           [STAGED_STALE] = {"updated", "would update", "stale"},
                                           [STAGED_FOREIGN] = {"replaced", "would replace", "not staged"}};
    uint32_t count = 0;
    for (const staged_file *file = s->files.items; file < s->files.items + s->files.count; file++) {
        if (file->state == STAGED_CURRENT) continue;
        printf("%s: %s\n", words[file->state][s->check ? 2 : s->dry_run],
               path_join(self->memory, s->root, file->path));
        count++;
    }
    fflush(stdout);
    return count;
}

static int stage(cli *self, staging *s) {
    const abi *a = build_abi(self);
    if (!a || !check_edition(self, s, a) || !add_targets(self, s, a)) return self->status;
    for (uint32_t i = 0; i < s->problems.count; i++)
        cli_fail(self, "%s", s->problems.items[i]);
    if (s->problems.count) return cli_fail(self, "nothing was changed");

    const bool writes = !s->dry_run && !s->check;
    const char *error = writes ? stage_write(self->memory, s->root, &s->files) : NULL;
    if (error) return cli_fail(self, "%s", error);
    const uint32_t changes = list_changes(self, s);
    if (s->check && changes)
        return cli_fail(self, "%u of %u files are out of date in %s; run the same command without --check",
                        changes, s->files.count, s->root);
    fprintf(stderr, "%s: %u %s, %u unchanged\n", s->root, changes, writes ? "written" : "to write",
            s->files.count - changes);
    bool replaces = false;
    for (uint32_t i = 0; i < s->files.count; i++)
        replaces |= s->files.items[i].state == STAGED_FOREIGN;
    if (replaces)
        cli_note(self, "the replaced files %s kept in %s", writes ? "are" : "would be",
                 path_join(self->memory, s->root, STAGE_ORIGINALS));
    return STATUS_OK;
}

static int run(cli *self) {
    staging s = {.target = "all"};
    const char *chosen_abi = ABI;
    const cli_option options[] = {
        {"--target", "vulkan|metal|cuda|all", "whose kernels to install (all)", .string = &s.target},
        {"--abi", ABI "|" ABI ":standalone",
         "the fork's kernels, or those of the standalone tree's fixtures (" ABI ")", .string = &chosen_abi},
        {"--dry-run", NULL, "write nothing; list what would change", .flag = &s.dry_run},
        {"--check", NULL, "write nothing; fail if anything would change", .flag = &s.check},
    };
    if (!cli_parse(self, options, COUNT_OF(options))) return self->status;
    if (s.check && s.dry_run) return cli_misuse(self, "give either --check or --dry-run");
    self->selection.abi = chosen_abi;
    if (!recognise(self, &s)) return self->status;
    const int directory = open(s.root, O_RDONLY | O_CLOEXEC);
    if (directory < 0) return cli_fail(self, "cannot open %s: %s", s.root, strerror(errno));
    flock(directory, LOCK_EX); /* runs take turns, where the file system has locks */
    const int status = stage(self, &s);
    close(directory);
    return status;
}

const cli_command command_stage = {
    .name = "stage",
    .summary = "Install the kernels in a checkout of elizaOS's llama.cpp fork, or in its standalone tree.",
    .usage = "DIR [--target TARGET] [--dry-run | --check]",
    .examples = "stage ../llama.cpp --dry-run\n"
                "stage ../llama.cpp --target vulkan\n"
                "stage ../llama.cpp --check\n"
                "stage ../eliza --abi " ABI ":standalone",
    .operand = "DIR",
    .run = run,
};
