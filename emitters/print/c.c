/* The C target: portable C11 for little-endian hosts. A function runs one workgroup, and takes its buffers
 * and leaves as parameters, since that is where compilers honour `restrict`. */
#include "emitters/print/c_vectors.h"
#include "emitters/print/printer.h"

#include <string.h>

/* The variants differ in how they spell wide vectors. A file for another processor compiles to nothing, and
 * none needs a compiler's flags, so a host may build them all. */
typedef struct {
    const char *variant;
    const char *architecture; /* the macro that compilers define for it */
    const char *features;     /* for the attribute `target`, or null */
    bool only_for_dots;
    uint32_t vectors_of_16;
    const snippet *vectors;
    c_instructions sixteens;
} instruction_set;

#define AVX2 "avx2,fma,f16c"

static const instruction_set instruction_sets[] = {
    {"avx512", "__x86_64__", AVX2 ",avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx512vbmi", false, 32,
     c_avx2_vectors, C_AVX512},
    {"avxvnni", "__x86_64__", AVX2 ",avxvnni", true, 8, c_avx2_vectors, C_AVXVNNI},
    {"avx2", "__x86_64__", AVX2, false, 8, c_avx2_vectors, C_AVX2},
    {"i8mm", "__aarch64__", "arch=armv8.2-a+dotprod+i8mm", true, 8, c_neon_vectors, C_I8MM},
    {"dotprod", "__aarch64__", "arch=armv8.2-a+dotprod", true, 8, c_neon_vectors, C_DOTPROD},
    {"neon", "__aarch64__", NULL, false, 8, c_neon_vectors, C_NEON},
    {"scalar", NULL, NULL, false, 8, c_portable_vectors, C_PORTABLE},
};

static const instruction_set *instruction_set_of(const target_facts *facts) {
    const instruction_set *set = instruction_sets;
    while (strcmp(set->variant, facts->variant) != 0)
        set++;
    return set;
}

static uint32_t variants(target_facts facts[EMITTER_MAX_VARIANTS], uint32_t team_width) {
    (void)team_width;
    for (size_t i = 0; i < COUNT_OF(instruction_sets); i++) {
        const instruction_set *set = &instruction_sets[i];
        facts[i] = (target_facts){.name = "c",
                                  .prints = true,
                                  .variant = set->variant,
                                  .instructions = set->architecture ? set->variant : NULL,
                                  .only_for_dots = set->only_for_dots,
                                  .least_vector = set->vectors_of_16 >= 32 ? IR_MAX_LANES : IR_WIDE_LANES,
                                  .vectors_of_16 = set->vectors_of_16,
                                  .team_width = 4,
                                  .serial_lanes = true,
                                  .byte_addressed = true,
                                  .narrow_buffers = true,
                                  .unaligned = true,
                                  .exact_division = true,
                                  .exact_half = set->architecture != NULL,
                                  .vector_lanes = 1,
                                  .max_lanes = 1024,
                                  .max_shared_bytes = 1 << 20,
                                  .max_stack_bytes = 4 << 20,
                                  /* libekrt's limits; the target's own are higher. */
                                  .max_bindings = 32,
                                  .max_push_bytes = 512};
    }
    return COUNT_OF(instruction_sets);
}

/* ---- The frame */

/* Arrays whose length depends on a spec constant have variable length. */
static void declare_array(printer *p, text *out, const ir_root *root) {
    const root_info *info = root_info_of(p, root);
    if (root->space == IR_TABLE) {
        const char *array = namer_pick(&p->names, arena_printf(p->memory, "%s_table", info->name));
        text_printf(out, "    static const %s %s[%s] = ", spell_type(p, access_kinds[info->element].type),
                    array, spell_length(p, root));
        print_table(p, out, root, 1);
        text_printf(out, ";\n    const unsigned char *const %s = (const unsigned char *)%s;\n", info->name,
                    array);
        return;
    }
    text_printf(out, "    _Alignas(%d) unsigned char %s",
                root->access_widths & 64   ? 64
                : root->access_widths & 32 ? 32
                                           : 16,
                info->name);
    if (has_lane_copies(p, root)) text_printf(out, "[%s]", spell_value(p, p->kernel->lanes));
    text_printf(out, "[%s];\n", spell_value(p, root->bytes));
}

