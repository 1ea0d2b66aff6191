/* How well each capability is supported by the evidence. Where reports disagree, a failure counts. */
#include "integrations/eliza/contract/contract.h"
#include "reference/recipe.h"
#include "reference/verify/targets.h"
#include "support/files.h"

#include <stdlib.h>
#include <string.h>

static standing worse(standing a, standing b) {
    return b.grade < a.grade ? b : a;
}

static standing better_unless_failing(standing a, standing b) {
    if (a.grade == GRADE_FAILING || b.grade == GRADE_FAILING) return worse(a, b);
    return b.grade > a.grade ? b : a;
}

const char *platform_target(const char *platform) {
    const char *backend = strrchr(platform, '-');
    for (size_t i = 0; backend && i < TARGET_COUNT && setting_is_word(platform); i++)
        if (!strcmp(backend + 1, backend_name(target_names[i]))) return target_names[i];
    return NULL;
}

/* ---- Instances */

static bool is_among(const char *value, const char *choices) {
    for (size_t length; value && *choices; choices += length + (choices[length] == '|')) {
        length = strcspn(choices, "|");
        if (length == strlen(value) && !strncmp(value, choices, length)) return true;
    }
    return false;
}

static bool meets(const manifest_instance *instance, const contract_need *need) {
    for (uint32_t i = 0; i < need->constant_count; i++)
        if (!is_among(ekrt_find_constant(instance, need->constants[i].name), need->constants[i].value))
            return false;
    return !strcmp(instance->operator_name, need->operator_name);
}

static void add_instances(const contract *c, const contract_need *need, const char *target,
                          shipped_list *found) {
    for (const contract_bundle *b = c->bundles.items; b < c->bundles.items + c->bundles.count; b++)
        for (uint32_t i = 0; i < b->bundle->instance_count && !strcmp(b->bundle->target, target); i++)
            if (meets(&b->bundle->instances[i], need))
                LIST_PUSH(c->work->memory, *found, {b, &b->bundle->instances[i], b->digests[i]});
}

shipped_list contract_instances(const contract *c, const capability *wanted, const char *target) {
    shipped_list found = {0};
    for (uint32_t i = 0; i < wanted->need_count; i++)
        add_instances(c, &wanted->needs[i], target, &found);
    return found;
}

/* ---- Reports */

const reported_target *report_covers(const contract_report *report, const shipped_instance *shipped,
                                     bool *stale) {
    const reported_target *target =
        ekrt_find_named(report->targets, report->target_count, sizeof *target, shipped->home->bundle->target);
    const manifest_setting *tested = target ? ekrt_find_named(target->digests, target->digest_count,
                                                              sizeof *tested, shipped->instance->name)
                                            : NULL;
    *stale = tested && strcmp(tested->value, shipped->digest) != 0;
    return tested && !*stale ? target : NULL;
}

/* A failure that names no instance or no target is about all of them. */
bool case_is_about(const reported_case *one, const shipped_instance *shipped) {
    return (one->instance ? !strcmp(one->instance, shipped->instance->name) : one->failed) &&
           (one->target ? !strcmp(one->target, shipped->home->bundle->target) : one->failed);
}

static bool case_reaches(const reported_case *one, const char *least) {
    arena memory = {0};
    const recipe wanted = recipe_parse(&memory, least ? least : "");
    recipe shape = recipe_parse(&memory, one->shape ? one->shape : "");
    bool reaches = !wanted.error;
    for (const recipe_entry *e = wanted.entries.items; e < wanted.entries.items + wanted.entries.count; e++)
        reaches = reaches && recipe_real(&shape, e->key, 0) >= strtod(e->value, NULL);
    arena_release(&memory);
    return reaches;
}

static standing judge_report(arena *memory, const contract_report *report, const reported_target *target,
                             const shipped_instance *shipped, const contract_need *need) {
    const char *name = shipped->instance->name;
    bool passed = false;
    for (const reported_case *one = report->cases; one < report->cases + report->case_count; one++) {
        if (!case_is_about(one, shipped)) continue;
        if (one->failed)
            return (standing){GRADE_FAILING, arena_printf(memory, "%s fails in %s", name, report->path)};
        passed = passed || (one->passed && case_reaches(one, need->words));
    }
    if (report->smoke_failed)
        return (standing){GRADE_FAILING,
                          arena_printf(memory, "the graph smoke test fails in %s", report->path)};
    if (!passed)
        return (standing){GRADE_UNTESTED,
                          arena_printf(memory, "%s has passed no case%s%s", name, need->words ? " with " : "",
                                       need->words ? need->words : "")};
    if (!target->hardware)
        return (standing){GRADE_SOFTWARE,
                          arena_printf(memory, "%s has passed only in software or emulation", name)};
    if (!report->recordable)
        return (standing){GRADE_HARDWARE,
                          arena_printf(memory, "%s has no recordable pass, which takes --graph-smoke", name)};
    return (standing){GRADE_READY, NULL};
}

static standing judge_instance(const contract *c, const shipped_instance *shipped, const contract_need *need,
                               const char *platform) {
    arena *memory = c->work->memory;
    const char *name = shipped->instance->name;
    standing result = {GRADE_UNTESTED, arena_printf(memory, "no report covers %s", name)};
    for (const contract_report *report = c->reports.items; report < c->reports.items + c->reports.count;
         report++) {
        bool stale;
        const reported_target *target = report_covers(report, shipped, &stale);
        if (stale && result.grade == GRADE_UNTESTED)
            result.reason = arena_printf(memory, "%s has changed since %s", name, report->path);
        if (target && !strcmp(target->platform, platform))
            result = better_unless_failing(judge_report(memory, report, target, shipped, need), result);
    }
    return result;
}

/* ---- Capabilities */

static standing judge_need(const contract *c, const contract_need *need, const char *target,
                           const char *platform) {
    shipped_list instances = {0};
    add_instances(c, need, target, &instances);
    if (!instances.count) {
        text reason = {.memory = c->work->memory};
        text_printf(&reason, "no %s bundle has an instance of %s", target, need->operator_name);
        for (uint32_t i = 0; i < need->constant_count; i++)
            text_printf(&reason, " %s=%s", need->constants[i].name, need->constants[i].value);
        return (standing){GRADE_MISSING, reason.chars};
    }
    standing result = judge_instance(c, &instances.items[0], need, platform);
    for (uint32_t i = 1; i < instances.count; i++)
        result = (need->any ? better_unless_failing
                            : worse)(result, judge_instance(c, &instances.items[i], need, platform));
    return result;
}

static standing judge(const contract *c, const capability *wanted, const char *target, const char *platform) {
    standing result = {GRADE_READY, NULL};
    for (uint32_t i = 0; i < wanted->need_count; i++)
        result = worse(result, judge_need(c, &wanted->needs[i], target, platform));
    for (uint32_t i = 0; i < wanted->after_count; i++)
        result = worse(result, judge(c, &c->capabilities[wanted->after[i]], target, platform));
    return result;
}

standing standing_on_platform(const contract *c, const capability *wanted, const char *platform) {
    return judge(c, wanted, platform_target(platform), platform);
}

standing standing_on_target(const contract *c, const capability *wanted, const char *target) {
    standing result = judge(c, wanted, target, "");
    for (uint32_t i = 0; i < c->platforms.count; i++)
        if (!strcmp(platform_target(c->platforms.items[i]), target))
            result = better_unless_failing(judge(c, wanted, target, c->platforms.items[i]), result);
    return result;
}
