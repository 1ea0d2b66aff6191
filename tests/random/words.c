/* Words that the targets' specifications reserve or predeclare, and that a C program may use as names. */
#include "tests/random/writer.h"

#include <string.h>

static const char words[] =
    /* WGSL: keywords and reserved words, then types, address spaces and functions */
    "alias const_assert continuing diagnostic discard enable fn let loop override requires var "
    "abstract active as asm_fragment async attribute await become cast catch class co_await co_return "
    "co_yield "
    "coherent column_major common compile compile_fragment concept const_cast consteval constexpr constinit "
    "crate "
    "debugger decltype delete demote demote_to_helper dynamic_cast explicit export extends external "
    "fallthrough "
    "filter final finally friend from fxgroup get groupshared highp impl implements import instanceof "
    "interface "
    "layout lowp macro macro_rules match mediump meta mod module move mut mutable namespace new nil noexcept "
    "noinline nointerpolation non_coherent noncoherent noperspective null nullptr of operator package "
    "packoffset "
    "partition pass patch pixelfragment precise precision premerge priv protected pub public readonly ref "
    "regardless reinterpret_cast require resource self set shared smooth snorm static_cast std subroutine "
    "super "
    "target template this thread_local throw trait try typeid typename unless unorm unsafe unsized use using "
    "varying virtual wgsl where with writeonly yield Self "
    "array atomic f16 f32 f64 i32 i64 u32 u64 ptr vec2 vec3f vec4u vec2h mat2x2 mat3x4f mat4x4h sampler "
    "sampler_comparison texture_1d texture_2d_array texture_depth_cube texture_external texture_storage_3d "
    "binding_array function handle private storage uniform workgroup read write read_write "
    "bitcast clamp countOneBits countLeadingZeros atomicAdd atomicLoad atomicAnd min max fract mix step dot "
    "workgroupBarrier workgroupUniformLoad "
    /* GLSL */
    "buffer centroid flat inout invariant sample atomic_uint uvec2 uvec4 ivec4 bvec2 dvec3 dmat2 mat4 "
    "sampler2D "
    "image1D texture2D subpassInput input output half fixed superp hvec2 fvec4 barrier findMSB bitCount "
    "roundEven "
    "floatBitsToUint uintBitsToFloat unpackHalf2x16 gl_WorkGroupID gl_Position length "
    /* C++, CUDA and Metal */
    "and and_eq bitand bitor compl not not_eq or or_eq xor xor_eq char8_t threadIdx blockIdx gridDim "
    "warpSize dim3 "
    "float2 float4 uint4 uchar4 make_float4 atomicOr kernel vertex fragment device constant thread "
    "threadgroup "
    "threadgroup_imageblock ray_data object_data metal as_type uchar half4 bfloat packed_float3 atomic_int "
    "matrix "
    "simd_shuffle "
    /* What generated code itself declares */
    "buffers scalars specs grid first end group local_id group_x lanes ek_push ek_local ek_shown";

const char *reserved_word(writer *w) {
    const char *word = words + below(w, sizeof words - 1);
    while (word > words && word[-1] != ' ')
        word--;
    const size_t length = strcspn(word, " ");
    if (map_get(&w->taken_words, word, length)) return NULL;
    map_put(&w->taken_words, word, length, word);
    return arena_printf(w->memory, "%.*s", (int)length, word);
}
