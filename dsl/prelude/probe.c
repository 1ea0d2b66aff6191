/* The probe that travels in a Vulkan, Metal or HIP bundle. Every lane checks its part of a product, and that
 * subnormal halves survive. Vulkan does not say which elements of a matrix a lane holds, so there a host
 * tries each order that it knows. */
#include <ek_experimental.h>

enum { LANES = 32, DEPTH = 16 };

/* Whole numbers from -8 to 7 with no symmetry, so that sums are exact and any misplaced element shows. */
static float element(uint32_t matrix, uint32_t row, uint32_t column) {
    const uint32_t place = (matrix * 16 + row) * 16 + column + 1, mixed = place * place * 0x9e3779b1u;
    return (float)(mixed >> 28) - 8.0f;
}

static uint32_t pair_of_a(uint32_t row, uint32_t k) {
    return ek_pack_halves(element(0, row, k), element(0, row, k + 1));
}

static uint32_t pair_of_b(uint32_t k, uint32_t column) {
    return ek_pack_halves(element(1, k, column), element(1, k + 1, column));
}

/* Kernels pass codes as subnormal halves. Metal may flush those, and so may any device in its matrices. */
enum { LEAST_PAIR = 0x00010001 };

static bool pairs_keep_subnormals(void) {
    const uint32_t own = LEAST_PAIR * (1 + ek_lane()), twos = ek_pack_halves(2.0f, 2.0f);
    return ek_halves_subtract(ek_halves_fma(own, twos, own), ek_halves_multiply(own, twos)) == own;
}

EK_KERNEL multiply(uint32_t *right) {
    ek_workgroup_of_teams(1, LANES);
    const uint32_t g = ek_lane() / 4, k = ek_lane() % 4 * 2;
    const ek_u32x4 a = {pair_of_a(g, k), pair_of_a(g + 8, k), pair_of_a(g, k + 8), pair_of_a(g + 8, k + 8)};
    const ek_u32x2 b = {pair_of_b(k, g), pair_of_b(k + 8, g)};
    const ek_f32x4 c = {element(2, g, k), element(2, g, k + 1), element(2, g + 8, k),
                        element(2, g + 8, k + 1)};
    const ek_f32x4 product = ek_matrix_multiply_add(a, b, c);

    bool same = true;
    EK_UNROLL for (uint32_t i = 0; i < 4; i++) {
        float sum = c[i];
        for (uint32_t j = 0; j < DEPTH; j++)
            sum += element(0, g + i / 2 * 8, j) * element(1, j, k + i % 2);
        same = same && product[i] == sum;
    }
    const uint32_t least = LEAST_PAIR, ones = ek_pack_halves(1.0f, 1.0f);
    const ek_f32x4 small =
        ek_matrix_multiply_add((ek_u32x4){least, least, least, least}, (ek_u32x2){ones, ones}, (ek_f32x4){0});
    right[ek_lane()] = same && small[0] == DEPTH * 0x1p-24f && pairs_keep_subnormals();
}

/* Lanes 0 to 15 write A, whose numbers are subnormal, and the others B. The product is added twice. */
EK_KERNEL multiply_in_shared(uint32_t *right) {
    ek_workgroup_of_teams(1, LANES);
    EK_SHARED ek_u32x4 lines[LANES * EK_LINE_VECTORS];
    const uint32_t line = ek_lane() % 16, side = ek_lane() / 16;
    const float unit = side ? 1.0f : 0x1p-24f;
    for (uint32_t i = 0; i < 4; i++) {
        ek_u32x4 pairs;
        EK_UNROLL for (uint32_t pair = 0; pair < 4; pair++) {
            const uint32_t k = 8 * i + 2 * pair;
            pairs[pair] =
                ek_pack_halves(unit * element(2 * side, k, line), unit * element(2 * side, k + 1, line));
        }
        lines[ek_lane() * EK_LINE_VECTORS + i] = pairs;
    }
    ek_team_barrier();
    ek_f32x4 sums[2] = {{0}};
    for (uint32_t twice = 0; twice < 2; twice++)
        ek_shared_multiply_add(sums, 16, lines, lines + 16 * EK_LINE_VECTORS);
    ek_team_barrier();
    ek_store_sums(lines, sums);
    ek_team_barrier();

    bool same = true;
    for (uint32_t column = 8 * side; column < 8 * side + 8; column++) {
        float sum = 0.0f;
        for (uint32_t k = 0; k < 2 * DEPTH; k++)
            sum += element(0, k, line) * element(2, k, column);
        const ek_u32x4 four = lines[line * EK_LINE_VECTORS + column / 4];
        same = same && ek_bits_to_f32(four[column % 4]) == sum * 0x1p-23f;
    }
    right[ek_lane()] = same && pairs_keep_subnormals();
}

EK_OPERATOR ek_probe(uint32_t *right) {
    ek_extent(right, LANES * sizeof *right);
    ek_grid(1, 1, 1);
    if (ek_device(EK_HAS_SHARED_PRODUCTS))
        multiply_in_shared(right);
    else
        multiply(right);
}
