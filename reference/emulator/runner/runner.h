/* The runner: a program that executes launches of kernels, under AddressSanitizer.
 *
 *   main.c          runs the job in two orders, and compares the results
 *   memory.c        gives each buffer an address space of its own, and explains a wild access
 *   lanes.c         runs a workgroup's lanes as fibers (fiber.c), and makes them meet
 *   ptx.c           interprets inline PTX, whose instructions are in instructions.c, copies.c and
 * warpgroups.c
 *
 * It needs nothing else of ekgen, which carries its text and builds it with the kernels' compiler. */
#ifndef EMULATOR_RUNNER_H
#define EMULATOR_RUNNER_H

#include "ek_lane.h"
#include "job.h"

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* What memory holds before anything is known to have been stored: NaN, in every float type. */
enum { POISON = 0xff };

/* ---- main.c */

extern job launch;

/* Ends the run with a fault of the running lane. The message goes on from "lane 3 of workgroup (0, 0, 0) ".
 */
_Noreturn void lane_fault(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Reports a fault whose message is a whole sentence. */
_Noreturn void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- memory.c */

/* Address space that faults when touched, and then a part of it that does not. */
char *memory_reserve(size_t bytes);
void memory_open(char *start, size_t bytes);

void memory_catch_faults(void);
/* Maps the job's regions and shared memory. */
void memory_map(void);
void memory_unmap(void);
char *memory_region(uint32_t index);
/* Lets lanes use the regions as the job says, or not at all. */
void memory_allow(bool allowed);
/* The shared memory at an address of PTX's, which must be a multiple of `alignment`. */
char *memory_shared(uint64_t address, uint32_t alignment);

/* ---- fiber.c */

/* A fiber that will call `start`, which must not return, on the stack that ends at `top`. */
void *fiber_create(char *top, void (*start)(void));
/* Leaves the running fiber in `*from`. */
void fiber_switch(void **from, void *to);

/* ---- lanes.c */

enum { MAX_WIDTH = 64, OFFER_WORDS = 12 };

typedef struct {
    uint32_t words[OFFER_WORDS];
} offer;

/* Lanes get their priority from `index ^ order`, so ~order is the reverse. */
void lanes_prepare(uint32_t order);
void lanes_run_workgroup(void (*kernel)(void));
/* Waits for the SIMD group, and returns what each of its lanes offered; good until the next meeting. */
const offer *lanes_meet(const char *what, int line, const void *mine, size_t bytes);
/* Waits until `count` lanes are at the barrier with this number. 0 is the workgroup's. */
void lanes_named_barrier(uint32_t number, uint32_t count, int line);
/* Stops the running lane until another calls lanes_wake. */
void lanes_sleep(const char *what, int line);
void lanes_wake(void);

/* ---- ptx.c */

/* The kernel is about to be unloaded. */
void ptx_forget(void);

/* ---- copies.c and warpgroups.c */

/* The workgroup has ended. */
void copies_finish(void);
void warpgroups_finish(void);

#endif
