/* ekgen tune: finds the fastest way to run each selected instance here, and writes it to a device profile. */
#include "cli/tune.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SECONDS = 45 };

typedef struct {
    cli *command;
    const char *target, *output;
    string_list tuning;
    int64_t threads, device_index, seed, seconds;
    workload_options shape;
    instance_filter filter;
    bool keep_options, verbose;

    tuning_axes axes;
    ekrt_device *device;
    instance_list instances;
    const char *path;
    uint32_t written;
} tuning;

/* ---- Results */

static void print_entry(const tuner *t, const tuned_entry *entry) {
    arena *memory = t->command->memory;
    printf("%s\n%13s %11s %10s %10s  %s\n", entry->instance->name, "from", "timed at", "untuned us",
           "tuned us", "as");
    bool needs_others = false;
    for (const tuned_range *r = entry->ranges.items; r < entry->ranges.items + entry->ranges.count; r++) {
        printf("%13" PRId64 " %11s %10.2f %10.2f  %s\n", r->from, workload_label(memory, &t->work, r->at),
               r->untuned_microseconds, r->microseconds, candidate_describe(t, &r->what));
        needs_others |= r->what.instance != entry->instance;
    }
    fflush(stdout);
    if (needs_others && !t->command->selection.bundle)
        cli_note(t->command, "a row with options applies once the bundle also has an instance with those "
                             "\"options\"; until then the row after it does");
}

/* ---- One instance */

/* The bundle of an instance and its offshoots. A compiler builds it twice, to learn first what may vary. */
static ekrt_bundle *open_family(tuning *g, instance_spec *root) {
    cli *self = g->command;
    instance_list family = {0};
    LIST_PUSH(self->memory, family, *root);
    for (uint32_t i = 0; i < g->instances.count; i++)
        if (is_offshoot(&g->instances.items[i], root)) LIST_PUSH(self->memory, family, g->instances.items[i]);
    ekrt_bundle *bundle = open_bundle_for(self, g->target, g->device, &family);
    *root = family.items[0];
    if (!bundle || root->refusal || self->selection.bundle || g->keep_options) return bundle;
    const uint32_t before = family.count;
    add_choices(self->memory, ekrt_find_instance(bundle, root->name), root, &family);
    if (family.count == before) return bundle;
    ekrt_bundle_close(bundle);
    return open_bundle_for(self, g->target, g->device, &family);
}

static bool has_anything_to_tune(const tuning *g, const subject *s) {
    const manifest_variant *variant = s->instance->variants;
    for (uint32_t i = 0; i < variant->node_count; i++)
        if (variant->nodes[i].op == MANIFEST_TUNABLE) return true;
    return find_contenders(g->command->memory, s).count > 1;
}

static workload_defaults default_sizes(const ekrt_device *device) {
    static int64_t tokens[] = {512, 4096, 32768, 262144}, rows[] = {1024, 4096, 16384};
    /* A processor would spend all its time on the large ones. */
    const bool small = device->info.software || device->backend == &ekrt_c_backend;
    return (workload_defaults){{.items = tokens, .count = small ? 2 : COUNT_OF(tokens)},
                               {.items = rows, .count = small ? 1 : COUNT_OF(rows)}};
}

static void tune_subject(tuning *g, const subject *s, double start) {
    cli *self = g->command;
    const workload_defaults defaults = default_sizes(g->device);
    tuner t = {.command = self,
               .subject = s,
               .work = workload_of(self->memory, &g->shape, &defaults, s),
               .given = &g->axes,
               .seed = (uint64_t)g->seed,
               .deadline = start + (double)g->seconds,
               .verbose = g->verbose};
    /* However long the compiler took, the search gets half of the time. */
    const double least = clock_seconds() + (double)g->seconds / 2;
    if (t.deadline < least) t.deadline = least;
    tuned_entry entry;
    if (!tune_search(&t, &entry)) return;
    fprintf(stderr, "  %u candidates timed in %.0f s, %u wrong%s\n", t.timed, clock_seconds() - start,
            t.wrong, t.hurried ? "; more --seconds would try more" : "");
    print_entry(&t, &entry);
    g->written += profile_update(self, g->device, g->path, &entry);
}

/* Null if it has them all. */
static const char *missing_tunable(const tuning *g, const subject *s) {
    for (const tuning_axis *axis = g->axes.items; axis < g->axes.items + g->axes.count; axis++)
        if (!instance_has_tunable(s->instance, axis->key))
            return arena_printf(g->command->memory, "--tune: it has no tunable value '%s'", axis->key);
    return NULL;
}

