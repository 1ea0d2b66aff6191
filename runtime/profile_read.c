/* Reads a profile. People write these files, so unlike a manifest's, every key must be known, and a fault
 * names the field's whole path. */
#include "runtime/profile.h"

#include "runtime/backend.h"
#include "runtime/file.h"
#include "runtime/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The whole numbers that JSON readers agree on. */
#define LARGEST_NUMBER (INT64_C(1) << 53)

enum { MAX_NAME_LENGTH = 63, MAX_ALIGNMENT = 256, MAX_SUBGROUP_SIZE = 128, MAX_UNITS = 1 << 16 };

/* ---- Values */

/* Null where an optional one is absent. */
static const char *read_text(ekrt_reader *reader, const cJSON *json, const char *key, bool required) {
    const char *string = (required ? ekrt_read_string : ekrt_optional_string)(reader, json, key);
    if (string && !string[0]) ekrt_fault_at(reader, key, "it must not be empty");
    return string;
}

static const char *read_name(ekrt_reader *reader, const cJSON *json, const char *key, bool required) {
    const char *name = read_text(reader, json, key, required);
    if (name && strlen(name) > MAX_NAME_LENGTH)
        ekrt_fault_at(reader, key, "it must have at most %d bytes", MAX_NAME_LENGTH);
    return name;
}

static int64_t read_limit(ekrt_reader *reader, const cJSON *json, const char *key) {
    return ekrt_optional_integer(reader, json, key, 1, LARGEST_NUMBER);
}

static int64_t read_power_of_two(ekrt_reader *reader, const cJSON *json, const char *key, int64_t high) {
    const int64_t value = ekrt_optional_integer(reader, json, key, 1, high);
    if (value & (value - 1)) ekrt_fault_at(reader, key, "expected a power of two, not %d", (int)value);
    return value;
}

ITEM_READER(read_setting) {
    *(manifest_setting *)item =
        (manifest_setting){ekrt_reader_copy(reader, json->string), read_text(reader, json, NULL, true)};
}

ITEM_READER(read_number) {
    *(profile_number *)item =
        (profile_number){ekrt_reader_copy(reader, json->string),
                         ekrt_read_integer(reader, json, NULL, -LARGEST_NUMBER, LARGEST_NUMBER)};
}

static const ekrt_list_type settings = {sizeof(manifest_setting), read_setting, .members = true,
                                        .optional = true};
static const ekrt_list_type numbers = {sizeof(profile_number), read_number, .members = true,
                                       .optional = true};

/* ---- Tuned values */

/* A record for people; nothing depends on it. */
ITEM_READER(check_measurement) {
    ekrt_check_keys(reader, json, EKRT_WORDS("at", "us", "untuned_us"));
    for (const cJSON *member = json->child; member && reader->status == EKRT_OK; member = member->next)
        if (ekrt_read_number(reader, json, member->string) < 0)
            ekrt_fault_at(reader, member->string, "it must not be negative");
}

/* The context is the entry. */
ITEM_READER(read_range) {
    profile_range *range = item;
    ekrt_check_keys(reader, json, EKRT_WORDS("from", "variant", "options", "values", "measured"));
    range->from = ekrt_read_integer(reader, json, "from", 0, LARGEST_NUMBER);
    range->variant = read_text(reader, json, "variant", true);
    range->options = ekrt_read_list(reader, json, "options", &settings, NULL, &range->option_count);
    range->values = ekrt_read_list(reader, json, "values", &numbers, NULL, &range->value_count);
    ekrt_read_nested(reader, json, "measured", check_measurement, NULL);
    if (index && range->from < range[-1].from)
        ekrt_fault_at(reader, "from", "it must not be less than that of the range before");
    if (range->from && !((const profile_entry *)context)->size)
        ekrt_fault_at(reader, "from", "it must be 0, because the entry names no \"size\"");
}

ITEM_READER(read_entry) {
    static const ekrt_list_type ranges = {.item_bytes = sizeof(profile_range), .read = read_range};
    profile_entry *entry = item;
    ekrt_check_keys(
        reader, json,
        EKRT_WORDS("operator", "constants", "options", "shape", "plan", "compute_units", "size", "ranges"));
    entry->operator_name = read_text(reader, json, "operator", true);
    entry->constants = ekrt_read_list(reader, json, "constants", &settings, NULL, &entry->constant_count);
    entry->options = ekrt_read_list(reader, json, "options", &settings, NULL, &entry->option_count);
    entry->shape = ekrt_read_list(reader, json, "shape", &numbers, NULL, &entry->shape_count);
    entry->plan = ekrt_read_list(reader, json, "plan", &numbers, NULL, &entry->plan_count);
    entry->compute_units = ekrt_optional_integer(reader, json, "compute_units", 1, MAX_UNITS);
    entry->size = read_text(reader, json, "size", false);
    entry->ranges = ekrt_read_list(reader, json, "ranges", &ranges, entry, &entry->range_count);
}

/* ---- The device */

ITEM_READER(read_vendor) {
    const char *spelling = cJSON_IsString(json) ? json->valuestring : "";
    const size_t digits = strncmp(spelling, "0x", 2) ? 0 : strspn(spelling + 2, "0123456789abcdefABCDEF");
    if (digits && digits <= 8 && !spelling[2 + digits])
        *(uint32_t *)item = (uint32_t)strtoul(spelling, NULL, 16);
    if (!*(uint32_t *)item)
        ekrt_reader_fault(reader, "expected a vendor's id as a string, such as \"0x10de\"");
}

