/* `devices`: the devices of each target, and why a target has none. */
#include "cli/cli.h"
#include "reference/verify/targets.h"
#include "runtime/ekrt.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

static void print_device(const char *target, uint32_t index, const ekrt_device_info *info) {
    printf("%s %u: %s%s\n", target, index, info->name, info->software ? " (software)" : "");
    printf("  driver     %s%s\n", info->driver,
           info->validation ? ", under a validation or tracing tool" : "");
    printf("  compute    %" PRIu64 " units", info->compute_units);
    if (info->subgroup_size) printf(", subgroups of %u", info->subgroup_size);
    printf("\n  workgroup  %" PRIu64 " lanes, %" PRIu64 " KiB shared\n", info->max_lanes,
           info->max_shared_bytes / KIB);
    printf("  grid       %" PRIu64 " x %" PRIu64 " x %" PRIu64 "\n", info->max_groups[0], info->max_groups[1],
           info->max_groups[2]);
    printf("  memory     %" PRIu64 " MiB, %" PRIu64 " MiB a binding, %" PRIu64 " MiB of cache\n",
           info->memory_bytes / MIB, info->max_binding_bytes / MIB, info->cache_bytes / MIB);
    printf("  hints      %s memory, views aligned to %u bytes\n",
           info->unified_memory ? "unified" : "separate", info->alignment);
    printf("  identity   ");
    if (info->vendor_id) printf("vendor 0x%04x, ", info->vendor_id);
    printf("architecture %s\n", info->architecture);
    printf("  profile    %s (%s): %s\n", info->profile, info->profile_measured ? "measured" : "not measured",
           info->profile_reason);
}

static void add_device(cJSON *devices, const char *target, uint32_t index, const ekrt_device_info *info) {
    const struct {
        const char *key;
        uint64_t value;
    } numbers[] = {{"index", index},
                   {"vendor_id", info->vendor_id},
                   {"alignment", info->alignment},
                   {"subgroup_size", info->subgroup_size},
                   {"compute_units", info->compute_units},
                   {"max_lanes", info->max_lanes},
                   {"max_shared_bytes", info->max_shared_bytes},
                   {"max_loop_trips", info->max_loop_trips},
                   {"max_binding_bytes", info->max_binding_bytes},
                   {"memory_bytes", info->memory_bytes},
                   {"cache_bytes", info->cache_bytes}};
    cJSON *device = cJSON_CreateObject();
    cJSON_AddItemToArray(devices, device);
    cJSON_AddStringToObject(device, "target", target);
    cJSON_AddStringToObject(device, "name", info->name);
    cJSON_AddStringToObject(device, "driver", info->driver);
    cJSON_AddStringToObject(device, "architecture", info->architecture);
    cJSON_AddStringToObject(device, "profile", info->profile);
    cJSON_AddStringToObject(device, "profile_reason", info->profile_reason);
    cJSON_AddBoolToObject(device, "profile_measured", info->profile_measured);
    cJSON_AddBoolToObject(device, "unified_memory", info->unified_memory);
    cJSON_AddBoolToObject(device, "software", info->software);
    cJSON_AddBoolToObject(device, "validation", info->validation);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        cJSON_AddNumberToObject(device, numbers[i].key, (double)numbers[i].value);
    cJSON *groups = cJSON_AddArrayToObject(device, "max_groups");
    for (int axis = 0; axis < 3; axis++)
        cJSON_AddItemToArray(groups, cJSON_CreateNumber((double)info->max_groups[axis]));
}

/* These add to `json`, or print if it is null. */
static void report_unavailable(cJSON *json, const char *target, const char *reason) {
    if (!json) {
        printf("%s: unavailable: %s\n", target, reason);
        return;
    }
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddItemToArray(cJSON_GetObjectItem(json, "unavailable"), entry);
    cJSON_AddStringToObject(entry, "target", target);
    cJSON_AddStringToObject(entry, "reason", reason);
}

static void report_device(cli *self, cJSON *json, const char *target, uint32_t index) {
    const ekrt_device_options options = {.size = sizeof options, .index = index};
    ekrt_device_info info = {.size = sizeof info};
    ekrt_device *device = NULL;
    const ekrt_status status = ekrt_device_open(target, &options, &device);
    /* Every device would find the same fault. */
    if (status == EKRT_BAD_PROFILE && self->work->status == STATUS_OK)
        workspace_fail(self->work, "%s", ekrt_error());
    if (status != EKRT_OK || ekrt_device_describe(device, &info) != EKRT_OK)
        report_unavailable(json, target,
                           arena_printf(self->work->memory, "device %u: %s", index, ekrt_error()));
    else if (json)
        add_device(cJSON_GetObjectItem(json, "devices"), target, index, &info);
    else
        print_device(target, index, &info);
    ekrt_device_close(device);
}

static void report_target(cli *self, cJSON *json, const char *target) {
    uint32_t count = 0;
    if (ekrt_device_count(target, &count) != EKRT_OK)
        report_unavailable(json, target, ekrt_error());
    else if (!count)
        report_unavailable(json, target, "the drivers found no device");
    for (uint32_t index = 0; index < count; index++)
        report_device(self, json, target, index);
}

static int run(cli *self) {
    bool as_json = false;
    const cli_option options[] = {{.name = "--json", .help = "print one JSON object", .flag = &as_json}};
    if (!cli_parse(self, options, COUNT_OF(options))) return self->work->status;

    cJSON *json = as_json ? cJSON_CreateObject() : NULL;
    if (json) {
        cJSON_AddArrayToObject(json, "devices");
        cJSON_AddArrayToObject(json, "unavailable");
    }
    for (size_t i = 0; i < TARGET_COUNT; i++)
        report_target(self, json, target_names[i]);
    if (!as_json) return self->work->status;
    char *printed = cJSON_PrintUnformatted(json);
    cJSON_Delete(json);
    if (!printed) return workspace_fail(self->work, "out of memory");
    puts(printed);
    cJSON_free(printed);
    return self->work->status;
}

const cli_command command_devices = {
    .name = "devices",
    .summary = "List the devices that can run kernels, their limits and their profiles.",
    .usage = "[--json]",
    .examples = "devices\ndevices --json",
    .run = run,
};
