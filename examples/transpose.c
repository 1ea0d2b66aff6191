/* Transposes a matrix of floats, a tile at a time, so that both reads and writes run along rows.
 *
 *     ekgen verify examples/transpose.c
 *
 * Shows a two-dimensional grid, and a constant that each instance may choose. */
#include <ek.h>

enum { LANES = 128 };

EK_KERNEL transpose_tile(EK_CONST uint32_t side, const float *in, float *out, uint32_t rows,
                         uint32_t columns) {
    ek_workgroup(LANES);
    /* The spare column spreads each of the tile's columns over all banks. */
    EK_SHARED float tile[side][side + 1];
    const uint32_t top = ek_group_id(1) * side, left = ek_group_id(0) * side;

    for (uint32_t i = ek_local_id(); i < side * side; i += LANES) {
        const uint32_t y = i / side, x = i % side;
        if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
    }
    ek_barrier();
    for (uint32_t i = ek_local_id(); i < side * side; i += LANES) {
        const uint32_t x = i / side, y = i % side;
        if (top + y < rows && left + x < columns) out[(left + x) * rows + top + y] = tile[y][x];
    }
}

EK_OPERATOR transpose(EK_CONST EK_DEFAULT(32) uint32_t side, const float *in, float *out, ek_int rows,
                      ek_int columns) {
    ek_require(side >= 1, "a tile's side must be at least 1");
    ek_require(rows >= 0 && columns >= 0, "a matrix cannot have {} rows and {} columns", rows, columns);
    ek_extent(in, 4 * rows * columns);
    ek_extent(out, 4 * rows * columns);
    ek_grid((columns + side - 1) / side, (rows + side - 1) / side, 1);
    transpose_tile(side, in, out, (uint32_t)rows, (uint32_t)columns);
}

EK_CASES(transpose, "rows=64 columns=96", "rows=33 columns=131", "rows=1 columns=70", "rows=0 columns=5");

#ifndef EK_COMPILER
void transpose_reference(const float *in, float *out, ek_int rows, ek_int columns) {
    for (ek_int y = 0; y < rows; y++) {
        for (ek_int x = 0; x < columns; x++)
            out[x * rows + y] = in[y * columns + x];
    }
}
#endif
