/* An installed copy works from wherever it is moved to, with nothing of the source tree. */
#include "tests/install/prefix.h"

#include <string.h>

#define DATA "\"$PREFIX\"/share/ekgen"

static void nothing_leads_back_to_the_source_tree(void **state) {
    (void)state;
    as_user(1, "grep -rIF -e \"$ROOT/\" -e \"$BUILD\" -e 'first place' \"$PREFIX\"");
    as_user(1, "find \"$PREFIX\" -name 'ekgen' -type f -o -name ekrun -o -name '*.so' | "
               "xargs -d '\\n' readelf -d | grep -F -e \"$ROOT\" -e \"$BUILD\"");
    const char *read =
        as_user(0,
                "ekgen emit --target c --no-binaries --op get_rows --format q8_0 --depfile read && cat read")
            .out;
    assert_contains(read, "share/ekgen/dsl/formats/q8_0.c");
    assert_lacks(read, test_source("dsl"));
}

static void no_library_is_sought_in_the_current_directory(void **state) {
    (void)state;
    as_user(1,
            "readelf -d \"$BUILD\"/ekgen \"$BUILD\"/ekrun \"$BUILD\"/runtime/libekrt.so \"$PREFIX\"/bin/* | "
            "grep PATH | grep -F -e '[:' -e :: -e ':]'");
}

static void the_data_is_whole(void **state) {
    (void)state;
    as_user(0, "for folder in docs dsl web; do diff -r \"$ROOT/$folder\" " DATA "/$folder || exit; done");
    as_user(0, "diff -r \"$ROOT/runtime/profiles\" " DATA "/profiles");
    as_user(0, "cd " DATA
               " && ls LICENSE NOTICE README.md examples/web/index.html generated/wgsl/manifest.json");
}

static void the_examples_build_and_run(void **state) {
    (void)state;
    as_user(0, "cp -R " DATA "/examples . && cmake -S examples -B built -DCMAKE_PREFIX_PATH=\"$PREFIX\" "
               "-DCMAKE_C_FLAGS=\"$EKGEN_TEST_CFLAGS\" -DHOST_TARGETS=c && cmake --build built");
    assert_contains(as_user(0, "built/host/score_host built/host/kernels/c").out, "key 617 scores highest");
    as_user(0,
            "ls built/example_kernels/metal/histogram*.metal built/example_formats/c/bin/lloyd2.format.so");
}

static void pkg_config_finds_both_libraries(void **state) {
    (void)state;
    as_user(0, "export PKG_CONFIG_PATH=\"$(dirname \"$(find \"$PREFIX\" -name ekrt.pc)\")\" && "
               "compile='cc $EKGEN_TEST_CFLAGS examples/host/main.c' && "
               "eval \"$compile $(pkg-config --cflags --libs ekrt) -o shared\" && "
               "eval \"$compile $(pkg-config --cflags --libs --static ekrt | sed 's/-lekrt/-l:libekrt.a/') "
               "-o static\" && "
               "LD_LIBRARY_PATH=\"$PKG_CONFIG_PATH/..\" ./shared built/host/kernels/c && "
               "./static built/host/kernels/c");
}

static void a_later_version_is_not_taken_for_this_one(void **state) {
    (void)state;
    user_write("later/CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\nproject(later NONE)\n"
                                       "find_package(ekgen 99 REQUIRED)\n");
    assert_contains(
        as_user(1, "cmake -S later -B later/build -Dekgen_DIR=\"$(find \"$PREFIX\" -path '*/cmake/ekgen')\"")
            .err,
        "version: " EKGEN_VERSION);
}

static void a_users_format_verifies(void **target) {
    const process_result result = as_user(0, arena_printf(test_memory(),
                                                          "ekgen verify --target %s --op get_rows " DATA
                                                          "/examples/formats/lloyd2.c 2>&1; "
                                                          "echo \"status $?\"",
                                                          (const char *)*target));
    if (strstr(result.out, "the emulator needs") || strstr(result.out, "wgpu-native"))
        if (!strstr(result.out, "status 0")) test_skip_missing(result.out);
    assert_contains(result.out, "status 0");
}

static void the_javascript_module_reads_a_bundle(void **state) {
    (void)state;
    if (test_run("command -v deno").status) test_skip_missing("Deno");
    user_write("extents.js",
               "const { Bundle } = await import(`file://${Deno.args[0]}/web/ekgen.js`);\n"
               "const limits = { maxComputeInvocationsPerWorkgroup: 256, maxComputeWorkgroupSizeX: 256,\n"
               "  maxComputeWorkgroupStorageSize: 16384, maxComputeWorkgroupsPerDimension: 65535 };\n"
               "const bundle = await Bundle.load({ limits }, `file://${Deno.cwd()}/site/wgsl`);\n"
               "const shape = { row_length: 64, n_rows: 3, n_indices: 3 };\n"
               "console.log(`${bundle.extents('get_rows_q8_0', shape).rows}`);\n");
    assert_string_equal(
        as_user(0, "ekgen emit --target wgsl --no-binaries -o site --op get_rows --format q8_0 && "
                   "DENO_NO_UPDATE_CHECK=1 deno run --allow-all extents.js " DATA)
            .out,
        "204\n");
}

static void the_archive_holds_the_same_files(void **state) {
    (void)state;
    as_user(0, "cpack --config \"$BUILD/CPackConfig.cmake\" -B packed && mkdir unpacked && "
               "tar -xf packed/ekgen-" EKGEN_VERSION "-*.tar.gz -C unpacked --strip-components 1");
    assert_string_equal(as_user(0, "cd unpacked && find . | sort").out,
                        as_user(0, "cd \"$PREFIX\" && find . | sort").out);
    assert_contains(as_user(0, "unpacked/bin/ekgen list").out, "q8_0");
}

static void no_link_is_dead(void **state) {
    (void)state;
    const char *dead =
        as_user(
            0,
            "cd " DATA " && for page in *.md docs/*.md; do "
            "grep -o '](\\([^):]*\\))' $page | sed 's/^](//; s/)$//' | while IFS='#' read -r file anchor; do "
            "to=$page; [ -z \"$file\" ] || to=$(dirname $page)/$file; "
            "[ -e $to ] && { [ -z \"$anchor\" ] || sed -n 's/^##* //p' $to | tr 'A-Z ' 'a-z-' | tr -cd "
            "'a-z0-9_\\n-' | grep -qx -e $anchor; } "
            "|| echo $page $file $anchor; done; done")
            .out;
    assert_string_equal(dead, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_leads_back_to_the_source_tree),
        cmocka_unit_test(no_library_is_sought_in_the_current_directory),
        cmocka_unit_test(the_data_is_whole),
        cmocka_unit_test(the_examples_build_and_run),
        cmocka_unit_test(pkg_config_finds_both_libraries),
        cmocka_unit_test(a_later_version_is_not_taken_for_this_one),
        cmocka_unit_test_prestate(a_users_format_verifies, "cuda --emulate"),
        cmocka_unit_test_prestate(a_users_format_verifies, "wgsl"),
        cmocka_unit_test(the_javascript_module_reads_a_bundle),
        cmocka_unit_test(the_archive_holds_the_same_files),
        cmocka_unit_test(no_link_is_dead),
    };
    return cmocka_run_group_tests(tests, install_and_move, NULL);
}
