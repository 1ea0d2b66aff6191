/* What SELECTION means for one instance, and the side of cli.h that serves --bundle. */
#include "cli/entry_points.h"
#include "runtime/manifest.h"
#include "support/files.h"
#include "support/suggest.h"

#include <inttypes.h>
#include <string.h>

static bool narrows(const cli_selection *s) {
    return s->op || s->format || s->k || s->v || s->basis || s->precision || s->head_dim || s->v_head_dim ||
           s->settings.count;
}

bool cli_has_selection(const cli *self) {
    return narrows(&self->selection) || self->selection.config || self->selection.files.count ||
           self->selection.abi;
}

instance_settings selection_settings(const cli *self) {
    instance_settings settings = {0};
    for (uint32_t i = 0; i < self->selection.settings.count; i++) {
        char *value = arena_string(self->memory, self->selection.settings.items[i]);
        const char *key = strsep(&value, "=");
        settings_put(self->memory, &settings, key, value);
    }
    return settings;
}

const format_facts *formats_find(arena *memory, const format_list *formats, const char *typed) {
    string_list names = {0};
    for (uint32_t i = 0; i < formats->count; i++)
        LIST_PUSH(memory, names, formats->items[i].name);
    const char *name = suggest_spelling(typed, &names);
    for (uint32_t i = 0; i < formats->count; i++)
        if (!strcmp(names.items[i], name)) return &formats->items[i];
    return NULL;
}

void selection_respell(cli *self, const format_list *formats) {
    cli_selection *s = &self->selection;
    const char **named[] = {&s->format, &s->k, &s->v};
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        const format_facts *found = *named[i] ? formats_find(self->memory, formats, *named[i]) : NULL;
        if (found) *named[i] = found->name;
    }
    for (uint32_t i = 0; i < s->settings.count; i++) {
        char *value = arena_string(self->memory, s->settings.items[i]);
        const char *key = strsep(&value, "=");
        const format_facts *found =
            path_ends_with(key, "format") ? formats_find(self->memory, formats, value) : NULL;
        if (found) s->settings.items[i] = arena_printf(self->memory, "%s=%s", key, found->name);
    }
}

static const char *either(const char *first, const char *second) {
    return first ? first : second;
}

const char *selection_constant(const cli *self, const char *name, bool is_format) {
    const cli_selection *s = &self->selection;
    const instance_settings settings = selection_settings(self);
    if (settings_get(&settings, name)) return settings_get(&settings, name);
    if (is_format)
        return either(s->format, strncmp(name, "v_", 2) == 0 ? either(s->v, s->k) : either(s->k, s->v));
    if (strcmp(name, "basis") == 0 || path_ends_with(name, "_basis")) return s->basis;
    if (strcmp(name, "precision") == 0) return s->precision;
    int64_t size = 0;
    if (strcmp(name, "head_dim") == 0) size = s->head_dim;
    if (strcmp(name, "v_head_dim") == 0) size = s->v_head_dim;
    return size ? arena_printf(self->memory, "%" PRId64, size) : NULL;
}

bool selection_matches(const cli *self, const instance_spec *spec) {
    const cli_selection *s = &self->selection;
    const char *format = selection_constant(self, "", true);
    const char *op = either(s->op, s->k || s->v ? "attention" : spec->op);
    if (strcmp(op, spec->op) != 0 || (format && !settings_have_value(&spec->constants, format))) return false;

    /* It matches if the selection would leave it as it is. */
    instance_spec selected = *spec;
    for (uint32_t i = 0; i < spec->constants.count; i++) {
        const char *name = spec->constants.items[i].name;
        const char *value = selection_constant(self, name, path_ends_with(name, "format"));
        if (value) settings_put(self->memory, &selected.constants, name, value);
    }
    const instance_settings settings = selection_settings(self);
    for (uint32_t i = 0; i < settings.count; i++)
        if (!settings_get(&spec->constants, settings.items[i].name))
            settings_put(self->memory, &selected.options, settings.items[i].name, settings.items[i].value);
    return instance_equal(&selected, spec);
}

/* ---- A ready bundle */

typedef struct {
    const char *directory;
    instance_list instances;
    format_list formats;
    string_list files; /* for each instance: an entry point's, or else null */
    const char *abi;   /* as --abi would name it, or null */
} bundle_contents;

