/* A thread that samples the watched call's time and memory, and handlers for its crashes. Nothing here
 * allocates or takes a lock on the way to a message, because the watched code may be holding it. */
#include "support/watch.h"

#include "support/files.h"
#include "support/terminal.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define USUAL_SECONDS 1.25
enum { TICK_MILLISECONDS = 20, MAX_MEBIBYTES = 640, MEBIBYTES_FOR_A_SECOND = 32 };
enum { HANDLER_STACK_BYTES = 1 << 18, MESSAGE_BYTES = 5000, STATUS_BYTES = 128 };

static const struct {
    int signal;
    const char *outcome;
} crashes[] = {
    {SIGSEGV, "crashed, on a wild access"},
    {SIGBUS, "crashed, on a wild access"},
    {SIGFPE, "crashed, on a division by zero"},
    {SIGILL, "crashed, on a trap"},
    {SIGTRAP, "crashed, on a trap"},
    {SIGABRT, "aborted"},
};

static struct {
    const char *what, *name, *help;
    atomic_ulong call; /* the number of the one in progress, or 0 */
    unsigned long calls;
    double max_seconds;
    atomic_bool parsing;
    uintptr_t stack_start, stack_bytes;
    struct sigaction earlier[COUNT_OF(crashes)];
} watched;

static _Noreturn void give_up(const char *outcome, const char *more_help) {
    char message[MESSAGE_BYTES];
    snprintf(message, sizeof message, "%s%s %s %s\n%s%s%s\n",
             terminal_label(DIAG_ERROR, terminal_has_colour()), watched.what, watched.name, outcome,
             terminal_label(DIAG_HELP, terminal_has_colour()), watched.help, more_help);
    if (write(STDERR_FILENO, message, strlen(message)) < 0) message[0] = '\0';
    directory_remove_temporaries();
    _exit(1);
}

/* ---- Crashes */

static bool is_just_beyond_stack(const void *address) {
    const uintptr_t depth = watched.stack_start - (uintptr_t)address;
    return depth > watched.stack_bytes / 2 && depth / 2 < watched.stack_bytes;
}

static void on_crash(int signal, siginfo_t *details, void *context) {
    (void)context;
    size_t kind = 0;
    while (crashes[kind].signal != signal)
        kind++;
    if (watched.call && signal == SIGSEGV && is_just_beyond_stack(details->si_addr))
        give_up("goes deeper than the limit of the stack", "");
    if (watched.call) give_up(crashes[kind].outcome, "");
    /* The fault is ours. It happens again on return, and goes to whoever had it before. */
    sigaction(signal, &watched.earlier[kind], NULL);
    if (signal == SIGABRT || signal == SIGTRAP) raise(signal);
}

static void on_exit_call(void) {
    if (watched.call) give_up("called exit", "");
}

static void catch_crashes(void) {
    static char handler_stack[HANDLER_STACK_BYTES];
    struct rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) == 0) watched.stack_bytes = stack.rlim_cur;
    watched.stack_start = (uintptr_t)__builtin_frame_address(0);
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_ONSTACK | SA_SIGINFO};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i].signal, &action, &watched.earlier[i]);
    atexit(on_exit_call);
}

/* ---- Time and memory */

typedef struct {
    double seconds, mebibytes;
} usage;

/* Empty where the system has no such file. */
static const char *read_status(const char *path, char line[STATUS_BYTES]) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, line, STATUS_BYTES - 1);
    if (file >= 0) close(file);
    line[length > 0 ? length : 0] = '\0';
    return line;
}

static usage usage_so_far(void) {
    struct timespec spent;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &spent);
    char line[STATUS_BYTES];
    const char *resident = strchr(read_status("/proc/self/statm", line), ' ');
    const long pages = resident ? strtol(resident, NULL, 10) : 0;
    return (usage){(double)spent.tv_sec + 1e-9 * (double)spent.tv_nsec,
                   (double)pages * (double)sysconf(_SC_PAGESIZE) / (1 << 20)};
}

/* As on a pipe. Waiting for a processor or a disk does not count, so a busy machine refuses nothing. */
static bool main_thread_sleeps(void) {
    char line[STATUS_BYTES];
    const char *name_end = strrchr(read_status("/proc/self/stat", line), ')');
    return name_end && strncmp(name_end, ") S", 3) == 0;
}

static void check_usage(usage start, double asleep) {
    const usage now = usage_so_far();
    char outcome[100];
    if (now.mebibytes - start.mebibytes > MAX_MEBIBYTES) {
        snprintf(outcome, sizeof outcome, "needs more than the limit of %d MiB", MAX_MEBIBYTES);
        give_up(outcome, "");
    }
    const double earned = watched.parsing && watched.max_seconds >= USUAL_SECONDS
                              ? (now.mebibytes - start.mebibytes) / MEBIBYTES_FOR_A_SECOND
                              : 0;
    if (fmax(now.seconds - start.seconds - earned, 0) + asleep > watched.max_seconds) {
        snprintf(outcome, sizeof outcome, "%s more than the limit of %g s",
                 2 * asleep > watched.max_seconds ? "waits for" : "takes", watched.max_seconds);
        give_up(outcome, ". If it is only slow, set EKGEN_TIME_LIMIT to more seconds");
    }
}

static void *sample(void *unused) {
    usage start = {0};
    double asleep = 0;
    for (unsigned long last = 0;;) {
        nanosleep(&(struct timespec){.tv_nsec = TICK_MILLISECONDS * 1000000L}, NULL);
        const unsigned long call = watched.call;
        if (call && call == last) {
            if (main_thread_sleeps()) asleep += TICK_MILLISECONDS / 1e3;
            check_usage(start, asleep);
        } else if (call) {
            start = usage_so_far();
            asleep = 0;
        }
        last = call;
    }
    return unused;
}

static void start_watching(void) {
    const char *chosen = getenv("EKGEN_TIME_LIMIT");
    watched.max_seconds = chosen && strtod(chosen, NULL) > 0 ? strtod(chosen, NULL) : USUAL_SECONDS;
    catch_crashes();
    pthread_t sampler;
    if (pthread_create(&sampler, NULL, sample, NULL) == 0) pthread_detach(sampler);
}

void watch_begin(const char *what, const char *name, const char *help) {
    if (!watched.calls) start_watching();
    watched.what = what;
    watched.name = name;
    watched.help = help;
    atomic_store_explicit(&watched.parsing, false, memory_order_relaxed);
    atomic_store_explicit(&watched.call, ++watched.calls, memory_order_release);
}

void watch_begin_parsing(const char *name, const char *help) {
    watch_begin("reading", name, help);
    watched.parsing = true;
}

void watch_end(void) {
    atomic_store_explicit(&watched.call, 0, memory_order_release);
}
