/* The public functions that say what a bundle holds, so that a host can pick an instance by what it does. */
#include "runtime/error.h"
#include "runtime/manifest.h"

const char *ekrt_bundle_operator(const ekrt_bundle *bundle, size_t index) {
    return ekrt_bundle_instance(bundle, index) ? bundle->instances[index].operator_name : NULL;
}

const char *ekrt_bundle_constant(const ekrt_bundle *bundle, size_t index, const char *name) {
    if (!name || !ekrt_bundle_instance(bundle, index)) return NULL;
    return ekrt_find_constant(&bundle->instances[index], name);
}

ekrt_status ekrt_bundle_format(const ekrt_bundle *bundle, const char *name, ekrt_format_info *info) {
    if (!bundle || !name || !info) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(ekrt_check_output(info, sizeof *info, "ekrt_format_info"));
    const manifest_format *format = ekrt_find_format(bundle, name);
    if (!format) return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s has no format \"%s\"", bundle->directory, name);
    *info = (ekrt_format_info){info->size, format->values, format->stored, format->bytes, format->ggml_type};
    return EKRT_OK;
}