static instance_settings copy_settings(arena *memory, const manifest_setting *from, uint32_t count) {
    instance_settings settings = {0};
    for (uint32_t i = 0; i < count; i++)
        LIST_PUSH(memory, settings,
                  {arena_string(memory, from[i].name), arena_string(memory, from[i].value)});
    return settings;
}

static void copy_contents(arena *memory, const ekrt_bundle *bundle, bundle_contents *contents) {
    for (uint32_t i = 0; i < bundle->instance_count; i++) {
        const manifest_instance *from = &bundle->instances[i];
        LIST_PUSH(memory, contents->instances,
                  {.op = arena_string(memory, from->operator_name),
                   .constants = copy_settings(memory, from->constants, from->constant_count),
                   .options = copy_settings(memory, from->options, from->option_count),
                   .name = arena_string(memory, from->name)});
        const bool is_entry = from->symbol && from->variants[0].kernel_count;
        LIST_PUSH(memory, contents->files,
                  is_entry ? arena_string(memory, path_name(from->variants[0].kernels[0].source)) : NULL);
    }
    if (bundle->abi)
        contents->abi =
            arena_printf(memory, bundle->abi_edition ? "%s:%s" : "%s", bundle->abi, bundle->abi_edition);
    for (uint32_t i = 0; i < bundle->format_count; i++) {
        const manifest_format *from = &bundle->formats[i];
        format_facts facts = {arena_string(memory, from->name),
                              from->values,
                              from->stored,
                              from->span,
                              from->bytes,
                              from->params_bytes,
                              from->ggml_type,
                              false};
        /* All that a bundle can do with an encoder is to run it. */
        for (uint32_t j = 0; j < contents->instances.count; j++) {
            const instance_spec *spec = &contents->instances.items[j];
            facts.has_encoder |=
                strcmp(spec->op, "set_rows") == 0 && settings_have_value(&spec->constants, from->name);
        }
        LIST_PUSH(memory, contents->formats, facts);
    }
}

/* `parent` is what `emit -o` was given, or one target's directory within that. */
static bool read_bundle(cli *self, const char *parent, const char *target, bundle_contents *contents) {
    *contents = (bundle_contents){.directory = path_join(self->memory, parent, target)};
    if (!directory_exists(contents->directory) &&
        file_exists(path_join(self->memory, parent, "manifest.json")))
        contents->directory = parent;
    ekrt_bundle *bundle;
    if (ekrt_bundle_open(contents->directory, &bundle) != EKRT_OK) {
        cli_fail(self, "%s", ekrt_error());
        return false;
    }
    const bool fits = strcmp(bundle->target, target) == 0;
    if (fits)
        copy_contents(self->memory, bundle, contents);
    else
        cli_fail(self, "%s is a bundle for %s, not for %s", contents->directory, bundle->target, target);
    ekrt_bundle_close(bundle);
    selection_respell(self, &contents->formats);
    return fits;
}

static bool report_no_match(cli *self, const bundle_contents *contents) {
    string_list operators = {0}, formats = {0};
    for (uint32_t i = 0; i < contents->instances.count; i++)
        if (!string_list_has(&operators, contents->instances.items[i].op))
            LIST_PUSH(self->memory, operators, contents->instances.items[i].op);
    for (uint32_t i = 0; i < contents->formats.count; i++)
        LIST_PUSH(self->memory, formats, contents->formats.items[i].name);
    const char *op = self->selection.op, *format = selection_constant(self, "", true);
    if (op && !string_list_has(&operators, op))
        cli_fail(self, "%s has no operator '%s'%s", contents->directory, op,
                 suggest_ending(self->memory, op, &operators));
    else if (format && !string_list_has(&formats, format))
        cli_fail(self, "%s has no format '%s'%s", contents->directory, format,
                 suggest_ending(self->memory, format, &formats));
    else
        cli_fail(self, "no instance in %s matches the selection", contents->directory);
    return false;
}

static bool add_entry_points(cli *self, const char *target, instance_list *instances) {
    const uint32_t first = instances->count;
    if (!self->compiler->abi_instances(self, target, instances)) return false;
    if (instances->count == first)
        cli_fail(self, "the ABI has no entry point for %s that matches the selection", target);
    return instances->count > first;
}

