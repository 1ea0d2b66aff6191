/* The words that an author's name must avoid. They are the same for all targets, so that a kernel
 * reads alike in each. */
#include "emitters/print/names.h"

#include <string.h>

static const char host_words[] =
    /* C++, for CUDA, Metal and the host header */
    "alignas alignof and and_eq bitand bitor catch char16_t char32_t char8_t class co_await co_return "
    "co_yield "
    "compl concept const_cast consteval constexpr constinit decltype delete dynamic_cast explicit export "
    "friend "
    "mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public "
    "reinterpret_cast requires static_assert static_cast template this thread_local throw try typeid "
    "typename "
    "typeof_unqual using virtual wchar_t xor xor_eq "
    /* Macros of compilers and of the headers that a host includes, and the types of the header's members */
    "BUFSIZ EOF FILENAME_MAX FOPEN_MAX L_tmpnam P_tmpdir SEEK_CUR SEEK_END SEEK_SET TMP_MAX ek_view errno "
    "int32_t int64_t linux stderr stdin stdout uint32_t unix";

const char *const reserved_words[] = {
    host_words,
    /* C, and more macros of its headers and compilers */
    "asm assert auto bool break case char complex const continue default defined do double else enum extern "
    "false float for goto i386 if imaginary inline int long main math_errhandling noreturn offsetof register "
    "restrict return short signed sizeof static std struct sun switch true typedef typeof union unsigned "
    "void "
    "volatile while",
    /* Metal */
    "as_type bfloat compute constant device fragment half is_function_constant_defined kernel matrix metal "
    "object_data ray_data simd thread threadgroup threadgroup_imageblock uchar ulong ushort vertex",
    /* GLSL */
    "active attribute buffer cast centroid coherent common coopmat demote devicecoherent discard "
    "dont_unroll "
    "external filter fixed flat highp in inout input interface invariant layout lowp mediump nonprivate "
    "noperspective out output packed partition patch precise precision queuefamilycoherent readonly resource "
    "sample sampler shadercallcoherent shared smooth spirv_by_reference spirv_decorate spirv_decorate_id "
    "spirv_decorate_string spirv_execution_mode spirv_execution_mode_id spirv_instruction spirv_literal "
    "spirv_storage_class spirv_type subgroupcoherent subroutine superp uint uniform varying "
    "workgroupcoherent writeonly",
    /* WGSL */
    "abstract alias array as asm_fragment async atomic await become bitcast column_major compile "
    "compile_fragment const_assert continuing crate debugger demote_to_helper diagnostic enable extends f16 "
    "f32 f64 "
    "fallthrough final finally fn from fxgroup get groupshared i32 impl implements import instanceof let "
    "loop macro macro_rules match meta mod module move mut nil noinline nointerpolation non_coherent "
    "noncoherent null of override package packoffset pass pixelfragment premerge priv ptr pub ref regardless "
    "require self set snorm super target trait type u32 unless unorm unsafe unsized use var "
    "wgsl where with yield",
    /* What WGSL's declarations use, and a name could hide */
    "acceleration_structure binding_array function handle i64 push_constant ray_query read read_write "
    "storage u64 "
    "workgroup",
    NULL,
};

const char *const reserved_prefixes[] = {"atomic_", "packed_", "sampler_", "texture_", NULL};

const char sized_words[] =
    "bfloat bool bvec char dim dmat double dvec f16mat f16vec f32mat f32vec f64mat f64vec float fvec half "
    "hvec i16vec i32vec i64vec i8vec int ivec long longlong mat short u16vec u32vec u64vec u8vec uchar uint "
    "ulong ulonglong ushort uvec vec";

static bool is_among(const char *name, const char *words) {
    for (const char *word = words; *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " ");
        if (length == strlen(name) && !memcmp(word, name, length)) return true;
        word += length;
    }
    return false;
}

bool name_is_taken_on_hosts(const char *name) {
    return is_among(name, host_words);
}

bool name_is_taken_in_c(const char *name) {
    return is_among(name, host_words) || is_among(name, reserved_words[1]);
}
