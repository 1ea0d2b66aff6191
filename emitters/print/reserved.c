/* The lower-case words that an author's name must avoid. They are the same for all targets, so that a kernel
 * reads alike in each. */
#include "emitters/print/names.h"

const char *const reserved_words[] = {
    /* C, and the macros of its headers and compilers */
    "alignas alignof asm assert auto bool break case char complex const constexpr continue default defined "
    "do double else enum errno extern false float for goto i386 if imaginary inline int linux long main "
    "math_errhandling noreturn nullptr offsetof register restrict return short signed sizeof static "
    "static_assert stderr stdin stdout struct sun switch thread_local true typedef typeof typeof_unqual "
    "union unix unsigned void volatile while",
    /* C++, for CUDA and Metal */
    "and and_eq bitand bitor catch class co_await co_return co_yield compl concept const_cast consteval "
    "constinit decltype delete dynamic_cast explicit export friend mutable namespace new noexcept not not_eq "
    "operator or or_eq private protected public reinterpret_cast requires static_cast std template this "
    "throw try typeid typename using virtual xor xor_eq",
    /* Metal */
    "as_type bfloat compute constant device fragment half is_function_constant_defined kernel metal "
    "object_data ray_data simd thread threadgroup threadgroup_imageblock uchar ulong ushort vertex",
    /* GLSL */
    "active atomic_uint attribute buffer cast centroid coherent common demote devicecoherent discard "
    "external filter fixed flat highp in inout input interface invariant layout lowp mediump nonprivate "
    "noperspective out output packed partition patch precise precision queuefamilycoherent readonly resource "
    "sample sampler shadercallcoherent shared smooth spirv_by_reference spirv_decorate spirv_decorate_id "
    "spirv_decorate_string spirv_execution_mode spirv_execution_mode_id spirv_instruction spirv_literal "
    "spirv_storage_class spirv_type subgroupcoherent subroutine superp uint uniform varying "
    "workgroupcoherent writeonly",
    /* WGSL */
    "abstract alias array as asm_fragment async atomic await become bitcast column_major compile "
    "compile_fragment const_assert continuing crate debugger diagnostic enable extends f16 f32 f64 "
    "fallthrough final finally fn from fxgroup get groupshared i32 impl implements import instanceof let "
    "loop macro macro_rules match meta mod module move mut nil noinline nointerpolation non_coherent "
    "noncoherent null of override package packoffset pass pixelfragment premerge priv ptr pub ref regardless "
    "require self set snorm super target trait type u32 unless unorm unsafe unsized use var vec2f vec2u "
    "vec4f vec4u wgsl where with yield",
    /* What WGSL's declarations use, and a name could hide */
    "function read read_write storage vec2i vec3u vec4i workgroup",
    NULL,
};

const char sized_words[] =
    "bfloat bool bvec char dim dmat double dvec f16mat f16vec f32mat f32vec f64mat f64vec float fvec half "
    "hvec i16vec i32vec i64vec i8vec int ivec long longlong mat short u16vec u32vec u64vec u8vec uchar uint "
    "ulong ulonglong ushort uvec vec";
