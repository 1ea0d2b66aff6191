/* PTX's wgmma, with A in registers and B in shared memory, with the swizzle of 128 bytes.
 *
 * The hardware may read B at any time until the wait for its group. Here a product is computed at once, and
 * its wait reads B again, so that a lane that overwrites it too early is found. */
#include "ptx.h"

#include <string.h>

enum { WARPGROUP_LANES = 128, DEPTH = 16, CORE = 8, CORE_ROW_BYTES = 16, MOST_PENDING = 64 };
enum { SWIZZLE_BIT = 62, LINE_BYTES = 128, LINE_HALVES = 64 };

typedef struct {
    uint64_t descriptor, group;
    uint32_t columns, checksum;
    bool transposed;
} product;

typedef struct {
    product pending[MOST_PENDING];
    uint32_t count;
    uint64_t committed;
    bool fenced;
} lane_products;

static lane_products lanes[JOB_MAX_LANES];

/* A descriptor's field, in bytes. */
static uint32_t field(uint64_t descriptor, int first_bit) {
    return (uint32_t)(descriptor >> first_bit & 0x3fff) * CORE_ROW_BYTES;
}

/* The address of the 16 bytes that hold an element of B. */
static uint32_t chunk_of(const product *p, uint32_t k, uint32_t column) {
    const uint32_t start = field(p->descriptor, 0), leading = field(p->descriptor, 16),
                   stride = field(p->descriptor, 32);
    const uint32_t line = (p->transposed ? k : column) % CORE;
    if (start / LINE_BYTES % CORE)
        lane_fault("starts a wgmma whose swizzled lines are not aligned to 1024 bytes");
    const uint32_t group =
        p->transposed ? k / CORE * stride + column / LINE_HALVES * leading : column / CORE * stride;
    const uint32_t chunk = (p->transposed ? column % LINE_HALVES : k) / CORE;
    return (start + group + line * LINE_BYTES + chunk * CORE_ROW_BYTES) ^ line * CORE_ROW_BYTES;
}

/* The column of B for a lane's sums `i` and `i + 2`, where i % 4 is 0 or 1. */
static void load_column(const product *p, uint32_t i, uint16_t halves[DEPTH]) {
    const uint32_t column = i / 4 * CORE + ek_place.index % 4 * 2 + i % 2;
    for (uint32_t k = 0; k < DEPTH; k++)
        halves[k] = ((const uint16_t *)memory_shared(chunk_of(p, k, column),
                                                     CORE_ROW_BYTES))[(p->transposed ? column : k) % CORE];
}

/* The lanes with the same columns share the work. */
static uint32_t checksum_of(const product *p) {
    uint32_t sum = 0;
    for (uint32_t i = ek_place.index / 4 % 8; i < p->columns / 4; i += 8) {
        uint16_t halves[DEPTH];
        load_column(p, i / 2 * 4 + i % 2, halves);
        for (uint32_t k = 0; k < DEPTH; k++)
            sum = sum * 31 + halves[k];
    }
    return sum;
}

static void multiply(ptx_step *step) {
    enum { A = 0, DESCRIPTOR = 4, ADDS, SIGN_A, SIGN_B, TRANSPOSED, AFTER_SUMS };
    lane_products *own = &lanes[ek_place.index];
    const uint32_t sums = step->count - AFTER_SUMS;
    const uint64_t *rest = step->values + sums;
    if (launch.lanes % WARPGROUP_LANES) lane_fault("starts a wgmma in a workgroup of %u lanes", launch.lanes);
    if (!own->fenced) lane_fault("starts a wgmma without a wgmma.fence");
    if ((rest[DESCRIPTOR] ^ UINT64_C(1) << SWIZZLE_BIT) >> 46 || rest[SIGN_A] != 1 || rest[SIGN_B] != 1 ||
        own->count == MOST_PENDING)
        fault("the emulator cannot run a wgmma with another swizzle or a sign, or after %d others",
              MOST_PENDING);
    product *p = &own->pending[own->count++];
    *p = (product){rest[DESCRIPTOR], own->committed, 2 * sums, 0, rest[TRANSPOSED] != 0};

    float mine[8], rows[2][DEPTH];
    for (int i = 0; i < 8; i++)
        mine[i] = ptx_widen(rest[A + i / 2] >> 16 * (i % 2));
    const offer *row = lanes_meet("wgmma", step->line, mine, sizeof mine) + ek_place.index % 32 / 4 * 4;
    for (uint32_t i = 0; i < 2 * DEPTH; i++) {
        const uint32_t k = i % DEPTH;
        rows[i / DEPTH][k] = ptx_real(row[k % 8 / 2].words[k / 8 * 4 + i / DEPTH * 2 + k % 2]);
    }
    p->checksum = checksum_of(p);
    for (uint32_t i = 0; i < sums; i += i % 2 ? 3 : 1) {
        uint16_t halves[DEPTH];
        load_column(p, i, halves);
        double upper = rest[ADDS] ? ptx_real(step->values[i]) : 0,
               lower = rest[ADDS] ? ptx_real(step->values[i + 2]) : 0;
        for (uint32_t k = 0; k < DEPTH; k++) {
            const double b = ptx_widen(halves[k]);
            upper += rows[0][k] * b;
            lower += rows[1][k] * b;
        }
        step->values[i] = ptx_bits((float)upper);
        step->values[i + 2] = ptx_bits((float)lower);
    }
}

static void fence(ptx_step *step) {
    (void)step;
    lanes[ek_place.index].fenced = true;
}

static void commit(ptx_step *step) {
    (void)step;
    lanes[ek_place.index].committed++;
    lanes[ek_place.index].fenced = false;
}

static void wait_for_groups(ptx_step *step) {
    lane_products *own = &lanes[ek_place.index];
    uint32_t done = 0;
    for (; done < own->count && own->pending[done].group + step->values[0] < own->committed; done++)
        if (checksum_of(&own->pending[done]) != own->pending[done].checksum)
            lane_fault("finds on line %d that shared memory changed while a wgmma was reading it",
                       step->line);
    own->count -= done;
    memmove(own->pending, own->pending + done, own->count * sizeof(product));
    lanes_meet("wait for a wgmma", step->line, NULL, 0);
}

/* Lanes have as many registers as they like here. */
static void set_registers(ptx_step *step) {
    lanes_meet("setmaxnreg", step->line, NULL, 0);
}

void warpgroups_finish(void) {
    for (uint32_t lane = 0; lane < launch.lanes; lane++)
        if (lanes[lane].count) fault("lane %u ends before it has waited for a wgmma", lane);
}

const ptx_instruction ptx_warpgroups[] = {
    {"wgmma.mma_async.sync.aligned.m64n*k16.f32.f16.f16", "?411111", PTX_FIRST_OPERAND, multiply},
    {"wgmma.fence.sync.aligned", "", 0, fence},
    {"wgmma.commit_group.sync.aligned", "", 0, commit},
    {"wgmma.wait_group.sync.aligned", "1", 0, wait_for_groups},
    {"setmaxnreg.*.sync.aligned.u32", "1", 0, set_registers},
    {NULL, NULL, 0, NULL},
};
