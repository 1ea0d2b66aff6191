/* Choosing a command, running it and reporting its failures. */
#include "cli/cli.h"

#include "support/suggest.h"
#include "support/terminal.h"

#include <cJSON.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *report(const cli *self, diag_severity kind, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);

/* Returns the message. */
static const char *report(const cli *self, diag_severity kind, const char *format, va_list arguments) {
    text message = {.memory = self->memory};
    text_vprintf(&message, format, arguments);
    fprintf(stderr, "%s: %s%s\n", self->program, terminal_label(kind, terminal_has_colour()),
            text_string(&message));
    return text_string(&message);
}

int cli_fail(cli *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = report(self, DIAG_ERROR, format, arguments);
    if (!self->error) self->error = message;
    va_end(arguments);
    return self->status = STATUS_FAILED;
}

int cli_misuse(cli *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = report(self, DIAG_ERROR, format, arguments);
    if (!self->error) self->error = message;
    va_end(arguments);
    fprintf(stderr, "Try '%s%s%s --help'.\n", self->program, self->command ? " " : "",
            self->command ? self->command->name : "");
    return self->status = STATUS_USAGE;
}

void cli_note(const cli *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(self, DIAG_NOTE, format, arguments);
    va_end(arguments);
}

static void print_commands(FILE *stream, const char *program, const cli_command *const *commands) {
    fprintf(stream, "usage: %s COMMAND [OPTIONS]\n\nCommands:\n", program);
    for (; *commands; commands++)
        fprintf(stream, "  %-9s %s\n", (*commands)->name, (*commands)->summary);
    fprintf(stream, "\n'%s COMMAND --help' lists a command's options; '%s --version' gives the version.\n",
            program, program);
}

static int run_command(cli *self, const cli_command *const *commands, const char *name) {
    string_list names = {0};
    for (; *commands && !self->command; commands++) {
        if (strcmp((*commands)->name, name) == 0) self->command = *commands;
        LIST_PUSH(self->memory, names, (*commands)->name);
    }
    if (!self->command)
        return cli_misuse(self, "unknown command '%s'%s", name, suggest_ending(self->memory, name, &names));
    const int status = self->command->run(self);
    if (self->compiler) self->compiler->finish(self);
    return status;
}

int cli_main(const char *program, const cli_command *const *commands, const cli_compiler *compiler, int argc,
             char **argv) {
    if (argc < 2) {
        print_commands(stderr, program, commands);
        return STATUS_USAGE;
    }
    /* A limit on file size is then an error like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    /* cJSON would leave out what it has no memory for, and a file would look whole. */
    cJSON_InitHooks(&(cJSON_Hooks){allocate_or_exit, free});
    /* With no desktop session, Mesa's layer for choosing a display's GPU only prints errors. */
    if (!getenv("XDG_RUNTIME_DIR") && !getenv("DISPLAY") && !getenv("MESA_VK_DEVICE_SELECT") &&
        !getenv("DRI_PRIME"))
        setenv("NODEVICE_SELECT", "1", 0);
    arena memory = {0};
    cli self = {
        .memory = &memory, .program = program, .argc = argc - 2, .argv = argv + 2, .compiler = compiler};
    int status = STATUS_OK;
    if (strcmp(argv[1], "--version") == 0)
        printf("%s %s\n", program, EKGEN_VERSION);
    else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0)
        print_commands(stdout, program, commands);
    else
        status = run_command(&self, commands, argv[1]);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = cli_fail(&self, "cannot write the output: %s", strerror(errno));
    arena_release(&memory);
    return status;
}
