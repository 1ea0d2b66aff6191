/* The contract, with the keys and the words for statuses of elizaOS's kernel-contract.json. */
#include "integrations/eliza/contract/contract.h"
#include "reference/verify/targets.h"
#include "support/files.h"
#include "support/json_layout.h"

#include <string.h>

enum { CONTRACT_SCHEMA = 1 };

static const char *const statuses[] = {[GRADE_FAILING] = "blocked",
                                       [GRADE_MISSING] = "blocked",
                                       [GRADE_UNTESTED] = "authored",
                                       [GRADE_SOFTWARE] = "needs-hardware",
                                       [GRADE_HARDWARE] = "needs-runtime-smoke",
                                       [GRADE_READY] = "runtime-ready"};

static void append_string(cJSON *array, const char *string) {
    if (string) cJSON_AddItemToArray(array, cJSON_CreateString(string));
}

static cJSON *append_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

static void add_once(arena *memory, string_list *list, const char *string) {
    if (string && !string_list_has(list, string)) LIST_PUSH(memory, *list, string);
}

static void add_strings(cJSON *object, const char *key, const string_list *strings) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (uint32_t i = 0; i < strings->count; i++)
        append_string(array, strings->items[i]);
}

/* ---- A capability */

static void add_sources(arena *memory, cJSON *backend, const shipped_list *shipped) {
    string_list sources = {0}, symbols = {0};
    cJSON *instances = cJSON_CreateObject();
    for (const shipped_instance *s = shipped->items; s < shipped->items + shipped->count; s++) {
        const manifest_instance *instance = s->instance;
        if (!cJSON_HasObjectItem(instances, instance->name))
            cJSON_AddStringToObject(instances, instance->name, s->digest);
        for (const manifest_variant *v = instance->variants; v < instance->variants + instance->variant_count;
             v++) {
            for (const manifest_kernel *k = v->kernels; k < v->kernels + v->kernel_count; k++) {
                add_once(memory, &sources, path_join(memory, s->home->directory, path_name(k->source)));
                add_once(memory, &symbols, instance->symbol ? instance->symbol : k->entry);
            }
        }
    }
    if (sources.count) {
        cJSON_AddStringToObject(backend, "source", sources.items[0]);
        cJSON_AddStringToObject(backend, "verifySymbol", symbols.items[0]);
    }
    add_strings(backend, "sources", &sources);
    add_strings(backend, "symbols", &symbols);
    cJSON_AddItemToObject(backend, "instances", instances);
}

/* Those that these very kernels have passed. */
static void find_fixtures(const contract *c, const shipped_instance *shipped, string_list *fixtures) {
    for (const contract_report *report = c->reports.items; report < c->reports.items + c->reports.count;
         report++) {
        bool stale;
        if (!report_covers(report, shipped, &stale)) continue;
        for (const reported_case *one = report->cases; one < report->cases + report->case_count; one++)
            if (one->passed && case_is_about(one, shipped)) add_once(c->work->memory, fixtures, one->fixture);
    }
}

static cJSON *describe_capability(const contract *c, const capability *one) {
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddStringToObject(entry, "id", one->id);
    for (const cJSON *field = one->fields ? one->fields->child : NULL; field; field = field->next)
        cJSON_AddItemToObject(entry, field->string, cJSON_Duplicate(field, true));
    if (one->section && one->key) cJSON_AddStringToObject(entry, "capabilityKey", one->key);
    append_string(cJSON_AddArrayToObject(entry, "manifestKernelNames"), one->manifest_name);
    append_string(cJSON_AddArrayToObject(entry, "runtimeCapabilityKeys"), one->key);
    cJSON_AddBoolToObject(entry, "required", one->required);
    cJSON *status = cJSON_AddObjectToObject(entry, "runtimeStatus"),
          *gates = cJSON_AddObjectToObject(entry, "nextGates");
    string_list fixtures = {0};
    for (const char **target = c->targets.items; target < c->targets.items + c->targets.count; target++) {
        const standing found = standing_on_target(c, one, *target);
        cJSON_AddStringToObject(status, backend_name(*target), statuses[found.grade]);
        if (found.reason) cJSON_AddStringToObject(gates, backend_name(*target), found.reason);
        const shipped_list shipped = contract_instances(c, one, *target);
        if (shipped.count)
            add_sources(c->work->memory, cJSON_AddObjectToObject(entry, backend_name(*target)), &shipped);
        for (uint32_t i = 0; i < shipped.count; i++)
            find_fixtures(c, &shipped.items[i], &fixtures);
    }
    cJSON *list = cJSON_AddArrayToObject(entry, "fixtures");
    for (uint32_t i = 0; i < fixtures.count; i++)
        cJSON_AddStringToObject(append_object(list), "path", fixtures.items[i]);
    return entry;
}

/* ---- Platforms and reports */

