/* Narrowing to and widening from 16- and 8-bit floats, and bit fields at run-time places. */
#define NAME small_floats
#include "serial.h"

static void program(const uint32_t *in, uint32_t *out) {
    const float x = awkward_float(in[0]);
    const uint16_t code = (uint16_t)(in[1] & 0x10000 ? in[1] : in[1] & 0x83ff);
    *out++ = ek_f32_to_f16(x).bits;
    *out++ = ek_f32_to_f16(x).bits + ek_f32_to_e4m3(x).bits * 65536u + ek_f32_to_e5m2(x).bits * 16777216u;
    *out++ = exact_bits(ek_bf16_to_f32(ek_f32_to_bf16(x)));
    *out++ = exact_bits(ek_f16_to_f32((ek_f16){code}));
    *out++ = exact_bits(ek_e4m3_to_f32((ek_e4m3){(uint8_t)code}));
    *out++ = exact_bits(ek_e5m2_to_f32((ek_e5m2){(uint8_t)code}));
    *out++ = exact_bits(ek_e8m0_to_f32((ek_e8m0){(uint8_t)code}));

    const uint32_t at = in[2] % 96, n = in[3] % 33;
    *out++ = ek_bits(in + 4, at, n);
    *out++ = ek_bits(in + 4, 3 * (at % 32), 3);
    *out++ = ek_bits(in + 4, 29, 32);
    uint8_t bytes[16];
    memcpy(bytes, in + 4, sizeof bytes);
    ek_put_bits(bytes, at, n, in[0]);
    memcpy(out, bytes, sizeof bytes);
    ek_put_bits(out + 4, at, n, in[1]);
}
