/* Random formats. Most are of the shapes that the analysis looks for, in disguise; the rest nearly are.
 *
 * A formula is a form in which $ and a letter stand for a random part:
 *
 *   $d  a scale, or an offset      $z  a small integer that several values share     $q  the value's code
 *   $l  a float of the code alone  $w  a weight that depends on the index alone      $h  half the number of
 * codes $k  a constant of about unit size
 */
#include "tests/random/generator.h"

#include "reference/random.h"
#include "support/text.h"

#include <inttypes.h>

typedef struct {
    text out;
    random_source random;
    uint32_t values, bits, group; /* the last: values for each entry of the arrays of scales */
} decoder_writer;

/* clang-format off */
static const char *const formulas[] = {
    "$d * $l", "$d * $l", "$l * $d * $k", "$d * $l + $d", "$d * $l - $d * $z", "$d * $z * $l", "$l / (1 + fabsf($d))",
    "$d * ($q - $z)", "$d * (float)($q - $z - 1)", "((float)$q - $z) * $d * $k", "$d * ($l + $k * $z)", "$d * ($l - $d)",
    "$d * ((8388608.0f + $q) - (8388608.0f + $z))", "$d * (ek_bits_to_f32(0x4b000000 | $q) - (8388608.0f + $h))",
    "$d * ((1024.0f + $q) - (1024.0f + $z)) + $d", "$d * (float)(($q + 100000) - ($z + 100000))",
    "$d * $l * $w", "$d * $l + $d * $w", "($d * $l + $d) * $w", "$d * $l + $k", "$l", "-($d * $l)", "$d + $d * $l + $d",
    "$d * $l * 0x1p-70f * 0x1p70f", "ldexpf($l, $z % 8 - 4)", "$d * $l * (float)(1 << $z % 5)", "$d * ($l + $l)",
    "$z & 1 ? $d * $l : $d * $l", "$z & 1 ? $d * $l : -$d * $k", "$q ? $d * $l : 0.0f", "$q == $h ? $d : $d * $l",
    "b->d0.bits & 0x7fff ? ek_f16_to_f32(b->d0) * $l : 0.0f", "i % 2 ? $d * $l : $d * $l",
    "fminf($d * $l, $k)", "$d * fmaxf($l, -$k)", "fabsf($d * $l)", "copysignf($d * $l, $z % 2 - 0.5f)",
    "$d * $l * $l", "$d * (float)(int8_t)($q * $z)", "$d * (float)(uint8_t)($q - $z)", "$d * (float)(($q - $z) / 2)",
    "$d * (float)($q ^ $z)", "$d * levels[($q + $z) & (2 * $h - 1)]", "$d * $l + $d * levels[code_of(b, (i + 1) % VALUES)]",
};

static const char *const levels[] = {
    "(float)$q", "(float)($q - $h)", "(float)($q - $h)", "($q - $h + 0.5f)", "(2 * $q - 2 * $h + 1.0f)", "levels[$q]",
    "levels[$q]", "(float)(($q ^ $h) - $h)", "(float)((int32_t)((uint32_t)$q << (32 - BITS)) >> (32 - BITS))",
    "($q & $h ? -1.0f : 1.0f) * (float)($q & ($h - 1))", "(float)whole_levels[$q]", "((float)$q * $k - $k)",
    "(float)($q * $q)", "(float)(1 << $q % 8)", "($q / (2.0f * $h))", "(float)($q - $h) * fabsf((float)($q - $h))",
    "ek_e4m3_to_f32((ek_e4m3){(uint8_t)($q << (8 - BITS) & 0xf7)})", "(float)($q % 3 - 1)", "sqrtf((float)$q)",
};

static const char *const scales[] = {
    "ek_f16_to_f32(b->d0)", "ek_f16_to_f32(b->d0)", "ek_f16_to_f32(b->d1[i / GROUP])", "ek_bf16_to_f32(b->d2)", "b->d3",
    "ek_f16_to_f32(b->d0) * b->s[i / GROUP]", "ek_f16_to_f32(b->d0) * (float)((b->u[i / GROUP] & 63) - 32)",
    "ldexpf(1.0f, b->u[i / GROUP] % 32 - 16)", "ek_e4m3_to_f32((ek_e4m3){b->u[i % (VALUES / GROUP)]})",
};

static const char *const small_integers[] = {
    "b->u[0]", "b->s[i / GROUP]", "(b->u[i / GROUP] & 15)", "(b->u[i / GROUP] >> 4)", "(b->s[0] % (2 * $h))",
};

static const char *const weights[] = {"levels[i % 8 % (2 * $h)]", "(i % 3 ? 1.0f : -1.0f)", "(1.0f + (float)i / VALUES)"};

/* Each gives code i of `b->q`, which has VALUES * BITS bits. */
static const char *const any_layouts[] = {
    "return (int)ek_bits(b->q, i * BITS, BITS);",
    "return (int)ek_bits(b->q, (VALUES - 1 - i) * BITS, BITS);",
    "return (int)ek_bits(b->q, (i % 2 * VALUES / 2 + i / 2) * BITS, BITS);",
    "int code = 0; for (int p = 0; p < BITS; p++) code |= (b->q[p * VALUES / 8 + i / 8] >> i % 8 & 1) << p; return code;",
    "return (int)(ek_bits(b->q, i * (BITS - 1), BITS - 1) | ek_bits(b->q, VALUES * (BITS - 1) + i, 1) << (BITS - 1));",
    "int code = 0; for (uint32_t at = i * BITS; at < (i + 1) * BITS; at++) code = 2 * code + (b->q[at / 8] >> (7 - at % 8) & 1); return code;",
};

