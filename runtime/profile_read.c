/* Reads a profile. People write these files, so unlike a manifest's, every key must be known, and a fault
 * names the field's whole path. */
#include "runtime/profile.h"

#include "runtime/backend.h"
#include "runtime/fields.h"
#include "runtime/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The whole numbers that JSON readers agree on. */
#define LARGEST_NUMBER (INT64_C(1) << 53)

enum { MAX_NAME_LENGTH = 63, MAX_ALIGNMENT = 256, MAX_SUBGROUP_SIZE = 128, MAX_UNITS = 1 << 16 };

/* ---- Values */

static void read_text(ekrt_reader *reader, const cJSON *json, void *to) {
    const char *string = ekrt_read_string(reader, json, NULL);
    if (!string[0]) ekrt_reader_fault(reader, "it must not be empty");
    if (to) *(const char **)to = string;
}

static void read_name(ekrt_reader *reader, const cJSON *json, void *to) {
    read_text(reader, json, to);
    if (strlen(*(const char **)to) > MAX_NAME_LENGTH)
        ekrt_reader_fault(reader, "it must have at most %d bytes", MAX_NAME_LENGTH);
}

static void read_flag(ekrt_reader *reader, const cJSON *json, void *to) {
    *(bool *)to = ekrt_read_bool(reader, json, NULL);
}

static void read_optional_flag(ekrt_reader *reader, const cJSON *json, void *to) {
    static const bool values[] = {false, true};
    *(const bool **)to = &values[ekrt_read_bool(reader, json, NULL)];
}

static void read_size(ekrt_reader *reader, const cJSON *json, void *to) {
    const int64_t size = ekrt_read_integer(reader, json, NULL, 0, LARGEST_NUMBER);
    if (to) *(int64_t *)to = size;
}

static void read_limit(ekrt_reader *reader, const cJSON *json, void *to) {
    *(int64_t *)to = ekrt_read_integer(reader, json, NULL, 1, LARGEST_NUMBER);
}

static void read_units(ekrt_reader *reader, const cJSON *json, void *to) {
    *(int64_t *)to = ekrt_read_integer(reader, json, NULL, 1, MAX_UNITS);
}

static int64_t read_power_of_two(ekrt_reader *reader, const cJSON *json, int64_t high) {
    const int64_t value = ekrt_read_integer(reader, json, NULL, 1, high);
    if (value & (value - 1)) ekrt_reader_fault(reader, "expected a power of two, not %d", (int)value);
    return value;
}

static void read_alignment(ekrt_reader *reader, const cJSON *json, void *to) {
    *(int64_t *)to = read_power_of_two(reader, json, MAX_ALIGNMENT);
}

static void read_subgroup_size(ekrt_reader *reader, const cJSON *json, void *to) {
    *(int64_t *)to = read_power_of_two(reader, json, MAX_SUBGROUP_SIZE);
}

static void check_time(ekrt_reader *reader, const cJSON *json, void *to) {
    (void)to;
    if (!cJSON_IsNumber(json) || json->valuedouble < 0) ekrt_reader_fault(reader, "expected microseconds");
}

static void read_setting(ekrt_reader *reader, const cJSON *json, void *to) {
    manifest_setting *setting = to;
    setting->name = ekrt_reader_copy(reader, json->string);
    read_text(reader, json, (void *)&setting->value);
}

static void read_number(ekrt_reader *reader, const cJSON *json, void *to) {
    profile_number *number = to;
    number->name = ekrt_reader_copy(reader, json->string);
    number->value = ekrt_read_integer(reader, json, NULL, -LARGEST_NUMBER, LARGEST_NUMBER);
}

/* Where the items of a list or an object go. */
typedef struct {
    const void **items;
    uint32_t *count;
} list_field;

#define LIST_FIELD(items, count) (&(list_field){(const void **)&(items), &(count)})
#define LIST_READER(name, named, type, read_item)                                                            \
    static void name(ekrt_reader *reader, const cJSON *json, void *to) {                                     \
        const list_field *list = to;                                                                         \
        const void *items = ekrt_read_items(reader, json, named, sizeof(type), read_item, list->count);      \
        memcpy((void *)list->items, (const void *)&items, sizeof items);                                     \
    }

