/* runner JOB: for each byte that arrives on the socket at its input, runs the job in that file and answers
 * with a byte. It ends at the first fault.
 *
 * A job runs twice, the second time with workgroups and lanes in the reverse order. A kernel with no race and
 * no reliance on the SIMD groups' width gives the same bytes both times. */
#include "runner.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

job launch;

static bool used_atomics, is_second_run;

/* Fibers have no room for the sanitizer's own copies of their frames. */
const char *__asan_default_options(void) {
    return "detect_leaks=0:detect_stack_use_after_return=0:allow_addr2line=1:quarantine_size_mb=1";
}

static _Noreturn void end_with_fault(void) {
    fflush(stdout);
    _exit(JOB_FAULT);
}

void fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    end_with_fault();
}

void lane_fault(const char *format, ...) {
    printf("lane %u of workgroup (%u, %u, %u) ", ek_place.index, ek_place.group[0], ek_place.group[1],
           ek_place.group[2]);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    fflush(stdout);
    __sanitizer_print_stack_trace();
    end_with_fault();
}

unsigned ek_scalar(unsigned index) {
    return launch.scalars[index];
}

unsigned ek_spec(unsigned index) {
    return launch.specs[index];
}

void ek_note_atomic(void) {
    used_atomics = true;
}

static void flush_subnormals(void) {
#if defined(__x86_64__)
    enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
#else
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#endif
}

/* Reads the regions from the job's file, or writes them to it: all, or those that the kernel writes. */
static void transfer(FILE *file, bool all, bool save) {
    off_t position = sizeof launch;
    for (uint32_t i = 0; i < launch.region_count; position += (off_t)launch.regions[i++].bytes) {
        const size_t bytes = launch.regions[i].bytes;
        if (!bytes || (!all && !launch.regions[i].written)) continue;
        if (fseeko(file, position, SEEK_SET) != 0 ||
            (save ? fwrite(memory_region(i), bytes, 1, file) : fread(memory_region(i), bytes, 1, file)) != 1)
            fault("cannot %s the job: %s", save ? "write" : "read", strerror(errno));
    }
}

/* The text goes to the host, before the zero that ends the job. */
void ek_lane_printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!is_second_run) vdprintf(STDIN_FILENO, format, arguments);
    va_end(arguments);
}

static void run_grid(void (*kernel)(void), bool reversed) {
    is_second_run = reversed;
    const uint32_t *grid = launch.grid;
    const uint64_t count = (uint64_t)grid[0] * grid[1] * grid[2];
    ek_place = (struct ek_lane_place){.grid = {grid[0], grid[1], grid[2]}, .lanes = launch.lanes};
    ek_place.wave = reversed ? MAX_WIDTH : MAX_WIDTH / 2;
    ek_place.width = launch.width ? launch.width : ek_place.wave;
    lanes_prepare(reversed ? ~launch.order : launch.order);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t rest = reversed ? count - 1 - i : i;
        for (int axis = 0; axis < 3; rest /= grid[axis++])
            ek_place.group[axis] = (uint32_t)(rest % grid[axis]);
        memset(ek_shared_memory, POISON, launch.shared_bytes);
        memory_allow(!launch.awaits);
        lanes_run_workgroup(kernel);
        copies_finish();
        warpgroups_finish();
    }
    memory_allow(true);
}

static char *copy_of(uint32_t index) {
    const job_region *region = &launch.regions[index];
    char *copy = malloc(region->bytes + 1);
    if (!copy) fault("cannot allocate %" PRIu64 " bytes", region->bytes);
    return memcpy(copy, memory_region(index), region->bytes);
}

static void compare(uint32_t index, const char *first) {
    const job_region *region = &launch.regions[index];
    const char *second = memory_region(index);
    for (uint64_t i = 0; i < region->bytes; i++)
        if (first[i] != second[i])
            fault("the result depends on the order of lanes and workgroups%s: byte %" PRIu64
                  " of %s is 0x%02x in one order and 0x%02x in the reverse",
                  launch.width ? "" : ", or on the width of SIMD groups", i, region->name, (uint8_t)first[i],
                  (uint8_t)second[i]);
}

static void run(FILE *file, void (*kernel)(void)) {
    char *first_results[JOB_MAX_BINDINGS] = {0};
    used_atomics = false;
    transfer(file, true, false);
    memory_allow(true);
    if (launch.flush_subnormals) flush_subnormals();
    run_grid(kernel, false);
    for (uint32_t i = 0; i < launch.region_count; i++)
        if (launch.regions[i].written) first_results[i] = copy_of(i);
    transfer(file, false, false);
    run_grid(kernel, true);
    for (uint32_t i = 0; i < launch.region_count; i++) {
        if (first_results[i] && !used_atomics) compare(i, first_results[i]);
        free(first_results[i]);
    }
    transfer(file, false, true);
}

static void run_job(const char *path) {
    FILE *file = fopen(path, "r+b");
    if (!file || fread(&launch, sizeof launch, 1, file) != 1) fault("cannot read %s", path);
    memory_map();
    /* Loading computes what follows from Metal's function constants. */
    void *library = dlopen(launch.library, RTLD_NOW), *symbol = library ? dlsym(library, "ek_entry") : NULL;
    if (!symbol) fault("%s", dlerror());
    void (*kernel)(void);
    memcpy(&kernel, &symbol, sizeof kernel);
    /* Older GPUs start no launch early. */
    const int *architecture = dlsym(library, "ek_architecture");
    if (architecture && *architecture < 900) launch.awaits = false;
    run(file, kernel);
    if (fclose(file) != 0) fault("cannot write the job: %s", strerror(errno));
    ptx_forget();
    dlclose(library);
    memory_unmap();
}

int main(int argc, char **argv) {
    if (argc != 2) fault("usage: runner JOB");
    memory_catch_faults();
    for (char turn; read(STDIN_FILENO, &turn, 1) == 1;) {
        run_job(argv[1]);
        if (write(STDIN_FILENO, &turn, 1) != 1) return 1;
    }
    return 0;
}
