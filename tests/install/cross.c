/* libekrt and ekrun build for AArch64 with no LLVM, and run there a bundle that was emitted here. */
#include "tests/install/prefix.h"

#define EKRUN "qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=\"$CJSON\" arm/bin/ekrun "
/* .ci/run unpacks cJSON in the first place; Debian's libcjson-dev:arm64 is in the second. */
#define FIND_CJSON                                                                                           \
    "export PKG_CONFIG_SYSROOT_DIR=\"$HOME/.local/share/ekgen/aarch64\"\n"                                   \
    "test -d \"$PKG_CONFIG_SYSROOT_DIR\" || unset PKG_CONFIG_SYSROOT_DIR\n"                                  \
    "CJSON=\"$PKG_CONFIG_SYSROOT_DIR/usr/lib/aarch64-linux-gnu\"\n"

static void the_runtime_runs_under_qemu(void **state) {
    (void)state;
    if (test_run(FIND_CJSON "command -v aarch64-linux-gnu-gcc && command -v qemu-aarch64 && "
                            "test -e \"$CJSON/libcjson.so\"")
            .status)
        test_skip_missing("aarch64-linux-gnu-gcc, qemu-aarch64 or cJSON for AArch64");
    as_user(0, FIND_CJSON
            "cmake -S \"$ROOT\" -B built --toolchain \"$ROOT/cmake/aarch64-linux-gnu.cmake\" "
            "-DEKGEN_COMPILER=OFF "
            "-DEKGEN_TESTS=OFF -DEKGEN_WERROR=ON -DCMAKE_BUILD_TYPE=None && cmake --build built && "
            "cmake --install built --prefix \"$PWD/arm\"");
    as_user(1, "grep -v ^// built/CMakeCache.txt | grep -i -e clang -e llvm -e shaderc");
    assert_contains(as_user(0, "readelf -h arm/lib*/libekrt.so").out, "AArch64");

    as_user(0, "CC=aarch64-linux-gnu-gcc ekgen emit --target c --config \"$ROOT/examples/host/ekgen.json\"");
    const char *report = as_user(0, FIND_CJSON EKRUN "verify --bundle generated --random 0 --json").out;
    assert_contains(report, "\"neon\"");
    assert_contains(report, "\"scalar\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_runtime_runs_under_qemu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