ITEM_READER(read_rule) {
    profile_rule *rule = item;
    ekrt_check_keys(reader, json, EKRT_WORDS("vendor", "architecture", "name"));
    ekrt_read_nested(reader, json, "vendor", read_vendor, &rule->vendor);
    rule->architecture = read_text(reader, json, "architecture", false);
    rule->name = read_text(reader, json, "name", false);
}

ITEM_READER(read_feature) {
    *(uint32_t *)item = UINT32_C(1) << ekrt_read_word(reader, json, NULL, ekrt_feature_names());
}

ITEM_READER(read_capabilities) {
    static const ekrt_list_type features = {sizeof(uint32_t), read_feature, .optional = true};
    profile_facts *facts = item;
    ekrt_check_keys(reader, json,
                    EKRT_WORDS("compute_units", "subgroup_size", "max_lanes", "max_shared_bytes",
                               "max_loop_trips", "without"));
    facts->compute_units = ekrt_optional_integer(reader, json, "compute_units", 1, MAX_UNITS);
    facts->subgroup_size = read_power_of_two(reader, json, "subgroup_size", MAX_SUBGROUP_SIZE);
    facts->max_lanes = read_limit(reader, json, "max_lanes");
    facts->max_shared_bytes = read_limit(reader, json, "max_shared_bytes");
    facts->max_loop_trips = read_limit(reader, json, "max_loop_trips");
    uint32_t count = 0;
    const uint32_t *bits = ekrt_read_list(reader, json, "without", &features, NULL, &count);
    for (uint32_t i = 0; i < count; i++)
        facts->without |= bits[i];
}

ITEM_READER(read_memory) {
    static const bool truths[] = {false, true};
    profile_facts *facts = item;
    ekrt_check_keys(reader, json, EKRT_WORDS("alignment", "unified", "max_binding_bytes", "cache_bytes"));
    facts->alignment = read_power_of_two(reader, json, "alignment", MAX_ALIGNMENT);
    if (ekrt_member(json, "unified")) facts->unified = &truths[ekrt_read_bool(reader, json, "unified")];
    facts->max_binding_bytes = read_limit(reader, json, "max_binding_bytes");
    facts->cache_bytes = read_limit(reader, json, "cache_bytes");
}

/* ---- The file */

static void read_profile(ekrt_reader *reader, const cJSON *json, ekrt_profile *profile) {
    static const ekrt_list_type rules = {sizeof(profile_rule), read_rule, .optional = true};
    static const ekrt_list_type entries = {sizeof(profile_entry), read_entry, .optional = true};
    ekrt_check_schema(reader, json, "schema", PROFILE_SCHEMA);
    ekrt_check_keys(reader, json,
                    EKRT_WORDS("schema", "name", "description", "measured", "target", "match", "base",
                               "capabilities", "memory", "tuned", "$schema"));
    profile->name = read_name(reader, json, "name", true);
    read_text(reader, json, "description", false);
    profile->measured = ekrt_optional_bool(reader, json, "measured");
    profile->target = read_text(reader, json, "target", false);
    const ekrt_backend *backend = NULL;
    if (reader->status == EKRT_OK && profile->target &&
        ekrt_find_backend(profile->target, &backend) != EKRT_OK)
        ekrt_fault_at(reader, "target", "%s", ekrt_error());
    profile->rules = ekrt_read_list(reader, json, "match", &rules, NULL, &profile->rule_count);
    profile->base = read_name(reader, json, "base", false);
    ekrt_read_nested(reader, json, "capabilities", read_capabilities, &profile->facts);
    ekrt_read_nested(reader, json, "memory", read_memory, &profile->facts);
    profile->entries = ekrt_read_list(reader, json, "tuned", &entries, NULL, &profile->entry_count);
    if (profile->entry_count && !profile->target)
        ekrt_fault_at(reader, "target", "it is missing, and tuned values hold for one target only");
}

ekrt_status ekrt_profile_read(const char *file, const char *text, ekrt_profile *profile) {
    *profile = (ekrt_profile){0};
    ekrt_blob contents = {0};
    if (!text && !ekrt_read_file(file, &contents))
        return errno == ENOMEM
                   ? EKRT_NO_MEMORY()
                   : EKRT_FAIL(EKRT_BAD_PROFILE, "cannot read the profile %s: %s", file, strerror(errno));
    ekrt_reader reader = {.file = file, .owned = &profile->owned};
    cJSON *document =
        ekrt_parse_document(&reader, text ? text : contents.bytes, text ? strlen(text) : contents.size);
    if (!text) profile->file = ekrt_reader_copy(&reader, file);
    read_profile(&reader, document, profile);
    cJSON_Delete(document);
    free(contents.bytes);
    if (reader.status != EKRT_OK) ekrt_profile_release(profile);
    return reader.status == EKRT_BAD_BUNDLE ? EKRT_BAD_PROFILE : reader.status;
}

void ekrt_profile_release(ekrt_profile *profile) {
    ekrt_blocks_free(profile->owned);
    *profile = (ekrt_profile){0};
}
