/* Names that are legal in C, and keywords, built-ins or macros elsewhere. */
#include <ek.h>

static const uint32_t norm[4] = {3, 1, 4, 1}, y0_[4] = {5, 9, 2, 6};

/* Each is used twice, so it is declared, and it is in scope for the barriers and calls that follow. */
#define MIX(name)                                                                                            \
    const uint32_t name = _state * 0x9e3779b9u + class[_state % 4];                                          \
    _state = name ^ (name >> 15);

static uint32_t mix(const uint32_t *class, uint32_t _state) {
    /* clang-format off */
    MIX(in) MIX(out) MIX(shared) MIX(buffer) MIX(input) MIX(half) MIX(uint) MIX(vec4) MIX(float4) MIX(uint4)
    MIX(new) MIX(this) MIX(template) MIX(namespace) MIX(xor) MIX(kernel) MIX(fn) MIX(main) MIX(precise)
    MIX(threadIdx) MIX(blockIdx) MIX(gl_Position) MIX(gl_SubgroupID) MIX(GL_ES) MIX(VULKAN) MIX(sampler2D)
    MIX(FP_NORMAL_) MIX(ATOMIC_FLAG_INIT) MIX(ek_shared) MIX(ek_index) MIX(ek_load_u32) MIX(EK_SPEC_length)
    MIX(barrier) MIX(min) MIX(max) MIX(abs) MIX(floor) MIX(floorf) MIX(atomicAdd) MIX(floatBitsToUint)
    MIX(__syncthreads) MIX(a__b) MIX(_) MIX(__) MIX(_1) MIX(t1) MIX(t2) MIX(local_id) MIX(group_x) MIX(größe)
    MIX(f16vec2) MIX(mat2x3) MIX(uint8_t) MIX(size_t) MIX(layout_base) MIX(norm_table) MIX(names_names)
        /* clang-format on */
        return _state;
}

static uint32_t finish(uint32_t x) {
    const float real = floorf(fmaxf(fminf(fabsf((float)(x % 999) - 500.5f), 400), 7));
    return ek_f32_to_bits(real) + norm[x % 4] * y0_[x >> 30];
}

EK_KERNEL names_kernel(const uint32_t *layout, uint32_t *buffers, uint32_t first, uint32_t virtual,
                       EK_SPEC(4) uint32_t length) {
    ek_workgroup(length);
    EK_SHARED uint32_t sample[length];
    sample[ek_local_id()] = mix(layout, first * ek_local_id() + virtual);
    ek_barrier();
    buffers[ek_local_id()] = finish(sample[length - 1 - ek_local_id()]);
}

EK_OPERATOR names(const uint32_t *in, uint32_t *out) {
    ek_extent(in, 16);
    ek_extent(out, 16);
    ek_grid(1, 1, 1);
    names_kernel(in, out, 77, 5, 4);
}

EK_CASES(names, "");

#ifndef EK_COMPILER
void names_reference(const uint32_t *in, uint32_t *out) {
    for (uint32_t i = 0; i < 4; i++)
        out[3 - i] = finish(mix(in, 77 * i + 5));
}
#endif