LIST_READER(read_settings, true, manifest_setting, read_setting)
LIST_READER(read_numbers, true, profile_number, read_number)

/* ---- Tuned values */

/* A record for people; nothing depends on it. */
static void check_measurement(ekrt_reader *reader, const cJSON *json, void *to) {
    (void)to;
    const ekrt_field fields[] = {{"at", read_size, NULL, false},
                                 {"us", check_time, NULL, false},
                                 {"untuned_us", check_time, NULL, false}};
    ekrt_read_fields(reader, json, fields, EKRT_COUNT(fields));
}

static void read_range(ekrt_reader *reader, const cJSON *json, void *to) {
    profile_range *range = to;
    const ekrt_field fields[] = {
        {"from", read_size, &range->from, true},
        {"variant", read_text, (void *)&range->variant, true},
        {"options", read_settings, LIST_FIELD(range->options, range->option_count), false},
        {"values", read_numbers, LIST_FIELD(range->values, range->value_count), false},
        {"measured", check_measurement, NULL, false}};
    ekrt_read_fields(reader, json, fields, EKRT_COUNT(fields));
}

LIST_READER(read_ranges, false, profile_range, read_range)

static void read_entry(ekrt_reader *reader, const cJSON *json, void *to) {
    profile_entry *entry = to;
    const ekrt_field fields[] = {
        {"operator", read_text, (void *)&entry->operator_name, true},
        {"constants", read_settings, LIST_FIELD(entry->constants, entry->constant_count), false},
        {"options", read_settings, LIST_FIELD(entry->options, entry->option_count), false},
        {"shape", read_numbers, LIST_FIELD(entry->shape, entry->shape_count), false},
        {"plan", read_numbers, LIST_FIELD(entry->plan, entry->plan_count), false},
        {"compute_units", read_units, &entry->compute_units, false},
        {"size", read_text, (void *)&entry->size, false},
        {"ranges", read_ranges, LIST_FIELD(entry->ranges, entry->range_count), true}};
    ekrt_read_fields(reader, json, fields, EKRT_COUNT(fields));
    for (uint32_t i = 0; reader->status == EKRT_OK && i < entry->range_count; i++) {
        const bool falls = i && entry->ranges[i].from < entry->ranges[i - 1].from;
        if (!falls && (entry->size || !entry->ranges[i].from)) continue;
        ekrt_append(reader->place, sizeof reader->place, ".ranges[%u].from", i);
        ekrt_reader_fault(reader, "%s",
                          falls ? "it must not be less than that of the range before"
                                : "it must be 0, because the entry names no \"size\"");
    }
}

LIST_READER(read_entries, false, profile_entry, read_entry)

/* ---- The device */

static void read_vendor(ekrt_reader *reader, const cJSON *json, void *to) {
    const char *spelling = cJSON_IsString(json) ? json->valuestring : "";
    const size_t digits = strncmp(spelling, "0x", 2) ? 0 : strspn(spelling + 2, "0123456789abcdefABCDEF");
    if (digits && digits <= 8 && !spelling[2 + digits])
        *(uint32_t *)to = (uint32_t)strtoul(spelling, NULL, 16);
    if (!*(uint32_t *)to) ekrt_reader_fault(reader, "expected a vendor's id as a string, such as \"0x10de\"");
}

static void read_rule(ekrt_reader *reader, const cJSON *json, void *to) {
    profile_rule *rule = to;
    const ekrt_field fields[] = {{"vendor", read_vendor, &rule->vendor, false},
                                 {"architecture", read_text, (void *)&rule->architecture, false},
                                 {"name", read_text, (void *)&rule->name, false}};
    ekrt_read_fields(reader, json, fields, EKRT_COUNT(fields));
}

LIST_READER(read_rules, false, profile_rule, read_rule)

static void read_target(ekrt_reader *reader, const cJSON *json, void *to) {
    const ekrt_backend *backend = NULL;
    read_text(reader, json, to);
    if (reader->status == EKRT_OK && ekrt_find_backend(*(const char **)to, &backend) != EKRT_OK)
        ekrt_reader_fault(reader, "%s", ekrt_error());
}

