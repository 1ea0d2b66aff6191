/* Finds the tuned values that a device's profiles hold for a call. */
#include "runtime/reader.h"
#include "runtime/schedule.h"

#include <string.h>

/* Whether each of `some` is among `all`. */
static bool settings_within(const manifest_setting *some, uint32_t some_count, const manifest_setting *all,
                            uint32_t all_count) {
    for (uint32_t i = 0; i < some_count; i++) {
        const manifest_setting *found = ekrt_find_named(all, all_count, sizeof *all, some[i].name);
        if (!found || strcmp(found->value, some[i].value) != 0) return false;
    }
    return true;
}

static bool has_options(const manifest_instance *instance, const manifest_setting *options, uint32_t count) {
    return instance->option_count == count && settings_within(options, count, instance->options, count);
}

bool ekrt_instances_are_kin(const manifest_instance *a, const manifest_instance *b) {
    return strcmp(a->operator_name, b->operator_name) == 0 && a->constant_count == b->constant_count &&
           settings_within(a->constants, a->constant_count, b->constants, b->constant_count);
}

const manifest_instance *ekrt_range_instance(const profile_range *range, const ekrt_bundle *bundle,
                                             const manifest_instance *requested) {
    if (!range->option_count) return requested;
    for (uint32_t i = 0; i < bundle->instance_count; i++) {
        const manifest_instance *other = &bundle->instances[i];
        if (ekrt_instances_are_kin(other, requested) &&
            has_options(other, range->options, range->option_count))
            return other;
    }
    return NULL;
}

/* ek_or_default compiles to `select (given x) (arg x) otherwise`. */
static bool argument_default(const manifest_instance *instance, const manifest_argument *argument,
                             int64_t *value) {
    const manifest_variant *variant = instance->variants;
    const int64_t index = argument - instance->arguments;
    for (const manifest_node *node = variant->nodes; node < variant->nodes + variant->node_count; node++) {
        if (node->op != MANIFEST_SELECT) continue;
        const manifest_node *test = &variant->nodes[node->operands[0]],
                            *given = &variant->nodes[node->operands[1]],
                            *otherwise = &variant->nodes[node->operands[2]];
        if (test->op != MANIFEST_GIVEN || test->value != index || given->op != MANIFEST_ARG ||
            given->value != index || otherwise->op != MANIFEST_CONST)
            continue;
        *value = otherwise->value;
        return true;
    }
    return false;
}

static bool integer_argument(const ekrt_schedule *plain, const char *name, int64_t *value) {
    const manifest_argument *declared = ekrt_find_argument(plain->instance, name);
    if (!declared || declared->kind != EKRT_INT) return false;
    const ekrt_argument *argument = plain->given[declared - plain->instance->arguments];
    if (argument) *value = argument->integer;
    return argument || argument_default(plain->instance, declared, value);
}

/* A plan that would have chosen otherwise sees a difference in the call, such as its layout, that the shape
 * does not show. A variant that lacks the tunable has no say. */
static bool plan_agrees(const ekrt_schedule *plain, const profile_number *expected) {
    for (uint32_t i = 0; i < plain->variant->node_count; i++) {
        const manifest_node *node = &plain->variant->nodes[i];
        if (node->op == MANIFEST_TUNABLE && !plain->values[i].poison &&
            strcmp(node->key, expected->name) == 0)
            return plain->values[i].number == expected->value;
    }
    return true;
}

static bool entry_applies(const profile_entry *entry, const ekrt_schedule *plain, int64_t *size) {
    const manifest_instance *instance = plain->instance;
    if (strcmp(entry->operator_name, instance->operator_name) != 0 ||
        !settings_within(entry->constants, entry->constant_count, instance->constants,
                         instance->constant_count) ||
        !has_options(instance, entry->options, entry->option_count) ||
        (entry->compute_units && (uint64_t)entry->compute_units != plain->device->info.compute_units))
        return false;
    for (uint32_t i = 0; i < entry->shape_count; i++) {
        int64_t value = 0;
        if (!integer_argument(plain, entry->shape[i].name, &value) || value != entry->shape[i].value)
            return false;
    }
    for (uint32_t i = 0; i < entry->plan_count; i++)
        if (!plan_agrees(plain, &entry->plan[i])) return false;
    *size = 0;
    return !entry->size || integer_argument(plain, entry->size, size);
}

const profile_entry *ekrt_profile_entry(const ekrt_schedule *plain, int64_t *size) {
    for (int layer = 0; layer < PROFILE_LAYERS; layer++) {
        const ekrt_profile *profile = &plain->device->profiles[layer];
        for (uint32_t i = 0; i < profile->entry_count; i++)
            if (entry_applies(&profile->entries[i], plain, size)) return &profile->entries[i];
    }
    return NULL;
}
