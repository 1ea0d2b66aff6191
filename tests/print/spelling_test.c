/* The printer's smallest parts: names, literals and parentheses. */
#include "emitters/print/printer.h"
#include "tests/support/testing.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static printer plain_printer(void) {
    static const dialect plain = {.float_suffix = "", .as_float = "bits($0)", .as_signed = "int($0)"};
    return (printer){.memory = test_memory(), .language = &plain};
}

static void names_are_safe_and_unique(void **state) {
    (void)state;
    static const char *const picks[][2] = {{"sum", "sum"},
                                           {"sum", "sum_[0-9]?"},
                                           {"sum_3", "sum_3"},
                                           {"sum", "sum_[0-9]?"},
                                           {"sum_3", "sum_3_[0-9]?"},
                                           {"out", "out_"},
                                           {"out_", "out_[0-9]?"},
                                           {"class", "class_"},
                                           {"let", "let_"},
                                           {"kernel", "kernel_"},
                                           {"NAN", "NAN_"},
                                           {"threadIdx", "threadIdx_"},
                                           {"Q", "Q"},
                                           {"vec4", "vec4_"},
                                           {"half2x2", "half2x2_"},
                                           {"f0", "f0"},
                                           {"size_t", "size_t_"},
                                           {"__a__b_", "a_b"},
                                           {"gl_x", "v_gl_x"},
                                           {"ek", "v_ek"},
                                           {"ek_index", "v_ek_index"},
                                           {"_1", "v_1"},
                                           {"t2", "t2"},
                                           {NULL, "t[0-9]??"},
                                           {"_", "t[0-9]??"},
                                           {"\xce\xb1", "t[0-9]??"},
                                           {"a$\xce\xb1z", "a_z"},
                                           {"floor", "floor_"},
                                           {"x", "x"},
                                           {"T", "T"}};
    namer names = namer_create(test_memory());
    namer_reserve_calls(&names, "$T(floor($0).x)");
    for (size_t i = 0; i < COUNT_OF(picks); i++)
        assert_int_equal(fnmatch(picks[i][1], namer_pick(&names, picks[i][0]), 0), 0);
    /* More values of one origin than there are short tags. */
    word_set seen = {.memory = test_memory()};
    for (int i = 0; i < 2000; i++) {
        const char *name = namer_pick_for(&names, "texture", 7);
        assert_false(words_have(&seen, name));
        words_add(&seen, name);
    }

    const char *huge = arena_printf(test_memory(), "n%02000d", 0), *first = namer_pick(&names, huge);
    assert_in_range(strlen(first), 20, 64);
    assert_string_not_equal(first, namer_pick(&names, huge));
}

static void floats_are_short_and_exact(void **state) {
    (void)state;
    static const struct {
        uint32_t bits;
        const char *literal;
    } known[] = {{0, "0.0"},
                 {0x3dcccccd, "0.1"},
                 {0xc2c80000, "-100.0"},
                 {0x7149f2ca, "1e+30"},
                 {0x7f7fffff, "3.402823466e+38"},
                 {0x15ae43fd, "7.0385307e-26"}, /* 7.038531e-26 is the next float, by way of a double */
                 {0x80000000, "bits(0x80000000u)"},
                 {0x00000400, "bits(0x400u)"},
                 {0xff800000, "bits(0xff800000u)"},
                 {0x7fc00001, "bits(0x7fc00001u)"}};
    printer p = plain_printer();
    for (size_t i = 0; i < COUNT_OF(known); i++)
        assert_string_equal(spell_float(&p, known[i].bits), known[i].literal);
    for (uint32_t bits = 0x00800000; bits < 0x7f800000; bits += 100003) {
        const float value = strtof(spell_float(&p, bits), NULL);
        assert_memory_equal(&value, &bits, sizeof bits);
    }
}

static void parentheses_satisfy_the_strictest_language(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"$0 + $1", "a * b", "c * d", "a * b + c * d"},
        {"$0 + $1", "a - b", "c + d", "a - b + (c + d)"},
        {"$0 * $1", "a * b + c", "c / d", "(a * b + c) * (c / d)"},
        {"$0 << $1", "a << b", "c + d", "(a << b) << (c + d)"},
        {"$0 & $1", "a & b", "c * d", "a & b & (c * d)"},
        {"$0 & $1", "a | b", "c >> d", "(a | b) & (c >> d)"},
        {"$0 < $1", "a + b", "c & d", "a + b < (c & d)"},
        {"$0 == $1", "!a", "c < d", "(!a) == (c < d)"},
        {"$0 && $1", "a || b", "!c", "(a || b) && !c"},
        {"$0 ? $1 : x", "a < b", "c ? d : e", "(a < b) ? (c ? d : e) : x"},
        {"-$0 - $1", "-a", "-1.0", "-(-a) - -1.0"},
        {"f($0)[$1]", "a + b", "c ? d : e", "f(a + b)[c ? d : e]"},
        {"$0.x * $1", "a + b", "f(c + d, e[i + 1])", "(a + b).x * f(c + d, e[i + 1])"},
        {"(float)$0 / $1", "a + b", "1e+30", "(float)(a + b) / 1e+30"},
        {"#0 < #1", "a + b", "0xfffffffeu", "int(a + b) < -2"},
        {"#0 < #1", "4u * a", "0x80000000u", "int(4u * a) < int(0x80000000u)"},
    };
    printer p = plain_printer();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(FILL(&p, cases[i][0], cases[i][1], cases[i][2]), cases[i][3]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_safe_and_unique),
        cmocka_unit_test(floats_are_short_and_exact),
        cmocka_unit_test(parentheses_satisfy_the_strictest_language),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