/* Its three statuses are those of its weakest required capability. */
static void describe_platform(const contract *c, const char *platform, cJSON *entry) {
    standing weakest = {GRADE_READY, NULL};
    cJSON *kernels = cJSON_CreateObject();
    for (const capability *one = c->capabilities; one < c->capabilities + c->capability_count; one++) {
        const standing found = standing_on_platform(c, one, platform);
        cJSON_AddStringToObject(kernels, one->id, statuses[found.grade]);
        if (one->required && found.grade < weakest.grade) weakest = found;
    }
    const bool ran = weakest.grade >= GRADE_HARDWARE;
    cJSON_AddStringToObject(entry, "kernelVerification", ran ? "verified" : statuses[weakest.grade]);
    cJSON_AddStringToObject(entry, "runtimeDispatch", statuses[weakest.grade]);
    cJSON_AddStringToObject(entry, "deviceRun", ran ? "verified" : "needs-hardware");
    cJSON_AddStringToObject(entry, "nextGate", weakest.reason ? weakest.reason : "none");
    cJSON_AddItemToObject(entry, "kernels", kernels);
}

void report_count_instances(const contract *c, const contract_report *report, uint32_t *current,
                            uint32_t *stale) {
    *current = *stale = 0;
    for (const contract_bundle *b = c->bundles.items; b < c->bundles.items + c->bundles.count; b++) {
        for (uint32_t i = 0; i < b->bundle->instance_count; i++) {
            bool changed;
            *current += report_covers(report, &(shipped_instance){b, &b->bundle->instances[i], b->digests[i]},
                                      &changed) != NULL;
            *stale += changed;
        }
    }
}

static void describe_report(const contract *c, const contract_report *report, cJSON *entry) {
    uint32_t current, stale;
    report_count_instances(c, report, &current, &stale);
    cJSON_AddStringToObject(entry, "path", report->path);
    if (report->finished) cJSON_AddStringToObject(entry, "finishedAt", report->finished);
    if (report->device) cJSON_AddStringToObject(entry, "gpuInfo", report->device);
    if (report->smoke_command) cJSON_AddStringToObject(entry, "smokeCommand", report->smoke_command);
    cJSON_AddBoolToObject(entry, "passRecordable", report->recordable);
    cJSON_AddNumberToObject(entry, "currentInstances", current);
    cJSON_AddNumberToObject(entry, "staleInstances", stale);
}

static void describe_criteria(cJSON *evidence) {
    static const char *const fields[] = {"schemaVersion",  "runner",       "status",
                                         "passRecordable", "exitCode",     "host",
                                         "target",         "requirements", "evidence"};
    cJSON_AddNumberToObject(evidence, "schemaVersion", 1);
    cJSON_AddTrueToObject(evidence, "requiredForRuntimeReady");
    cJSON_AddItemToObject(evidence, "requiredFields", cJSON_CreateStringArray(fields, COUNT_OF(fields)));
    cJSON *criteria = cJSON_AddObjectToObject(evidence, "passCriteria");
    cJSON_AddStringToObject(criteria, "status", "pass");
    cJSON_AddTrueToObject(criteria, "passRecordable");
    cJSON_AddStringToObject(criteria, "graphSmoke", "required");
    cJSON_AddNumberToObject(criteria, "exitCode", 0);
}

void contract_print(text *out, const contract *c) {
    cJSON *all = cJSON_CreateObject();
    cJSON_AddNumberToObject(all, "schemaVersion", CONTRACT_SCHEMA);
    cJSON_AddStringToObject(all, "generator", "ekgen " EKGEN_VERSION);
    cJSON *names = cJSON_AddArrayToObject(all, "manifestKernelNames");
    cJSON *keys = cJSON_AddArrayToObject(all, "runtimeCapabilityKeys");
    cJSON *required = cJSON_AddArrayToObject(all, "requiredRuntimeCapabilityKeys");
    cJSON *reports = cJSON_AddArrayToObject(all, "latestReports");
    for (uint32_t i = 0; i < c->reports.count; i++)
        describe_report(c, &c->reports.items[i], append_object(reports));
    describe_criteria(cJSON_AddObjectToObject(all, "hardwareEvidence"));
    cJSON *kernels = cJSON_AddArrayToObject(all, "kernels");
    for (const capability *one = c->capabilities; one < c->capabilities + c->capability_count; one++) {
        append_string(names, one->manifest_name);
        append_string(keys, one->key);
        if (one->required) append_string(required, one->key);
        if (one->section)
            cJSON_AddItemToObject(all, one->section, describe_capability(c, one));
        else
            cJSON_AddItemToArray(kernels, describe_capability(c, one));
    }
    cJSON *platforms = cJSON_AddObjectToObject(all, "platformTargets");
    for (uint32_t i = 0; i < c->platforms.count; i++)
        describe_platform(c, c->platforms.items[i],
                          cJSON_AddObjectToObject(platforms, c->platforms.items[i]));
    json_layout(out, all);
    cJSON_Delete(all);
}
