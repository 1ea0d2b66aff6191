/* A matrix product in a team that cannot hold its matrices. */
#include <ek_experimental.h>

EK_KERNEL kernel(const ek_u32x4 *a, const ek_u32x2 *b, ek_f32x4 *c) {
    ek_workgroup_of_teams(1, 16);
    c[ek_lane()] = ek_matrix_multiply_add(a[ek_lane()], b[ek_lane()], c[ek_lane()]);
}
