/* Which profile a device gets, what its facts do, and how a bad one is refused. */
#include "runtime/backend.h"
#include "tests/runtime/common.h"

#include <stdlib.h>
#include <string.h>

static const char *home;

static int make_home(void **state) {
    (void)state;
    home = test_directory();
    return unsetenv("EKGEN_PROFILE") || unsetenv("XDG_CONFIG_HOME") || setenv("HOME", home, 1);
}

static const char *write_profile(const char *file, const char *name, const char *members) {
    return test_write(home, file,
                      arena_printf(test_memory(), "{\"schema\": 1, \"name\": \"%s\"%s%s}", name,
                                   *members ? ", " : "", members));
}

static ekrt_status open_cpu(const char *profile, ekrt_device_info *info) {
    const ekrt_device_options options = {.size = sizeof options, .threads = 1, .profile = profile};
    ekrt_device *device = NULL;
    const ekrt_status status = ekrt_device_open("c", &options, &device);
    *info = (ekrt_device_info){.size = sizeof *info};
    if (status == EKRT_OK) assert_ok(ekrt_device_describe(device, info));
    ekrt_device_close(device);
    return status;
}

static ekrt_device_info cpu_with(const char *profile) {
    ekrt_device_info info;
    assert_ok(open_cpu(profile, &info));
    return info;
}

/* A GPU as a back end would have described it. It has no profiles left, only their effects. */
static ekrt_device gpu_with(const char *profile, const char *target, uint32_t vendor,
                            const char *architecture, const char *name) {
    ekrt_device device = {.info = {.vendor_id = vendor,
                                   .subgroup_size = 64,
                                   .compute_units = 4,
                                   .max_lanes = 1024,
                                   .max_shared_bytes = 48 << 10,
                                   .max_binding_bytes = 1 << 30},
                          .features = MANIFEST_SUBGROUPS | MANIFEST_STORAGE_8BIT,
                          .subgroup_sizes = 32 + 64,
                          .binding_alignment = 32};
    assert_ok(ekrt_find_backend(target, &device.backend));
    ekrt_append(device.info.architecture, sizeof device.info.architecture, "%s", architecture);
    ekrt_append(device.info.name, sizeof device.info.name, "%s", name);
    assert_ok(ekrt_profile_choose(&device, profile));
    for (int layer = 0; layer < PROFILE_LAYERS; layer++)
        ekrt_profile_release(&device.profiles[layer]);
    return device;
}

static void each_family_gets_its_profile(void **state) {
    (void)state;
    static const struct {
        const char *target;
        uint32_t vendor;
        const char *architecture, *name, *profile;
    } devices[] = {
        {"cuda", 0x10de, "sm_90", "NVIDIA H100 80GB HBM3", "nvidia-h100-cuda"},
        {"vulkan", 0x10de, "device_2330", "NVIDIA H100 80GB HBM3", "nvidia-h100-vulkan"},
        {"cuda", 0x10de, "sm_90", "NVIDIA H100 80GB HBM3 MIG 1g.10gb", "generic"},
        {"cuda", 0x10de, "sm_90", "NVIDIA H100 PCIe", "generic"},
        {"vulkan", 0x10de, "device_2520", "NVIDIA GeForce RTX 3060 Laptop GPU", "nvidia-rtx-30"},
        {"cuda", 0x10de, "sm_89", "NVIDIA GeForce RTX 4090", "nvidia-rtx-40"},
        {"cuda", 0x10de, "sm_75", "Quadro RTX 4000", "generic"},
        {"vulkan", 0x1002, "device_744c", "AMD Radeon RX 7900 XTX (RADV NAVI31)", "amd-rdna3"},
        {"vulkan", 0x1002, "device_73bf", "AMD Radeon RX 6800 XT (RADV NAVI21)", "generic"},
        {"vulkan", 0x8086, "device_56a0", "Intel(R) Arc(tm) A770 Graphics (DG2)", "intel"},
        {"vulkan", 0x106b, "device_0000", "Apple M1", "apple-m1"},
        {"vulkan", 0x106b, "device_0000", "Apple M2 Pro", "apple-m2"},
        {"vulkan", 0x106b, "device_0000", "Apple M3 Max", "apple-m3"},
        {"vulkan", 0x106b, "device_0000", "Apple M4", "generic"},
        {"vulkan", 0x5143, "device_0000", "Adreno (TM) 740", "qualcomm-adreno"},
        {"vulkan", 0x13b5, "device_0000", "Mali-G715-Immortalis MC11", "arm-mali"},
    };
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        const ekrt_device device =
            gpu_with(NULL, devices[i].target, devices[i].vendor, devices[i].architecture, devices[i].name);
        assert_string_equal(device.info.profile, devices[i].profile);
        assert_int_equal(device.info.profile_measured, strstr(devices[i].profile, "h100") != NULL);
    }
}

