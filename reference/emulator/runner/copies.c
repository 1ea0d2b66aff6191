/* PTX's asynchronous copies to shared memory, the mbarriers that count them, and launches that overlap.
 *
 * A copy may land at any time between its start and the wait for it. Here its destination turns to poison at
 * the start, and gets the bytes only when a wait leaves no choice. So a missing wait reads poison, and so
 * does a lane that was still using the old contents. */
#include "ptx.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *to;
    const char *from;
    uint32_t bytes, filled; /* zeros follow the bytes, up to `filled` */
    uint64_t tag;           /* the number of its group, or the address of its mbarrier */
} copy;

typedef struct {
    copy *items;
    size_t count, capacity;
} queue;

static queue lane_copies[JOB_MAX_LANES], bulk_copies;
static uint64_t groups_committed[JOB_MAX_LANES];

static uint64_t address_at(const ptx_step *step, int first) {
    return step->values[first] + step->values[first + 1];
}

/* The step's first two operands are the addresses. */
static void start_copy(queue *pending, const ptx_step *step, uint32_t alignment, copy c) {
    const uintptr_t from = address_at(step, 2);
    if (c.bytes && from % alignment)
        lane_fault("copies from an address that is not a multiple of %u", alignment);
    c.from = (const char *)from; /* NOLINT(performance-no-int-to-ptr): PTX's addresses are integers */
    c.to = memset(memory_shared((uint32_t)address_at(step, 0), alignment), POISON, c.filled);
    /* The source is read now as well, so that a fault is this lane's and this line's. */
    memcpy(c.to, c.from, c.bytes);
    memset(c.to, POISON, c.bytes);
    if (pending->count == pending->capacity) {
        pending->capacity = 2 * pending->capacity + 8;
        copy *items = realloc(pending->items, pending->capacity * sizeof c);
        if (!items) fault("out of memory");
        pending->items = items;
    }
    pending->items[pending->count++] = c;
}

/* Lands the copies with tags from `low` to `high` - 1, and returns their bytes. */
static uint32_t land(queue *pending, uint64_t low, uint64_t high) {
    size_t kept = 0;
    uint32_t landed = 0;
    for (size_t i = 0; i < pending->count; i++) {
        const copy c = pending->items[i];
        if (c.tag < low || c.tag >= high) {
            pending->items[kept++] = c;
            continue;
        }
        memcpy(c.to, c.from, c.bytes);
        memset(c.to + c.bytes, 0, c.filled - c.bytes);
        landed += c.bytes;
    }
    pending->count = kept;
    return landed;
}

void copies_finish(void) {
    if (bulk_copies.count)
        fault("workgroup (%u, %u, %u) ends before a bulk copy to its shared memory is known to have landed",
              ek_place.group[0], ek_place.group[1], ek_place.group[2]);
    for (uint32_t lane = 0; lane < launch.lanes; lane++)
        lane_copies[lane].count = 0;
}

/* ---- cp.async: each lane waits for groups of its own copies. */

static void copy_partly(ptx_step *step) {
    const uint32_t filled = (uint32_t)step->values[4], bytes = (uint32_t)step->values[5];
    if (bytes > filled) lane_fault("copies %u bytes into %u", bytes, filled);
    start_copy(&lane_copies[ek_place.index], step, filled,
               (copy){.bytes = bytes, .filled = filled, .tag = groups_committed[ek_place.index]});
}

static void copy_wholly(ptx_step *step) {
    step->values[5] = step->values[4];
    copy_partly(step);
}

static void commit_group(ptx_step *step) {
    (void)step;
    groups_committed[ek_place.index]++;
}

static void wait_for_groups(ptx_step *step) {
    const uint64_t committed = groups_committed[ek_place.index], allowed = step->values[0];
    if (committed > allowed) land(&lane_copies[ek_place.index], 0, committed - allowed);
}

static void wait_for_all(ptx_step *step) {
    (void)step;
    land(&lane_copies[ek_place.index], 0, UINT64_MAX);
}

/* ---- Bulk copies: a phase of an mbarrier ends once all have arrived and the expected bytes have landed. */

/* An mbarrier's state, in the eight bytes that the kernel gives it. Poison is no valid count. */
typedef struct {
    uint16_t count : 15, parity : 1;
    uint16_t awaited;
    int32_t bytes;
} mbarrier;

