/* Collects the instances of a sweep from the operators' models. */
#include "reference/verify/sweep.h"

#include "reference/models.h"
#include "reference/recipe.h"
#include "reference/subject.h"
#include "reference/verify/instances.h"

void sweep_offer(sweep *s, const char *constants, ...) {
    arena *memory = s->work->memory;
    text typed = {.memory = memory};
    va_list arguments;
    va_start(arguments, constants);
    text_vprintf(&typed, constants, arguments);
    va_end(arguments);
    instance_spec spec = {.op = s->op};
    const recipe words = recipe_parse(memory, text_string(&typed));
    for (uint32_t i = 0; i < words.entries.count; i++)
        settings_put(memory, &spec.constants, words.entries.items[i].key, words.entries.items[i].value);
    spec = with_settings(s->work, spec);
    if (is_selected(s->work, spec)) LIST_PUSH(memory, s->group, spec);
}

void sweep_close_group(sweep *s, uint32_t sample) {
    if (s->quick) random_shuffle(&s->random, s->group.items, s->group.count, sizeof *s->group.items);
    for (uint32_t i = 0; i < s->group.count && (!s->quick || i < sample); i++)
        instances_add(s->work->memory, s->chosen, s->group.items[i]);
    s->group = (instance_list){0};
}

void sweep_by_format(sweep *s, const char *const *constants, bool needs_encoder) {
    EACH_FORMAT(f, s) {
        for (const char *const *more = constants; *more && (f->has_encoder || !needs_encoder); more++)
            sweep_offer(s, "format=%s %s", f->name, *more);
    }
    sweep_close_group(s, 1);
}

bool add_sweep_instances(workspace *work, const char *target, bool quick, uint64_t seed,
                         instance_list *instances) {
    sweep s = {.work = work, .chosen = instances, .quick = quick};
    if (!available_formats(work, target, &s.formats)) return false;
    for (const operator_model *const *model = operator_models; *model; model++) {
        if (*model == &user_model) continue;
        s.op = (*model)->name;
        /* A new operator then changes no other's sample. */
        s.random = random_start(seed, s.op);
        if ((*model)->sweep)
            (*model)->sweep(&s);
        else
            sweep_offer(&s, "%s", "");
        sweep_close_group(&s, 1);
    }
    return true;
}