static void only_measured_profiles_ship_tuned_values(void **state) {
    (void)state;
    const char *directory = test_source("runtime/profiles");
    string_list names = {0};
    assert_true(directory_list(test_memory(), directory, &names) && names.count > 0);
    for (uint32_t i = 0; i < names.count; i++) {
        ekrt_profile profile;
        assert_ok(ekrt_profile_read(path_join(test_memory(), directory, names.items[i]), NULL, &profile));
        assert_string_equal(arena_printf(test_memory(), "%s.json", profile.name), names.items[i]);
        assert_true(profile.measured || !profile.entry_count);
        ekrt_profile_release(&profile);
    }
}

static void the_caller_outranks_the_environment_and_that_the_directory(void **state) {
    (void)state;
    assert_string_equal(cpu_with(NULL).profile, "generic");
    write_profile(".config/ekgen/profiles/a.json", "at home", "");
    test_write(home, ".config/ekgen/profiles/a.json.77.tmp", "{");
    assert_string_equal(cpu_with(NULL).profile, "at home");
    assert_contains(cpu_with(NULL).profile_reason, "profiles/a.json, from the user's directory");

    write_profile("xdg/ekgen/profiles/a.json", "in xdg", "");
    setenv("XDG_CONFIG_HOME", path_join(test_memory(), home, "xdg"), 1);
    assert_string_equal(cpu_with(NULL).profile, "in xdg");

    setenv("EKGEN_PROFILE", write_profile("b.json", "variable", ""), 1);
    assert_contains(cpu_with(NULL).profile_reason, "b.json, from EKGEN_PROFILE");
    assert_string_equal(cpu_with(write_profile("c.json", "caller", "")).profile, "caller");
    assert_string_equal(cpu_with("").profile, "generic");
    assert_string_equal(cpu_with("generic").profile, "generic");
}

static void the_closest_match_wins_and_others_are_explained(void **state) {
    (void)state;
    write_profile("a.json", "any", "");
    write_profile("b.json", "vendor", "\"match\": [{\"vendor\": \"0x12\"}]");
    write_profile("c.json", "family", "\"match\": [{\"name\": \"none\"}, {\"architecture\": \"sm_9?\"}]");
    write_profile("d.json", "pattern", "\"match\": [{\"name\": \"BIG *\"}]");
    write_profile("e.json", "exact", "\"match\": [{\"name\": \"Big \\\\[1]\"}]");
    write_profile("f.json", "exact too", "\"match\": [{\"name\": \"Big \\\\[1]\"}]");
    assert_string_equal(gpu_with(home, "cuda", 0x12, "sm_90", "Big [1]").info.profile, "exact");
    assert_string_equal(gpu_with(home, "cuda", 0x12, "sm_90", "Big 2").info.profile, "pattern");
    assert_string_equal(gpu_with(home, "cuda", 0x12, "sm_90", "Small").info.profile, "family");
    assert_string_equal(gpu_with(home, "cuda", 0x12, "sm_80", "Small").info.profile, "vendor");
    assert_string_equal(gpu_with(home, "cuda", 0x13, "sm_80", "Small").info.profile, "any");

    const ekrt_device_info info = cpu_with(write_profile("g.json", "gpu", "\"target\": \"cuda\""));
    assert_string_equal(info.profile, "generic");
    assert_contains(info.profile_reason, "g.json is for this device");
    assert_contains(cpu_with("intel").profile_reason, "intel is for another device");
}

static void facts_restrict_a_device_but_never_extend_it(void **state) {
    (void)state;
    const char *less = write_profile(
        "less.json", "less",
        "\"capabilities\": {\"compute_units\": 9, \"max_lanes\": 128, \"without\": [\"subgroups\"]},"
        "\"memory\": {\"alignment\": 256, \"unified\": true, \"max_binding_bytes\": 4096}");
    ekrt_device device = gpu_with(less, "vulkan", 1, "", "GPU");
    assert_int_equal(device.info.compute_units, 9);
    assert_int_equal(device.info.max_lanes, 128);
    assert_int_equal(device.info.max_binding_bytes, 4096);
    assert_int_equal(device.binding_alignment, 256);
    assert_true(device.info.unified_memory && !device.subgroup_sizes);
    assert_int_equal(device.features, MANIFEST_STORAGE_8BIT);

    const char *more =
        write_profile("more.json", "more",
                      "\"capabilities\": {\"max_shared_bytes\": 999999, \"subgroup_size\": 16},"
                      "\"memory\": {\"alignment\": 4}");
    device = gpu_with(more, "vulkan", 1, "", "GPU");
    assert_int_equal(device.info.max_shared_bytes, 48 << 10);
    assert_int_equal(device.info.subgroup_size, 64);
    assert_int_equal(device.binding_alignment, 32);
}