static mbarrier load_mbarrier(uint32_t address) {
    mbarrier barrier;
    memcpy(&barrier, memory_shared(address, sizeof barrier), sizeof barrier);
    if (!barrier.count || barrier.count > JOB_MAX_LANES)
        lane_fault("uses the mbarrier at byte %u of shared memory before it is initialised", address);
    return barrier;
}

/* Copies land only if `forced`, and only when nothing else keeps the phase from ending. */
static mbarrier store_mbarrier(uint32_t address, mbarrier barrier, bool forced) {
    if (forced && !barrier.awaited) barrier.bytes -= (int32_t)land(&bulk_copies, address, address + 1ULL);
    if (!barrier.awaited && !barrier.bytes) {
        barrier.parity ^= 1;
        barrier.awaited = barrier.count;
    }
    memcpy(memory_shared(address, sizeof barrier), &barrier, sizeof barrier);
    return barrier;
}

static void initialise(ptx_step *step) {
    const uint32_t count = (uint32_t)step->values[2];
    if (!count || count > JOB_MAX_LANES) lane_fault("initialises an mbarrier for %u arrivals", count);
    store_mbarrier((uint32_t)address_at(step, 0), (mbarrier){.count = count, .awaited = count}, false);
}

static void arrive_expecting(ptx_step *step) {
    const uint32_t address = (uint32_t)address_at(step, 1);
    mbarrier barrier = load_mbarrier(address);
    if (!barrier.awaited)
        lane_fault(
            "arrives at the mbarrier at byte %u of shared memory before its last phase is known to be over",
            address);
    barrier.awaited--;
    barrier.bytes += (int32_t)step->values[3];
    store_mbarrier(address, barrier, false);
    lanes_wake();
}

static void arrive(ptx_step *step) {
    step->values[3] = 0;
    arrive_expecting(step);
}

static void copy_in_bulk(ptx_step *step) {
    enum { UNIT = 16 };
    const uint32_t bytes = (uint32_t)step->values[4], address = (uint32_t)address_at(step, 5);
    if (bytes % UNIT) lane_fault("copies %u bytes in bulk, which is not a multiple of %d", bytes, UNIT);
    load_mbarrier(address);
    start_copy(&bulk_copies, step, UNIT, (copy){.bytes = bytes, .filled = bytes, .tag = address});
    lanes_wake();
}

/* It never times out. */
static void wait_for_phase(ptx_step *step) {
    const uint32_t address = (uint32_t)address_at(step, 1), parity = step->values[3] & 1;
    while (load_mbarrier(address).parity == parity) {
        if (store_mbarrier(address, load_mbarrier(address), true).parity == parity)
            lanes_sleep("wait for an mbarrier", step->line);
        else
            lanes_wake();
    }
    step->values[0] = true;
}

/* ---- Launches that overlap. Each workgroup finds the previous launch running until one of its lanes waits.
 */

static void await_previous(ptx_step *step) {
    (void)step;
    memory_allow(true);
}

/* Memory is sequentially consistent here, and the next launch is taken to have started in any case. */
static void nothing(ptx_step *step) {
    (void)step;
}

#define BULK "cp.async.bulk.shared::c*.global.mbarrier::complete_tx::bytes"

const ptx_instruction ptx_copies[] = {
    {"cp.async.c[ag].shared*.global*", "aa1", 0, copy_wholly},
    {"cp.async.c[ag].shared*.global*", "aa11", 0, copy_partly},
    {"prefetch.global.L2", "a", 0, nothing},
    {"cp.async.commit_group", "", 0, commit_group},
    {"cp.async.wait_group", "1", 0, wait_for_groups},
    {"cp.async.wait_all", "", 0, wait_for_all},
    {BULK, "aa1a", 0, copy_in_bulk},
    {"mbarrier.init.shared*.b64", "a1", 0, initialise},
    {"mbarrier.arrive.expect_tx.shared*.b64", "1a1", 0, arrive_expecting},
    {"mbarrier.arrive.shared*.b64", "1a", 0, arrive},
    {"mbarrier.try_wait.parity.shared*.b64", "1a1", 1, wait_for_phase},
    {"fence.*", "", 0, nothing},
    {"griddepcontrol.launch_dependents", "", 0, nothing},
    {"griddepcontrol.wait", "", 0, await_previous},
    {NULL, NULL, 0, NULL},
};
