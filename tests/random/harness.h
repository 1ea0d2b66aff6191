/* What every random program starts with. It defines NAME before, and `program` and `size_from` after. */
#define STRICT
#include "../language/programs/serial.h"

#include <stdlib.h>

/* Keeps floats where every target computes them alike. */
static inline float bounded(float x) {
    const float size = fabsf(x);
    return size >= 0x1p-8f && size <= 0x1p8f ? x : size > 1 ? 200.5f : 0;
}

static inline int32_t quotient(int32_t x, int32_t y) {
    return DEFINED_AS(x / y, y == 0 || y == -1 ? (int32_t)((uint32_t)x * (uint32_t)y) : x / y);
}

static inline int32_t rest(int32_t x, int32_t y) {
    return DEFINED_AS(x % y, y == 0 ? x : y == -1 ? 0 : x % y);
}

typedef struct __attribute__((packed)) {
    uint8_t tag;
    uint32_t word;
    int16_t halves[3];
    uint16_t last;
} packed_record;

typedef union {
    float real;
    uint32_t bits;
    uint8_t bytes[4];
} punned;

/* A second operator, whose workgroup and shared memory have sizes that are computed from spec constants. */
static uint32_t size_from(uint32_t a, uint32_t b, uint32_t c);

enum { MOST_LANES = 13 };

EK_KERNEL on_sizes(uint32_t *out, EK_SPEC(1) uint32_t a, EK_SPEC(2) uint32_t b, EK_SPEC(3) uint32_t c) {
    const uint32_t lanes = 1 + size_from(a, b, c) % MOST_LANES, length = lanes + size_from(c, a, b) % 64;
    ek_workgroup(lanes);
    EK_SHARED uint32_t words[length], marks[lanes];
    words[length - 1 - ek_local_id()] = length;
    marks[ek_local_id()] = ek_local_id();
    ek_barrier();
    out[ek_local_id()] = words[length - lanes + ek_local_id()] * 100 + marks[lanes - 1 - ek_local_id()];
}

#define SIZES EK_JOIN_(NAME, _sizes)

EK_OPERATOR SIZES(uint32_t *out, ek_int n) {
    ek_extent(out, 4 * MOST_LANES);
    ek_grid(1, 1, 1);
    on_sizes(out, SPEC_INPUTS(n));
}

#ifndef EK_COMPILER
void EK_JOIN_(SIZES, _reference)(uint32_t *out, ek_int n) {
    const uint32_t specs[] = {SPEC_INPUTS(n)},
                   lanes = 1 + size_from(specs[0], specs[1], specs[2]) % MOST_LANES;
    for (uint32_t i = 0; i < lanes; i++)
        out[i] = (lanes + size_from(specs[2], specs[0], specs[1]) % 64) * 100 + lanes - 1 - i;
}
#endif
