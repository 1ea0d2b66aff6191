/* A matrix product that uses every primitive of the matrix variants: out = ((a - 0.5) * scales) x b, in
 * halves, for a 16 x 16n a with a scale for each 16 of its columns, and a 16n x 8 b. */
#include <ek_experimental.h>

enum { LANES = 32 };

/* What a lane multiplies in one step. The second half has its pair of b, byte-reversed, and the scale. */
typedef struct {
    ek_u32x4 a, b;
} fragments;

static uint32_t pair_at(const float *first, uint32_t stride) {
    return ek_pack_halves(first[0], first[stride]);
}

EK_KERNEL products_pack(const float *a, const float *b, fragments *packed, const float *scales,
                        uint32_t pitch) {
    ek_workgroup_of_teams(1, LANES);
    ek_allow_next_launch();
    const uint32_t step = ek_group_id(0), g = ek_lane() / 4, k = 16 * step + ek_lane() % 4 * 2;
    fragments mine;
    EK_UNROLL for (uint32_t i = 0; i < 4; i++) mine.a[i] =
        pair_at(&a[(g + i % 2 * 8) * pitch + k + i / 2 * 8], 1);
    EK_UNROLL for (uint32_t i = 0; i < 2; i++) mine.b[i] =
        ek_permute_bytes(0, pair_at(&b[(k + 8 * i) * 8 + g], 8), 0x4567);
    mine.b[2] = ek_pack_halves(3.0f, scales[step]);
    mine.b[3] = 0;
    packed[step * LANES + ek_lane()] = mine;
}

static void request(fragments *to, const fragments *packed, uint32_t step, uint32_t steps) {
    if (step < steps) {
        ek_copy_async(&to[ek_lane()].a, &packed[step * LANES + ek_lane()].a);
        /* A neighbour's, so that the barrier matters. */
        ek_copy_async_cached(&to[ek_lane() ^ 1].b, &packed[step * LANES + (ek_lane() ^ 1)].b);
    }
    ek_copy_commit();
}

EK_KERNEL products_sum(EK_SPEC(2) uint32_t stages, const fragments *packed, float *out, uint32_t steps) {
    ek_workgroup_of_teams(1, LANES);
    EK_SHARED fragments ring[stages * LANES];
    ek_await_previous_launch();
    for (uint32_t step = 0; step + 1 < stages; step++)
        request(&ring[step * LANES], packed, step, steps);
    ek_f32x4 sums = {0};
    for (uint32_t step = 0; step < steps; step++) {
        const uint32_t ahead = step + stages - 1;
        request(&ring[ahead % stages * LANES], packed, ahead, steps);
        ek_copy_wait(stages - 1);
        ek_team_barrier();
        fragments mine = ring[step % stages * LANES + ek_lane()];
        ek_team_barrier();
        const float scale = ek_f16_to_f32((ek_f16){(uint16_t)(mine.b[2] >> 16)});
        EK_UNROLL for (uint32_t i = 0; i < 4; i++) mine.a[i] = ek_halves_multiply(
            ek_halves_subtract(mine.a[i], ek_pack_halves(0.5f, 0.5f)), ek_pack_halves(scale, scale));
        const ek_u32x2 b = {ek_permute_bytes(mine.b[0], mine.b[1], 0x0123),
                            ek_permute_bytes(mine.b[0], mine.b[1], 0x4567)};
        sums = ek_matrix_multiply_add(mine.a, b, sums);
    }
    EK_UNROLL for (uint32_t i = 0; i < 4; i++)
        out[(ek_lane() / 4 + i / 2 * 8) * 8 + ek_lane() % 4 * 2 + i % 2] = sums[i];
}

EK_OPERATOR products(EK_CONST EK_DEFAULT(EK_FAST) ek_precision precision, const float *a, const float *b,
                     const float *scales, float *out, ek_int n) {
    (void)precision;
    ek_require(n >= 1 && n <= 4096, "n is {}, and must be from 1 to 4096", n);
    ek_extent(a, 4 * 256 * n);
    ek_extent(b, 4 * 128 * n);
    ek_extent(scales, 4 * n);
    ek_extent(out, 4 * 128);
    fragments *packed = ek_scratch(n * LANES * (ek_int)sizeof(fragments));
    ek_grid(n, 1, 1);
    products_pack(a, b, packed, scales, (uint32_t)(16 * n));
    ek_grid(1, 1, 1);
    products_sum((uint32_t)ek_tunable("stages", 2), packed, out, (uint32_t)n);
}

EK_CASES(products, "n=1", "n=2", "n=37");

#ifndef EK_COMPILER
static float as_half(float x) {
    return ek_f16_to_f32(ek_f32_to_f16(x));
}

void products_reference(const float *a, const float *b, const float *scales, float *out, ek_int n) {
    for (int i = 0; i < 128; i++) {
        double sum = 0;
        for (ek_int k = 0; k < 16 * n; k++) {
            const float centred = as_half(as_half(a[i / 8 * 16 * n + k]) - 0.5f);
            sum += (double)as_half(centred * as_half(scales[k / 16])) * as_half(b[k * 8 + i % 8]);
        }
        out[i] = (float)sum;
    }
}
#endif
