/* What every random program starts with. It defines NAME before, and `program` after. */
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
