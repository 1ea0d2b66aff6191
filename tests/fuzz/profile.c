/* Fuzzes the reader of device profiles, and the calls that one steers. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static ekrt_bundle *bundle;
    if (!bundle) ekrt_bundle_open(test_source("tests/runtime/sample"), &bundle);
    assert(bundle);

    ekrt_device device = fuzz_device(&ekrt_vulkan_backend);
    const ekrt_status status = ekrt_profile_choose(&device, fuzz_file("profile.json", bytes, size));
    assert(status == EKRT_OK || status == EKRT_BAD_PROFILE);
    if (status == EKRT_OK) fuzz_query(&device, bundle);
    for (int layer = 0; layer < PROFILE_LAYERS; layer++)
        ekrt_profile_release(&device.profiles[layer]);
    return 0;
}
