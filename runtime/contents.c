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
    const ekrt_format_info all = {info->size,    format->values,    format->stored,
                                  format->bytes, format->ggml_type, format->built_in};
    memcpy(info, &all, info->size < sizeof all ? info->size : sizeof all);
    return EKRT_OK;
}

size_t ekrt_bundle_argument_count(const ekrt_bundle *bundle, size_t index) {
    return ekrt_bundle_instance(bundle, index) ? bundle->instances[index].argument_count : 0;
}

ekrt_status ekrt_bundle_argument(const ekrt_bundle *bundle, size_t index, size_t position,
                                 ekrt_argument_info *info) {
    if (!bundle || !info) return EKRT_NULL_ARGUMENT();
    EKRT_TRY(ekrt_check_output(info, sizeof *info, "ekrt_argument_info"));
    if (position >= ekrt_bundle_argument_count(bundle, index))
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "instance %zu of %s has no argument %zu", index,
                         bundle->directory, position);
    const manifest_argument *a = &bundle->instances[index].arguments[position];
    *info = (ekrt_argument_info){.size = info->size,
                                 .name = a->name,
                                 .kind = a->kind,
                                 .optional = a->optional,
                                 .read = a->access & MANIFEST_READ,
                                 .written = a->access & MANIFEST_WRITE,
                                 .alignment = a->alignment,
                                 .element = a->element};
    return EKRT_OK;
}
