/* A team whose width is no power of two. */
#include <ek.h>

EK_KERNEL kernel(uint32_t *out, uint32_t n) {
    ek_workgroup_of_teams(2, 12);
    out[ek_lane()] = n;
}