static void tune_instance(tuning *g, instance_spec spec) {
    const double start = clock_seconds();
    ekrt_bundle *bundle = open_family(g, &spec);
    if (!bundle) return;
    format_shelf shelf = {.seed = (uint64_t)g->seed};
    subject s = {0};
    const char *error = spec.refusal;
    if (!error)
        error = subject_open(&s, &shelf, (site){g->device, bundle}, ekrt_find_instance(bundle, spec.name));
    if (!error) error = missing_tunable(g, &s);
    if (error)
        cli_fail(g->command, "%s: %s", spec.name, error);
    else if (has_anything_to_tune(g, &s))
        tune_subject(g, &s, start);
    else
        fprintf(stderr, "  it has one variant, and nothing to tune\n");
    subject_close(&s);
    format_shelf_release(&shelf);
    ekrt_bundle_close(bundle);
}

/* ---- The command */

/* An offshoot competes with its root, and is not tuned by itself. */
static instance_list find_roots(const tuning *g) {
    instance_list roots = {0};
    for (const instance_spec *spec = g->instances.items; spec < g->instances.items + g->instances.count;
         spec++) {
        bool is_root = true;
        for (uint32_t i = 0; i < g->instances.count; i++)
            is_root &= !is_offshoot(spec, &g->instances.items[i]);
        if (is_root) LIST_PUSH(g->command->memory, roots, *spec);
    }
    return roots;
}

static int tune_all(tuning *g) {
    cli *self = g->command;
    if (!cli_instances(self, g->target, &g->instances) || !filter_by_name(self, &g->filter, &g->instances))
        return self->status;
    g->path = profile_path(self, g->device, g->output);
    if (!g->path || !profile_update(self, g->device, g->path, NULL)) return self->status;
    ekrt_profile_forget_tuning(g->device);
    fprintf(stderr, "%s: %s\n", g->target, g->device->info.name);
    const instance_list roots = find_roots(g);
    for (uint32_t i = 0; i < roots.count; i++) {
        fprintf(stderr, "[%u/%u] %s\n", i + 1, roots.count, roots.items[i].name);
        tune_instance(g, roots.items[i]);
    }
    if (!g->written) {
        if (self->status == STATUS_OK) cli_note(self, "there was nothing to tune, so no profile was written");
        return self->status;
    }
    fprintf(stderr, "wrote %s\n", g->path);
    const bool is_present = g->path == g->device->profiles[PROFILE_USER].file;
    if (!is_present && (g->output || getenv("EKGEN_PROFILE")))
        cli_note(self, "to use it, set EKGEN_PROFILE=%s", g->path);
    return self->status;
}

static bool parse(tuning *g) {
    const cli_option options[] = {
        {"--target", "c|vulkan|cuda|metal|wgsl", "where to run", .string = &g->target},
        {"-o", "FILE", "the profile to add to (the user's own for this device)", .string = &g->output,
         .writes = OUTPUT_PROFILE},
        {"--seconds", "N", "about how long an instance may take (45)", .integer = &g->seconds, .minimum = 1,
         .maximum = 1 << 20},
        {"--instance", "NAME", "only these instances: a comma-separated list of shell patterns",
         .list = &g->filter.patterns},
        {"--tune", "KEY=A[,B...]", "try these values of a tunable, not multiples of the plan's own",
         .list = &g->tuning},
        {"--keep-options", NULL, "do not compile the instances again with other options",
         .flag = &g->keep_options},
        {"--verbose", NULL, "show every candidate's time", .flag = &g->verbose},
        {"--device", "N", "which of the target's devices (0)", .integer = &g->device_index, .maximum = 1023},
        {"--threads", "N", "threads for the c target (one for each processor)", .integer = &g->threads,
         .minimum = 1, .maximum = 1024},
        {"--seed", "N", "what the inputs are drawn from (1)", .integer = &g->seed},
    };
    if (!workload_parse(g->command, options, COUNT_OF(options), &g->shape)) return false;
    if (!g->target) cli_misuse(g->command, "--target is needed: %s", options[0].value);
    return g->target && parse_tuning(g->command, &g->tuning, &g->axes);
}

static int run(cli *self) {
    tuning g = {.command = self, .seconds = DEFAULT_SECONDS, .seed = 1};
    if (!parse(&g)) return self->status;
    const ekrt_device_options options = {
        .size = sizeof options, .index = (uint32_t)g.device_index, .threads = (uint32_t)g.threads};
    g.device = open_timed_device(self, g.target, &options);
    if (g.device) tune_all(&g);
    ekrt_device_close(g.device);
    return self->status;
}

const cli_command command_tune = {
    .name = "tune",
    .summary = "Find the fastest way to run instances on a device, and save it as a profile.",
    .usage = "--target TARGET [-o FILE] [--bundle DIR] [SELECTION] [FILE.c ...]",
    .examples = "tune --target cuda --op attention --format q8_0\n"
                "tune --target vulkan --op attention --format q4_0 --heads 8 --kv-heads 1 --kv 2048,65536\n"
                "tune --target cuda --bundle generated -o profile.json",
    .takes_selection = true,
    .takes_bundle = true,
    .run = run,
};
