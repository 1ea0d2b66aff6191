/* What the fuzz targets share. */
#include "tests/fuzz/fuzz.h"

#include "runtime/schedule.h"

#include <stdio.h>
#include <string.h>

const char *fuzz_file(const char *name, const uint8_t *bytes, size_t size) {
    static const char *path;
    if (!path) path = path_join(test_memory(), test_directory(), name);
    remove(path); /* file systems wait for the disk when a file is overwritten */
    const bool written = file_write(path, bytes, size);
    assert(written);
    return path;
}

ekrt_device fuzz_device(const ekrt_backend *backend) {
    const bool binds_ranges = backend != &ekrt_c_backend && backend != &ekrt_cuda_backend;
    return (ekrt_device){.backend = backend,
                         .info = {.name = "Paper GPU",
                                  .architecture = "sm_90",
                                  .vendor_id = 0x10de,
                                  .compute_units = 132,
                                  .max_lanes = 1024,
                                  .max_shared_bytes = 49152,
                                  .max_groups = {65535, 65535, 65535},
                                  .max_binding_bytes = 1 << 27,
                                  .max_loop_trips = EKRT_ANY_LOOP_TRIPS},
                         .features = UINT32_MAX,
                         .subgroup_sizes = 8 + 32,
                         .max_subgroups = 32,
                         .max_bindings = MANIFEST_MAX_BINDINGS,
                         .max_push_bytes = 4 * MANIFEST_MAX_PUSH_WORDS,
                         .binding_alignment = binds_ranges ? 256 : 0,
                         .writes_alone = backend == &ekrt_wgsl_backend};
}

typedef struct {
    int64_t number;     /* of every integer argument */
    bool with_optional; /* those that may be left out are given too */
    bool with_buffers;
} query_style;

/* A plan may also measure a buffer that no launch binds, and that one has no limit. */
static void check_launched_extents(const ekrt_device *device, const ekrt_bundle *bundle,
                                   const ekrt_request *request) {
    ekrt_schedule schedule;
    const ekrt_status status = ekrt_schedule_request(&schedule, device, bundle, request);
    assert(status == EKRT_OK);
    for (const ekrt_region *region = schedule.regions; region <= ekrt_scratch_region(&schedule); region++)
        assert(!region->launched || region->extent <= EKRT_MAX_EXTENT);
    ekrt_schedule_release(&schedule);
}

static void query(ekrt_device *device, const ekrt_bundle *bundle, const manifest_instance *instance,
                  const char *variant, query_style style) {
    enum { MOST = 64, BUFFER_BYTES = 1 << 24 };
    ekrt_argument arguments[MOST];
    ekrt_buffer buffers[MOST];
    ekrt_request request = {
        .size = sizeof request, .instance = instance->name, .arguments = arguments, .variant = variant};
    for (uint32_t i = 0; i < instance->argument_count && i < MOST; i++) {
        const manifest_argument *declared = &instance->arguments[i];
        if (declared->optional && !style.with_optional) continue;
        buffers[i] =
            (ekrt_buffer){device, (i + 1ULL) * BUFFER_BYTES, BUFFER_BYTES, BUFFER_BYTES, NULL, false};
        arguments[request.argument_count++] =
            (ekrt_argument){.name = declared->name,
                            .kind = declared->kind,
                            .real = 0.5F,
                            .integer = style.number,
                            .buffer = style.with_buffers ? &buffers[i] : NULL};
    }
    ekrt_choice choice = {.size = sizeof choice};
    uint64_t extents[MOST];
    if (ekrt_query(device, bundle, &request, &choice, extents) != EKRT_OK) {
        assert(ekrt_error()[0]);
        return;
    }
    assert(!variant || strcmp(choice.variant, variant) == 0);
    for (size_t i = 0; i < request.argument_count; i++)
        assert(extents[i] <= (style.with_buffers ? BUFFER_BYTES : INT64_MAX));
    check_launched_extents(device, bundle, &request);
}

void fuzz_query(ekrt_device *device, const ekrt_bundle *bundle) {
    static const query_style styles[] = {
        {64, false, false}, {128, true, true},         {1, false, true},        {0, true, false},
        {-1, true, true},   {INT32_MAX, false, false}, {INT64_MAX, true, true}, {INT64_MIN, true, false}};
    for (uint32_t i = 0; i < bundle->instance_count; i++) {
        const manifest_instance *instance = &bundle->instances[i];
        for (size_t style = 0; style < COUNT_OF(styles); style++)
            query(device, bundle, instance, NULL, styles[style]);
        for (uint32_t j = 0; j < instance->variant_count; j++)
            query(device, bundle, instance, instance->variants[j].name, styles[1]);
    }
}
