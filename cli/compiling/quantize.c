/* ekgen quantize: rewrites a model's weights in a format. */
#include "tools/quantize/quantize.h"
#include "cli/cli.h"

static int run(cli *self) {
    quantize_options o = {.target = "c"};
    const cli_option options[] = {
        {"--format", "F", "the format of the weights", .string = &o.format},
        {"-o", "FILE", "the model to write, of the input's kind", .string = &o.output,
         .writes = OUTPUT_MODEL},
        {"--tensor", "PATTERN=F", "another format, or `keep`, for the tensors that match; may be repeated",
         .list = &o.rules},
        {"--importance", "FILE", "each input's importance, as llama-imatrix writes it",
         .string = &o.importance},
        {"--params", "FORMAT=FILE", "its parameters, as raw bytes or .npy; may be repeated (its .defaults)",
         .list = &o.params},
        {"--target", RUNNING_TARGETS, "where to encode (c)", .string = &o.target},
        {"--device", "N", "which of the target's devices (0)", .integer = &o.device, .maximum = 1023},
        {"--threads", "N", "threads for the c target (one for each processor)", .integer = &o.threads,
         .minimum = 1, .maximum = 1024},
        {"--json", NULL, "print one JSON object", .flag = &o.json},
    };
    if (!cli_parse(self, options, COUNT_OF(options))) return self->work->status;
    if (!o.format) return workspace_misuse(self->work, "--format is needed; `ekgen list` shows the formats");
    if (!o.output) return workspace_misuse(self->work, "-o FILE is needed");
    o.input = self->operand;
    return quantize_run(self->work, &o);
}

const cli_command command_quantize = {
    .name = "quantize",
    .summary =
        "Rewrite the weights of a GGUF or safetensors model in a format, and give each tensor's error.",
    .usage = "MODEL --format F -o FILE [--importance FILE] [--target TARGET] [FILE.c ...]",
    .examples =
        "quantize f16.gguf --format q4_K -o q4_K.gguf\n"
        "quantize f16.gguf --format q3_K --tensor '*attn_v*=q5_K' --importance imatrix.gguf -o q3_K.gguf\n"
        "quantize model.safetensors --format my_format --target cuda -o small.safetensors my_format.c",
    .operand = "MODEL",
    .takes_files = true,
    .run = run,
};
