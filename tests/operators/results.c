/* Reads what `verify` and `bench` print. */
#include "tests/operators/results.h"

#include "reference/emulator/emulator.h"

#include <string.h>

static void *allocate(size_t bytes) {
    return arena_alloc(test_memory(), bytes);
}

static void keep(void *memory) {
    (void)memory;
}

const cJSON *test_json(int status, const char *format, ...) {
    text command = {.memory = test_memory()};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&command, format, arguments);
    va_end(arguments);
    const char *out = test_expect(status, "%s", command.chars).out;
    cJSON_InitHooks(&(cJSON_Hooks){allocate, keep});
    const cJSON *object = cJSON_ParseWithOpts(out, NULL, true);
    cJSON_InitHooks(NULL);
    if (!cJSON_IsObject(object)) fail_msg("%s did not print one JSON object:\n%s", command.chars, out);
    return object;
}

const char *json_string(const cJSON *object, const char *key) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    if (!cJSON_IsString(item)) fail_msg("there is no string \"%s\"", key);
    return cJSON_GetStringValue(item);
}

double json_number(const cJSON *object, const char *key) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    if (!cJSON_IsNumber(item)) fail_msg("there is no number \"%s\"", key);
    return cJSON_GetNumberValue(item);
}

int count_cases(const cJSON *results, const char *status, const char *prefix) {
    int count = 0;
    for (const cJSON *c = cJSON_GetObjectItem(results, "cases")->child; c; c = c->next) {
        const char *instance = cJSON_GetStringValue(cJSON_GetObjectItem(c, "instance"));
        count += !strcmp(json_string(c, "status"), status) && instance &&
                 !strncmp(instance, prefix, strlen(prefix));
    }
    return count;
}

const cJSON *last_case(const cJSON *results, const char *status) {
    const cJSON *last = NULL;
    for (const cJSON *c = cJSON_GetObjectItem(results, "cases")->child; c; c = c->next)
        if (!strcmp(json_string(c, "status"), status)) last = c;
    assert_non_null(last);
    return last;
}

bool has_emulator(void) {
    ekrt_device *device = NULL;
    const bool opened = emulator_open("cuda", &device) == EKRT_OK;
    ekrt_device_close(device);
    return opened;
}

void require_vulkan(void) {
    uint32_t count = 0;
    if (ekrt_device_count("vulkan", &count) != EKRT_OK || count == 0) test_skip_missing("a Vulkan device");
}
