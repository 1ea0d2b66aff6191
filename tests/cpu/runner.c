/* runner LIBRARY ENTRY JOB: runs one launch, with every binding next to a page that faults. It needs only
 * libc, so that a cross compiler can build it. */
#include "tests/cpu/job.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void (*entry_point)(void *const *buffers, const uint32_t *scalars, const uint32_t *specs,
                            const uint32_t grid[3], uint64_t first, uint64_t end);

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "runner: cannot %s\n", what);
    exit(1);
}

static char *guarded_memory(size_t bytes, uint32_t guard_before) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (bytes + page - 1) / page * page;
    char *pages = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED && (!room || mprotect(pages + page, room, PROT_READ | PROT_WRITE) == 0),
            "map memory");
    return pages + page + (guard_before ? 0 : room - bytes);
}

int main(int argc, char **argv) {
    require(argc == 4, "run without a library, an entry point and a job");
    void *library = dlopen(argv[1], RTLD_NOW), *symbol = library ? dlsym(library, argv[2]) : NULL;
    require(symbol != NULL, "find the kernel");
    entry_point entry;
    memcpy((void *)&entry, (const void *)&symbol, sizeof entry);

    job j;
    FILE *file = fopen(argv[3], "r+b");
    require(file && fread(&j, sizeof j, 1, file) == 1, "read the job");
    char *memory[JOB_BINDINGS] = {0};
    void *buffers[JOB_BINDINGS] = {0};
    for (uint32_t i = 0; i < j.binding_count; i++) {
        memory[i] = guarded_memory(j.bytes[i], j.guard_before);
        buffers[i] = memory[i] + j.starts[i];
        require(fread(memory[i], 1, j.bytes[i], file) == j.bytes[i], "read a binding");
    }
    entry(buffers, j.scalars, j.specs, j.grid, 0, (uint64_t)j.grid[0] * j.grid[1] * j.grid[2]);
    require(fseek(file, sizeof j, SEEK_SET) == 0, "go back in the job");
    for (uint32_t i = 0; i < j.binding_count; i++)
        require(fwrite(memory[i], 1, j.bytes[i], file) == j.bytes[i], "write a binding");
    return fclose(file) != 0;
}
