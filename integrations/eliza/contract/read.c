/* Reads the requirements, the bundles and the reports. */
#include "integrations/eliza/contract/contract.h"
#include "reference/verify/digest.h"
#include "support/files.h"

#include <errno.h>
#include <string.h>

/* The files of cli/requirements, which CMake turns into `requirements`. */
#include "requirements.inc"

enum { REQUIREMENTS_SCHEMA = 1, REPORT_SCHEMA = 1 };

static const char *optional_string(ekrt_reader *reader, const cJSON *json, const char *key) {
    return ekrt_member(json, key) ? ekrt_read_string(reader, json, key) : NULL;
}

static bool finish_reading(contract *c, const ekrt_reader *reader) {
    if (reader->status != EKRT_OK) workspace_fail(c->work, "%s", ekrt_error());
    return reader->status == EKRT_OK;
}

static void read_setting(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                         const void *context) {
    (void)index, (void)context;
    *(manifest_setting *)item =
        (manifest_setting){ekrt_reader_copy(reader, json->string), ekrt_read_string(reader, json, NULL)};
}

static const ekrt_list_type settings_type = {sizeof(manifest_setting), read_setting, .named = true,
                                             .members = true};

/* ---- Requirements */

static void read_need(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                      const void *context) {
    (void)index, (void)context;
    contract_need *need = item;
    need->operator_name = ekrt_read_string(reader, json, "operator");
    need->constants = ekrt_read_list(reader, json, "constants", &settings_type, NULL, &need->constant_count);
    need->any = ekrt_optional_bool(reader, json, "any");
    need->words = optional_string(reader, json, "case");
}

typedef struct {
    const capability *items;
    uint32_t count;
} earlier_capabilities;

static void read_after(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                       const void *context) {
    (void)index;
    const earlier_capabilities *earlier = context;
    const char *id = ekrt_read_string(reader, json, NULL);
    const capability *found = ekrt_find_named(earlier->items, earlier->count, sizeof *found, id);
    if (found)
        *(uint32_t *)item = (uint32_t)(found - earlier->items);
    else
        ekrt_reader_fault(reader, "no earlier kernel has the id \"%s\"", id);
}

/* Keys go into the contract as they are. */
static bool has_plain_keys(const cJSON *json) {
    for (const cJSON *member = json ? json->child : NULL; member; member = member->next)
        if ((member->string && !setting_is_word(member->string)) || !has_plain_keys(member)) return false;
    return true;
}

static void read_capability(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                            const void *context) {
    static const ekrt_list_type needs = {.item_bytes = sizeof(contract_need), .read = read_need};
    static const ekrt_list_type after = {.item_bytes = sizeof(uint32_t), .read = read_after};
    (void)context;
    capability *one = item;
    one->id = ekrt_read_string(reader, json, "id");
    one->manifest_name = optional_string(reader, json, "manifest_name");
    one->key = optional_string(reader, json, "capability");
    one->section = optional_string(reader, json, "section");
    one->required = ekrt_read_bool(reader, json, "required");
    if (ekrt_member(json, "fields")) one->fields = ekrt_read_object(reader, json, "fields");
    if (!setting_is_word(one->id) || (one->section && !setting_is_word(one->section)) ||
        !has_plain_keys(one->fields))
        ekrt_reader_fault(reader, "an id, a section and the key of a field must each be one word");
    one->needs = ekrt_read_list(reader, json, "needs", &needs, NULL, &one->need_count);
    if (!one->need_count)
        ekrt_reader_fault(reader, "\"needs\" is empty, so nothing could be evidence for it");
    if (ekrt_member(json, "after"))
        one->after = ekrt_read_list(reader, json, "after", &after,
                                    &(earlier_capabilities){one - index, index}, &one->after_count);
}

bool contract_read_requirements(contract *c, const char *path) {
    static const ekrt_list_type capabilities = {sizeof(capability), read_capability, .named = true};
    const char *built_in = requirements[0].text;
    ekrt_reader reader = {.file = path ? path : requirements[0].name, .owned = &c->owned};
    c->requirements =
        path ? ekrt_read_document(&reader) : ekrt_parse_document(&reader, built_in, strlen(built_in));
    ekrt_check_schema(&reader, c->requirements, "schema", REQUIREMENTS_SCHEMA);
    c->capabilities =
        ekrt_read_list(&reader, c->requirements, "kernels", &capabilities, NULL, &c->capability_count);
    return finish_reading(c, &reader);
}

/* ---- Bundles */

static bool holds_a_manifest(arena *memory, const char *directory) {
    return file_exists(path_join(memory, directory, "manifest.json"));
}

static bool read_bundle(contract *c, const char *directory) {
    arena *memory = c->work->memory;
    contract_bundle read = {.directory = directory};
    if (ekrt_bundle_open(directory, &read.bundle) == EKRT_OK)
        read.digests = bundle_digests(memory, read.bundle);
    LIST_PUSH(memory, c->bundles, read);
    if (!read.digests) {
        workspace_fail(c->work, "%s", ekrt_error());
        return false;
    }
    if (!string_list_has(&c->targets, read.bundle->target))
        LIST_PUSH(memory, c->targets, read.bundle->target);
    return true;
}

