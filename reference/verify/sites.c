/* Where `verify` runs its cases: each target's device, and the bundles of its instances. */
#include "compiler/selection/workspace.h"
#include "reference/emulator/emulator.h"
#include "reference/models.h"
#include "reference/verify/sweep.h"
#include "reference/verify/verify.h"
#include "support/files.h"

#include <string.h>

/* A sweep is compiled this many instances at a time, so that results come early and memory stays small. */
enum { SWEEP_BATCH = 24 };

static bool choose_instances_for(verification *v, verify_target *target) {
    workspace *work = v->work;
    if (v->against.file.path) return against_instances(work, &v->against, &v->filter, &target->instances);
    instance_list all = {0};
    if (selection_has_abi(work, target->name)) {
        if (!selected_instances(work, target->name, &all)) return false;
    } else if (v->fixtures.count) {
        format_list formats = {0}; /* knowing them settles how the selection spells one */
        if (!available_formats(work, target->name, &formats)) return false;
        add_fixture_instances(work, &v->fixtures, &all);
    } else if (v->sweep && !work->selection.bundle) {
        if (!add_sweep_instances(work, target->name, !strcmp(v->sweep, "quick"), (uint64_t)v->seed, &all))
            return false;
    } else if (!selected_instances(work, target->name, &all)) {
        return false;
    }
    if (!filter_by_name(work, &v->filter, &all)) return false;
    for (uint32_t i = 0; i < all.count; i++)
        if (filter_takes_turn(&v->filter, i)) LIST_PUSH(work->memory, target->instances, all.items[i]);
    return true;
}

static bool bundle_lacks_target(const workspace *work, const char *name) {
    const char *parent = work->selection.bundle;
    if (!parent || directory_exists(path_join(work->memory, parent, name))) return false;
    ekrt_bundle *bundle = NULL;
    const bool lacks = ekrt_bundle_open(parent, &bundle) != EKRT_OK || strcmp(bundle->target, name) != 0;
    ekrt_bundle_close(bundle);
    return lacks;
}

static bool has_device(const char *target) {
    uint32_t count = 0;
    return ekrt_device_count(target, &count) == EKRT_OK && count > 0;
}

/* Most machines cannot have an Apple GPU, so there, naming metal is enough. */
static bool is_to_be_emulated(const verification *v, const char *name, bool optional) {
    if (v->emulate) return emulator_has_target(name);
    return !optional && !strcmp(name, "metal") && !has_device(name);
}

static const char *emulator_hint(const char *name) {
    return emulator_has_target(name) ? "; --emulate runs its text on the CPU" : "";
}

/* Opens a target. With `optional`, one that this machine or the bundle lacks is left out. */
static bool open_target(verification *v, const char *name, bool optional) {
    workspace *work = v->work;
    if (optional && (bundle_lacks_target(work, name) || selection_abi_lacks(work, name))) return true;
    const ekrt_device_options options = {.size = sizeof options,
                                         .index = strcmp(name, "c") ? (uint32_t)v->device : 0,
                                         .threads = (uint32_t)v->threads,
                                         .on_validation = v->validate ? tester_on_validation : NULL,
                                         .context = &v->tester};
    const bool emulated = is_to_be_emulated(v, name, optional);
    if (optional && !emulated && !has_device(name)) {
        workspace_note(work, "%s is left out: this machine has no device for it%s", name,
                       emulator_hint(name));
        return true;
    }
    verify_target target = {.name = name};
    if ((emulated ? emulator_open(name, &target.device)
                  : against_open_device(&v->against, name, &options, &target.device)) != EKRT_OK) {
        workspace_fail(work, "cannot run %s: %s%s", name, ekrt_error(), emulated ? "" : emulator_hint(name));
        return false;
    }
    fprintf(stderr, "%s: %s\n", name, describe_device(target.device).name);
    const bool good = choose_instances_for(v, &target);
    LIST_PUSH(work->memory, v->targets, target);
    return good;
}