/* Lists what the workgroup's function takes, and what the entry point passes for it. */
static void list_parameters(printer *p, text *signature, text *call) {
    const size_t empty = signature->length;
    for (uint32_t i = 0; i < p->compiled->bindings.count; i++) {
        const ir_root *root = p->bindings[i].root;
        if (!root || !root->access_widths) continue;
        print_item(signature,
                   arena_printf(p->memory, "%sunsigned char *%s%s", root->written ? "" : "const ",
                                root->atomic ? "" : "restrict ", p->bindings[i].name),
                   INDENT);
        print_item(call, arena_printf(p->memory, "buffers[%u]", i), 3 * INDENT);
    }
    for (uint32_t i = 0; i < p->leaves.count; i++) {
        const leaf_info *leaf = &p->leaves.items[i];
        const ir_type type = leaf->node->type;
        print_item(signature, spell_declaration(p, p->language->variable, type, leaf->name), INDENT);
        print_item(call, type.scalar == IR_F32 ? FILL(p, p->language->as_float, leaf->value) : leaf->value,
                   3 * INDENT);
    }
    if (signature->length == empty) text_add(signature, "void");
}

static void print_entry_point(printer *p, text *out, const char *call) {
    static const char *const inputs[] = {"buffers", "scalars", "specs"};
    word_set used = {.memory = p->memory};
    words_add(&used, call);
    text_printf(out, "void %s(void *const *buffers, const uint32_t *scalars, const uint32_t *specs,\n",
                emitter_entry(p->memory, p->compiled, p->facts));
    text_add(out, "    const uint32_t grid[3], uint64_t first, uint64_t end) {\n");
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        if (!words_have(&used, inputs[i])) text_printf(out, "    (void)%s;\n", inputs[i]);
    if (!words_have(&used, "grid ek_group")) text_add(out, "    (void)grid;\n");
    text_printf(out, "    for (uint64_t group = first; group < end; group++)\n%s);\n}\n", call);
}

static void frame(printer *p, text *out) {
    text arrays = {.memory = p->memory}, call = {.memory = p->memory};
    for (uint32_t i = 0; i < p->kernel->roots.count; i++)
        if (p->kernel->roots.items[i]->space != IR_BUFFER)
            declare_array(p, &arrays, p->kernel->roots.items[i]);
    print_section(out, &p->functions);
    text_printf(out, "%sstatic void ek_%s(", instruction_set_of(p->facts)->features ? "EK_TARGET " : "",
                p->kernel->name);
    text_printf(&call, "        ek_%s(", p->kernel->name); /* the name that profilers show */
    list_parameters(p, out, &call);
    text_add(out, ") {\n");
    print_constants(p, out, 1);
    text_add(out, text_string(&arrays));
    text_add(out, text_string(&p->slots));
    print_section(out, &p->body);
    text_add(out, "}\n\n");
    print_entry_point(p, out, call.chars);
}

/* ---- The dialect */

#define FUNCTION "static inline "

/* `stored` is the type in memory, and `type` the one in registers. */
#define ACCESSES(kind, stored, type)                                                                         \
    {"ek_load_" kind, FUNCTION type " ek_load_" kind "(const unsigned char *at) {\n"                         \
                                    "    " stored " value;\n"                                                \
                                    "    memcpy(&value, at, sizeof value);\n"                                \
                                    "    return value;\n}"},                                                 \
        {"ek_store_" kind, FUNCTION "void ek_store_" kind "(unsigned char *at, " stored " value) {\n"        \
                                    "    memcpy(at, &value, sizeof value);\n}"}

#define BITCAST(name, to, from)                                                                              \
    {name, FUNCTION to " " name "(" from " x) {\n"                                                           \
                       "    " to " y;\n"                                                                     \
                       "    memcpy(&y, &x, sizeof y);\n"                                                     \
                       "    return y;\n}"}

/* Workgroups may run on several threads. */
#define ATOMIC(name, body)                                                                                   \
    {name, FUNCTION "uint32_t " name "(void *at, uint32_t x) {\n"                                            \
                    "    _Atomic uint32_t *word = at;\n" body "}"}
#define PLAIN_ATOMIC(name, function)                                                                         \
    ATOMIC(name, "    return " function "_explicit(word, x, memory_order_relaxed);\n")
