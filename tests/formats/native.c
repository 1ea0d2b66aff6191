/* Runs the built-in formats, and the library's change of basis, as a workgroup of one lane. */
#include "tests/formats/native.h"

#include "tile/transform/basis.h"

// clang-format off
#define BUILT_IN_FORMATS(X) \
    X(f32) X(f16) X(bf16) X(q8_0) X(q4_0) X(q4_1) X(q5_0) X(q5_1) X(iq4_nl) X(mxfp4) \
    X(q4_K) X(q6_K) X(tbq3_0) X(tbq4_0) X(tbq3_tcq) X(qjl1_256) X(q4_polar) X(q4_polar_qjl) X(turbo3_split) \
    X(q2_K) X(q3_K) X(q5_K) X(iq4_xs) X(iq3_s) X(iq3_xxs) X(iq2_s) X(iq2_xs) X(iq2_xxs) X(iq1_s) \
    X(iq1_m) X(nvfp4) X(tq1_0) X(tq2_0) X(q1_0) X(q2_0) X(q1_0_g32) X(q1_0_g128) X(tbq3_k) X(tbq4_k)
// clang-format on

#define DECLARE(name) extern const ek_format ek_format_##name;
BUILT_IN_FORMATS(DECLARE)

/* No target's features are present natively. */
uint32_t ek_target(ek_target_fact fact) {
    (void)fact;
    return 0;
}

const ek_format *native_format(const char *name) {
#define ADDRESS(name) &ek_format_##name,
    static const ek_format *const formats[] = {BUILT_IN_FORMATS(ADDRESS)};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i]->name, name) == 0) return formats[i];
    fail_msg("there is no format %s", name);
    return NULL;
}

const void *native_params(const ek_format *format) {
    if (!format->defaults) return NULL;
    void *params = arena_alloc(test_memory(), format->params_bytes);
    format->defaults(params);
    return params;
}

size_t native_row_bytes(const ek_format *format, uint32_t length) {
    return (size_t)length / format->values * format->bytes;
}

ek_encoder native_serial_encoder(const ek_format *format) {
    return format->encode ? format->encode : format->encode_stored;
}

static float *room_for(const ek_format *format, uint32_t length) {
    return ARENA_ARRAY(test_memory(), float, basis_floats(format, length));
}

uint8_t *native_encode(const ek_format *format, ek_encoder encoder, const float *x, uint32_t length) {
    const void *params = native_params(format);
    float *values = memcpy(room_for(format, length), x, length * sizeof *x);
    if (format->encode_stored) basis_to_stored(format, params, values, room_for(format, length), length);
    const ek_basis basis = format->encode_stored ? EK_STORED : EK_NATURAL;
    uint8_t *row = arena_alloc(test_memory(), native_row_bytes(format, length));
    for (uint32_t done = 0; done < length; done += ek_encode_blocks(format) * format->values)
        ek_encode(format, encoder, values + basis_length(format, basis, done),
                  row + native_row_bytes(format, done), params);
    return row;
}

float *native_decode(const ek_format *format, ek_basis basis, const uint8_t *row, uint32_t length) {
    const void *params = native_params(format);
    const uint32_t stored = ek_stored_values(format);
    float *values = room_for(format, length);
    for (uint32_t i = 0; i < basis_length(format, EK_STORED, length); i++)
        values[i] = ek_decode(format, row + i / stored * format->bytes, i % stored, params);
    if (basis == EK_NATURAL) basis_to_natural(format, params, values, room_for(format, length), length);
    return values;
}
