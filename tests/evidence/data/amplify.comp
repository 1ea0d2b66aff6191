// gain.c's kernel, by hand. The tests edit faults into copies of it.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require

layout(local_size_x = 32) in;
layout(push_constant) uniform arguments { uint x_base, y_base, n; float gain; };
layout(set = 0, binding = 0) readonly buffer inputs { float x[64]; };
layout(binding = 1) buffer outputs { float y[]; };
shared float staged[32];

void main() {
    const uint lane = uint(uint16_t(gl_LocalInvocationID.x)), i = gl_GlobalInvocationID.x;
    staged[lane] = i < n ? x[x_base / 4 + i] : 0;
    barrier();
    if (i < n) y[y_base / 4 + i] = gain * staged[lane];
}
