/* The kernel's memory. Its offsets have 32 bits, so each region lies alone in that much address space: no
 * wild access can land in another. AddressSanitizer watches the rest of a region's first and last pages. */
#include "runner.h"

#include <errno.h>
#include <inttypes.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* An emitted pointer may also have a constant added to it, of less than the margin either way. */
static const size_t MARGIN = (size_t)1 << 25, REACH = (size_t)1 << 32;

typedef struct {
    const char *name;
    char *pages, *start;
    size_t page_bytes, bytes;
} area;

/* The job's regions, and then shared memory. */
static area areas[JOB_MAX_BINDINGS + 1];
static bool regions_allowed;

char *ek_shared_memory;

char *memory_reserve(size_t bytes) {
    char *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) fault("cannot reserve %zu bytes of address space: %s", bytes, strerror(errno));
    return start;
}

void memory_open(char *start, size_t bytes) {
    if (bytes && mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0)
        fault("cannot allocate %zu bytes: %s", bytes, strerror(errno));
}

static void map_area(area *into, const char *name, size_t lead, size_t bytes) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), page_bytes = (lead + bytes + page - 1) / page * page;
    char *pages = into->pages ? into->pages : memory_reserve(MARGIN + REACH + MARGIN) + MARGIN;
    memory_open(pages, page_bytes);
    __asan_poison_memory_region(pages, lead);
    __asan_poison_memory_region(pages + lead + bytes, page_bytes - lead - bytes);
    *into = (area){name, pages, pages + lead, page_bytes, bytes};
}

/* ---- Faults */

static _Noreturn void explain_access(const char *address, const char *otherwise) {
    for (const area *each = areas; each <= areas + launch.region_count; each++) {
        if ((uintptr_t)address - (uintptr_t)each->pages + MARGIN >= MARGIN + REACH + MARGIN) continue;
        const ptrdiff_t offset = address - each->start;
        const bool inside = !otherwise && offset >= 0 && (size_t)offset < each->bytes;
        if (inside && !regions_allowed)
            lane_fault("touches %s before it awaits the previous launch", each->name);
        if (inside) lane_fault("writes to %s, which is read-only, at byte %td", each->name, offset);
        lane_fault("%s out of bounds, at byte %td of %s, which has %zu", otherwise ? otherwise : "goes",
                   offset, each->name, each->bytes);
    }
    lane_fault("%s out of bounds, outside its buffers and shared memory", otherwise ? otherwise : "goes");
}

void __asan_on_error(void) {
    explain_access(__asan_get_report_address(), __asan_get_report_access_type() ? "writes" : "reads");
}

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    if (number == SIGSEGV || number == SIGBUS) explain_access(info->si_addr, NULL);
    if (number == SIGFPE) lane_fault("divides an integer by zero");
    /* The only traps that kernels are compiled with. */
    lane_fault("makes a misaligned access");
}

void memory_catch_faults(void) {
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}

/* ---- Regions */

void memory_map(void) {
    for (uint32_t i = 0; i < launch.region_count; i++)
        map_area(&areas[i], launch.regions[i].name, launch.regions[i].lead, launch.regions[i].bytes);
    map_area(&areas[launch.region_count], "shared memory", 0, launch.shared_bytes);
    ek_shared_memory = areas[launch.region_count].start;
    regions_allowed = false;
}

void memory_unmap(void) {
    for (const area *each = areas; each <= areas + launch.region_count; each++) {
        __asan_unpoison_memory_region(each->pages, each->page_bytes);
        mprotect(each->pages, each->page_bytes, PROT_NONE);
    }
}

char *memory_region(uint32_t index) {
    return areas[index].start;
}

void memory_allow(bool allowed) {
    for (uint32_t i = 0; allowed != regions_allowed && i < launch.region_count; i++) {
        const int uses = launch.regions[i].written ? PROT_READ | PROT_WRITE : PROT_READ;
        mprotect(areas[i].pages, areas[i].page_bytes,
                 allowed || (launch.prefetches && uses == PROT_READ) ? uses : PROT_NONE);
    }
    regions_allowed = allowed;
}

char *memory_shared(uint64_t address, uint32_t alignment) {
    if (address % alignment)
        lane_fault("uses byte %" PRIu64 " of shared memory, which is not a multiple of %u", address,
                   alignment);
    return ek_shared_memory + (uint32_t)address;
}

char *ek_binding(unsigned index) {
    if (index >= launch.binding_count)
        fault("the kernel takes buffer %u, which the host does not bind", index);
    return areas[launch.bindings[index].region].start + launch.bindings[index].offset;
}
