/* Compares every target with the host compiler on random programs.
 *
 *     test_random [FIRST_SEED COUNT [TARGET ...]]
 *
 * Without arguments it is quick. A program that fails is kept in the working directory. */
#include "tests/random/generator.h"
#include "tests/support/testing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 8, FIRST_QUICK_SEED = 1 };

typedef struct {
    const char *name, *options;
    uint64_t quick_count;
} target;

static const target targets[] = {
    {"c", "", 8}, {"vulkan", "", 2}, {"wgsl", "", 2}, {"cuda", "--emulate", 1}, {"metal", "--emulate", 1}};

/* Returns the path. */
static const char *write_program(const char *directory, uint64_t seed) {
    arena memory = {0};
    const char *path = test_write(directory, arena_printf(&memory, "random_%" PRIu64 ".c", seed),
                                  random_program(&memory, seed, test_source("tests/random/harness.h")));
    arena_release(&memory);
    return path;
}

static const char *verify_command(const target *t, const char *directory, uint64_t first, uint64_t count) {
    text command = {.memory = test_memory()};
    text_printf(&command, "ekgen verify --target %s %s --case n=100", t->name, t->options);
    for (uint64_t seed = first; seed < first + count; seed++) {
        text_add(&command, " ");
        process_quote(&command, write_program(directory, seed));
    }
    return command.chars;
}

/* Returns how many failed. */
static uint64_t try_batch(const target *t, const char *directory, uint64_t first, uint64_t count) {
    const process_result result = test_run("%s 2>&1", verify_command(t, directory, first, count));
    if (result.status == 0 && strstr(result.out, " 0 failed, 0 skipped")) return 0;
    if (count == 1) {
        printf("%s\nFAILED: seed %" PRIu64 " on %s. Its program is kept:\n    %s\n", result.out, first,
               t->name, verify_command(t, ".", first, 1));
        return 1;
    }
    const uint64_t failed = try_batch(t, directory, first, count / 2) +
                            try_batch(t, directory, first + count / 2, count - count / 2);
    if (!failed)
        printf("%s\nFAILED: seeds from %" PRIu64 " on %s, only together\n", result.out, first, t->name);
    return failed ? failed : 1;
}

static int try_target(const target *t, uint64_t first, uint64_t count) {
    const bool present =
        *t->options
            ? test_run("${EKGEN_CLANG:-clang-19} --version || clang --version").status == 0
            : strstr(test_run("ekgen devices").out, arena_printf(test_memory(), "%s 0:", t->name)) != NULL;
    if (!present) return test_missing(arena_printf(test_memory(), "a way to run %s", t->name));
    const char *directory = test_directory();
    uint64_t failed = 0;
    for (uint64_t done = 0; done < count;) {
        const uint64_t batch = count - done < BATCH ? count - done : BATCH;
        failed += try_batch(t, directory, first + done, batch);
        done += batch;
        printf("%s: %" PRIu64 " of %" PRIu64 " programs, %" PRIu64 " failed\n", t->name, done, count, failed);
        fflush(stdout);
    }
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool read_number(const char *word, uint64_t *number) {
    char *end;
    *number = strtoull(word, &end, 10);
    return end != word && !*end;
}

int main(int argc, char **argv) {
    uint64_t first = FIRST_QUICK_SEED, count = 0;
    bool good =
        argc == 1 || (argc > 2 && read_number(argv[1], &first) && read_number(argv[2], &count) && count);
    bool named[COUNT_OF(targets)] = {0};
    for (int i = 3; i < argc; i++) {
        size_t t = 0;
        while (t < COUNT_OF(targets) && strcmp(targets[t].name, argv[i]) != 0)
            t++;
        good = good && t < COUNT_OF(targets) && (named[t] = true);
    }
    if (!good) {
        fprintf(stderr, "usage: %s [FIRST_SEED COUNT [c|vulkan|wgsl|cuda|metal ...]]\n", argv[0]);
        return 2;
    }
    int status = EXIT_SUCCESS;
    for (size_t t = 0; t < COUNT_OF(targets); t++) {
        if (argc > 3 && !named[t]) continue;
        const int outcome = try_target(&targets[t], first, count ? count : targets[t].quick_count);
        if (outcome != EXIT_SUCCESS && status != EXIT_FAILURE) status = outcome;
    }
    return status;
}