#define BOUNDING_ATOMIC(name, improves)                                                                      \
    ATOMIC(name, "    uint32_t old = atomic_load_explicit(word, memory_order_relaxed);\n"                    \
                 "    while (" improves " && !atomic_compare_exchange_weak(word, &old, x)) {}\n"             \
                 "    return old;\n")

static const snippet snippets[] = {
    {"fmaf fabsf sqrtf floorf ceilf truncf rintf exp2f log2f sinf cosf", "#include <math.h>"},
    {"_Atomic", "#include <stdatomic.h>"},
    {"bool true false", "#include <stdbool.h>"},
    {"uint32_t", "#include <stdint.h>"},
    {"memcpy", "#include <string.h>"},
    {"ek_printf", "#include <stdio.h>\n#define ek_printf printf"},
    {"ek_u32x2", "typedef struct {\n    uint32_t x, y;\n} ek_u32x2;"},
    {"ek_f32x2", "typedef struct {\n    float x, y;\n} ek_f32x2;"},
    {"ek_u32x4", "typedef struct {\n    uint32_t x, y, z, w;\n} ek_u32x4;"},
    {"ek_f32x4", "typedef struct {\n    float x, y, z, w;\n} ek_f32x4;"},
    ACCESSES("u8", "uint8_t", "uint32_t"),
    ACCESSES("u16", "uint16_t", "uint32_t"),
    ACCESSES("u32", "uint32_t", "uint32_t"),
    ACCESSES("f32", "float", "float"),
    ACCESSES("u32x2", "ek_u32x2", "ek_u32x2"),
    ACCESSES("f32x2", "ek_f32x2", "ek_f32x2"),
    ACCESSES("u32x4", "ek_u32x4", "ek_u32x4"),
    ACCESSES("f32x4", "ek_f32x4", "ek_f32x4"),
    BITCAST("ek_float", "float", "uint32_t"),
    BITCAST("ek_bits", "uint32_t", "float"),
    PLAIN_ATOMIC("ek_atomic_add", "atomic_fetch_add"),
    PLAIN_ATOMIC("ek_atomic_and", "atomic_fetch_and"),
    PLAIN_ATOMIC("ek_atomic_or", "atomic_fetch_or"),
    PLAIN_ATOMIC("ek_atomic_xor", "atomic_fetch_xor"),
    PLAIN_ATOMIC("ek_atomic_exchange", "atomic_exchange"),
    BOUNDING_ATOMIC("ek_atomic_min", "x < old"),
    BOUNDING_ATOMIC("ek_atomic_max", "x > old"),
    /* fminf and fmaxf, which most compilers would leave as calls. */
    {"ek_min", FUNCTION "float ek_min(float a, float b) {\n    return b < a || a != a ? b : a;\n}"},
    {"ek_max", FUNCTION "float ek_max(float a, float b) {\n    return b > a || a != a ? b : a;\n}"},
    {"ek_funnel", FUNCTION "uint32_t ek_funnel(uint32_t low, uint32_t high, uint32_t count) {\n"
                           "    return (uint32_t)((((uint64_t)high << 32) | low) >> count);\n}"},
    {"ek_count_ones", FUNCTION "uint32_t ek_count_ones(uint32_t x) {\n"
                               "    x -= (x >> 1) & 0x55555555u;\n"
                               "    x = (x & 0x33333333u) + ((x >> 2) & 0x33333333u);\n"
                               "    return (((x + (x >> 4)) & 0x0f0f0f0fu) * 0x01010101u) >> 24;\n}"},
    {"ek_leading_zeros", FUNCTION "uint32_t ek_leading_zeros(uint32_t x) {\n"
                                  "    for (int shift = 1; shift < 32; shift *= 2) x |= x >> shift;\n"
                                  "    return ek_count_ones(~x);\n}"},
    {"ek_prefetch",
     FUNCTION "void ek_prefetch(const void *buffer, uint32_t offset, int32_t further) {\n"
              "#ifdef __GNUC__\n"
              "    __builtin_prefetch((const void *)((uintptr_t)buffer + offset + (uintptr_t)further));\n"
              "#endif\n}"},
    {"ek_group", FUNCTION "uint32_t ek_group(uint64_t group, const uint32_t grid[3], int axis) {\n"
                          "    for (int i = 0; i < axis; i++) group /= grid[i];\n"
                          "    return (uint32_t)(group % grid[axis]);\n}"},
    {NULL, NULL},
};

