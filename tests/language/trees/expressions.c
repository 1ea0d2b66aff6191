/* Conversions, addresses, updates, and what clang computes for us. */
#include <ek.h>

#define PLUS(a, b) ((a) + (b))

static float halve(float x) {
    return x / 2;
}

void scalars(uint8_t byte, int row[4], float grid[][3], const void *bytes) {
    byte <<= PLUS(byte, 1u);
    byte *= 0.5f;
    row[1] = (int)grid[2][byte--];
    row += &grid[0][3] - *grid;
    bytes = row != NULL ? bytes : (char *)0 - 1;
    row[0] = sizeof(ek_f16) + offsetof(ek_basis_step, gain) + _Generic(byte, uint8_t: 1, default: 2);
    grid[0][0] = _Generic(grid[0][0], float: halve, default: 0)(byte);
    if (__builtin_expect(byte > 1, 0)) ek_require(!byte, "is \"{}\"", 1.5f);
}

ek_u32x2 vectors(ek_u32x2 v, uint32_t i) {
    v[0] = (v >> 1)[i];
    return v * 3 + (ek_u32x2){i};
}
