/* Running another program. Its output goes to unnamed files, which cannot fill up and block as pipes do. */
#include "support/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static const char *read_and_close(arena *memory, FILE *file) {
    text contents = {.memory = memory};
    if (!file) return "";
    char chunk[BUFSIZ];
    ssize_t count;
    while ((count = pread(fileno(file), chunk, sizeof chunk, (off_t)contents.length)) > 0)
        text_append(&contents, chunk, (size_t)count);
    fclose(file);
    return text_string(&contents);
}

/* Returns 0 or an errno. */
static int spawn(process *child, const char *const *argv, int input) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(child->out), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(child->err), STDERR_FILENO);
    if (input == PROCESS_NO_INPUT)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    else
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    const int failure = posix_spawnp(&child->id, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

process process_start(const char *const *argv, int input) {
    process child = {.name = argv[0], .out = tmpfile()};
    if (child.out) child.err = tmpfile();
    child.failure = child.err ? spawn(&child, argv, input) : errno;
    return child;
}

static int status_of(int waited) {
    return WIFSIGNALED(waited) ? PROCESS_SIGNALLED + WTERMSIG(waited) : WEXITSTATUS(waited);
}

process_result process_finish(arena *memory, process child) {
    int status = 0;
    while (!child.failure && waitpid(child.id, &status, 0) < 0)
        if (errno != EINTR) child.failure = errno;
    process_result result = {.out = read_and_close(memory, child.out),
                             .err = read_and_close(memory, child.err)};
    result.status = status_of(status);
    if (child.failure) {
        result.status = PROCESS_NOT_STARTED;
        result.err = arena_printf(memory, "cannot run %s: %s\n", child.name, strerror(child.failure));
    }
    return result;
}

process_result process_run(arena *memory, const char *const *argv) {
    return process_finish(memory, process_start(argv, PROCESS_NO_INPUT));
}

int process_call(int (*function)(void *), void *context) {
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) exit(function(context));
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return child < 0 ? PROCESS_NOT_STARTED : status_of(status);
}

void process_add_words(arena *memory, string_list *words, const char *line) {
    char *rest = arena_string(memory, line);
    for (const char *word = strsep(&rest, " \t"); word; word = strsep(&rest, " \t"))
        if (*word) LIST_PUSH(memory, *words, word);
}

void process_quote(text *out, const char *word) {
    bool plain = *word != '\0';
    for (const char *c = word; *c; c++)
        plain = plain && (isalnum((unsigned char)*c) || strchr("_-+=.,/:@", *c));
    if (plain) {
        text_add(out, word);
        return;
    }
    text_add(out, "'");
    for (const char *c = word; *c; c++) {
        if (*c == '\'') text_add(out, "'\\'");
        text_append(out, c, 1);
    }
    text_add(out, "'");
}
