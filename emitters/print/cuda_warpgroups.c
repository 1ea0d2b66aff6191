/* wgmma, mbarriers and bulk copies as inline PTX. A kernel that uses them still compiles for other
 * architectures, where no plan launches it. */
#include "emitters/print/cuda_warpgroups.h"

#define FUNCTION CUDA_FUNCTION
#define ONLY_SM_90A(body) "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n" body "#endif\n"

#define SET_REGISTERS(name, direction)                                                                       \
    {name, "template <unsigned count> " FUNCTION "void " name                                                \
           "() {\n" ONLY_SM_90A("    asm volatile(\"setmaxnreg." direction                                   \
                                ".sync.aligned.u32 %0;\" :: \"n\"(count));\n") "}"}

const snippet cuda_warpgroup_snippets[] = {
    SET_REGISTERS("ek_claim_registers", "inc"),
    SET_REGISTERS("ek_release_registers", "dec"),
    {"ek_in_shared", FUNCTION "unsigned ek_in_shared(const char *at) {\n"
                              "    return (unsigned)__cvta_generic_to_shared(at);\n}"},
    {"ek_mbarrier_init",
     FUNCTION "void ek_mbarrier_init(char *at, unsigned count) {\n" ONLY_SM_90A(
         "    asm volatile(\"mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async.shared::cta;\"\n"
         "                 :: \"r\"(ek_in_shared(at)), \"r\"(count) : \"memory\");\n") "}"},
    {"ek_mbarrier_arrive",
     FUNCTION "void ek_mbarrier_arrive(char *at) {\n" ONLY_SM_90A(
         "    asm volatile(\"mbarrier.arrive.shared::cta.b64 _, [%0];\" :: \"r\"(ek_in_shared(at)) : "
         "\"memory\");\n") "}"},
    {"ek_mbarrier_wait", FUNCTION "void ek_mbarrier_wait(char *at, unsigned parity) {\n" ONLY_SM_90A(
                             "    asm volatile(\"{ .reg .pred done; again: "
                             "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\"\n"
                             "                 \"@!done bra again; }\" :: \"r\"(ek_in_shared(at)), "
                             "\"r\"(parity) : \"memory\");\n") "}"},
    {"ek_fence_async_proxy",
     FUNCTION "void ek_fence_async_proxy() {\n" ONLY_SM_90A(
         "    asm volatile(\"fence.proxy.async.shared::cta;\" ::: \"memory\");\n") "}"},
    {"ek_copy_bulk",
     FUNCTION "void ek_copy_bulk(char *to, const char *from, unsigned bytes, char *mbarrier) {\n" ONLY_SM_90A(
         "    asm volatile(\"mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;\"\n"
         "                 \"cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], "
         "%2, "
         "[%3];\"\n"
         "                 :: \"r\"(ek_in_shared(to)), \"l\"(from), \"r\"(bytes), "
         "\"r\"(ek_in_shared(mbarrier)) : "
         "\"memory\");\n") "}"},
    /* An empty asm keeps the compiler from moving a register's other accesses past the asm beside it. */
    {"ek_parts ek_hold", "template <typename T, int count> struct ek_parts { T parts[count]; };\n\n"
                         "template <int count> " FUNCTION "void ek_hold(ek_parts<float4, count> &all) {\n"
                         "    for (float4 &v : all.parts) asm volatile(\"\" : \"+f\"(v.x), \"+f\"(v.y), "
                         "\"+f\"(v.z), \"+f\"(v.w));\n}\n\n"
                         "template <int count> " FUNCTION "void ek_hold(ek_parts<uint4, count> &all) {\n"
                         "    for (uint4 &v : all.parts) asm volatile(\"\" : \"+r\"(v.x), \"+r\"(v.y), "
                         "\"+r\"(v.z), \"+r\"(v.w));\n}"},
    /* A descriptor has three fields in units of 16 bytes: the address, and two strides. Which is along K and
     * which along N depends on whether B is transposed. Bit 62 asks for the swizzle of 128 bytes. */
    {"ek_warpgroup_start",
     "template <typename Instruction, bool transposed, int vectors, int steps, typename... Sums>\n" FUNCTION
     "ek_parts<float4, vectors> ek_warpgroup_start(const char *b, unsigned depth_stride,\n"
     "        unsigned column_stride, ek_parts<uint4, steps> a, Sums... sums) {\n"
     "    ek_parts<float4, vectors> c;\n"
     "    ((c = sums, ek_hold(c)), ...);\n" ONLY_SM_90A(
         "    const unsigned leading = transposed ? column_stride : 16;\n"
         "    const unsigned long long high = (transposed ? depth_stride : column_stride) >> 4 | 1u << 30;\n"
         "    const unsigned low = (ek_in_shared(b) >> 4 & 0x3fffu) | leading << 12;\n"
         "    ek_hold(a);\n"
         "    asm volatile(\"wgmma.fence.sync.aligned;\" ::: \"memory\");\n"
         "#pragma unroll\n"
         "    for (int i = 0; i < steps; i++) {\n"
         "        const unsigned at = transposed ? 2 * i * depth_stride : i / 4 * depth_stride + i % 4 * "
         "32;\n"
         "        Instruction::start(c.parts, a.parts[i], high << 32 | (low + at / 16), i + "
         "sizeof...(sums));\n"
         "    }\n"
         "    asm volatile(\"wgmma.commit_group.sync.aligned;\" ::: \"memory\");\n") "    return c;\n}"},
    {"ek_warpgroup_wait", "template <int pending, int vectors>\n" FUNCTION
                          "ek_parts<float4, vectors> ek_warpgroup_wait(ek_parts<float4, vectors> c) "
                          "{\n" ONLY_SM_90A("    asm volatile(\"wgmma.wait_group.sync.aligned %0;\" :: "
                                            "\"n\"(pending) : \"memory\");\n") "    ek_hold(c);\n"
                                                                               "    return c;\n}"},
    {NULL, NULL},
};

