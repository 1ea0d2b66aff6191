/* From --abi to an ABI and its instances. A built-in ABI is integrations/NAME/abi.json, beside the
 * library. */
#include "compiler/abi.h"

#include "compiler/selection/workspace.h"
#include "support/files.h"
#include "support/suggest.h"

#include <string.h>

static const char *integrations_of(const workspace *work) {
    return path_join(work->memory, path_directory(work->memory, work->build->program->library),
                     "integrations");
}

const char *abi_library_path(const workspace *work, const char *name) {
    return arena_printf(work->memory, "%s/%s/abi.json", integrations_of(work), name);
}

string_list abi_library_names(const workspace *work) {
    string_list folders = {0}, names = {0};
    directory_list(work->memory, integrations_of(work), &folders);
    for (uint32_t i = 0; i < folders.count; i++)
        if (file_exists(abi_library_path(work, folders.items[i])))
            LIST_PUSH(work->memory, names, folders.items[i]);
    return names;
}

static const abi *read_named(workspace *work) {
    char *name = arena_string(work->memory, work->selection.abi), *edition = strrchr(name, ':');
    if (edition && setting_is_word(edition + 1) && !path_ends_with(name, ".json"))
        *edition++ = '\0';
    else
        edition = NULL;
    if (path_ends_with(name, ".json")) return abi_read(work, name, edition);
    const string_list known = abi_library_names(work);
    if (string_list_has(&known, name)) return abi_read(work, abi_library_path(work, name), edition);
    workspace_fail(work, "unknown ABI '%s'%s", name, suggest_ending(work->memory, name, &known));
    return NULL;
}

const abi *build_abi(workspace *work) {
    build_state *build = build_load(work);
    if (!build || build->abi_sought) return build ? build->abi : NULL;
    build->abi_sought = true;
    const abi *a = read_named(work);
    bool good = a != NULL;
    for (uint32_t i = 0; good && i < a->files.count; i++)
        good = program_load(build->program, a->files.items[i]) != NULL;
    build_flush(work);
    if (!good) work->status = STATUS_FAILED;
    build->abi = good ? a : NULL;
    return build->abi;
}

/* ---- Instances */

static instance_spec entry_instance(arena *memory, const abi_entry *entry) {
    instance_spec spec = {.op = entry->operator_name, .name = entry->name};
    for (uint32_t i = 0; i < entry->constants.count; i++)
        settings_put(memory, &spec.constants, entry->constants.items[i].name,
                     entry->constants.items[i].value);
    return spec;
}

/* An ABI fixes its constants, so --set narrows by those, and sets only options. */
static instance_settings typed_options(workspace *work, const abi_target *target) {
    const instance_settings typed = selection_settings(work);
    instance_settings options = {0};
    for (const instance_setting *s = typed.items; s < typed.items + typed.count; s++) {
        bool is_constant = false;
        for (uint32_t i = 0; i < target->entry_count; i++) {
            const instance_spec spec = entry_instance(work->memory, &target->entries[i]);
            is_constant |= settings_get(&spec.constants, s->name) != NULL;
        }
        if (!is_constant) LIST_PUSH(work->memory, options, *s);
    }
    return options;
}

bool choose_abi_instances(workspace *work, const char *target, instance_list *instances) {
    const abi *a = build_abi(work);
    if (!a || work->status != STATUS_OK) return false;
    bool any = false;
    for (const abi_target *t = a->targets.items; t < a->targets.items + a->targets.count; t++) {
        const instance_settings options = typed_options(work, t);
        for (const abi_entry *entry = t->entries; entry < t->entries + t->entry_count; entry++) {
            instance_spec spec = entry_instance(work->memory, entry);
            spec.options = options;
            if (!selection_takes_file(work, entry->file) || !selection_matches(work, &spec)) continue;
            any = true;
            if (!target || !strcmp(t->name, target)) instances_add(work->memory, instances, spec);
        }
    }
    if (!any) workspace_fail(work, "no entry point of %s matches the selection", a->name);
    return any;
}
