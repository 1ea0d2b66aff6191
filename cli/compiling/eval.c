/* ekgen eval: measures what formats lose. */
#include "tools/eval/eval.h"
#include "cli/cli.h"
#include "support/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HEAD_DIM = 4096, MAX_TOKENS = 1 << 16, MAX_POSITIONS = 1 << 12 };

static const char *option_conflict(const eval_options *o, const char *plot_path) {
    if (plot_path && !path_ends_with(plot_path, ".svg"))
        return "--plot writes SVG, so its file must end in .svg";
    if (reads_tensors(o))
        return o->distributions.count || o->head_dim || o->tokens
                   ? "--data, --head-dim and --tokens describe synthetic data, and cannot go with tensors of "
                     "yours"
                   : NULL;
    return o->queries || o->values || o->layout || o->mask
               ? "--queries, --values, --layout and --mask need --keys or --tensors"
               : NULL;
}

/* What people are likely to put there instead of FILE.c. */
static bool check_operands(cli *self) {
    for (uint32_t i = 0; i < self->work->selection.files.count && self->work->status == STATUS_OK; i++) {
        const char *word = self->work->selection.files.items[i],
                   *namesake = arena_printf(self->work->memory, "%s.c", word);
        if (path_ends_with(word, ".npy") || path_ends_with(word, ".safetensors") ||
            path_ends_with(word, ".gguf"))
            workspace_misuse(self->work, "%s is no DSL file; did you mean '--tensors %s'?", word, word);
        else if (!file_exists(word) && file_exists(namesake))
            workspace_misuse(self->work, "there is no file %s; did you mean '%s'?", word, namesake);
        else if (!strpbrk(word, "./") && !file_exists(word))
            workspace_misuse(self->work, "there is no file %s; did you mean '--format %s'?", word, word);
    }
    return self->work->status == STATUS_OK;
}

static int run(cli *self) {
    eval_options o = {.seed = 1};
    const char *plot_path = NULL;
    bool as_json = false;
    const cli_option options[] = {
        {"--format", "F,K/V,...", "formats, or pairs for keys and values (yours, and the built-in ones)",
         .list = &o.formats},
        {"--params", "FORMAT=FILE", "its parameters, as raw bytes or .npy; may be repeated (its .defaults)",
         .list = &o.params},
        {"--data", "NAME,...", "normal, uniform, heavy-tailed, outliers, uneven or all (normal)",
         .list = &o.distributions},
        {"--head-dim", "D", "of synthetic data (128, or the next that the formats allow)",
         .integer = &o.head_dim, .minimum = 1, .maximum = MAX_HEAD_DIM},
        {"--tokens", "N", "of synthetic data (512)", .integer = &o.tokens, .minimum = 1,
         .maximum = MAX_TOKENS},
        {"--seed", "N", "of synthetic data (1)", .integer = &o.seed},
        {"--tensors", "FILE", "a safetensors or GGUF file with q, k and v, or a .npy file of keys",
         .string = &o.tensors},
        {"--keys", "FILE[:NAME]", "the keys, from a .npy, safetensors or GGUF file", .string = &o.keys},
        {"--values", "FILE[:NAME]", "the values (the keys)", .string = &o.values},
        {"--queries", "FILE[:NAME]", "the queries (synthetic ones)", .string = &o.queries},
        {"--layout", "token-major|head-major",
         "which comes first in the tensors (tokens; heads if there are 4 axes)", .string = &o.layout},
        {"--mask", "causal|none", "which tokens your queries see (causal)", .string = &o.mask},
        {"--positions", "N", "how many queries each head takes (32 synthetic ones, or up to 64 of yours)",
         .integer = &o.positions, .minimum = 1, .maximum = MAX_POSITIONS},
        {"--plot", "FILE.svg", "draw error against bits per value", .string = &plot_path,
         .writes = OUTPUT_CHART},
        {"--json", NULL, "print one JSON object", .flag = &as_json},
    };
    if (!cli_parse(self, options, COUNT_OF(options)) || !check_operands(self)) return self->work->status;
    const char *conflict = option_conflict(&o, plot_path);
    if (conflict) return workspace_misuse(self->work, "%s", conflict);
    return eval_run(self->work, &o, plot_path, as_json);
}

const cli_command command_eval = {
    .name = "eval",
    .summary = "Measure formats' round-trip, score and attention errors, on synthetic data or your tensors.",
    .usage = "[--format F,...] [--data NAME,... | --tensors FILE] [--plot FILE.svg] [--json] [FILE.c ...]",
    .examples = "eval --plot errors.svg my_format.c\n"
                "eval --format q4_0,tbq4_0,qjl1_256/tbq3_0 --data all\n"
                "eval --tensors layer.safetensors\n"
                "eval --queries q.npy --keys k.npy --values v.npy --params my_format=levels.npy my_format.c",
    .takes_files = true,
    .run = run,
};
