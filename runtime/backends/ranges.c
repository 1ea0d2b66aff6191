/* What the back ends share that bind aligned ranges of buffers, and pass kernels the remainders. */
#include "runtime/backend.h"

ekrt_range ekrt_range_cover(const ekrt_range *range) {
    const ekrt_buffer *buffer = range->buffer;
    if (range->exact)
        return (ekrt_range){buffer, range->offset + range->start, range->bytes - range->start, 0, true};
    const uint64_t lead = range->offset % buffer->device->binding_alignment, first = range->offset - lead;
    const uint64_t words = ekrt_round_up(lead + range->bytes, 4), left = buffer->capacity - first;
    return (ekrt_range){buffer, first, words < left ? words : left, lead + range->start, false};
}

void ekrt_fill_push(const ekrt_dispatch *dispatch, uint32_t words[MANIFEST_MAX_PUSH_WORDS]) {
    const manifest_kernel *kernel = dispatch->key.kernel;
    for (uint32_t field = 0, scalar = 0; field < kernel->push_count; field++) {
        const int32_t binding = kernel->push[field].binding;
        if (binding < 0)
            words[field] = dispatch->scalars[scalar++];
        else if (dispatch->ranges[binding].buffer)
            words[field] = (uint32_t)ekrt_range_cover(&dispatch->ranges[binding]).start;
        else
            words[field] = 0;
    }
}
