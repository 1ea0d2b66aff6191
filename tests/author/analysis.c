/* The analysis of formats that others might write: what it finds, and that this means what `decode` does. */
#include "codegen/analysis/analysis.h"
#include "tests/support/testing.h"

#include <math.h>
#include <string.h>

enum { TRIALS = 6 };

static program *p;

static int load_formats(void **state) {
    (void)state;
    static diagnostics diag;
    diag.messages.memory = test_memory();
    p = program_create(test_memory(), &diag, test_source("dsl"));
    const bool loaded = p && program_load(p, test_source("tests/author/formats/fast.c")) &&
                        program_load(p, test_source("tests/author/formats/slow.c")) &&
                        program_load(p, test_source("tests/author/formats/families.c"));
    if (!loaded) print_error("%s", text_string(&diag.messages));
    return !loaded;
}

static void natural_decoders_take_the_fast_path(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"fp8", "8-bit minifloat codes, runs of 32"},
        {"fp8_bare", "8-bit minifloat codes, runs of 64"},
        {"mx_fp8", "8-bit minifloat codes, runs of 32"},
        {"nv_fp4", "4-bit minifloat codes, runs of 16"},
        {"fp4_ldexp", "4-bit minifloat codes, runs of 32"},
        {"biased_exponent", "4-bit minifloat codes, runs of 32"},
        {"block_float", "8-bit affine codes, runs of 16"},
        {"block_exp2", "8-bit affine codes, runs of 16"},
        {"micro_shift", "4-bit affine codes, runs of 8"},
        {"logarithmic", "4-bit codes, runs of 32"},
        {"shifted_signs", "4-bit affine codes, runs of 32"},
        {"word_signs", "4-bit affine codes, runs of 32"},
        {"compared_signs", "4-bit affine codes, runs of 32"},
        {"sign_plane", "5-bit codes, runs of 32"},
        {"copied_sign", "4-bit codes, runs of 32"},
        {"binary", "1-bit affine codes, runs of 64"},
        {"ternary", "2-bit codes, runs of 64"},
        {"ternary_masks", "2-bit codes, runs of 32"},
        {"divided", "4-bit affine codes, runs of 32"},
        {"unshifted", "4-bit affine codes, runs of 32"},
        {"highest_first", "3-bit affine codes, runs of 32"},
        {"ten_a_word", "3-bit affine codes, runs of 8 in 4 segments"},
        {"twelve_bits", "12-bit codes, runs of 32"},
        {"three_planes", "3-bit affine codes, runs of 32"},
        {"six_planes", "6-bit affine codes, runs of 32"},
        {"zero_point", "4-bit affine codes, runs of 32, a zero point"},
        {"zero_point_plus_1", "4-bit affine codes, runs of 32, a zero point"},
        {"added_offset", "8-bit affine codes, runs of 32, a zero point"},
        {"real_zero", "4-bit affine codes, runs of 32, a zero point"},
        {"range", "4-bit affine codes, runs of 32, 2 terms"},
        {"interpolated", "4-bit codes, runs of 32, 2 terms"},
        {"centred", "4-bit codes, runs of 32, 2 terms"},
        {"guarded", "4-bit affine codes, runs of 32"},
        {"two_modes", "4-bit affine codes, runs of 32, 2 terms"},
        {"like_q2_K", "2-bit affine codes, runs of 16, 2 terms"},
        {"like_q3_K", "3-bit affine codes, runs of 16 in 2 segments"},
        {"integer_scales", "4-bit affine codes, runs of 32, 2 terms"},
        {"odd_scales", "4-bit affine codes, runs of 16"},
        {"strided_scales", "4-bit affine codes, runs of 16"},
        {"chosen_book", "4-bit codes, runs of 32"},
        {"bit_of_a_scale", "3-bit codes, runs of 32"},
        {"calibrated_signs", "5-bit codes, runs of 32"},
        {"calibrated", "4-bit codes, runs of 32, 2 terms"},
        {"real_pairs", "8-bit codes for 2 values, runs of 64"},
        {"strided_pairs", "8-bit codes for 2 values, runs of 64"},
        {"lattice", "8-bit codes for 8 values with signs, runs of 64"},
        {"signed_quads", "8-bit codes for 4 values with signs, runs of 32 in 2 segments"},
        {"additive", "16-bit codes for 8 values in 2 codebooks, runs of 64"},
        {"polar_pairs", "8-bit codes for 2 values, runs of 64"},
        {"trits", "8-bit codes for 5 values, runs of 64"},
        {"base_6", "8-bit codes for 3 values, runs of 64"},
        {"widths_2_3", "5-bit codes for 2 values, runs of 64"},
        {"trellis", "16-bit codes, runs of 64"},
        {"trellis_pairs", "15-bit codes for 2 values with signs, runs of 64"},
        {"mx_fp6", "6-bit minifloat codes, runs of 32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const format_info *format = program_format(p, cases[i][0]);
        assert_string_equal(format_summary(p, format), cases[i][1]);
        assert_null(format_examine(p, format).caution.message);
    }
    /* Its power of two is too large to be a scale, so it counts as a part of the code. */
    assert_string_equal(format_summary(p, program_format(p, "far_exponent")), "12-bit codes, runs of 64");
}