bool contract_read_bundles(contract *c, const char *path) {
    arena *memory = c->work->memory;
    if (holds_a_manifest(memory, path)) return read_bundle(c, path);
    const uint32_t before = c->bundles.count;
    string_list names = {0};
    directory_list(memory, path, &names);
    for (uint32_t i = 0; i < names.count; i++) {
        const char *directory = path_join(memory, path, names.items[i]);
        if (holds_a_manifest(memory, directory) && !read_bundle(c, directory)) return false;
    }
    if (c->bundles.count == before)
        workspace_fail(c->work, "%s holds no bundle; `ekgen emit -o DIR` writes them", path);
    return c->bundles.count > before;
}

/* ---- Reports */

static void read_case(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                      const void *context) {
    (void)index, (void)context;
    const char *status = ekrt_read_string(reader, json, "status");
    *(reported_case *)item = (reported_case){.instance = optional_string(reader, json, "instance"),
                                             .target = optional_string(reader, json, "target"),
                                             .fixture = optional_string(reader, json, "fixture"),
                                             .shape = optional_string(reader, json, "shape"),
                                             .passed = !strcmp(status, "passed"),
                                             .failed = !strcmp(status, "failed")};
}

static void read_target(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                        const void *context) {
    (void)index, (void)context;
    reported_target *one = item;
    one->target = ekrt_read_string(reader, json, "target");
    one->platform = ekrt_read_string(reader, json, "platform");
    one->hardware = ekrt_read_bool(reader, json, "hardware");
    one->digests = ekrt_read_list(reader, json, "digests", &settings_type, NULL, &one->digest_count);
    const char *named = platform_target(one->platform);
    if (!named || strcmp(named, one->target) != 0)
        ekrt_reader_fault(reader, "\"%s\" is no platform of the target %s", one->platform, one->target);
}

static void read_tested(ekrt_reader *reader, const cJSON *json, contract_report *report) {
    static const ekrt_list_type targets = {sizeof(reported_target), read_target, .named = true};
    static const ekrt_list_type cases = {.item_bytes = sizeof(reported_case), .read = read_case};
    ekrt_check_schema(reader, json, "schema", REPORT_SCHEMA);
    report->finished = ekrt_read_string(reader, json, "finishedAt");
    report->device = optional_string(reader, ekrt_read_object(reader, json, "evidence"), "gpuInfo");
    report->targets = ekrt_read_list(reader, json, "tested", &targets, NULL, &report->target_count);
    report->cases = ekrt_read_list(reader, json, "cases", &cases, NULL, &report->case_count);
    if (!ekrt_member(json, "graphSmoke")) return;
    const cJSON *smoke = ekrt_read_object(reader, json, "graphSmoke");
    report->smoke_command = ekrt_read_string(reader, smoke, "command");
    report->smoke_failed = ekrt_read_integer(reader, smoke, "exitCode", 0, INT32_MAX) != 0;
    report->recordable =
        !strcmp(ekrt_read_string(reader, json, "status"), "pass") &&
        ekrt_read_bool(reader, json, "passRecordable") &&
        ekrt_read_integer(reader, json, "exitCode", 0, INT32_MAX) == 0 &&
        !strcmp(ekrt_read_string(reader, ekrt_read_object(reader, json, "requirements"), "graphSmoke"),
                "required");
}

/* Another runner's report, or one of a run that ended early, is well formed but speaks for no kernel. */
static bool read_report(contract *c, const char *path) {
    ekrt_reader reader = {.file = path, .owned = &c->owned};
    cJSON *json = ekrt_read_document(&reader);
    contract_report report = {.path = path};
    ekrt_check_schema(&reader, json, "schemaVersion", REPORT_SCHEMA);
    if (ekrt_member(json, "tested") && ekrt_member(json, "cases")) read_tested(&reader, json, &report);
    cJSON_Delete(json);
    LIST_PUSH(c->work->memory, c->reports, report);
    return finish_reading(c, &reader);
}

bool contract_read_reports(contract *c, const char *path) {
    if (!directory_exists(path)) return read_report(c, path);
    string_list names = {0};
    if (!directory_list(c->work->memory, path, &names)) {
        workspace_fail(c->work, "cannot read %s: %s", path, strerror(errno));
        return false;
    }
    for (uint32_t i = 0; i < names.count; i++)
        if (path_ends_with(names.items[i], ".json") &&
            !read_report(c, path_join(c->work->memory, path, names.items[i])))
            return false;
    return true;
}

void contract_release(contract *c) {
    for (uint32_t i = 0; i < c->bundles.count; i++)
        ekrt_bundle_close(c->bundles.items[i].bundle);
    cJSON_Delete(c->requirements);
    ekrt_blocks_free(c->owned);
}
