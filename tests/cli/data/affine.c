/* An operator whose plan uses every kind of node and step, and whose arguments have names that C++ reserves.
 * out[i] = new * in[i] + this + (extra ? extra[i] : 0), by way of scratch memory. */
#include <ek_experimental.h>

EK_KERNEL scale(const float *in, float *scaled, uint32_t n, float factor, EK_SPEC(32) uint32_t lanes) {
    ek_workgroup(lanes);
    const uint32_t i = ek_group_id(0) * lanes + ek_local_id();
    if (i < n) scaled[i] = factor * in[i];
}

EK_KERNEL shift(const float *scaled, const float *extra, float *out, uint32_t n, int32_t by,
                uint32_t has_extra, uint32_t unused) {
    ek_workgroup(32);
    (void)unused;
    for (uint32_t i = ek_group_id(0) * 32 + ek_local_id(); i < n; i += 32 * ek_group_count(0))
        out[i] = scaled[i] + (float)by + (has_extra ? extra[i] : 0.0f);
}

EK_OPERATOR affine(const float *in, const float *extra, float *out, ek_int n, float new, ek_int this,
                   ek_int mix) {
    ek_require(n >= 0,
               "n is {}, and \"negative\" won't do?"
               "?!",
               n);
    const ek_int lanes = ek_tunable("lanes", 32), m = ek_or_default(mix, 3);
    ek_extent(in, 4 * n);
    ek_extent(extra, 4 * n);
    ek_extent(out, 4 * n);
    float *scaled = ek_scratch(4 * n + 16);
    ek_grid((n + lanes - 1) / lanes, 1, 1);
    scale(in, scaled + 4, (uint32_t)n, new, (uint32_t)lanes);
    const ek_int mixed = (((n << m) ^ (n * n % m)) | (n >> m)) & 0xffff;
    ek_grid(n < ek_device(EK_COMPUTE_UNITS) ? n : ek_device(EK_COMPUTE_UNITS), 1, 1);
    shift(scaled + 4, extra, out, (uint32_t)n, (int32_t)ek_or_default(this, -1), ek_given(extra),
          (uint32_t)(m == 5 ? 0 : mixed));
}
