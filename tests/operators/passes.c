/* Runs `ekgen verify` with this program's arguments, and passes if it does with no skip that is not excused.
 */
#include "runtime/ekrt.h"
#include "tests/operators/results.h"

#include <stdio.h>
#include <string.h>

static string_list arguments;

static bool is_excused(const cJSON *c) {
    const char *reason = json_string(c, "reason");
    return strstr(reason, "do not fill subgroups") || strstr(reason, "loop trips") ||
           !strcmp(reason, "it holds no vectors") ||
           !strcmp(reason, "the device flushes binary32 subnormals");
}

static void verify_passes(void **state) {
    (void)state;
    text command = {.memory = test_memory()};
    for (uint32_t i = 0; i < arguments.count; i++) {
        text_add(&command, " ");
        process_quote(&command, arguments.items[i]);
        if (!strcmp(arguments.items[i], "--fixture")) text_printf(&command, " '%s'", test_fixtures());
    }
    const cJSON *results = test_json(0, "ekgen verify --json%s", command.chars);
    for (const cJSON *c = cJSON_GetObjectItem(results, "cases")->child; c; c = c->next)
        if (strcmp(json_string(c, "status"), "passed") != 0 && !is_excused(c))
            fail_msg("%s: %s", json_string(c, "instance"), json_string(c, "reason"));
    print_message("%.0f passed, %.0f skipped\n", json_number(results, "passed"),
                  json_number(results, "skipped"));
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        LIST_PUSH(test_memory(), arguments, argv[i]);
    if (string_list_has(&arguments, "--fixture") && !test_fixtures()) {
        puts("skipped: the fixtures are absent");
        return TEST_SKIPPED;
    }
    uint32_t count = 0;
    if (string_list_has(&arguments, "vulkan") &&
        (ekrt_device_count("vulkan", &count) != EKRT_OK || count == 0))
        return test_missing("a Vulkan device");
    if (string_list_has(&arguments, "--emulate") && !has_emulator())
        return test_missing("Clang, with AddressSanitizer");
    if (string_list_has(&arguments, "wgsl") && (ekrt_device_count("wgsl", &count) != EKRT_OK || count == 0))
        return test_missing("a device for wgpu-native");
    const struct CMUnitTest tests[] = {cmocka_unit_test(verify_passes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
