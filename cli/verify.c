/* ekgen verify: runs kernels on each target, against the oracles or against fixtures. */
#include "cli/verify.h"

#include "reference/emulator/emulator.h"
#include "support/files.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DRAWN_CASES = 2, DRAWN_IN_A_SWEEP = 6 };

/* A sweep is compiled this many instances at a time, so that results come early and memory stays small. */
enum { SWEEP_BATCH = 24 };

/* The CPU comes first: its results stand in for an oracle where an operator has none. */
static const char *const target_names[] = {"c", "vulkan", "cuda", "metal", "wgsl"};

/* ---- A kernel on the CPU runs in this process, so its wild access is ours, and must name its case too. */

static char crash_message[4096];

static void report_crash(int signal_number) {
    const ssize_t written = write(STDERR_FILENO, crash_message, strlen(crash_message));
    (void)written;
    raise(signal_number);
}

static void note_start(void *context, const outcome *about) {
    arena memory = {0};
    snprintf(crash_message, sizeof crash_message, "FAILED %s crashed in %s\n    repeat: %s\n",
             about->instance, about->target ? about->target : "its natively compiled code",
             repeat_command(context, &memory, about));
    arena_release(&memory);
    show_activity("%s on %s: %s", about->instance, about->target ? about->target : "the host", about->words);
}

/* Leaves a signal alone if a sanitizer, which has more to say, already handles it. It must come before the
 * first watch_begin, whose handlers then pass on what is not theirs. */
static void catch_crashes(void) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    const struct sigaction action = {.sa_handler = report_crash, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction old;
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(signals[i], &action, NULL);
    }
}

static void note_outcome(void *context, const outcome *o) {
    print_outcome(context, o);
}

/* ---- Targets */

static bool choose_instances_for(verification *v, verify_target *target) {
    cli *self = v->command;
    if (v->against.path) return against_instances(self, &v->against, &v->filter, &target->instances);
    instance_list all = {0};
    if (v->fixtures.count) {
        add_fixture_instances(self, &v->fixtures, &all);
    } else if (v->sweep && !self->selection.bundle) {
        if (!add_sweep_instances(self, target->name, !strcmp(v->sweep, "quick"), (uint64_t)v->seed, &all))
            return false;
    } else if (!cli_instances(self, target->name, &all)) {
        return false;
    }
    if (!filter_by_name(self, &v->filter, &all)) return false;
    for (uint32_t i = 0; i < all.count; i++)
        if (filter_takes_turn(&v->filter, i)) LIST_PUSH(self->memory, target->instances, all.items[i]);
    return true;
}

static bool bundle_lacks_target(const cli *self, const char *name) {
    const char *parent = self->selection.bundle;
    if (!parent || directory_exists(path_join(self->memory, parent, name))) return false;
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

/* With `optional`, a target that this machine or the bundle lacks is left out. */
static bool open_target(verification *v, const char *name, bool optional) {
    cli *self = v->command;
    if (optional && bundle_lacks_target(self, name)) return true;
    const ekrt_device_options options = {.size = sizeof options,
                                         .index = strcmp(name, "c") ? (uint32_t)v->device : 0,
                                         .threads = (uint32_t)v->threads,
                                         .on_validation = v->validate ? tester_on_validation : NULL,
                                         .context = &v->tester};
    const bool emulated = is_to_be_emulated(v, name, optional);
    if (optional && !emulated && !has_device(name)) {
        cli_note(self, "%s is left out: this machine has no device for it%s", name, emulator_hint(name));
        return true;
    }
    verify_target target = {.name = name};
    if ((emulated ? emulator_open(name, &target.device)
                  : against_open_device(&v->against, name, &options, &target.device)) != EKRT_OK) {
        cli_fail(self, "cannot run %s: %s%s", name, ekrt_error(), emulated ? "" : emulator_hint(name));
        return false;
    }
    fprintf(stderr, "%s: %s\n", name, describe_device(target.device).name);
    const bool good = choose_instances_for(v, &target);
    LIST_PUSH(self->memory, v->targets, target);
    return good;
}

/* Replaces the target's bundle with one for its next instances, or with none after the last. */
static bool open_next_batch(verification *v, verify_target *target) {
    instance_list *batch = &target->batch;
    batch->items = batch->items ? batch->items + batch->count : target->instances.items;
    batch->count = target->instances.count - (uint32_t)(batch->items - target->instances.items);
    if (v->sweep && !v->command->selection.bundle && batch->count > SWEEP_BATCH) batch->count = SWEEP_BATCH;
    ekrt_bundle_close(target->bundle);
    const ekrt_device *fitted = v->against.path ? NULL : target->device;
    target->bundle = batch->count ? open_bundle_for(v->command, target->name, fitted, batch) : NULL;
    if (!target->bundle) return batch->count == 0;
    target->tested = (site){target->device, target->bundle};
    if (v->against.path) {
        if (!against_open(v->command, &v->against, target->tested, batch, v->tester.variant)) return false;
        v->tester.witness = target->tested;
        target->tested = v->against.where;
    }
    if (!target->only_witness) LIST_PUSH(v->command->memory, v->tester.sites, target->tested);
    return true;
}

static bool open_next_batches(verification *v) {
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
            cli_note(v->command, "%s cannot run the variant %s: %s", target->name, each->name, ekrt_error());
            LIST_PUSH(v->command->memory, noted, each->name);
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
        cli_fail(v->command, "--tune: nothing selected has a tunable value '%s'", t->name);
        return false;
    }
    return true;
}

