/* Instance names, which must not change between releases, and the suggestions for misspelt names. */
#include "compiler/selection/instances.h"

#include "support/suggest.h"
#include "tests/support/testing.h"

#include <string.h>

/* "operator key=value ...", where a key that starts with + is an option. */
static instance_spec parse(const char *line) {
    char *rest = arena_string(test_memory(), line);
    instance_spec spec = {.op = strsep(&rest, " ")};
    for (char *value = strsep(&rest, " "); value; value = strsep(&rest, " ")) {
        const char *key = strsep(&value, "=");
        settings_put(test_memory(), *key == '+' ? &spec.options : &spec.constants, key + (*key == '+'),
                     value);
    }
    return spec;
}

static void names_are_stable(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"istft", "istft"},
        {"score head_dim=128 format=f16 q_basis=natural tile_rows=4 precision=exact", "score_f16_d128"},
        {"score precision=fast tile_rows=8 q_basis=stored format=f16 head_dim=64",
         "score_f16_d64_qstored_t8_fast"},
        {"attention k_format=a v_format=b head_dim=192 v_head_dim=128 out_basis=stored",
         "attention_a_b_d192_v128_ostored"},
        {"attention k_format=a v_format=b head_dim=128 v_head_dim=128", "attention_a_b_d128"},
        {"mul_mv format=f16 basis=stored tile_columns=4 +unroll=2 +a.b=-1",
         "mul_mv_f16_stored_c4_a_bm1_unroll2"},
        {"histogram mode=wrap bins=64", "histogram_bins64_wrap"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const instance_spec spec = parse(cases[i][0]);
        assert_string_equal(instance_stable_name(test_memory(), &spec), cases[i][1]);
    }
}

static void a_list_holds_each_instance_once(void **state) {
    (void)state;
    instance_list list = {0};
    assert_int_equal(instances_add(test_memory(), &list, parse("get_rows format=f16")), 0);
    assert_int_equal(instances_add(test_memory(), &list, parse("get_rows format=f16 basis=stored")), 1);
    assert_int_equal(instances_add(test_memory(), &list, parse("get_rows format=f16 +x=1")), 2);
    assert_int_equal(instances_add(test_memory(), &list, parse("set_rows format=f16")), 3);
    assert_int_equal(instances_add(test_memory(), &list, parse("get_rows basis=natural format=f16")), 0);
    assert_int_equal(list.count, 4);
}

static void varying_a_copy_leaves_the_original(void **state) {
    (void)state;
    const instance_spec original = parse("get_rows format=f16");
    instance_spec copy = original;
    settings_put(test_memory(), &copy.constants, "format", "f32");
    assert_string_equal(instance_constant(&original, "format"), "f16");
    assert_string_equal(instance_constant(&copy, "format"), "f32");
    assert_string_equal(instance_constant(&copy, "basis"), "natural");
}

static void arguments_select_one_instance(void **state) {
    (void)state;
    const instance_spec spec =
        parse("attention k_format=a v_format=b head_dim=64 q_basis=stored tile_rows=4 +x=1");
    text arguments = {.memory = test_memory()};
    instance_arguments(&arguments, &spec);
    assert_string_equal(arguments.chars,
                        " --op attention --k a --v b --head-dim 64 --set q_basis=stored --set x=1");
}

static void only_near_names_are_suggested(void **state) {
    (void)state;
    const char *names[] = {"q4_0", "q4_K", "attention"};
    const string_list list = {names, COUNT_OF(names), COUNT_OF(names)};
    assert_string_equal(suggest_nearest("Q4_k", &list), "q4_K");
    assert_string_equal(suggest_nearest("atetniton", &list), "attention");
    assert_string_equal(suggest_ending(test_memory(), "banana", &list), "; expected q4_0, q4_K or attention");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_stable),
        cmocka_unit_test(a_list_holds_each_instance_once),
        cmocka_unit_test(varying_a_copy_leaves_the_original),
        cmocka_unit_test(arguments_select_one_instance),
        cmocka_unit_test(only_near_names_are_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
