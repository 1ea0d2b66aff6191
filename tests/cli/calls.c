/* Plans that call operators. */
#include "tests/support/testing.h"

#define CALLEE                                                                                               \
    "#include <ek.h>\n"                                                                                      \
    "EK_KERNEL fill(uint32_t *out, uint32_t value) { out[0] = value; }\n"                                    \
    "EK_OPERATOR inner(uint32_t *out, ek_int n, ek_int value) {\n"                                           \
    "    ek_extent(out, n); ek_alignment(out, 8); ek_grid(1, 1, 1);\n"                                       \
    "    fill(out, (uint32_t)ek_or_default(value, 7));\n"                                                    \
    "}\n"                                                                                                    \
    "void outer_reference(uint32_t *out, ek_int n) { out[n / 4 - 1] = 7; }\n"

static process_result verify(int status, const char *body, const char *words) {
    const char *source =
        arena_printf(test_memory(), CALLEE "EK_OPERATOR outer(uint32_t *out, ek_int n) { %s }\n", body);
    return test_expect(status, "ekgen verify --target c --op outer --case '%s' %s 2>&1", words,
                       test_write(test_directory(), "calls.c", source));
}

static void a_callee_gets_its_defaults_and_declares_its_extents(void **state) {
    (void)state;
    assert_contains(verify(0, "inner(out + n / 4 - 1, 4, EK_OMITTED);", "n=12").out, "1 passed");
    assert_contains(verify(1, "inner(out + n / 4 - 1, 4, n);", "n=12").out, "is 0x0c, expected 0x07");
}

static void a_callee_leaves_its_callers_arguments_required(void **state) {
    (void)state;
    assert_contains(verify(1, "inner(out, 4, n);", "out=1").out, "does not give 'n'");
}

static void a_callee_checks_what_it_is_given(void **state) {
    (void)state;
    assert_contains(verify(1, "inner(out + n / 4 - 1, 4, 7);", "n=8").out, "a misaligned part of a buffer");
    assert_contains(verify(1, "inner(out, 4, 7); inner(NULL, n, 7);", "n=4").out,
                    "a buffer that it was not given");
    assert_contains(verify(1, "inner(out, 4, 7); inner(ek_scratch(16), 8 * n, 7);", "n=4").out,
                    "more scratch than it was given");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_callee_gets_its_defaults_and_declares_its_extents),
                                       cmocka_unit_test(a_callee_leaves_its_callers_arguments_required),
                                       cmocka_unit_test(a_callee_checks_what_it_is_given)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