static const dialect c = {
    .words = {[1] = "uint32_t", [2] = "ek_u32x2", [4] = "ek_u32x4", [8] = "ek_u32x8", [16] = "ek_u32x16"},
    .signed_words = {[1] = "int32_t"},
    .floats = {[1] = "float", [2] = "ek_f32x2", [4] = "ek_f32x4", [8] = "ek_f32x8", [16] = "ek_f32x16"},
    .float_suffix = "f",
    .value = "$T $0",
    .variable = "$T $0",
    .constant = "const $T $0",
    .function = FUNCTION "$T $0($1)",
    .forms =
        {
            /* The leaves' forms are arguments in the entry point. A root is the caller's view itself. */
            [IR_SPEC] = "specs[$i]",
            [IR_SCALAR] = "scalars[$i]",
            [IR_BASE] = "0u",
            [IR_GROUP_ID] = "ek_group(group, grid, $i)",
            [IR_GROUP_COUNT] = "grid[$i]",
            [IR_SDIV] = "(uint32_t)(#0 / #1)",
            [IR_SSHR] = "(uint32_t)(#0 >> $1)",
            [IR_FUNNEL] = "ek_funnel($0, $1, $2)",
            [IR_COUNT_ONES] = "ek_count_ones($0)",
            [IR_LEADING_ZEROS] = "ek_leading_zeros($0)",
            [IR_FMIN] = "ek_min($0, $1)",
            [IR_FMAX] = "ek_max($0, $1)",
            [IR_FMA] = "fmaf($0, $1, $2)",
            [IR_FABS] = "fabsf($0)",
            [IR_SQRT] = "sqrtf($0)",
            [IR_FLOOR] = "floorf($0)",
            [IR_CEIL] = "ceilf($0)",
            [IR_TRUNC] = "truncf($0)",
            [IR_RINT] = "rintf($0)",
            [IR_EXP2] = "exp2f($0)",
            [IR_LOG2] = "log2f($0)",
            [IR_SIN] = "sinf($0)",
            [IR_COS] = "cosf($0)",
            [IR_S2F] = "(float)#0",
            [IR_U2F] = "(float)$0",
            [IR_F2S] = "(uint32_t)(int32_t)$0",
            [IR_F2U] = "(uint32_t)$0",
            [IR_PREFETCH] = "ek_prefetch($0, $2, $3)",
            [IR_WIDEN_HALF] = "ek_half($0)",
        },
    .as_signed = "(int32_t)$0",
    .as_float = "ek_float($0)",
    .as_bits = "ek_bits($0)",
    .compose = "($T){$0}",
    .load = "ek_load_$K($0)",
    .load_constant = "ek_load_$K($0)",
    .store = "ek_store_$K($0, $1)",
    .atomics =
        {
            [IR_ATOMIC_ADD] = "ek_atomic_add($0, $1)",
            [IR_ATOMIC_MIN] = "ek_atomic_min($0, $1)",
            [IR_ATOMIC_MAX] = "ek_atomic_max($0, $1)",
            [IR_ATOMIC_AND] = "ek_atomic_and($0, $1)",
            [IR_ATOMIC_OR] = "ek_atomic_or($0, $1)",
            [IR_ATOMIC_XOR] = "ek_atomic_xor($0, $1)",
            [IR_ATOMIC_EXCHANGE] = "ek_atomic_exchange($0, $1)",
        },
    .opening = "",
    .snippets = snippets,
    .frame = frame,
};

static void print(text *out, const compiled_kernel *kernel, const target_facts *facts) {
    const instruction_set *set = instruction_set_of(facts);
    dialect language = c;
    const snippet target[] = {
        {"EK_TARGET",
         set->features
             ? arena_printf(out->memory, "#define EK_TARGET __attribute__((target(\"%s\")))", set->features)
             : "#define EK_TARGET"},
        {NULL, NULL}};
    language.more_snippets[0] = target;
    language.more_snippets[1] = set->vectors;
    language.more_snippets[2] = c_sixteens(out->memory, set->sixteens);
    /* ISO C forbids an empty file. */
    if (set->architecture)
        text_printf(out, "#ifndef %s\ntypedef int ek_nothing;\n#else\n", set->architecture);
    print_kernel(out, kernel, facts, &language);
    if (set->architecture) text_add(out, "#endif\n");
}

const emitter c_emitter = {.target = "c", .extension = ".c", .variants = variants, .print = print};
