/* The public functions that say what a bundle holds, so that a host can pick an instance by what it does. */
#include "runtime/error.h"
#include "runtime/manifest.h"

#include <string.h>

const char *ekrt_bundle_operator(const ekrt_bundle *bundle, size_t index) {
    return ekrt_bundle_instance(bundle, index) ? bundle->instances[index].operator_name : NULL;
}

const char *ekrt_bundle_constant(const ekrt_bundle *bundle, size_t index, const char *name) {
    if (!name || !ekrt_bundle_instance(bundle, index)) return NULL;
    return ekrt_find_constant(&bundle->instances[index], name);
}

ekrt_status ekrt_bundle_format(const ekrt_bundle *bundle, const char *name, ekrt_format_info *info) {
    if (!bundle || !name || !info) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(ekrt_check_output(info, offsetof(ekrt_format_info, built_in), "ekrt_format_info"));
    const manifest_format *format = ekrt_find_format(bundle, name);
    if (!format) return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s has no format \"%s\"", bundle->directory, name);
    const ekrt_format_info all = {info->size, format->values, format->stored, format->bytes, format->ggml_type, format->built_in};
    memcpy(info, &all, info->size < sizeof all ? info->size : sizeof all);
    return EKRT_OK;
}
