/* The manifest's reader: what it reads from sample/, and what it says of that file when it is damaged. */
#include "runtime/manifest.h"

#include "tests/runtime/common.h"

#include <cJSON.h>
#include <string.h>

static const char *sample, *directory;

static int set_up(void **state) {
    (void)state;
    sample = test_read(test_source("tests/runtime/sample"), "manifest.json");
    directory = test_directory();
    return 0;
}

static ekrt_status try_text(const char *manifest) {
    test_write(directory, "manifest.json", manifest);
    ekrt_bundle *bundle = NULL;
    const ekrt_status status = ekrt_bundle_open(directory, &bundle);
    assert_int_equal(bundle != NULL, status == EKRT_OK);
    ekrt_bundle_close(bundle);
    return status;
}

/* With the first `old` replaced. */
static ekrt_status try_edit(const char *old, const char *replacement) {
    const char *at = strstr(sample, old);
    if (!at) fail_msg("the sample lacks %s", old);
    return try_text(
        arena_printf(test_memory(), "%.*s%s%s", (int)(at - sample), sample, replacement, at + strlen(old)));
}

static void reads_the_sample(void **state) {
    (void)state;
    ekrt_bundle *bundle = NULL;
    assert_ok(ekrt_bundle_open(test_source("tests/runtime/sample"), &bundle));
    assert_string_equal(ekrt_bundle_target(bundle), "vulkan");
    assert_string_equal(ekrt_bundle_instance(bundle, 0), "blend_coded");
    assert_null(ekrt_bundle_instance(bundle, 1));

    const manifest_format *format = ekrt_find_format(bundle, "coded");
    assert_true(format->values == 32 && format->stored == 64 && format->span == 128 && format->bytes == 14);
    assert_true(format->alignment == 2 && format->params_bytes == 64 && format->ggml_type == 44);
    assert_true(format->defaults[0] == '/' && path_ends_with(format->defaults, "sample/bin/coded.defaults"));

    const manifest_instance *instance = ekrt_find_instance(bundle, "blend_coded");
    assert_string_equal(ekrt_find_constant(instance, "format"), "coded");
    assert_null(ekrt_find_constant(instance, "depth"));
    assert_string_equal(instance->options[0].value, "2");
    assert_string_equal(instance->cases[0], "n=64 gain=1");
    assert_ptr_equal(ekrt_find_argument(instance, "params")->defaults, format);
    assert_int_equal(instance->variants[0].features, MANIFEST_SUBGROUPS | MANIFEST_STORAGE_16BIT);

    const manifest_kernel *kernel = ekrt_find_variant(instance, "baseline")->kernels;
    assert_true(kernel->push_count == 4 && kernel->scalar_count == 3 && kernel->push[3].type == MANIFEST_I32);
    assert_int_equal(kernel->bindings[5].data_bytes, 3);
    assert_memory_equal(kernel->bindings[5].data, "\x00\xff\xa5", 3);
    ekrt_bundle_close(bundle);
}

static void names_each_fault(void **state) {
    (void)state;
    static const char *const faults[][3] = {
        {"\"schema\": 1", "\"schema\": 2", "schema: 2 needs a newer"},
        {"\"schema\": 1", "\"schema\": 1.5", "schema: expected a whole number"},
        {"\"schema\": 1", "\"schema\": 1e300", "schema: expected a whole number"},
        {"\"features\": []", "\"features\": [\"time_travel\"]", "features[0]: \"time_travel\" is unknown"},
        {"\"storage_16bit\"", "\"telepathy\"", "\"telepathy\" is unknown"},
        {"\"target\": \"vulkan\",", "", "target: it is missing"},
        {"\"values\": 32,", "\"values\": 32", "line 3, column"},
        {"\"alignment\": 2", "\"alignment\": 3", "formats[0]: \"alignment\" must be a power of two, not 3"},
        {"\"alignment\": 4", "\"alignment\": 0", "arguments[3].alignment: expected a whole number from 1"},
        {"\"subgroup_size\": 32, ", "", "subgroup_size: it is missing"},
        {"bin/fast.spv", "../fast.spv", "\"binary\" must name a file inside the bundle"},
        {"bin/coded.so", "/lib/coded.so", "\"reference\" must name a file inside the bundle"},
        {"\"name\": \"stride\"", "\"name\": \"n\"", "arguments[1]: the name \"n\" is used twice"},
        {"\"type\": \"float\"", "\"type\": \"double\"", "knows int, float, buffer"},
        {"\"defaults\": \"coded\"", "\"defaults\": \"other\"", "the bundle has no format \"other\""},
        {"00fFa5", "00f", "pairs of hexadecimal digits"},
        {"00fFa5", "00fg", "pairs of hexadecimal digits"},
        {"\"offset\": 8", "\"offset\": 16", "push[2]: \"offset\" must be 8"},
        {"\"binding\": 0", "\"binding\": 6", "from 0 to 5, not 6"},
        {"\"id\": 0", "\"id\": 1", "\"id\" must be 0"},
        {"lt 3 0", "lt 4 0", "instances[0].variants[1].nodes[4]: 4 is not an earlier node"},
        {"lt 3 0", "lt -1 0", "-1 is not an earlier node"},
        {"lt 3 0", "lt 3", "the node is incomplete"},
        {"lt 3 0", "lt 3 0 0", "too many operands"},
        {"lt 3 0", "pow 3 0", "\"pow\" is unknown"},
        {"const 64", "const 9223372036854775808", "is not a 64-bit integer"},
        {"const 64", "const 0x40", "is not a 64-bit integer"},
        {"arg gain", "arg loss", "blend_coded has no argument \"loss\""},
        {"device max_lanes", "device colour", "\"colour\" is unknown"},
        {"\"holds\": 5", "\"holds\": 24", "steps[0].holds: expected a whole number from 0 to 23, not 24"},
        {"\"kernel\": 0", "\"kernel\": 2", "kernel: expected a whole number from 0 to 1"},
        {"[13, 18, 1]", "[13, 18]", "\"grid\" has 2 entries, not 3"},
        {"[22, 15, 16]", "[22, 15, 16, 0]", "\"scalars\" has 4 entries, not 3"},
        {", null]", ", null, {\"scratch\": true, \"offset\": 0}]", "\"buffers\" has 7 entries, not 6"},
        {", null]", ", {\"scratch\": true, \"offset\": 0}]", "table is a table"},
        {"\"argument\": \"x\"", "\"argument\": \"n\"", "\"n\" is not a buffer"},
        {"\"argument\": \"y\"", "\"argument\": \"x\"", "blend_fast writes to \"x\""},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        assert_refused(try_edit(faults[i][0], faults[i][1]), EKRT_BAD_BUNDLE, faults[i][2]);
        assert_contains(ekrt_error(), "manifest.json");
    }
}