static void each_obstacle_has_its_words_and_place(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"clamped", "mixes a scale and a code", "to the code alone"},
        {"giant", "more than 1024 values", "smaller blocks"},
        {"unary", "loops or indexes by the block's contents", "a fixed number of times"},
        {"local_table", "loops or indexes by the block's contents", "`static const` tables"},
        {"two_means", "chooses between different scales", "(high - low) * bit"},
        {"guarded_fp8", "may hide a level that is not finite", "leave the test out"},
        {"residual", "adds up codes that have different scales", "one scale"},
        {"repeated", "has no bits of its own", "give each value a code"},
        {"polynomial", "has too many terms", "room for two"},
        {"half_offset", "more terms for some values", "one formula for all"},
        {"wide", "more than 32 bits", "to a float by itself"},
        {"own_codebook", "a place in the block that depends on its contents", "the format's parameters"},
        {"only_means", "is not read from the block", "EK_DIAGONAL"},
        {"growing_widths", "more bits for some values", "every 8 values"},
        {"long_number", "not the same function of its code", "up to 8 values"},
        {"scattered", "from too many places", "four pieces"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const format_remark obstacle = format_examine(p, program_format(p, cases[i][0])).obstacle;
        if (!obstacle.message) fail_msg("%s is on the fast path", cases[i][0]);
        assert_contains(obstacle.message, cases[i][1]);
        assert_contains(obstacle.advice, cases[i][2]);
        assert_contains(obstacle.at.file->path, "tests/author/formats/s");
    }
    const source_location at = format_examine(p, program_format(p, "clamped")).obstacle.at;
    assert_int_equal(at.line, 8);
    assert_int_equal(at.column, 12);
    assert_contains(format_examine(p, program_format(p, "hidden_scale")).caution.message,
                    "15 of the 23 bits");
}

/* ---- On known bytes, both `decode` and the analysis's expressions fold to numbers. */

static uint8_t *random_bytes(uint32_t count) {
    static uint64_t state = 1;
    uint8_t *bytes = arena_alloc(test_memory(), count + 4);
    for (uint32_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        bytes[i] = (uint8_t)(state >> 56);
    }
    return bytes;
}

static value known_memory(specialiser *s, const uint8_t *bytes, uint32_t count) {
    return object_address(s, object_for_root(s, ir_table(s->b, "bytes", bytes, (count + 3) & ~3u)));
}

static double number_of(const ir_node *node) {
    assert_true(ir_is_const(node));
    return ir_real_value(node);
}

static uint32_t bits_at(const uint8_t *block, const place_list *list) {
    uint32_t bits = 0;
    for (uint32_t bit = 0; bit < list->count; bit++)
        bits |= (block[list->places[bit] / 8] >> list->places[bit] % 8 & 1u) << bit;
    return bits;
}

/* Returns whether the value was finite, and so was compared. */
static bool check_value(replayer r, const uint8_t *block, uint32_t i) {
    const format_analysis *a = r.analysis;
    const analysed_value *v = &a->values[i];
    LIST_PUSH(r.s->memory, r.done, {a->code, ir_i32(r.s->b, bits_at(block, &v->code))});
    float own = 0;
    for (uint32_t book = 0; book < a->books; book++)
        own += (float)number_of(replay(&r, a->points ? a->members[book][v->member] : a->level));
    const double level = (__builtin_parity(bits_at(block, &v->signs)) ? -own : own) -
                         (a->zero_point ? number_of(replay(&r, v->scales[ZERO_POINT])) : 0);
    double found = 0, size = 0;
    for (uint32_t t = 0; t < a->terms; t++) {
        const double term = number_of(replay(&r, v->scales[t])) * v->weights[t] * (t ? 1 : level);
        found += term;
        size += fabs(term);
    }
    const double wanted = number_of(decode_value(r.s, a->format, r.block, i, r.params));
    if (isfinite(wanted) && !(fabs(found - wanted) <= 0x1p-21 * size + 0x1p-140))
        fail_msg("%s: value %u is %.9g, and its terms make %.9g", a->format->name, i, wanted, found);
    return isfinite(wanted);
}

