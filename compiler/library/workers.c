/* Spawns workers, and counts the lines that they print. Their exit statuses are not used, because a host that
 * ignores SIGCHLD never gets them. */
#include "compiler/library/workers.h"

#include "runtime/error.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKER_NAME "ekgen-worker"

enum { MAX_WORKERS = 16 };

extern char **environ;

static bool take_if_present(worker_program *program, const char *path) {
    struct stat facts;
    if (!realpath(path, program->path) || stat(program->path, &facts) != 0 ||
        access(program->path, X_OK) != 0)
        return false;
    snprintf(program->identity, sizeof program->identity, "%s %lld %lld", program->path,
             (long long)facts.st_size, (long long)facts.st_mtime);
    return true;
}

/* The loader may know this library by a relative path, which holds only until the host changes its directory.
 */
static char home[PATH_MAX];

__attribute__((constructor)) static void find_home(void) {
    Dl_info library;
    if (dladdr(home, &library) && realpath(library.dli_fname, home)) *strrchr(home, '/') = 0;
}

ekgen_status worker_find(worker_program *program) {
    const char *chosen = getenv("EKGEN_WORKER");
    if (chosen && *chosen)
        return take_if_present(program, chosen)
                   ? EKGEN_OK
                   : EKRT_FAIL(EKGEN_UNAVAILABLE, "cannot run EKGEN_WORKER, %s: %s", chosen, strerror(errno));
    static const char *const places[] = {".", INSTALLED_WORKER_DIRECTORY};
    for (size_t i = 0; i < EKRT_COUNT(places); i++) {
        char path[PATH_MAX + 256];
        snprintf(path, sizeof path, "%s/%s/" WORKER_NAME, home, places[i]);
        if (take_if_present(program, path)) return EKGEN_OK;
    }
    return EKRT_FAIL(EKGEN_UNAVAILABLE,
                     "there is no compiler: " WORKER_NAME
                     " is neither in %s nor in %s/%s, and EKGEN_WORKER is not set",
                     home, home, places[1]);
}

/* Returns 0 or an errno. Until it takes a bundle, a worker's messages go to `output` too. */
static int spawn(const worker_program *program, const char *directory, int output, pid_t *id) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, reset;
    sigemptyset(&none);
    sigemptyset(&reset);
    sigaddset(&reset, SIGCHLD); /* it waits for compilers of its own */
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &reset);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const char *const argv[] = {program->path, directory, NULL};
    const int failure = posix_spawn(id, program->path, &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* An empty line is a finished bundle. Anything else, such as the loader's complaint, goes to `words`. */
static void follow(int input, size_t count, const ekgen_request *request, char *words, size_t capacity) {
    size_t done = 0;
    bool line_is_empty = true;
    if (request->progress) request->progress(request->context, 0, count);
    for (char c = 0;;) {
        const ssize_t got = read(input, &c, 1);
        if (got == 0 || (got < 0 && errno != EINTR)) return;
        if (got < 0) continue;
        if (c != '\n' || !line_is_empty)
            ekrt_append(words, capacity, "%c", c);
        else if (request->progress)
            request->progress(request->context, ++done, count);
        line_is_empty = c == '\n';
    }
}

ekgen_status workers_run(const worker_program *program, const char *directory, size_t count,
                         const ekgen_request *request) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return EKRT_FAIL(EKGEN_UNAVAILABLE, "cannot make a pipe: %s", strerror(errno));
    const size_t processors = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    pid_t ids[MAX_WORKERS];
    size_t started = 0;
    int failure = 0;
    while (started < count && started < processors && started < MAX_WORKERS && !failure) {
        failure = spawn(program, directory, ends[1], &ids[started]);
        started += !failure;
    }
    close(ends[1]);
    char words[1024] = "";
    follow(ends[0], count, request, words, sizeof words);
    close(ends[0]);
    for (size_t i = 0; i < started; i++)
        while (waitpid(ids[i], NULL, 0) < 0 && errno == EINTR) {
        }
    if (!started) return EKRT_FAIL(EKGEN_UNAVAILABLE, "cannot run %s: %s", program->path, strerror(failure));
    return words[0] ? EKRT_FAIL(EKGEN_UNAVAILABLE, "cannot run the compiler: %s", words) : EKGEN_OK;
}