static void a_users_profile_lies_over_the_built_in_one(void **state) {
    (void)state;
    const char *path = write_profile("a.json", "mine", "\"capabilities\": {\"compute_units\": 40}");
    ekrt_device device = gpu_with(path, "vulkan", 0x106b, "", "Apple M3 Max");
    assert_int_equal(device.info.compute_units, 40);
    assert_int_equal(device.info.max_shared_bytes, 32 << 10);
    assert_contains(device.info.profile_reason,
                    "beneath it, the built-in apple-m3 matches name \"Apple M3 *\"");
    device =
        gpu_with(write_profile("a.json", "mine", "\"base\": \"generic\""), "vulkan", 0x106b, "", "Apple M3");
    assert_int_equal(device.info.max_shared_bytes, 48 << 10);
}

#define TUNED(entry) "\"target\": \"c\", \"tuned\": [{\"operator\": \"a\", " entry "}]"

static void a_bad_profile_is_refused_with_the_fields_path(void **state) {
    (void)state;
    static const char *const faults[][2] = {
        {"\"nmae\": 1", "nmae: unknown key; ekgen " EKGEN_VERSION " knows schema, name"},
        {"\"name\": \"b\"", "name: the key is given twice"},
        {"\"measured\": 1", "measured: expected true or false"},
        {"\"target\": \"glide\"", "target: there is no target \"glide\""},
        {"\"base\": \"none\"", "base: no built-in profile is named \"none\""},
        {"\"match\": {}", "match: expected a list"},
        {"\"match\": [{}, 3]", "match[1]: expected an object"},
        {"\"match\": [{\"vendor\": 4318}]", "match[0].vendor: expected a vendor's id"},
        {"\"match\": [{\"vendor\": \"0x10dg\"}]", "match[0].vendor: expected a vendor's id"},
        {"\"capabilities\": {\"compute_units\": 0}",
         "capabilities.compute_units: expected a whole number from 1"},
        {"\"capabilities\": {\"without\": [\"luck\"]}", "capabilities.without[0]: \"luck\" is unknown"},
        {"\"memory\": 1", "memory: expected an object"},
        {"\"memory\": {\"alignment\": 24}", "memory.alignment: expected a power of two"},
        {"\"tuned\": [{\"operator\": \"a\", \"ranges\": []}]", "target: it is missing"},
        {TUNED("\"size\": \"n\""), "tuned[0].ranges: it is missing"},
        {TUNED("\"constants\": {\"head_dim\": 128}"), "tuned[0].constants.head_dim: expected a string"},
        {TUNED("\"ranges\": [{\"from\": 0, \"variant\": \"v\", \"values\": {\"teams\": 1.5}}]"),
         "tuned[0].ranges[0].values.teams: expected a whole number"},
        {TUNED("\"ranges\": [{\"from\": 9, \"variant\": \"v\"}]"), "tuned[0].ranges[0].from: it must be 0"},
        {TUNED("\"size\": \"n\", \"ranges\": [{\"from\": 9, \"variant\": \"v\"}, {\"from\": 8, \"variant\": "
               "\"v\"}]"),
         "tuned[0].ranges[1].from: it must not be less"},
    };
    ekrt_device_info info;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_refused(open_cpu(write_profile("bad.json", "a", faults[i][0]), &info), EKRT_BAD_PROFILE,
                       arena_printf(test_memory(), "bad.json: %s", faults[i][1]));
    static const char *const files[][2] = {{"{\"new\": 1, \"schema\": 2}", "schema: 2 needs a newer ekgen"},
                                           {"{\"name\": \"a\"}", "schema: it is missing"},
                                           {"{\n\"schema\": ", "line 2, column 11: not valid JSON"},
                                           {"", "line 1, column 1: not valid JSON"},
                                           {"[]", "expected an object"}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_refused(open_cpu(test_write(home, "bad.json", files[i][0]), &info), EKRT_BAD_PROFILE,
                       files[i][1]);
    assert_refused(open_cpu("absent.json", &info), EKRT_BAD_PROFILE, "cannot read the profile absent.json");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_family_gets_its_profile, make_home),
        cmocka_unit_test_setup(only_measured_profiles_ship_tuned_values, make_home),
        cmocka_unit_test_setup(the_caller_outranks_the_environment_and_that_the_directory, make_home),
        cmocka_unit_test_setup(the_closest_match_wins_and_others_are_explained, make_home),
        cmocka_unit_test_setup(facts_restrict_a_device_but_never_extend_it, make_home),
        cmocka_unit_test_setup(a_users_profile_lies_over_the_built_in_one, make_home),
        cmocka_unit_test_setup(a_bad_profile_is_refused_with_the_fields_path, make_home),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
