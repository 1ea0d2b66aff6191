/* A team operation that some of its lanes miss. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    ek_workgroup_of_teams(2, 8);
    if (ek_lane() < n) out[ek_local_id()] = ek_team_sum_u32(ek_lane());
}
