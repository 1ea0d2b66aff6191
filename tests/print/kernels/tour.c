/* A little of everything that the printer does, for the expected-output files. */
#include <ek.h>

enum { WIDTH = 32 };

static const float levels[4] = {-1.5f, -0.1f, 0.1f, 1.5f};

EK_KERNEL tour(const ek_f32x4 *x, const uint8_t *codes, float *y, uint32_t n, float scale,
               EK_SPEC(2) uint32_t teams) {
    ek_workgroup_of_teams(teams, WIDTH);
    EK_SHARED ek_f32x4 tile[teams * WIDTH];
    const uint32_t me = ek_local_id();
    ek_f32x4 sum = {0};
    float newest = 1, older = 0;
    for (uint32_t row = 0; row < n; row++) {
        const ek_f32x4 ahead = x[row * WIDTH + ek_lane()];
        const float level = levels[codes[row] & 3];
        sum += ahead * level;
        const float next = newest + older * scale;
        older = newest;
        newest = next;
        tile[me] = sum;
        ek_barrier();
        if (level > 0) newest -= ((const float *)tile)[me ^ 5];
        ek_barrier();
    }
    y[me] = fmaxf(ek_shuffle_f32(sum[0], n + me), sum[3] - newest);
}
