/* ekgen contract: which capabilities the bundles have, and how well the reports support each. */
#include "cli/contract.h"

#include "cli/verify.h"
#include "support/files.h"
#include "support/suggest.h"

#include <errno.h>
#include <string.h>

typedef struct {
    string_list bundles, reports, platforms, required;
    const char *output, *requirements;
    bool check;
} contract_options;

static const char *capability_name(const capability *one) {
    return one->key ? one->key : one->id;
}

static bool require(contract *c, const char *name) {
    string_list names = {0};
    for (capability *one = c->capabilities; one < c->capabilities + c->capability_count; one++) {
        LIST_PUSH(c->command->memory, names, capability_name(one));
        if (!strcmp(capability_name(one), name)) return one->required = true;
    }
    cli_misuse(c->command, "--require: there is no capability '%s'%s", name,
               suggest_ending(c->command->memory, name, &names));
    return false;
}

static void add_platform(contract *c, const char *platform) {
    if (!string_list_has(&c->platforms, platform)) LIST_PUSH(c->command->memory, c->platforms, platform);
}

/* Says which reports count for less than the user may think, and finds the platforms of the others. */
static void survey_reports(contract *c) {
    for (const contract_report *report = c->reports.items; report < c->reports.items + c->reports.count;
         report++) {
        uint32_t current, stale;
        report_count_instances(c, report, &current, &stale);
        if (!report->target_count)
            cli_note(c->command,
                     "%s does not count: it is not of a whole run of `verify` on generated kernels",
                     report->path);
        else if (stale)
            cli_note(c->command, "%s is stale for %u of its instances: their kernels have changed",
                     report->path, stale);
        else if (!current)
            cli_note(c->command, "%s does not count: it tested nothing that these bundles hold",
                     report->path);
        for (uint32_t i = 0; i < report->target_count; i++)
            if (string_list_has(&c->targets, report->targets[i].target))
                add_platform(c, report->targets[i].platform);
    }
}

static bool gather(contract *c, const contract_options *o) {
    const string_list required = split_at_commas(c->command->memory, &o->required);
    bool good = contract_read_requirements(c, o->requirements);
    for (uint32_t i = 0; good && i < required.count; i++)
        good = require(c, required.items[i]);
    for (uint32_t i = 0; good && i < o->bundles.count; i++)
        good = contract_read_bundles(c, o->bundles.items[i]);
    for (uint32_t i = 0; good && i < o->reports.count; i++)
        good = contract_read_reports(c, o->reports.items[i]);
    for (uint32_t i = 0; i < o->platforms.count; i++)
        add_platform(c, o->platforms.items[i]);
    if (good) survey_reports(c);
    return good;
}

/* On the platforms that were named, or else on each target that has a bundle. */
static int check(const contract *c, const string_list *platforms) {
    const string_list *places = platforms->count ? platforms : &c->targets;
    uint32_t ready = 0, lacking = 0;
    for (const char **place = places->items; place < places->items + places->count; place++) {
        for (const capability *one = c->capabilities; one < c->capabilities + c->capability_count; one++) {
            if (!one->required) continue;
            const standing found =
                (platforms->count ? standing_on_platform : standing_on_target)(c, one, *place);
            if (found.reason) printf("%s on %s: %s\n", capability_name(one), *place, found.reason);
            ++*(found.reason ? &lacking : &ready);
        }
    }
    fflush(stdout);
    if (lacking)
        return cli_fail(c->command, "%u of %u required capabilities lack evidence", lacking, lacking + ready);
    if (!ready) return cli_fail(c->command, "nothing is required, so nothing was checked");
    printf("all %u required capabilities have evidence\n", ready);
    return STATUS_OK;
}

static int conclude(const contract *c, const contract_options *o) {
    text out = {.memory = c->command->memory};
    contract_print(&out, c);
    if (o->output && !file_replace(out.memory, o->output, out.chars, out.length))
        return cli_fail(c->command, "cannot write %s: %s", o->output, strerror(errno));
    if (o->check) return check(c, &o->platforms);
    if (!o->output) fputs(out.chars, stdout);
    return STATUS_OK;
}

static int run(cli *self) {
    contract_options o = {0};
    const cli_option options[] = {
        {"--bundle", "DIR",
         "what `ekgen emit -o DIR` wrote, or one target of it; may be repeated (generated)",
         .list = &o.bundles},
        {"--report", "FILE|DIR", "what `verify --report` wrote; may be repeated", .list = &o.reports},
        {"-o", "FILE", "write the contract there (print it)", .string = &o.output, .writes = OUTPUT_CONTRACT},
        {"--check", NULL, "list the required capabilities that lack evidence, and fail if any does",
         .flag = &o.check},
        {"--platform", "NAME", "one that must have evidence, such as linux-x64-cuda; may be repeated",
         .list = &o.platforms},
        {"--require", "KEY", "an optional capability that must have it too; may be repeated",
         .list = &o.required},
        {"--requirements", "FILE", "your own list of capabilities (elizaOS's)", .string = &o.requirements},
    };
    if (!cli_parse(self, options, COUNT_OF(options))) return self->status;
    for (uint32_t i = 0; i < o.platforms.count; i++)
        if (!platform_target(o.platforms.items[i]))
            return cli_misuse(
                self,
                "--platform takes OS-ARCH-BACKEND, with cpu, vulkan, cuda, metal or wgsl last, not '%s'",
                o.platforms.items[i]);
    if (!o.bundles.count) LIST_PUSH(self->memory, o.bundles, "generated");
    contract c = {.command = self};
    const int status = gather(&c, &o) ? conclude(&c, &o) : self->status;
    contract_release(&c);
    return status;
}

const cli_command command_contract = {
    .name = "contract",
    .summary = "Write the kernel contract, with each status derived from bundles and reports.",
    .usage = "[--bundle DIR]... [--report FILE|DIR]... [-o FILE] [--check]",
    .examples = "contract --bundle generated --report reports -o kernel-contract.json\n"
                "contract --bundle generated/cuda --report h100.json --check --require gemma\n"
                "contract --bundle generated --report reports --check --platform android-arm64-vulkan",
    .run = run,
};
