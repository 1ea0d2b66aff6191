/* The C of `emit --ggml-type`, in ggml's own structs and beside its functions for a type that it has. */
#include "tests/support/testing.h"

#define BUILD                                                                                                \
    "cc -std=c11 -O1 -Wall -Wextra -Werror -ffp-contract=off -Ic -isystem " GGML                             \
    "/include c/*.scalar.c c/ggml_*.c \"$ROOT\"/tests/ggml/data/type_table.c -L" GGML                        \
    "/lib -Wl,-rpath," GGML "/lib -lggml-base -lm -o check"

static void it_agrees_with_ggml(void **state) {
    (void)state;
    test_expect(
        0, "cd '%s' && ekgen emit --target c --no-binaries --ggml-type q5_1 -o . && " BUILD " && ./check",
        test_directory());
}

static void a_format_with_a_basis_or_without_an_encoder_compiles(void **state) {
    (void)state;
    test_expect(0,
                "cd '%s' && for f in tbq4_0 iq2_xs; do ekgen emit --target c --no-binaries --ggml-type $f -o "
                ". && cc -Wall -Wextra -Werror -c c/ggml_$f.c || exit 1; done",
                test_directory());
}

static void what_ggml_cannot_hold_is_refused(void **state) {
    (void)state;
    assert_contains(
        test_expect(1, "ekgen emit --target c --ggml-type qjl1_256 -o '%s'", test_directory()).err,
        "has parameters");
    assert_contains(test_expect(2, "ekgen emit --target cuda --ggml-type q4_0 -o '%s'", test_directory()).err,
                    "takes --target c");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_agrees_with_ggml),
                                       cmocka_unit_test(a_format_with_a_basis_or_without_an_encoder_compiles),
                                       cmocka_unit_test(what_ggml_cannot_hold_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
