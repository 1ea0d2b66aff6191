/* ekgen verify: runs kernels on each target, against the oracles or against fixtures. */
#include "cli/verify.h"

#include "cli/entry_points.h"
#include "cli/outputs.h"
#include "cli/params.h"
#include "reference/emulator/emulator.h"
#include "reference/entry_point.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DRAWN_CASES = 2, DRAWN_IN_A_SWEEP = 6 };

/* ---- A kernel on the CPU runs in this process, so its wild access is ours, and must name its case too. */

static char crash_message[4096];

static void report_crash(int signal_number) {
    const ssize_t written = write(STDERR_FILENO, crash_message, strlen(crash_message));
    (void)written;
    raise(signal_number);
}

static void note_start(void *context, const outcome *about) {
    arena memory = {0};
    const char *oracle =
        about->oracle && !about->target ? arena_printf(&memory, "    oracle: %s\n", about->oracle) : "";
    snprintf(crash_message, sizeof crash_message, "FAILED %s crashed in %s\n%s    repeat: %s\n",
             about->instance, about->target ? about->target : "its natively compiled code", oracle,
             repeat_command(context, &memory, about));
    arena_release(&memory);
    progress_show("%s on %s: %s", about->instance, about->target ? about->target : "the host", about->words);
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
            if (t->only_witness || !(t->bundle->abi ? entry_point_serves : instance_equal)(spec, &wanted))
                continue;
            if (spec->refusal)
                record_refusal(v, t, spec, about);
            else if (t->bundle->abi)
                entry_point_run_fixture(&v->tester, t->tested, spec->name, c);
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

static bool take_params(verification *v) {
    cli *self = v->command;
    format_list formats = {0};
    if (v->params.count && !cli_formats(self, v->targets.items[0].name, &formats)) return false;
    for (uint32_t i = 0; i < v->params.count; i++) {
        params_file file;
        if (!params_read(self, v->params.items[i], &formats, &file)) return false;
        if (file.sets > 1) {
            cli_fail(self, "%s holds %u sets of parameters, and verify takes one", file.path, file.sets);
            return false;
        }
        LIST_PUSH(self->memory, v->tester.shelf.given, {file.format, file.bytes, (uint32_t)file.size});
    }
    return true;
}

static bool run_batches(verification *v) {
    if (v->tester.totals[VERDICT_FAILED]) {
        cli_note(v->command, "no kernel was run, because the format differs from --reference");
        return true;
    }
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
        !against_check(self, &v->against, &v->target) || !parse_reference(v))
        return false;
    const char *conflict = v->sweep && v->fixture_paths.count ? "give either --sweep or --fixture" : NULL;
    if (v->sweep && v->against.path) conflict = "give either --sweep or --against";
    if (v->params.count && v->fixture_paths.count) conflict = "give either --params or --fixture";
    for (uint32_t i = 0; i < axes.count; i++) {
        if (axes.items[i].values.count > 1) conflict = "verify takes one value for each --tune";
        LIST_PUSH(self->memory, v->tester.tuning,
                  ekrt_tuning(axes.items[i].key, axes.items[i].values.items[0]));
    }
    if (v->emulate && strcmp(v->target, "all") != 0 && !emulator_has_target(v->target))
        conflict = "--emulate is for the targets cuda and metal";
    if (v->graph_smoke && !strcmp(v->target, "all"))
        conflict = "--graph-smoke tests one back end, so it needs --target";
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
        {"--params", "FORMAT=FILE", "its parameters, as raw bytes or .npy; may be repeated (its .defaults)",
         .list = &v->params},
        {"--shard", "I/N", "only every Nth instance, starting with the Ith", .string = &v->filter.shard},
        {"--validate", NULL, "turn Vulkan's validation layers on; any message is a failure",
         .flag = &v->validate},
        {"--device", "N", "which of a GPU target's devices (0)", .integer = &v->device, .maximum = 1023},
        {"--threads", "N", "threads for the c target (one for each processor)", .integer = &v->threads,
         .minimum = 1, .maximum = 1024},
        {"--reference", "LIB.so:DEC[,ENC]", "first compare the format with these ggml-style row functions",
         .string = &v->reference.typed},
        {"--no-round-trip", NULL, "do not check that encoders agree with their decoders",
         .flag = &v->tester.trusts_encoders},
        AGAINST_OPTIONS(&v->against),
        {"--report", "FILE", "also write the results there, as evidence for `contract`", .string = &v->report,
         .writes = OUTPUT_REPORT},
        {"--graph-smoke", "COMMAND", "then run your engine's test of a graph; a recordable pass needs one",
         .string = &v->graph_smoke},
        {"--json", NULL, "print the results as JSON", .flag = &v->json},
    };
    return cli_parse(v->command, options, COUNT_OF(options)) && check_options(v);
}

static const char *first_failure(const verification *v) {
    for (const outcome *o = v->tester.outcomes.items; o < v->tester.outcomes.items + v->tester.outcomes.count;
         o++)
        if (o->verdict == VERDICT_FAILED)
            return arena_printf(v->command->memory, "%s: %s", o->instance ? o->instance : o->target,
                                o->detail);
    return NULL;
}

static int verify(verification *v) {
    cli *self = v->command;
    catch_crashes();
    v->tester.shelf.seed = (uint64_t)v->seed;
    v->tester.drawn = (uint32_t)(v->drawn >= 0 ? v->drawn : v->sweep ? DRAWN_IN_A_SWEEP : DRAWN_CASES);
    const bool finished = load_fixtures(self, &v->fixture_paths, &v->fixtures) && open_targets(v) &&
                          take_params(v) && run_reference(v) && find_witness(v) && run_batches(v);
    int status = gather_evidence(v, finish_verification(v, finished ? STATUS_OK : self->status));
    cJSON *report = v->report ? add_results(v, describe_run(v)) : NULL;
    const uint32_t messages = v->tester.driver_messages.count;
    close_targets(v);
    if (v->tester.driver_messages.count > messages)
        status = cli_fail(self, "validation, on closing the device: %s",
                          v->tester.driver_messages.items[messages]);
    return report ? write_report(v, report, status, self->error ? self->error : first_failure(v)) : status;
}

static int run(cli *self) {
    verification v = {.command = self, .target = "all", .seed = 1, .drawn = -1, .started = time(NULL)};
    v.tester =
        (tester){.memory = self->memory, .on_start = note_start, .on_outcome = note_outcome, .context = &v};
    if (parse(&v)) return begin_report(&v) ? verify(&v) : self->status;
    /* An earlier run's report must not outlive a call that was meant to replace it. */
    v.report = self->status == STATUS_OK ? NULL : report_named_in(self);
    if (!v.report || !output_may_replace(OUTPUT_REPORT, v.report)) return self->status;
    return write_report(&v, describe_run(&v), self->status, self->error);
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
                "verify --target cuda --bundle generated --report h100.json --graph-smoke ./graph_test\n"
                "verify --target c --reference ./libmine.so:dequantize_row_mine,quantize_row_mine mine.c\n"
                "verify --against turbo4.comp\n"
                "verify --sweep all --shard 1/4",
    .takes_selection = true,
    .takes_bundle = true,
    .run = run,
};
