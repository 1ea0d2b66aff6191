/* ekgen contract: which capabilities the bundles have, and how well the reports support each. */
#include "integrations/eliza/contract/contract.h"

#include "support/files.h"
#include "support/suggest.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char *capability_name(const capability *one) {
    return one->key ? one->key : one->id;
}

static bool require(contract *c, const char *name) {
    string_list names = {0};
    for (capability *one = c->capabilities; one < c->capabilities + c->capability_count; one++) {
        LIST_PUSH(c->work->memory, names, capability_name(one));
        if (!strcmp(capability_name(one), name)) return one->required = true;
    }
    workspace_misuse(c->work, "--require: there is no capability '%s'%s", name,
                     suggest_ending(c->work->memory, name, &names));
    return false;
}

static void add_platform(contract *c, const char *platform) {
    if (!string_list_has(&c->platforms, platform)) LIST_PUSH(c->work->memory, c->platforms, platform);
}

/* Says which reports count for less than the user may think, and finds the platforms of the others. */
static void survey_reports(contract *c) {
    for (const contract_report *report = c->reports.items; report < c->reports.items + c->reports.count;
         report++) {
        uint32_t current, stale;
        report_count_instances(c, report, &current, &stale);
        if (!report->target_count)
            workspace_note(c->work,
                           "%s does not count: it is not of a whole run of `verify` on generated kernels",
                           report->path);
        else if (stale)
            workspace_note(c->work, "%s is stale for %u of its instances: their kernels have changed",
                           report->path, stale);
        else if (!current)
            workspace_note(c->work, "%s does not count: it tested nothing that these bundles hold",
                           report->path);
        for (uint32_t i = 0; i < report->target_count; i++)
            if (string_list_has(&c->targets, report->targets[i].target))
                add_platform(c, report->targets[i].platform);
    }
}

static bool gather(contract *c, const contract_options *o) {
    const string_list required = split_at_commas(c->work->memory, &o->required);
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
        return workspace_fail(c->work, "%u of %u required capabilities lack evidence", lacking,
                              lacking + ready);
    if (!ready) return workspace_fail(c->work, "nothing is required, so nothing was checked");
    printf("all %u required capabilities have evidence\n", ready);
    return STATUS_OK;
}

static int conclude(const contract *c, const contract_options *o) {
    text out = {.memory = c->work->memory};
    contract_print(&out, c);
    if (o->output && !file_replace(out.memory, o->output, out.chars, out.length))
        return workspace_fail(c->work, "cannot write %s: %s", o->output, strerror(errno));
    if (o->check) return check(c, &o->platforms);
    if (!o->output) fputs(out.chars, stdout);
    return STATUS_OK;
}

int contract_run(workspace *work, const contract_options *o) {
    contract c = {.work = work};
    const int status = gather(&c, o) ? conclude(&c, o) : work->status;
    contract_release(&c);
    return status;
}
