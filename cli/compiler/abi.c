/* From --abi to an ABI and its instances. The library's ABIs are its folders that have an abi.json. */
#include "cli/compiler/abi.h"

#include "cli/entry_points.h"
#include "support/files.h"
#include "support/suggest.h"

#include <string.h>

const char *abi_library_path(const cli *self, const char *name) {
    return arena_printf(self->memory, "%s/%s/abi.json", self->build->program->library, name);
}

string_list abi_library_names(const cli *self) {
    string_list folders = {0}, names = {0};
    directory_list(self->memory, self->build->program->library, &folders);
    for (uint32_t i = 0; i < folders.count; i++)
        if (file_exists(abi_library_path(self, folders.items[i])))
            LIST_PUSH(self->memory, names, folders.items[i]);
    return names;
}

static const abi *read_named(cli *self) {
    char *name = arena_string(self->memory, self->selection.abi), *edition = strrchr(name, ':');
    if (edition && setting_is_word(edition + 1) && !path_ends_with(name, ".json"))
        *edition++ = '\0';
    else
        edition = NULL;
    if (path_ends_with(name, ".json")) return abi_read(self, name, edition);
    const string_list known = abi_library_names(self);
    if (string_list_has(&known, name)) return abi_read(self, abi_library_path(self, name), edition);
    cli_fail(self, "unknown ABI '%s'%s", name, suggest_ending(self->memory, name, &known));
    return NULL;
}

const abi *build_abi(cli *self) {
    cli_build *build = build_load(self);
    if (!build || build->abi_sought) return build ? build->abi : NULL;
    build->abi_sought = true;
    const abi *a = read_named(self);
    bool good = a != NULL;
    for (uint32_t i = 0; good && i < a->files.count; i++)
        good = program_load(build->program, a->files.items[i]) != NULL;
    build_flush(self);
    if (!good) self->status = STATUS_FAILED;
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
static instance_settings typed_options(cli *self, const abi_target *target) {
    const instance_settings typed = selection_settings(self);
    instance_settings options = {0};
    for (const instance_setting *s = typed.items; s < typed.items + typed.count; s++) {
        bool is_constant = false;
        for (uint32_t i = 0; i < target->entry_count; i++) {
            const instance_spec spec = entry_instance(self->memory, &target->entries[i]);
            is_constant |= settings_get(&spec.constants, s->name) != NULL;
        }
        if (!is_constant) LIST_PUSH(self->memory, options, *s);
    }
    return options;
}

bool choose_abi_instances(cli *self, const char *target, instance_list *instances) {
    const abi *a = build_abi(self);
    if (!a || self->status != STATUS_OK) return false;
    bool any = false;
    for (const abi_target *t = a->targets.items; t < a->targets.items + a->targets.count; t++) {
        const instance_settings options = typed_options(self, t);
        for (const abi_entry *entry = t->entries; entry < t->entries + t->entry_count; entry++) {
            instance_spec spec = entry_instance(self->memory, entry);
            spec.options = options;
            if (!selection_takes_file(self, entry->file) || !selection_matches(self, &spec)) continue;
            any = true;
            if (!target || !strcmp(t->name, target)) instances_add(self->memory, instances, spec);
        }
    }
    if (!any) cli_fail(self, "no entry point of %s matches the selection", a->name);
    return any;
}