/* The instruction lists its registers, so each width has a definition of its own. */
static void define_instruction(printer *p, const char *name, uint32_t vectors) {
    if (words_have(&p->lifted, name)) return;
    words_add(&p->lifted, name);
    text *out = &p->functions;
    const uint32_t a = 4 * vectors;
    text_printf(out,
                "template <int transposed> struct %s {\n" FUNCTION
                "void start(float4 *c, uint4 a, unsigned long long b, unsigned adds) {\n"
                "    asm volatile(\"{ .reg .pred adds; setp.ne.b32 adds, %%%u, 0;\"\n"
                "        \"wgmma.mma_async.sync.aligned.m64n%uk16.f32.f16.f16 {",
                name, a + 5, 8 * vectors);
    for (uint32_t i = 0; i < a; i++)
        text_printf(out, "%s%%%u%s", i % 16 ? " " : "\"\n        \"", i, i + 1 < a ? "," : "},");
    text_printf(out, "\"\n        \"{%%%u, %%%u, %%%u, %%%u}, %%%u, adds, 1, 1, %%%u; }\"", a, a + 1, a + 2,
                a + 3, a + 4, a + 6);
    for (uint32_t i = 0; i < vectors; i++)
        text_printf(out, "\n        %c \"+f\"(c[%u].x), \"+f\"(c[%u].y), \"+f\"(c[%u].z), \"+f\"(c[%u].w)",
                    i ? ',' : ':', i, i, i, i);
    text_add(out, "\n        : \"r\"(a.x), \"r\"(a.y), \"r\"(a.z), \"r\"(a.w), \"l\"(b), \"r\"(adds), "
                  "\"n\"(transposed));\n}\n};\n\n");
}

const char *cuda_spell_warpgroup(printer *p, const ir_node *node) {
    enum { FIRST_STEP = 3 };
    const ir_warpgroup_shape shape = node->warpgroup;
    const char *first = spell_value(p, node->operands[0]);
    if (node->op == IR_WARPGROUP_WAIT)
        return arena_printf(p->memory, "ek_warpgroup_wait<%s>(%s)", first,
                            cuda_like_spell_parts(p, node, 1, shape.vectors));
    const char *name = arena_printf(p->memory, "ek_wgmma_%u", 8U * shape.vectors);
    define_instruction(p, name, shape.vectors);
    return arena_printf(p->memory, "ek_warpgroup_start<%s<%d>, %d, %u>(%s, %s, %s, %s%s%s)", name,
                        shape.transposed, shape.transposed, shape.vectors, first,
                        spell_value(p, node->operands[1]), spell_value(p, node->operands[2]),
                        cuda_like_spell_parts(p, node, FIRST_STEP, shape.steps), shape.adds ? ", " : "",
                        shape.adds ? cuda_like_spell_parts(p, node, FIRST_STEP + shape.steps, shape.vectors)
                                   : "");
}
