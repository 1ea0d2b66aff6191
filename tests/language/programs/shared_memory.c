/* Shared memory and barriers: in loops and helpers, with values that live across them, and sized by
 * constants that are set when the pipeline is created. */
#include "inputs.h"

enum { OUTPUTS = 4 };

typedef struct {
    uint8_t low;
    int16_t high;
} entry;

/* Every lane gets the value of the next one. */
static uint32_t rotate(uint32_t *exchange, uint32_t x) {
    exchange[ek_local_id()] = x;
    ek_barrier();
    x = exchange[(ek_local_id() + 1) % ek_local_size()];
    ek_barrier();
    return x;
}

EK_KERNEL exchange_values(const uint32_t *in, uint32_t *out, EK_SPEC(8) uint32_t lanes,
                          EK_SPEC(1 + 1) uint32_t depth) {
    ek_workgroup(lanes);
    EK_SHARED uint32_t exchange[lanes], grid[depth][lanes], first;
    EK_SHARED uint8_t bytes[lanes];
    EK_SHARED entry entries[lanes];
    const uint32_t lane = ek_local_id(), mirror = lanes - 1 - lane, i = ek_group_id(0) * lanes + lane;
    if (ek_group_id(0) == 1) return; /* all lanes together, so the barriers are safe */

    const uint32_t x = in[i];
    if (lane == 0) first = x;
    bytes[lane] = (uint8_t)x;
    entries[lane] = (entry){(uint8_t)(x >> 8), (int16_t)(x >> 16)};
    for (uint32_t row = 0; row < depth; row++)
        grid[row][lane] = x * (row + 2);
    ek_barrier();
    out[OUTPUTS * i] = bytes[mirror] + entries[mirror].low * 256u + (uint32_t)entries[mirror].high;
    out[OUTPUTS * i + 1] = grid[x % depth][mirror] + first + (uint32_t)sizeof grid;

    uint32_t moved = x, history[4] = {0};
    for (uint32_t trip = 0; trip < ek_group_id(0); trip++) {
        if (trip == 2) continue;
        if (trip == 5) break;
        moved = rotate(exchange, moved);
        history[moved % 4]++;
    }
    out[OUTPUTS * i + 2] = moved;
    out[OUTPUTS * i + 3] = history[x % 4];
}

EK_OPERATOR shared_memory(const uint32_t *in, uint32_t *out, ek_int groups, ek_int lanes, ek_int depth) {
    ek_extent(in, 4 * groups * lanes);
    ek_extent(out, 4 * OUTPUTS * groups * lanes);
    ek_grid(groups, 1, 1);
    exchange_values(in, out, (uint32_t)lanes, (uint32_t)depth);
}

EK_CASES(shared_memory, "groups=8 lanes=8 depth=2", "groups=8 lanes=127 depth=5", "groups=3 lanes=1 depth=1");

#ifndef EK_COMPILER
void shared_memory_reference(const uint32_t *in, uint32_t *out, uint32_t groups, uint32_t lanes,
                             uint32_t depth) {
    for (uint32_t i = 0; i < groups * lanes; i++, out += OUTPUTS) {
        const uint32_t group = i / lanes, lane = i % lanes, *row = in + group * lanes,
                       other = row[lanes - 1 - lane];
        const uint32_t rotations = group > 5 ? 4 : group > 2 ? group - 1 : group;
        if (group == 1) continue;
        out[0] = (other & 0xffff) + (uint32_t)(int16_t)(other >> 16);
        out[1] = other * (in[i] % depth + 2) + row[0] + 4 * depth * lanes;
        out[2] = row[(lane + rotations) % lanes];
        out[3] = 0;
        for (uint32_t step = 1; step <= rotations; step++)
            out[3] += row[(lane + step) % lanes] % 4 == in[i] % 4;
    }
}
#endif