/* For widths that divide a byte. */
static const char *const byte_layouts[] = {
    "return b->q[i % sizeof b->q] >> i / sizeof b->q * BITS & ((1 << BITS) - 1);",
    "return b->q[i * BITS / 8] >> i * BITS % 8 & ((1 << BITS) - 1);",
    "return b->q[i * BITS / 8] / (1 << i * BITS % 8) % (1 << BITS);",
};

static const char *const fields[] = {"ek_f16 d0;", "ek_f16 d1[VALUES / GROUP];", "ek_bf16 d2;", "float d3;",
                                     "int8_t s[VALUES / GROUP];", "uint8_t u[VALUES / GROUP];",
                                     "uint8_t q[VALUES * BITS / 8];"};
/* clang-format on */

static void write_formula(decoder_writer *w, const char *form) {
    for (; *form; form++) {
        if (*form != '$') {
            text_append(&w->out, form, 1);
            continue;
        }
        text_add(&w->out, "(");
        switch (*++form) {
        case 'd': write_formula(w, RANDOM_PICK(&w->random, scales)); break;
        case 'z': write_formula(w, RANDOM_PICK(&w->random, small_integers)); break;
        case 'l': write_formula(w, RANDOM_PICK(&w->random, levels)); break;
        case 'w': write_formula(w, RANDOM_PICK(&w->random, weights)); break;
        case 'q': text_add(&w->out, "code"); break;
        case 'h': text_printf(&w->out, "%u", 1u << (w->bits - 1)); break;
        default: text_printf(&w->out, "%.3ff", 0.25 + 2 * random_uniform(&w->random));
        }
        text_add(&w->out, ")");
    }
}

/* lavapipe takes minutes over a long table in a shader's text, so those are made long enough to be buffers.
 */
static void write_tables(decoder_writer *w) {
    const int count = w->bits < 6 ? 1 << w->bits : 1100;
    text_add(&w->out, "static const float levels[] = {");
    for (int i = 0; i < count; i++)
        text_printf(&w->out, "%.6ff,", random_normal(&w->random));
    text_add(&w->out, "};\nstatic const int8_t whole_levels[] = {");
    for (int i = 0; i < count; i++)
        text_printf(&w->out, "%d,", (int)random_below(&w->random, 256) - 128);
    text_add(&w->out, "};\n\n");
}

/* A block may have no padding, so one that is not packed has its widest fields first, and an even tail. */
static void write_block_type(decoder_writer *w, const char *name) {
    const char *order[] = {fields[3], fields[0], fields[1], fields[2], fields[4], fields[5], fields[6]};
    const bool packed = random_below(&w->random, 2);
    if (packed) random_shuffle(&w->random, (void *)order, COUNT_OF(order), sizeof *order);
    text_printf(&w->out, "typedef struct %s{", packed ? "__attribute__((packed)) " : "");
    for (size_t i = 0; i < COUNT_OF(order); i++)
        text_printf(&w->out, " %s", order[i]);
    const uint32_t spare = packed ? (uint32_t)random_below(&w->random, 4) : (0 - w->values * w->bits / 8) % 4;
    if (spare) text_printf(&w->out, " uint8_t spare[%u];", spare);
    text_printf(&w->out, " } %s;\n\n", name);
}

const char *random_decoder(arena *memory, uint64_t seed) {
    static const uint32_t sizes[] = {8, 16, 24, 32, 32, 32, 64, 64, 96, 128, 256},
                          widths[] = {1, 2, 3, 4, 4, 4, 5, 6, 7, 8};
    decoder_writer w = {.out = {.memory = memory}, .random = random_start(seed, "decoder")};
    const char *name = arena_printf(memory, "decoder_%" PRIu64, seed);
    w.values = RANDOM_PICK(&w.random, sizes);
    w.bits = RANDOM_PICK(&w.random, widths);
    w.group = w.values >> random_below(&w.random, 3);
    text_printf(&w.out,
                "#include <ek.h>\n\n#pragma clang diagnostic ignored \"-Weverything\"\n\n"
                "enum { VALUES = %u, BITS = %u, GROUP = %u };\n\n",
                w.values, w.bits, w.group);
    write_tables(&w);
    write_block_type(&w, name);
    const bool by_bytes = 8 % w.bits == 0 && (w.bits == 1 || random_below(&w.random, 2));
    text_printf(&w.out, "static int code_of(const %s *b, uint32_t i) {\n    %s\n}\n\n", name,
                by_bytes ? RANDOM_PICK(&w.random, byte_layouts) : RANDOM_PICK(&w.random, any_layouts));
    text_printf(
        &w.out,
        "static float decode(const %s *b, uint32_t i) {\n    const int code = code_of(b, i);\n    return ",
        name);
    write_formula(&w, RANDOM_PICK(&w.random, formulas));
    text_printf(&w.out, ";\n}\n\nEK_FORMAT(%s, .values = VALUES, .decode = decode);\n", name);
    return w.out.chars;
}