static void the_terms_add_up_to_decode(void **state) {
    (void)state;
    for (uint32_t f = 0; f < p->formats.count; f++) {
        const format_analysis *a = analyse_format(p, p->formats.items[f]);
        if (a->format->built_in || a->obstacle.message) continue;
        arena memory = {0};
        specialiser *s = specialiser_for_expressions(p, &memory);
        uint32_t compared = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            const uint32_t params_bytes = a->format->params_bytes;
            const uint8_t *block = random_bytes(a->format->bytes);
            const replayer r = {.s = s,
                                .analysis = a,
                                .block = known_memory(s, block, a->format->bytes),
                                .params = known_memory(s, random_bytes(params_bytes), params_bytes)};
            for (uint32_t i = 0; i < a->format->stored; i++)
                compared += check_value(r, block, i);
        }
        arena_release(&memory);
        assert_true(compared >= a->format->stored);
    }
}

/* ---- Reads */

static void unread_bits_are_found_on_both_paths(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"unary", "000088888888ffff"},
                                           {"local_table", "0000eeeeeeeeeeeeeeee"},
                                           {"own_codebook", "000000000000000000000000ffff"},
                                           {"growing_widths", "00000000000088888888"},
                                           {"long_number", "00000000000000000000"},
                                           {"ten_a_word", "00000000000000c0000000c0000000c0000000c0"},
                                           {"wasteful", "0000888888880000888888880ff0ffffffffffff"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const format_info *format = program_format(p, cases[i][0]);
        const bit_use *uses = format_bit_uses(p, format);
        text masks = {.memory = test_memory()};
        for (uint32_t byte = 0; byte < format->bytes; byte++) {
            uint32_t mask = 0;
            for (uint32_t bit = 0; bit < 8; bit++)
                mask |= (uint32_t)!uses[8 * byte + bit].readers << bit;
            text_printf(&masks, "%02x", mask);
        }
        assert_string_equal(text_string(&masks), cases[i][1]);
    }
}

/* With every bit that a value is said not to read turned over, it must stay the same. */
static void values_depend_only_on_their_bits(void **state) {
    (void)state;
    for (uint32_t f = 0; f < p->formats.count; f++) {
        const format_info *format = p->formats.items[f];
        const bit_use *uses = format_bit_uses(p, format);
        arena memory = {0};
        specialiser *s = specialiser_for_expressions(p, &memory);
        const value params = known_memory(s, random_bytes(format->params_bytes), format->params_bytes);
        for (uint32_t i = 0; i < format->stored; i += 1 + format->stored / TRIALS) {
            const uint8_t *block = random_bytes(format->bytes);
            uint8_t *other = arena_copy(&memory, block, format->bytes + 4);
            for (uint32_t bit = 0; bit < 8 * format->bytes; bit++)
                if (!uses[bit].readers || i < uses[bit].first || i > uses[bit].last)
                    other[bit / 8] ^= 1u << bit % 8;
            if (decode_value(s, format, known_memory(s, block, format->bytes), i, params) !=
                decode_value(s, format, known_memory(s, other, format->bytes), i, params))
                fail_msg("%s: value %u reads a bit that is not among its own", format->name, i);
        }
        arena_release(&memory);
    }
}

/* Last, because the other tests take every format. */
static void a_costly_decoder_is_told_so(void **state) {
    (void)state;
    const char *source =
        "#include <ek.h>\ntypedef struct { int8_t qs[1024]; } costly;\n"
        "static float decode(const costly *b, uint32_t i) {\n"
        "    float y[1024];\n    for (int j = 0; j < 1024; j++) y[j] = b->qs[j];\n    return y[i];\n}\n"
        "EK_FORMAT(costly, .values = 1024, .decode = decode);\n";
    const char *path = test_write(test_directory(), "costly.c", source);
    assert_non_null(program_load(p, path));
    assert_contains(format_summary(p, program_format(p, "costly")),
                    "costly.c:3:14: this decoder takes too long to analyse");
    test_expect(0, "ekgen emit --target cuda --op get_rows --no-binaries -o %s %s", test_directory(), path);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(natural_decoders_take_the_fast_path),
                                       cmocka_unit_test(each_obstacle_has_its_words_and_place),
                                       cmocka_unit_test(the_terms_add_up_to_decode),
                                       cmocka_unit_test(unread_bits_are_found_on_both_paths),
                                       cmocka_unit_test(values_depend_only_on_their_bits),
                                       cmocka_unit_test(a_costly_decoder_is_told_so)};
    return cmocka_run_group_tests(tests, load_formats, NULL);
}
