/* A project takes ekgen by FetchContent, and gets nothing that it did not ask for. */
#include "tests/install/prefix.h"

static const char project[] =
    "cmake_minimum_required(VERSION 3.21)\n"
    "project(user LANGUAGES C)\n"
    "enable_testing()\n"
    "add_custom_target(programs)\n"
    "include(FetchContent)\n"
    "FetchContent_Declare(ekgen GIT_REPOSITORY file://${CMAKE_SOURCE_DIR}/../origin GIT_TAG main)\n"
    "FetchContent_MakeAvailable(ekgen)\n"
    "add_subdirectory(${ekgen_SOURCE_DIR}/examples/host host)\n"
    "add_library(plain plain.c)\n"
    "target_link_libraries(plain PRIVATE ekgen::ekrt)\n";

static const char plain[] = "#include <ekrt.h>\n"
                            "#if defined EKGEN_VERSION || defined __STRICT_ANSI__ || defined __OPTIMIZE__ || "
                            "__has_include(\"runtime/backend.h\")\n"
                            "#error a setting has leaked\n"
                            "#endif\n"
                            "static int unused;\n";

static void it_behaves_as_a_subproject(void **state) {
    (void)state;
    if (test_run("command -v git").status) test_skip_missing("git");
    as_user(0, "mkdir origin && (cd \"$ROOT\" && cp -R CMakeLists.txt cli cmake codegen compiler dsl "
               "emitters examples "
               "integrations reference runtime support tests tools \"$OLDPWD/origin\") && cd origin && git "
               "init -q -b main && "
               "git add . && git -c user.name=test -c user.email=test@invalid -c commit.gpgsign=false commit "
               "-qm copy");
    user_write("user/CMakeLists.txt", project);
    user_write("user/plain.c", plain);
    as_user(0, "cmake -S user -B built -DHOST_TARGETS=c");
    assert_lacks(as_user(0, "cmake --build built --target plain score_host 2>&1").out, "unused-variable");
    assert_contains(as_user(0, "built/host/score_host built/host/kernels/c").out, "key 617 scores highest");

    as_user(0, "grep -x CMAKE_BUILD_TYPE:STRING= built/CMakeCache.txt");
    assert_contains(as_user(0, "ctest --test-dir built -N").out, "Total Tests: 0");
    as_user(0, "cmake --install built --prefix \"$PREFIX\" && test ! -e \"$PREFIX\"");
    as_user(0, "test ! -e built/compile_commands.json && test ! -e built/CPackConfig.cmake");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_behaves_as_a_subproject)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
