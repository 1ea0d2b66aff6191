/* ekgen new: writes a format file to edit. */
#include "tools/new/new.h"
#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int run(cli *self) {
    const char *path = NULL;
    const cli_option options[] = {
        {"-o", "FILE", "where to write it (NAME.c)", .string = &path, .writes = OUTPUT_SOURCE}};
    if (!cli_parse(self, options, COUNT_OF(options))) return self->work->status;
    return write_starter(self->work, self->operand, path);
}

const cli_command command_new = {
    .name = "new",
    .summary = "Write a working format file to edit.",
    .usage = "NAME [-o FILE]",
    .examples = "new my_format\nnew my_format -o formats/my_format.c",
    .operand = "NAME",
    .run = run,
};