static void limits_a_kernel_s_lists(void **state) {
    (void)state;
    text bindings = {.memory = test_memory()};
    text_add(&bindings, "\"bindings\": [");
    for (int i = 0; i < MANIFEST_MAX_BINDINGS; i++)
        text_add(&bindings, "{\"name\": \"b\", \"access\": \"read\"},");
    assert_refused(try_edit("\"bindings\": [", bindings.chars), EKRT_BAD_BUNDLE,
                   "has 33 entries; the limit is 32");
}

static void accepts_what_editors_and_later_releases_add(void **state) {
    (void)state;
    assert_ok(try_edit("{\n", "\xef\xbb\xbf{\r\n"));
    assert_ok(try_edit("\"schema\"", "\"comment\": [1], \"schema\""));
    assert_ok(try_edit("fast.comp", "fast..comp"));
}

static void refuses_what_is_not_a_bundle(void **state) {
    (void)state;
    ekrt_bundle *bundle = NULL;
    assert_refused(ekrt_bundle_open(test_source("absent"), &bundle), EKRT_BAD_BUNDLE,
                   "cannot open the bundle");
    assert_refused(ekrt_bundle_open(test_directory(), &bundle), EKRT_BAD_BUNDLE,
                   "manifest.json: No such file");
    assert_refused(ekrt_bundle_open(NULL, &bundle), EKRT_BAD_ARGUMENT, "null pointer");
    assert_refused(try_text("[]"), EKRT_BAD_BUNDLE, "expected an object");
    assert_refused(try_text(arena_printf(test_memory(), "%s}", sample)), EKRT_BAD_BUNDLE, "not valid JSON");
    char *deep = arena_alloc(test_memory(), 100001);
    assert_refused(try_text(memset(deep, '[', 100000)), EKRT_BAD_BUNDLE, "not valid JSON");
    for (size_t length = 0; length < strlen(sample) - 1; length += 41)
        assert_refused(try_text(arena_printf(test_memory(), "%.*s", (int)length, sample)), EKRT_BAD_BUNDLE,
                       "not valid JSON");
}

/* Gives every value below `parent` a wrong type in turn. Returns how many there are. */
static int retype_each(const cJSON *document, cJSON *parent) {
    int count = 0;
    for (cJSON *value = parent->child; value; value = value->next) {
        const cJSON saved = *value;
        value->type = cJSON_IsBool(value) ? cJSON_Number : cJSON_True;
        char *manifest = cJSON_PrintUnformatted(document);
        *value = saved;
        if (try_text(manifest) != EKRT_BAD_BUNDLE) fail_msg("this was accepted: %s", manifest);
        cJSON_free(manifest);
        count += 1 + retype_each(document, value);
    }
    return count;
}

static void checks_the_type_of_every_value(void **state) {
    (void)state;
    cJSON *document = cJSON_Parse(sample);
    assert_true(retype_each(document, document) > 250);
    cJSON_Delete(document);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_sample),
        cmocka_unit_test(names_each_fault),
        cmocka_unit_test(limits_a_kernel_s_lists),
        cmocka_unit_test(accepts_what_editors_and_later_releases_add),
        cmocka_unit_test(refuses_what_is_not_a_bundle),
        cmocka_unit_test(checks_the_type_of_every_value),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
