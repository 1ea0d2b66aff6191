/* Emits the pitfalls' bundle once, and runs trials on it. */
#include "tests/operators/rig.h"
#include "reference/models.h"

#include <string.h>

tester rig;

static void open_site(const char *target, const char *directory) {
    const ekrt_device_options options = {
        .size = sizeof options, .threads = 3, .on_validation = tester_on_validation, .context = &rig};
    ekrt_device *device;
    ekrt_bundle *bundle;
    ekrt_device_info info = {.size = sizeof info};
    if (ekrt_device_open(target, &options, &device) != EKRT_OK) fail_msg("%s", ekrt_error());
    assert_int_equal(ekrt_device_describe(device, &info), EKRT_OK);
    test_expect(
        0, "ekgen emit --target %s --team-width %u --config \"$ROOT/tests/operators/pitfalls.json\" -o %s",
        target, info.subgroup_size > 1 && info.subgroup_size < 32 ? info.subgroup_size : 32, directory);
    assert_int_equal(ekrt_bundle_open(path_join(test_memory(), directory, target), &bundle), EKRT_OK);
    LIST_PUSH(test_memory(), rig.sites, (site){device, bundle});
}

int rig_open(void **state) {
    (void)state;
    rig = (tester){.memory = test_memory(), .shelf.seed = 1};
    const char *directory = test_directory();
    open_site("c", directory);
    open_site("vulkan", directory);
    return 0;
}

int rig_close(void **state) {
    (void)state;
    for (uint32_t i = 0; i < rig.sites.count; i++) {
        ekrt_device_close(rig.sites.items[i].device);
        ekrt_bundle_close((ekrt_bundle *)rig.sites.items[i].bundle);
    }
    format_shelf_release(&rig.shelf);
    return (int)rig.driver_messages.count;
}

static subject find_subject(const char *instance) {
    const manifest_instance *found = ekrt_find_instance(rig.sites.items[0].bundle, instance);
    assert_non_null(found);
    subject s;
    assert_null(subject_open(&s, &rig.shelf, rig.sites.items[0], found));
    return s;
}

trial rig_trial(const char *instance, const char *words) {
    const subject s = find_subject(instance);
    trial t = {.memory = test_memory()};
    const char *error = subject_generate(&s, &t, words, 1);
    if (error) fail_msg("%s", error);
    return t;
}

void rig_expect_all(trial *t, const char *output, float value, double tolerance) {
    trial_argument *argument = trial_find(t, output);
    float *values = arena_alloc(t->memory, argument->size);
    for (size_t i = 0; i < argument->size / sizeof(float); i++)
        values[i] = value;
    trial_expect_near(t, argument, values, tolerance);
}

void rig_expect_oracle(trial *t, const char *instance) {
    const subject s = find_subject(instance);
    s.model->expect(t, &s);
}

void rig_check(const char *instance, const trial *t) {
    const uint32_t first = rig.outcomes.count;
    for (uint32_t i = 0; i < rig.sites.count; i++)
        tester_run_trial(&rig, rig.sites.items[i], t, (outcome){.instance = instance});
    assert_true(rig.outcomes.count >= first + rig.sites.count);
    for (const outcome *o = rig.outcomes.items + first; o < rig.outcomes.items + rig.outcomes.count; o++)
        if (o->verdict != VERDICT_PASSED)
            fail_msg("%s on %s (%s): %s", instance, o->target, o->variant, o->detail);
}

uint8_t *rig_run(site where, const launch_choice *launch, const trial *t, const char *output) {
    ekrt_status status;
    uint8_t **results;
    const char *fault = trial_execute(t->memory, t, where, launch, &status, &results);
    if (fault) fail_msg("%s", fault);
    uint32_t index = 0;
    while (strcmp(t->arguments.items[index]->name, output) != 0)
        index++;
    return results[index];
}
