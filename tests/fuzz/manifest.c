/* Fuzzes the reader of manifests, and the evaluation of whatever plans it accepts. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *directory;
    const char *path = fuzz_file("manifest.json", bytes, size);
    if (!directory) directory = path_directory(test_memory(), path);

    ekrt_bundle *bundle = NULL;
    const ekrt_status status = ekrt_bundle_open(directory, &bundle);
    assert(status == (bundle ? EKRT_OK : EKRT_BAD_BUNDLE));
    const ekrt_backend *backend = NULL;
    if (bundle && ekrt_find_backend(bundle->target, &backend) == EKRT_OK) {
        ekrt_device device = fuzz_device(backend);
        fuzz_query(&device, bundle);
    }
    ekrt_bundle_close(bundle);
    return 0;
}
