/* An operator that needs all that a runtime passes to kernels: two launches with scratch between them, a
 * table, default parameters, an optional buffer, each type of scalar, a spec constant, teams and shared
 * memory.
 *
 *     out[n - 1 - i] = scale * ((bytes[i] + offset) * weights[i % 512] + bias) + added[n - 1 - i]
 */
#include <ek_experimental.h>

typedef struct {
    uint8_t code;
} shifted;

typedef struct {
    int32_t offset;
} shifted_params;

static float shifted_decode(const shifted *block, uint32_t i, const shifted_params *params) {
    return (float)(block[i].code + params->offset);
}

static void shifted_defaults(shifted_params *params) {
    params->offset = 3;
}

EK_FORMAT_WITH_PARAMS(shifted, shifted_params, .values = 1, .decode = shifted_decode,
                      .defaults = shifted_defaults);

#define WEIGHT(i) ((i) * (i) % 251)
#define WEIGHTS_4(i) WEIGHT(i), WEIGHT((i) + 1), WEIGHT((i) + 2), WEIGHT((i) + 3)
#define WEIGHTS_16(i) WEIGHTS_4(i), WEIGHTS_4((i) + 4), WEIGHTS_4((i) + 8), WEIGHTS_4((i) + 12)
#define WEIGHTS_64(i) WEIGHTS_16(i), WEIGHTS_16((i) + 16), WEIGHTS_16((i) + 32), WEIGHTS_16((i) + 48)
#define WEIGHTS_256(i) WEIGHTS_64(i), WEIGHTS_64((i) + 64), WEIGHTS_64((i) + 128), WEIGHTS_64((i) + 192)

/* Too large to be inlined in a shader. */
static const int32_t weights[512] = {WEIGHTS_256(0), WEIGHTS_256(256)};

enum { LANES = 64 };

EK_KERNEL probe_weigh(const uint8_t *bytes, const shifted_params *params, int32_t *products, uint32_t n,
                      int32_t bias, EK_SPEC(1) uint32_t per_lane) {
    ek_workgroup(LANES);
    for (uint32_t step = 0; step < per_lane; step++) {
        const uint32_t i = (ek_group_id(0) * per_lane + step) * LANES + ek_local_id();
        if (i < n) products[i] = (bytes[i] + params->offset) * weights[i % 512] + bias;
    }
}

EK_KERNEL probe_reverse(const int32_t *products, const float *added, float *out, uint32_t n,
                        uint32_t has_added, float scale) {
    const uint32_t width = ek_target(EK_TEAM_WIDTH);
    ek_workgroup_of_teams(LANES / width, width);
    EK_SHARED float tile[LANES];
    /* Each lane loads for its neighbour, and hands the value over in two ways. */
    const uint32_t i = ek_group_id(1) * LANES + ek_local_id(), other = i ^ 3;
    const float loaded = other < n ? (float)products[n - 1 - other] : 0;
    tile[ek_local_id() ^ 2] = ek_shuffle_xor_f32(loaded, 1);
    ek_barrier();
    if (i < n) out[i] = scale * tile[ek_local_id()] + (has_added ? added[i] : 0);
}

EK_OPERATOR probe(const uint8_t *bytes, const shifted_params *params, const float *added, float *out,
                  ek_int n, ek_int bias, float scale) {
    ek_require(n >= 0, "n is {}", n);
    ek_default_params(params, EK_FORMAT_OF(shifted));
    ek_extent(params, sizeof *params);
    ek_extent(bytes, n);
    ek_extent(out, 4 * n);
    if (ek_given(added)) ek_extent(added, 4 * n);

    /* The products start past the beginning, so that a launch has an offset of its own. */
    int32_t *products = (int32_t *)ek_scratch(4 * n + 16) + 4;
    const ek_int per_lane = ek_tunable("per_lane", 1);
    ek_grid((n + LANES * per_lane - 1) / (LANES * per_lane), 1, 1);
    probe_weigh(bytes, params, products, n, bias, per_lane);
    ek_grid(1, (n + LANES - 1) / LANES, 1);
    probe_reverse(products, added, out, n, ek_given(added), scale);
}
