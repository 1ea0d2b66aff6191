/* Runs the probe. Where a device has a choice of orders for a matrix's elements, it tries each until the
 * product is right.
 *
 * Only the left matrix's order is searched. A device that exchanges the right one's two pairs, or the two
 * rows of the sums, computes the same as one that exchanges the matching pairs of the left. */
#include "runtime/matrices.h"

enum { PROBE_LANES = 32 };

/* The four pairs go by rows or by columns, and then either direction may be reversed. */
static const uint32_t traversals[] = {MANIFEST_USUAL_MATRIX_ORDER, 0x76543210};
static const uint32_t reversals[] = {0, 0x22222222, 0x44444444, 0x66666666};

static ekrt_status try_order(ekrt_device *device, const ekrt_bundle *bundle, ekrt_buffer *verdicts,
                             bool *right) {
    uint32_t lanes[PROBE_LANES] = {0};
    EKRT_TRY(ekrt_buffer_write(verdicts, 0, lanes, sizeof lanes));
    const ekrt_argument argument = ekrt_view("right", verdicts, 0);
    const ekrt_request request = {.size = sizeof request,
                                  .instance = bundle->instances[0].name,
                                  .arguments = &argument,
                                  .argument_count = 1};
    ekrt_call *call = NULL;
    ekrt_status status = ekrt_prepare(device, bundle, &request, NULL, &call);
    if (status == EKRT_OK) status = ekrt_launch(call, NULL);
    if (status == EKRT_OK) status = ekrt_buffer_read(verdicts, 0, lanes, sizeof lanes);
    ekrt_call_destroy(call);
    *right = true;
    for (uint32_t lane = 0; lane < PROBE_LANES; lane++)
        *right = *right && lanes[lane] == 1;
    return status;
}

static ekrt_status search(ekrt_device *device, const ekrt_bundle *bundle, ekrt_buffer *verdicts) {
    const bool has_orders = device->matrix_order && !device->info.shared_products;
    for (size_t i = 0; i < (has_orders ? EKRT_COUNT(traversals) * EKRT_COUNT(reversals) : 1); i++) {
        if (has_orders)
            device->matrix_order =
                traversals[i % EKRT_COUNT(traversals)] ^ reversals[i / EKRT_COUNT(traversals)];
        bool right = false;
        EKRT_TRY(try_order(device, bundle, verdicts, &right));
        if (right) return EKRT_OK;
    }
    device->features &= ~(uint32_t)MANIFEST_MATRICES;
    device->without_matrices =
        "the device spreads their elements over its lanes in an unknown way, or flushes subnormal ones";
    return EKRT_OK;
}

ekrt_status ekrt_probe_matrices(ekrt_device *device, const ekrt_bundle *bundle) {
    if (!bundle->probe)
        return EKRT_FAIL(EKRT_BAD_BUNDLE, "%s has a matrix variant, but no probe", bundle->directory);
    /* A view of the bundle, in which the probe is an instance like any other. */
    ekrt_bundle alone = *bundle;
    alone.instances = bundle->probe;
    alone.instance_count = 1;
    ekrt_buffer *verdicts = NULL;
    EKRT_TRY(ekrt_buffer_create(device, sizeof(uint32_t[PROBE_LANES]), &verdicts));
    device->needs_probe = false;
    const ekrt_status status = search(device, &alone, verdicts);
    device->needs_probe = status != EKRT_OK;
    ekrt_buffer_destroy(verdicts);
    return status;
}