static void read_feature(ekrt_reader *reader, const cJSON *json, void *to) {
    *(uint32_t *)to = UINT32_C(1) << ekrt_read_word(reader, json, NULL, ekrt_feature_names());
}

static void read_features(ekrt_reader *reader, const cJSON *json, void *to) {
    uint32_t count = 0;
    const uint32_t *bits = ekrt_read_items(reader, json, false, sizeof *bits, read_feature, &count);
    for (uint32_t i = 0; i < count; i++)
        *(uint32_t *)to |= bits[i];
}

static void read_capabilities(ekrt_reader *reader, const cJSON *json, void *to) {
    profile_facts *facts = to;
    const ekrt_field fields[] = {{"compute_units", read_units, &facts->compute_units, false},
                                 {"subgroup_size", read_subgroup_size, &facts->subgroup_size, false},
                                 {"max_lanes", read_limit, &facts->max_lanes, false},
                                 {"max_shared_bytes", read_limit, &facts->max_shared_bytes, false},
                                 {"max_loop_trips", read_limit, &facts->max_loop_trips, false},
                                 {"without", read_features, &facts->without, false}};
    ekrt_read_fields(reader, json, fields, EKRT_COUNT(fields));
}

static void read_memory(ekrt_reader *reader, const cJSON *json, void *to) {
    profile_facts *facts = to;
    const ekrt_field fields[] = {{"alignment", read_alignment, &facts->alignment, false},
                                 {"unified", read_optional_flag, (void *)&facts->unified, false},
                                 {"max_binding_bytes", read_limit, &facts->max_binding_bytes, false},
                                 {"cache_bytes", read_limit, &facts->cache_bytes, false}};
    ekrt_read_fields(reader, json, fields, EKRT_COUNT(fields));
}

/* ---- The file */

static void check_schema(ekrt_reader *reader, const cJSON *json, void *to) {
    (void)to;
    const int64_t schema = ekrt_read_integer(reader, json, NULL, 1, INT32_MAX);
    if (schema > PROFILE_SCHEMA)
        ekrt_reader_fault(reader, "it is %d, but libekrt %s reads up to %d; update it", (int)schema,
                          EKGEN_VERSION, PROFILE_SCHEMA);
}

static void read_profile(ekrt_reader *reader, const cJSON *json, ekrt_profile *profile) {
    /* First, because a later schema explains whatever else is unknown. */
    const cJSON *schema = cJSON_GetObjectItemCaseSensitive(json, "schema");
    const size_t outer = ekrt_enter(reader, "schema");
    if (schema) check_schema(reader, schema, NULL);
    ekrt_leave(reader, outer);

    const ekrt_field fields[] = {
        {"schema", check_schema, NULL, true},
        {"name", read_name, (void *)&profile->name, true},
        {"description", read_text, NULL, false},
        {"measured", read_flag, &profile->measured, false},
        {"target", read_target, (void *)&profile->target, false},
        {"match", read_rules, LIST_FIELD(profile->rules, profile->rule_count), false},
        {"base", read_name, (void *)&profile->base, false},
        {"capabilities", read_capabilities, &profile->facts, false},
        {"memory", read_memory, &profile->facts, false},
        {"tuned", read_entries, LIST_FIELD(profile->entries, profile->entry_count), false}};
    ekrt_read_fields(reader, json, fields, EKRT_COUNT(fields));
    ekrt_enter(reader, "target");
    if (profile->entry_count && !profile->target)
        ekrt_reader_fault(reader, "it is missing, and tuned values hold for one target only");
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
    free(contents.bytes);
    if (!text) profile->file = ekrt_reader_copy(&reader, file);
    read_profile(&reader, document, profile);
    cJSON_Delete(document);
    if (reader.status != EKRT_OK) ekrt_profile_release(profile);
    return reader.status == EKRT_BAD_BUNDLE ? EKRT_BAD_PROFILE : reader.status;
}

void ekrt_profile_release(ekrt_profile *profile) {
    ekrt_blocks_free(profile->owned);
    *profile = (ekrt_profile){0};
}