static bool open_targets(verification *v) {
    const bool all = !strcmp(v->target, "all");
    for (size_t i = 0; i < COUNT_OF(target_names); i++)
        if ((all || !strcmp(v->target, target_names[i])) && !open_target(v, target_names[i], all))
            return false;
    if (v->targets.count == 0) {
        cli_fail(v->command, "%s holds no bundle that this machine can run", v->command->selection.bundle);
        return false;
    }
    if (!open_next_batches(v)) return false;
    for (uint32_t i = 0; i < v->targets.count && !v->against.path; i++)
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

/* Where only one GPU target was named and an operator has no oracle, opens the CPU as well, to compare with.
 */
static bool find_witness(verification *v) {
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

static void close_targets(verification *v) {
    for (verify_target *t = v->targets.items; t < v->targets.items + v->targets.count; t++) {
        ekrt_device_close(t->device);
        ekrt_bundle_close(t->bundle);
    }
    format_shelf_release(&v->tester.shelf);
    against_close(&v->against);
}

/* ---- Cases */

static void record_refusal(verification *v, const verify_target *target, const instance_spec *spec,
                           outcome about) {
    about.verdict = VERDICT_FAILED;
    about.instance = spec->name;
    about.target = target->name;
    about.detail = spec->refusal;
    tester_record(&v->tester, about);
}

static void run_fixture_case(verification *v, const fixture_case *c) {
    const outcome about = {
        .verdict = VERDICT_SKIPPED, .fixture = c->file, .words = c->name, .detail = "it holds no vectors"};
    if (v->tester.cases.count && !string_list_has(&v->tester.cases, c->name)) return;
    if (!c->operator_name) {
        if (filter_takes_turn(&v->filter, 0)) tester_record(&v->tester, about);
        return;
    }
    const instance_spec wanted = fixture_instance(v->command, c);
    for (const verify_target *t = v->targets.items; t < v->targets.items + v->targets.count; t++) {
        for (const instance_spec *spec = t->batch.items; spec < t->batch.items + t->batch.count; spec++) {
            if (t->only_witness || !instance_equal(spec, &wanted)) continue;
            if (spec->refusal)
                record_refusal(v, t, spec, about);
            else
                tester_run_fixture(&v->tester, t->tested, spec->name, c);
        }
    }
}

static void run_fixtures(verification *v) {
    uint32_t first = 0;
    for (uint32_t i = 0; i < v->fixtures.count; i++) {
        const fixture_case *c = v->fixtures.items[i];
        run_fixture_case(v, c);
        if (i + 1 < v->fixtures.count && v->fixtures.items[i + 1]->file == c->file) continue;
        print_progress(v, c->file, first);
        first = v->tester.outcomes.count;
    }
}

static void run_instances(verification *v) {
    string_list done = {0};
    for (const verify_target *t = v->targets.items; t < v->targets.items + v->targets.count; t++) {
        for (const instance_spec *spec = t->batch.items; spec < t->batch.items + t->batch.count; spec++) {
            if (spec->refusal) record_refusal(v, t, spec, (outcome){0});
            if (spec->refusal || string_list_has(&done, spec->name)) continue;
            const uint32_t first = v->tester.outcomes.count;
            tester_run_instance(&v->tester, spec->name);
            print_progress(v, spec->name, first);
            LIST_PUSH(v->command->memory, done, spec->name);
        }
    }
}

static bool run_batches(verification *v) {
    if (v->tester.driver_messages.count)
        tester_record(&v->tester, (outcome){.verdict = VERDICT_FAILED,
                                            .target = "vulkan",
                                            .detail = v->tester.driver_messages.items[0]});
    do {
        (v->fixtures.count ? run_fixtures : run_instances)(v);
        if (v->against.path) find_causes(v, v->tester.witness);
        crash_message[0] = '\0';
        if (!open_next_batches(v)) return false;
    } while (v->tester.sites.count);
    return true;
}

static bool check_options(verification *v) {
    cli *self = v->command;
    tuning_axes axes = {0};
    if (!filter_check(self, &v->filter) || !parse_tuning(self, &v->tuning, &axes) ||
        !against_check(self, &v->against, &v->target))
        return false;
    const char *conflict = v->sweep && v->fixture_paths.count ? "give either --sweep or --fixture" : NULL;
    if (v->sweep && v->against.path) conflict = "give either --sweep or --against";
    for (uint32_t i = 0; i < axes.count; i++) {
        if (axes.items[i].values.count > 1) conflict = "verify takes one value for each --tune";
        LIST_PUSH(self->memory, v->tester.tuning,
                  ekrt_tuning(axes.items[i].key, axes.items[i].values.items[0]));
    }
    if (v->emulate && strcmp(v->target, "all") != 0 && !emulator_has_target(v->target))
        conflict = "--emulate is for the targets cuda and metal";
    if (conflict) cli_misuse(self, "%s", conflict);
    return !conflict;
}

static bool parse(verification *v) {
    const cli_option options[] = {
        {"--target", "c|vulkan|cuda|metal|wgsl|all", "where to run (all that this machine has)",
         .string = &v->target},
        {"--emulate", NULL, "run cuda and metal on the CPU, and check for races and wild accesses",
         .flag = &v->emulate},
        {"--fixture", "FILE|DIR", "check these test vectors instead; may be repeated",
         .list = &v->fixture_paths},
        {"--sweep", "quick|all", "K and V pairs, head sizes and tiles: a seeded sample, or all",
         .string = &v->sweep},
        {"--seed", "N", "what the inputs and the random cases are drawn from (1)", .integer = &v->seed,
         .maximum = INT64_C(1) << 53},
        {"--case", "WORDS", "run only this case, or a fixture's case of this name; may be repeated",
         .list = &v->tester.cases},
        {"--random", "N", "random cases for each instance (2; in a sweep 6)", .integer = &v->drawn,
         .maximum = 1 << 20},
        {"--instance", "NAME", "only these instances: a comma-separated list of shell patterns",
         .list = &v->filter.patterns},
        {"--variant", "NAME", "only this variant (all that the device can run)",
         .string = &v->tester.variant},
        {"--tune", "KEY=VALUE", "override a plan's tunable value; may be repeated", .list = &v->tuning},
        {"--shard", "I/N", "only every Nth instance, starting with the Ith", .string = &v->filter.shard},
        {"--validate", NULL, "turn Vulkan's validation layers on; any message is a failure",
         .flag = &v->validate},
        {"--device", "N", "which of a GPU target's devices (0)", .integer = &v->device, .maximum = 1023},
        {"--threads", "N", "threads for the c target (one for each processor)", .integer = &v->threads,
         .minimum = 1, .maximum = 1024},
        AGAINST_OPTIONS(&v->against),
        {"--report", "FILE", "also write the results there, as JSON", .string = &v->report},
        {"--json", NULL, "print the results as JSON", .flag = &v->json},
    };
    return cli_parse(v->command, options, COUNT_OF(options)) && check_options(v);
}

static int run(cli *self) {
    verification v = {.command = self, .target = "all", .seed = 1, .drawn = -1};
    v.tester =
        (tester){.memory = self->memory, .on_start = note_start, .on_outcome = note_outcome, .context = &v};
    if (!parse(&v)) return self->status;
    catch_crashes();
    v.tester.shelf.seed = (uint64_t)v.seed;
    v.tester.drawn = (uint32_t)(v.drawn >= 0 ? v.drawn : v.sweep ? DRAWN_IN_A_SWEEP : DRAWN_CASES);

    const bool finished = load_fixtures(self, &v.fixture_paths, &v.fixtures) && open_targets(&v) &&
                          find_witness(&v) && run_batches(&v);
    int status = finish_verification(&v, finished ? STATUS_OK : self->status);
    const uint32_t messages = v.tester.driver_messages.count;
    close_targets(&v);
    if (v.tester.driver_messages.count > messages)
        status =
            cli_fail(self, "validation, on closing the device: %s", v.tester.driver_messages.items[messages]);
    return status;
}

const cli_command command_verify = {
    .name = "verify",
    .summary = "Check kernels against a float64 oracle on hostile inputs, or against fixtures.",
    .usage = "[--target TARGET] [--bundle DIR] [--fixture FILE|DIR]... [SELECTION] [FILE.c ...]",
    .examples = "verify\n"
                "verify --target vulkan --validate --op attention --k q8_0 --v q4_0\n"
                "verify --op score --format f16 --case 'n_heads=8 n_tokens=77 layout=padded'\n"
                "verify --target cuda --emulate --op mul_mv --format q4_0\n"
                "verify --fixture fixtures --report report.json\n"
                "verify --against turbo4.comp\n"
                "verify --sweep all --shard 1/4",
    .takes_selection = true,
    .takes_bundle = true,
    .run = run,
};
