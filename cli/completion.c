/* ekgen completion: a shell's completion script, from the commands' own options. */
#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

static void print_choices(const string_list *choices) {
    for (uint32_t i = 0; i < choices->count; i++)
        printf("%s%s", i ? " " : "", choices->items[i]);
}

/* Where it offers nothing, the shell offers files. */
static void print_bash(const cli *self) {
    const char *program = self->work->program;
    printf("_%s() {\n  local word=${COMP_WORDS[COMP_CWORD]} words=\n", program);
    printf("  case $COMP_CWORD:${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]}:$word in\n  1:*) words='--help "
           "--version");
    for (const cli_command *const *command = self->commands; *command; command++)
        printf(" %s", (*command)->name);
    printf("' ;;\n");
    for (const cli_command *const *command = self->commands; *command; command++) {
        const option_list options = cli_options_of(self, *command);
        printf("  *:%s:*:-*) words='", (*command)->name);
        for (uint32_t i = 0; i < options.count; i++)
            printf("%s%s", i ? " " : "", options.items[i].name);
        printf("' ;;\n");
        for (const cli_option *option = options.items; option < options.items + options.count; option++) {
            const string_list choices = cli_choices(self->work->memory, option);
            if (!choices.count) continue;
            printf("  *:%s:%s:*) words='", (*command)->name, option->name);
            print_choices(&choices);
            printf("' ;;\n");
        }
    }
    printf("  esac\n  COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n}\ncomplete -o default -F _%s %s\n",
           program, program);
}

static void print_fish_description(const char *words) {
    printf(" -d '");
    for (; *words; words++)
        printf(strchr("'\\", *words) ? "\\%c" : "%c", *words);
    printf("'\n");
}

static void print_fish(const cli *self) {
    const char *program = self->work->program;
    for (const cli_command *const *command = self->commands; *command; command++) {
        printf("complete -c %s -f -n __fish_use_subcommand -a %s", program, (*command)->name);
        print_fish_description((*command)->summary);
        const option_list options = cli_options_of(self, *command);
        for (const cli_option *option = options.items; option < options.items + options.count; option++) {
            const string_list choices = cli_choices(self->work->memory, option);
            const bool is_long = option->name[1] == '-';
            printf("complete -c %s -n '__fish_seen_subcommand_from %s' -%c %s%s", program, (*command)->name,
                   is_long ? 'l' : 's', option->name + 1 + is_long,
                   choices.count  ? " -x -a '"
                   : option->flag ? ""
                                  : " -r");
            print_choices(&choices);
            if (choices.count) printf("'");
            print_fish_description(option->help);
        }
    }
}

static int run(cli *self) {
    if (!cli_parse(self, NULL, 0)) return self->work->status;
    const char *shell = self->operand;
    if (!strcmp(shell, "zsh")) printf("autoload -U +X bashcompinit && bashcompinit\n");
    if (!strcmp(shell, "bash") || !strcmp(shell, "zsh"))
        print_bash(self);
    else if (!strcmp(shell, "fish"))
        print_fish(self);
    else
        return workspace_misuse(self->work, "the shell is bash, zsh or fish, and not '%s'", shell);
    return STATUS_OK;
}

const cli_command command_completion = {
    .name = "completion",
    .summary = "Print the script with which a shell completes commands and options.",
    .usage = "bash|zsh|fish",
    .examples = "completion bash > ~/.local/share/bash-completion/completions/ekgen\n"
                "completion fish > ~/.config/fish/completions/ekgen.fish",
    .operand = "SHELL",
    .run = run,
};
