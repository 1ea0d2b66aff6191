/* A bundle that has been cut short or edited does not open, so nothing of it reaches a driver. */
#include "runtime/checksums.h"
#include "tests/runtime/common.h"

#include <string.h>

static ekrt_status open_bundle(const char *directory) {
    ekrt_bundle *bundle = NULL;
    const ekrt_status status = ekrt_bundle_open(directory, &bundle);
    assert_true((status == EKRT_OK) == (bundle != NULL));
    ekrt_bundle_close(bundle);
    return status;
}

static void damage_file(const char *directory, const char *name) {
    const char *path = path_join(test_memory(), directory, name);
    size_t size = 0;
    char *bytes = file_read(test_memory(), path, &size);
    const size_t places[] = {0, size / 3, size / 2, size - 2};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        assert_true(file_write(path, bytes, places[i]));
        assert_refused(open_bundle(directory), EKRT_BAD_BUNDLE, name);
        /* In a list, this may only rename a file that need not be there. */
        if (path_ends_with(name, CHECKSUMS_OF_TEXT)) continue;
        bytes[places[i]] ^= 1;
        assert_true(file_write(path, bytes, size));
        assert_refused(open_bundle(directory), EKRT_BAD_BUNDLE, name);
        bytes[places[i]] ^= 1;
    }
    assert_true(file_write(path, bytes, size));
}

static void every_file_is_checked(void **target) {
    const char *directory = probe_emit(*target, 32);
    string_list names = {0};
    char *listing = (char *)test_expect(0, "cd '%s' && find * -type f", directory).out;
    for (const char *name = strtok(listing, "\n"); name; name = strtok(NULL, "\n"))
        LIST_PUSH(test_memory(), names, name);
    assert_true(names.count >= 8);
    for (uint32_t i = 0; i < names.count; i++)
        damage_file(directory, names.items[i]);
    assert_ok(open_bundle(directory));
}

/* Opens a copy of a bundle, in which a shell command has run. $EMIT writes it again. */
static ekrt_status open_after(const char *command) {
    static const char *sound;
    if (!sound) sound = probe_emit("c", 32);
    const char *copy = test_directory();
    test_expect(0,
                "cp -R '%s' '%s' && cd '%s/c' && cp \"$ROOT/tests/runtime/probe.c\" .. && "
                "EMIT='ekgen emit --target c -o .. --op probe ../probe.c' && %s",
                sound, copy, copy, command);
    return open_bundle(path_join(test_memory(), copy, "c"));
}

static void the_hash_is_fnv_1a(void **state) {
    (void)state;
    assert_string_equal(ekrt_checksum_of("bin/x", "foobar", 6).digits, "85944171f73967e8");
    assert_string_not_equal(ekrt_checksum_of("bin/x", "\r\n", 2).digits,
                            ekrt_checksum_of("bin/x", "\n", 1).digits);
}

static void harmless_changes_are_accepted(void **state) {
    (void)state;
    assert_ok(open_after("sed -i -e 's/$/\\r/' -e '1s/^/\\xef\\xbb\\xbf/' *.json *.c *.h"));
    assert_ok(open_after("rm *.c *.h bin/*.format.so && echo mine >notes.txt"));
    assert_ok(open_after("rm -r bin"));
}

static void without_its_lists_a_bundle_opens_as_it_is(void **state) {
    (void)state;
    assert_ok(open_after("rm checksums.json bin/checksums.json"));
    assert_ok(open_after("echo >>manifest.json && rm checksums.json"));
    assert_refused(open_after("strip bin/ek_kernels.so"), EKRT_BAD_BUNDLE, "delete its bin/checksums.json");
    assert_ok(open_after("strip bin/ek_kernels.so && rm bin/checksums.json"));
}

static void a_later_schema_is_named_as_the_cause(void **state) {
    (void)state;
    assert_refused(open_after("sed -i 's/\"schema\": 1/\"schema\": 99/' manifest.json"), EKRT_BAD_BUNDLE,
                   "schema: 99 needs a newer");
    assert_refused(open_after("sed -i 's/\"schema\": 1/\"schema\": 99/' checksums.json"), EKRT_BAD_BUNDLE,
                   "checksums.json: schema: 99 needs a newer");
}

/* As when version control brings new text, and leaves bin/ alone. */
static void binaries_must_be_of_the_same_text(void **state) {
    (void)state;
    const char *outdate =
        "mv bin .. && sed -i 's/% 251/% 241/' ../probe.c && $EMIT --no-binaries && mv ../bin .";
    assert_refused(open_after(outdate), EKRT_BAD_BUNDLE, "bin was built from other sources");
    assert_ok(open_after(arena_printf(test_memory(), "%s && $EMIT", outdate)));
    assert_ok(open_after(
        arena_printf(test_memory(), "%s && $EMIT --no-binaries && test -z \"$(ls bin)\"", outdate)));
}

static void emit_repairs_the_lists(void **state) {
    (void)state;
    assert_ok(open_after("echo '<<<<<<<' | tee checksums.json >bin/checksums.json && $EMIT"));
}

static void a_binary_that_was_not_built_again_stays_checked(void **state) {
    (void)state;
    const char *directory = probe_emit("cuda", 32);
    if (test_run("ls '%s'/bin/*.ptx", directory).status != 0) test_skip_missing("NVRTC");
    test_expect(0,
                "cd '%s' && EKGEN_NVRTC= ekgen emit --target cuda -o .. --op probe "
                "\"$ROOT/tests/runtime/probe.c\" && echo >>bin/probe_reverse.sm.ptx",
                directory);
    assert_refused(open_bundle(directory), EKRT_BAD_BUNDLE, "probe_reverse.sm.ptx has been cut short");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(every_file_is_checked, "c"),
                                       cmocka_unit_test_prestate(every_file_is_checked, "vulkan"),
                                       cmocka_unit_test_prestate(every_file_is_checked, "cuda"),
                                       cmocka_unit_test_prestate(every_file_is_checked, "metal"),
                                       cmocka_unit_test_prestate(every_file_is_checked, "wgsl"),
                                       cmocka_unit_test(the_hash_is_fnv_1a),
                                       cmocka_unit_test(harmless_changes_are_accepted),
                                       cmocka_unit_test(without_its_lists_a_bundle_opens_as_it_is),
                                       cmocka_unit_test(a_later_schema_is_named_as_the_cause),
                                       cmocka_unit_test(binaries_must_be_of_the_same_text),
                                       cmocka_unit_test(emit_repairs_the_lists),
                                       cmocka_unit_test(a_binary_that_was_not_built_again_stays_checked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