/* Replaces the target's bundle with one for its next instances, or with none after the last. */
static bool open_next_batch(verification *v, verify_target *target) {
    instance_list *batch = &target->batch;
    batch->items = batch->items ? batch->items + batch->count : target->instances.items;
    batch->count = target->instances.count - (uint32_t)(batch->items - target->instances.items);
    if (v->sweep && !v->work->selection.bundle && batch->count > SWEEP_BATCH) batch->count = SWEEP_BATCH;
    ekrt_bundle_close(target->bundle);
    const ekrt_device *fitted = v->against.file.path ? NULL : target->device;
    target->bundle = batch->count ? open_bundle_for(v->work, target->name, fitted, batch) : NULL;
    if (!target->bundle) return batch->count == 0;
    target->tested = (site){target->device, target->bundle};
    if (v->against.file.path) {
        if (!against_open(v->work, &v->against, target->tested, batch, v->tester.variant)) return false;
        v->tester.witness = target->tested;
        target->tested = v->against.where;
    }
    if (target->only_witness) return true;
    LIST_PUSH(v->work->memory, v->tester.sites, target->tested);
    note_evidence(v, target);
    return true;
}

bool open_next_batches(verification *v) {
    v->tester.sites.count = 0;
    v->tester.witness = (site){0};
    for (uint32_t i = 0; i < v->targets.count; i++)
        if (!open_next_batch(v, &v->targets.items[i])) return false;
    return true;
}

/* Says once which variants go untested here. */
static void note_idle_variants(const verification *v, const verify_target *target) {
    string_list noted = {0};
    for (uint32_t i = 0; target->bundle && i < target->bundle->instance_count; i++) {
        const manifest_instance *instance = &target->bundle->instances[i];
        for (const manifest_variant *each = instance->variants;
             each < instance->variants + instance->variant_count; each++) {
            if (string_list_has(&noted, each->name) ||
                ekrt_check_capabilities(target->device, each) == EKRT_OK)
                continue;
            workspace_note(v->work, "%s cannot run the variant %s: %s", target->name, each->name,
                           ekrt_error());
            LIST_PUSH(v->work->memory, noted, each->name);
        }
    }
}

static bool check_tuning_keys(const verification *v) {
    for (const ekrt_argument *t = v->tester.tuning.items; t < v->tester.tuning.items + v->tester.tuning.count;
         t++) {
        bool known = false;
        for (uint32_t i = 0; i < v->tester.sites.count; i++)
            known |= bundle_has_tunable(v->tester.sites.items[i].bundle, t->name);
        if (known) continue;
        workspace_fail(v->work, "--tune: nothing selected has a tunable value '%s'", t->name);
        return false;
    }
    return true;
}

bool open_targets(verification *v) {
    const bool all = !strcmp(v->target, "all");
    for (size_t i = 0; i < TARGET_COUNT; i++)
        if ((all || !strcmp(v->target, target_names[i])) && !open_target(v, target_names[i], all))
            return false;
    if (v->targets.count == 0) {
        workspace_fail(v->work, "%s holds no bundle that this machine can run", v->work->selection.bundle);
        return false;
    }
    if (!open_next_batches(v)) return false;
    for (uint32_t i = 0; i < v->targets.count && !v->against.file.path; i++)
        note_idle_variants(v, &v->targets.items[i]);
    return check_tuning_keys(v);
}

static bool lacks_an_oracle(verification *v, site where) {
    bool lacks = false;
    for (uint32_t i = 0; i < where.bundle->instance_count; i++) {
        if (where.bundle->instances[i].case_count == 0 &&
            known_operator_find(where.bundle->instances[i].operator_name))
            continue;
        subject s;
        lacks |= !subject_open(&s, &v->tester.shelf, where, &where.bundle->instances[i]) &&
                 !subject_has_oracle(&s);
        subject_close(&s);
    }
    return lacks;
}

bool find_witness(verification *v) {
    tester *t = &v->tester;
    if (t->sites.count == 0 || t->witness.bundle) return true;
    t->witness = t->sites.items[0];
    if (t->sites.count > 1 || !strcmp(t->witness.bundle->target, "c") || !lacks_an_oracle(v, t->witness))
        return true;
    const uint32_t index = v->targets.count;
    if (!open_target(v, "c", true)) return false;
    if (v->targets.count == index) return true;
    verify_target *cpu = &v->targets.items[index];
    cpu->only_witness = true;
    if (!open_next_batch(v, cpu)) return false;
    t->witness = (site){cpu->device, cpu->bundle};
    return true;
}

void close_targets(verification *v) {
    for (verify_target *t = v->targets.items; t < v->targets.items + v->targets.count; t++) {
        ekrt_device_close(t->device);
        ekrt_bundle_close(t->bundle);
    }
    format_shelf_release(&v->tester.shelf);
    against_close(&v->against);
}
