/* Two small and correct kernels, whose emitted text the tests damage. */
#include <ek_experimental.h>

enum { LANES = 64 };

/* Reverses each 64 values through shared memory, and adds its neighbour to each by a shuffle. */
EK_KERNEL mirror_tiles(const float *x, float *y) {
    ek_workgroup_of_teams(LANES / 32, 32);
    EK_SHARED float tile[LANES];
    const uint32_t i = ek_group_id(0) * LANES + ek_local_id();
    tile[ek_local_id()] = x[i];
    ek_barrier();
    const float mirrored = tile[LANES - 1 - ek_local_id()];
    y[i] = mirrored + ek_shuffle_xor_f32(mirrored, 1);
}

EK_OPERATOR mirror(const float *x, float *y, ek_int tiles) {
    ek_extent(x, 4 * LANES * tiles);
    ek_extent(y, 4 * LANES * tiles);
    ek_grid(tiles, 1, 1);
    mirror_tiles(x, y);
}

EK_CASES(mirror, "tiles=3");

/* Reverses each 256 values, which it copies in the background. */
EK_KERNEL fetch_tile(const ek_f32x4 *x, float *y) {
    ek_workgroup(LANES);
    EK_SHARED ek_f32x4 tile[LANES];
    ek_await_previous_launch();
    ek_copy_async(&tile[ek_local_id()], &x[ek_group_id(0) * LANES + ek_local_id()]);
    ek_copy_commit();
    ek_copy_wait(0);
    ek_barrier();
    for (uint32_t i = ek_local_id(); i < 4 * LANES; i += LANES)
        y[ek_group_id(0) * 4 * LANES + i] = ((const float *)tile)[4 * LANES - 1 - i];
}

EK_OPERATOR fetch(EK_CONST EK_DEFAULT(EK_FAST) ek_precision precision, const float *x, float *y,
                  ek_int tiles) {
    ek_extent(x, 16 * LANES * tiles);
    ek_extent(y, 16 * LANES * tiles);
    ek_grid(tiles, 1, 1);
    fetch_tile((const ek_f32x4 *)x, y);
}

EK_CASES(fetch, "tiles=2");

#ifndef EK_COMPILER
void mirror_reference(const float *x, float *y, ek_int tiles) {
    for (ek_int i = 0; i < LANES * tiles; i++)
        y[i] = x[i ^ (LANES - 1)] + x[i ^ (LANES - 2)];
}

void fetch_reference(const float *x, float *y, ek_int tiles) {
    for (ek_int i = 0; i < 4 * LANES * tiles; i++)
        y[i] = x[i ^ (4 * LANES - 1)];
}
#endif
