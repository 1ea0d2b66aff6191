/* ekgen_generate() runs when something that it read has changed, and only then. */
#include "tests/install/prefix.h"

#include <string.h>

#define PROJECT                                                                                              \
    "cmake_minimum_required(VERSION 3.21)\n"                                                                 \
    "project(user LANGUAGES C)\n"                                                                            \
    "find_package(ekgen REQUIRED)\n"

static void write_project(void) {
    as_user(0, "rm -rf 'my project' 'my build'");
    /* ekgen starts far sooner without these. */
    as_user(0, "cd \"$PREFIX/share/ekgen/dsl\" && rm -rf formats/*.c kernels/*");
    user_write("my project/CMakeLists.txt", PROJECT
               "ekgen_generate(filling TARGETS c CONFIG ekgen.json)\n"
               "ekgen_generate(other TARGETS wgsl FILES \"an other.c\" NO_BINARIES OUTPUT_DIRECTORY site)\n"
               "add_executable(host host.c)\n"
               "target_link_libraries(host PRIVATE filling)\n");
    user_write("my project/ekgen.json", "{\"schema\": 1, \"files\": [\"my kernels/fill.c\"]}\n");
    user_write("my project/my kernels/the value.h", "#define VALUE 7\n");
    user_write("my project/my kernels/fill.c",
               "#include <ek.h>\n#include \"the value.h\"\n"
               "EK_KERNEL fill(uint32_t *out) { ek_workgroup(1); out[0] = VALUE; }\n");
    user_write("my project/an other.c",
               "#include <ek.h>\nEK_KERNEL other(uint32_t *out) { ek_workgroup(1); out[0] = 1; }\n");
    user_write("my project/host.c", "#include \"c/ek_c.h\"\nint main(void) { return 0; }\n");
}

/* What a build does after a shell command has run in the project. The pause lets the clock of file times
 * tick. */
static const char *work_after(const char *command) {
    const char *log =
        as_user(0,
                arena_printf(test_memory(),
                             "cd 'my project' && sleep 0.05 && %s && cmake --build '../my build'", command))
            .out;
    return arena_printf(test_memory(), "%s%s%s", strstr(log, "Generating filling for c") ? " filling" : "",
                        strstr(log, "Generating other for wgsl") ? " other" : "",
                        strstr(log, "host.c") ? " host" : "");
}

static void only_what_changed_is_built(void **generator) {
    if (test_run("command -v %s", strcmp(*generator, "Ninja") ? "make" : "ninja").status)
        test_skip_missing(*generator);
    write_project();
    as_user(0, arena_printf(test_memory(),
                            "cmake -S 'my project' -B 'my build' -G '%s' -DCMAKE_PREFIX_PATH=\"$PREFIX\"",
                            (const char *)*generator));
    assert_string_equal(work_after("true"), " filling other host");
    assert_string_equal(work_after("true"), "");
    assert_string_equal(work_after("touch 'my kernels/the value.h'"), " filling");
    assert_string_equal(work_after("true"), "");
    assert_string_equal(work_after("touch 'an other.c'"), " other");
    assert_string_equal(work_after("touch \"$PREFIX/share/ekgen/dsl/ek/kernel.h\""), " filling other");
    assert_string_equal(work_after("touch \"$PREFIX/bin/ekgen\""), " filling other");

    assert_string_equal(work_after("echo '#define VALUE 12345' >'my kernels/the value.h'"), " filling");
    as_user(0, "grep 12345 'my build/filling/c/fill_fill.scalar.c'");
    assert_string_equal(work_after("sed -i 's|my kernels/fill|an other|' ekgen.json && rm -r 'my kernels'"),
                        " filling host");
    assert_string_equal(work_after("rm -r '../my build/site'"), " other");

    /* A failure is not forgotten. */
    for (int attempt = 0; attempt < 2; attempt++)
        assert_contains(
            as_user(0, attempt ? "! cmake --build 'my build' 2>&1"
                               : "echo oops >>'my project/an other.c' && ! cmake --build 'my build' 2>&1")
                .out,
            "an other.c:3:");
}

static void a_wrong_call_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"k FILES a.c", "TARGETS is needed"},
                                           {"k TARGETS opencl", "unknown target 'opencl'"},
                                           {"k a.c TARGETS c", "unexpected a.c"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        user_write("wrong/CMakeLists.txt",
                   arena_printf(test_memory(), PROJECT "ekgen_generate(%s)\n", cases[i][0]));
        assert_contains(as_user(1, "cmake -S wrong -B wrong/build -DCMAKE_PREFIX_PATH=\"$PREFIX\"").err,
                        cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(only_what_changed_is_built, "Ninja"),
        cmocka_unit_test_prestate(only_what_changed_is_built, "Unix Makefiles"),
        cmocka_unit_test(a_wrong_call_is_refused)};
    return cmocka_run_group_tests(tests, install_and_move, NULL);
}