bool cli_instances(cli *self, const char *target, instance_list *instances) {
    const char *abi = self->selection.abi;
    if (!self->selection.bundle)
        return abi ? add_entry_points(self, target, instances) : self->compiler->instances(self, instances);
    bundle_contents contents;
    if (!read_bundle(self, self->selection.bundle, target, &contents)) return false;
    if (abi && (!contents.abi || (strcmp(abi, contents.abi) != 0 && !strstr(abi, ".json")))) {
        cli_fail(self, "%s was not emitted with --abi %s", contents.directory, abi);
        return false;
    }
    const uint32_t first = instances->count;
    for (uint32_t i = 0; i < contents.instances.count; i++) {
        const instance_spec spec = contents.instances.items[i];
        const char *file = contents.files.items[i];
        if (file ? !selection_takes_file(self, file) : abi != NULL || self->selection.abi_file) continue;
        if (!selection_matches(self, &spec)) continue;
        uint32_t at = instances_add(self->memory, instances, spec);
        for (; narrows(&self->selection) && at > first &&
               instance_departures(&instances->items[at - 1]) > instance_departures(&spec);
             at--) {
            instances->items[at] = instances->items[at - 1];
            instances->items[at - 1] = spec;
        }
    }
    return instances->count > first || report_no_match(self, &contents);
}

bool cli_formats(cli *self, const char *target, format_list *formats) {
    if (!self->selection.bundle) return self->compiler->formats(self, formats);
    bundle_contents contents;
    if (!read_bundle(self, self->selection.bundle, target, &contents)) return false;
    *formats = contents.formats;
    return true;
}

/* One with the same name is the best; a bundle may hold the same code under several. */
static const instance_spec *find_instance(const instance_list *instances, const instance_spec *wanted,
                                          bool by_name) {
    const instance_spec *found = NULL;
    for (uint32_t i = 0; i < instances->count; i++) {
        const instance_spec *spec = &instances->items[i];
        const bool named = wanted->name && strcmp(spec->name, wanted->name) == 0;
        if (by_name ? named : instance_equal(spec, wanted) && (named || !found)) found = spec;
    }
    return found;
}

const char *cli_bundle(cli *self, const char *target, instance_list *instances) {
    for (uint32_t i = 0; i < instances->count; i++)
        instances->items[i].refusal = NULL;
    const char *ready = self->selection.bundle;
    const char *parent = ready ? ready : self->compiler->bundle(self, target, instances);
    bundle_contents contents;
    if (!parent || !read_bundle(self, parent, target, &contents)) return NULL;
    for (uint32_t i = 0; i < instances->count; i++) {
        instance_spec *spec = &instances->items[i];
        if (spec->refusal) continue;
        const instance_spec *found = find_instance(&contents.instances, spec, !ready);
        if (found) {
            *spec = *found;
            continue;
        }
        text refusal = {.memory = self->memory};
        text_printf(&refusal, "%s has no instance for", contents.directory);
        instance_arguments(&refusal, spec);
        spec->refusal = refusal.chars;
    }
    return contents.directory;
}

/* ---- Entry points */

bool selection_has_abi(cli *self, const char *target) {
    bundle_contents contents;
    if (self->selection.abi) return true;
    return self->selection.bundle && read_bundle(self, self->selection.bundle, target, &contents) &&
           contents.abi;
}

bool selection_abi_lacks(cli *self, const char *target) {
    instance_list instances = {0};
    return !self->selection.bundle && selection_has_abi(self, target) &&
           self->compiler->abi_instances(self, target, &instances) && !instances.count;
}

bool selection_takes_file(const cli *self, const char *file) {
    const char *wanted = self->selection.abi_file ? path_name(self->selection.abi_file) : file;
    const size_t stem = strcspn(file, ".");
    return strcspn(wanted, ".") == stem && !strncmp(wanted, file, stem);
}

bool entry_point_serves(const instance_spec *entry, const instance_spec *wanted) {
    instance_spec plain = {.op = entry->op, .options = wanted->options};
    instance_setting constants[MAX_KNOWN_CONSTANTS];
    plain.constants.items = constants;
    for (uint32_t i = 0; i < entry->constants.count; i++)
        if (known_constant_find(entry->op, entry->constants.items[i].name))
            constants[plain.constants.count++] = entry->constants.items[i];
    return instance_equal(&plain, wanted);
}
