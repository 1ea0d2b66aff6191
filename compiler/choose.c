/* From SELECTION, FILE.c and ekgen.json to a list of instances. docs/cli.md has the rules.
 *
 * First come candidates: from the named formats, or what the files define, or the configuration. Then the
 * selection's constants are applied to each. What the user asked for by name is left for the compiler to
 * refuse; what was only implied is dropped if it cannot exist. */
#include "compiler/build.h"
#include "runtime/json_place.h"
#include "support/files.h"
#include "support/map.h"
#include "support/suggest.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_HEAD_DIM = 128 };

typedef struct {
    workspace *work;
    arena *memory;
    const program *program;
    const operator_info *op; /* that of --op, or what --k and --v imply; or null */
    const char *format;      /* the first that the selection names, or null */
    instance_list candidates;
} chooser;

static const operator_info *operator_of(const chooser *c, const instance_spec *spec) {
    return program_operator(c->program, spec->op);
}

static uint32_t format_count(const operator_info *op) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < op->function->parameters.count; i++)
        count += constant_is_format(op->function->parameters.items[i]);
    return count;
}

/* ---- Candidates */

static void add_candidate(chooser *c, const operator_info *op, const char *format) {
    instance_spec spec = {.op = op->name};
    for (uint32_t i = 0; format && i < op->function->parameters.count; i++)
        if (constant_is_format(op->function->parameters.items[i]))
            settings_put(c->memory, &spec.constants, op->function->parameters.items[i]->name, format);
    LIST_PUSH(c->memory, c->candidates, spec);
}

static bool suits(const operator_info *op, const format_info *format) {
    if (!strcmp(op->name, "from_planes") || !strcmp(op->name, "to_planes")) return format->has_planes;
    return strcmp(op->name, "set_rows") != 0 || format->has_encoder;
}

/* Every selected operator that takes a format. */
static void add_operators_for(chooser *c, const format_info *format) {
    for (uint32_t i = 0; i < c->program->operators.count; i++) {
        const operator_info *op = c->program->operators.items[i];
        /* The fused operators are compositions of the others, which only an engine asks for. */
        const bool wanted = c->op ? op == c->op : !(op->built_in && strstr(op->path, "/kernels/fused/"));
        if (!wanted || program_operator(c->program, op->name) != op || !format_count(op)) continue;
        if (suits(op, format) || (c->op && c->format)) add_candidate(c, op, format->name);
    }
}

static void add_definitions(chooser *c, const ast_unit *unit) {
    bool defines_format = false;
    for (uint32_t i = 0; i < c->program->formats.count; i++) {
        const format_info *format = c->program->formats.items[i];
        if (format->unit == unit) add_operators_for(c, format);
        defines_format |= format->unit == unit;
    }
    for (uint32_t i = 0; i < c->program->operators.count; i++) {
        const operator_info *op = c->program->operators.items[i];
        if (op->unit == unit && (!c->op || op == c->op) && !(defines_format && format_count(op)))
            add_candidate(c, op, NULL);
    }
}

/* Also gives a format its usual spelling. */
static bool check_constant(chooser *c, const char *where, const operator_info *op,
                           instance_setting *setting) {
    const ast_variable *constant = operator_constant(op, setting->name);
    where = arena_printf(c->memory, "%s.constants.%s: ", where, setting->name);
    if (constant && constant_is_format(constant)) {
        const format_info *format = build_format(c->work, where, setting->value);
        if (format) setting->value = format->name;
        return format;
    }
    if (constant) return true;
    string_list names = {0};
    for (uint32_t i = 0; i < op->function->parameters.count; i++)
        if (op->function->parameters.items[i]->storage == AST_CONST_PARAMETER)
            LIST_PUSH(c->memory, names, op->function->parameters.items[i]->name);
    workspace_fail(c->work, "%s%s has no such constant%s", where, op->name,
                   suggest_ending(c->memory, setting->name, &names));
    return false;
}

/* With a format on the command line, the configuration is only filtered by it. */
static bool has_selected_formats(const chooser *c, const operator_info *op, const instance_spec *spec) {
    for (uint32_t i = 0; c->format && i < spec->constants.count; i++) {
        const instance_setting setting = spec->constants.items[i];
        if (constant_is_format(operator_constant(op, setting.name)) &&
            strcmp(setting.value, selection_constant(c->work, setting.name, true)) != 0)
            return false;
    }
    return !c->format || settings_have_value(&spec->constants, c->format);
}

static bool add_configured(chooser *c, const config *from) {
    for (uint32_t i = 0; i < from->instances.count; i++) {
        const instance_spec *spec = &from->instances.items[i];
        const char *where = arena_printf(c->memory, "%s: instances[%u]", from->path, i);
        const operator_info *op =
            build_operator(c->work, arena_printf(c->memory, "%s.operator: ", where), spec->op);
        bool good = op != NULL;
        for (uint32_t j = 0; good && j < spec->constants.count; j++)
            good = check_constant(c, where, op, &spec->constants.items[j]);
        if (!good) {
            const json_position at = ekrt_json_find(from->text, strrchr(where, ' ') + 1);
            workspace_note(c->work, "that instance starts at line %zu, column %zu", at.line, at.column);
            return false;
        }
        if ((!c->op || op == c->op) && has_selected_formats(c, op, spec))
            LIST_PUSH(c->memory, c->candidates, *spec);
    }
    return true;
}

static bool add_configuration(chooser *c) {
    const config *own = &c->work->build->config;
    if (!own->path || own->default_set) {
        config defaults;
        if (!config_read(c->work, path_join(c->memory, c->program->library, "default.json"), &defaults))
            return false;
        for (uint32_t i = 0; i < defaults.instances.count; i++)
            defaults.instances.items[i].targets = own->default_targets;
        if (!add_configured(c, &defaults)) return false;
    }
    /* A configuration that names only files takes what they define, as the command line does. */
    for (uint32_t i = 0; !own->instances.count && !c->format && i < c->work->build->config_units.count; i++)
        add_definitions(c, c->work->build->config_units.items[i]);
    return add_configured(c, own);
}

static bool find_candidates(chooser *c) {
    const build_state *build = c->work->build;
    const selection *s = &c->work->selection;
    if (c->format && !s->config) {
        add_operators_for(c, program_format(c->program, c->format));
    } else if (s->files.count && !s->config) {
        for (uint32_t i = 0; i < build->named_units.count; i++)
            add_definitions(c, build->named_units.items[i]);
    } else if (!add_configuration(c)) {
        return false;
    }
    if (!c->candidates.count && c->op && !s->config) add_candidate(c, c->op, NULL);
    return true;
}

/* ---- Applying the selection */

/* The span of the formats on one side of the operator: the values', or all the others. */
static uint32_t span_of(const chooser *c, const instance_spec *spec, bool keys, bool values) {
    uint32_t span = 1;
    for (uint32_t i = 0; i < spec->constants.count; i++) {
        const instance_setting setting = spec->constants.items[i];
        const format_info *format = program_format(c->program, setting.value);
        if (!format || !(strncmp(setting.name, "v_", 2) == 0 ? values : keys)) continue;
        for (const uint32_t step = span; span % format->span;)
            span += step;
    }
    return span;
}

static uint32_t size_of(const instance_spec *spec, const char *name) {
    const char *value = settings_get(&spec->constants, name);
    return value ? (uint32_t)strtoul(value, NULL, 10) : 0;
}

/* Gives a head size to an instance that needs one, and says whether its formats divide those that it has. */
static bool fit_head_dim(const chooser *c, instance_spec *spec) {
    const ast_variable *head_dim = operator_constant(operator_of(c, spec), "head_dim");
    const uint32_t v_head_dim = size_of(spec, "v_head_dim"), span = span_of(c, spec, true, !v_head_dim);
    if (head_dim && !head_dim->has_default && !settings_get(&spec->constants, "head_dim"))
        settings_put_integer(c->memory, &spec->constants, "head_dim",
                             (USUAL_HEAD_DIM + span - 1) / span * span);
    return size_of(spec, "head_dim") % span == 0 && v_head_dim % span_of(c, spec, false, true) == 0;
}

static bool is_constant_of_any(const chooser *c, const char *name) {
    for (uint32_t i = 0; i < c->candidates.count; i++)
        if (operator_constant(operator_of(c, &c->candidates.items[i]), name)) return true;
    return false;
}

static bool apply_constants(const chooser *c, instance_spec *spec) {
    const operator_info *op = operator_of(c, spec);
    for (uint32_t i = 0; i < op->function->parameters.count; i++) {
        const ast_variable *constant = op->function->parameters.items[i];
        if (constant->storage != AST_CONST_PARAMETER) continue;
        const char *value = selection_constant(c->work, constant->name, constant_is_format(constant));
        if (value) settings_put(c->memory, &spec->constants, constant->name, value);
        if (!constant_is_format(constant)) continue;
        if (value && !build_format(c->work, "", value)) return false;
        if (!settings_get(&spec->constants, constant->name)) {
            workspace_fail(c->work, "%s needs a format for its constant '%s': give --format", op->name,
                           constant->name);
            return false;
        }
    }
    return true;
}

/* Equal instances have equal stable names, so the first of a name need not be compared with all before it. */
static void add_once(arena *memory, map *seen, instance_list *instances, instance_spec spec) {
    const char *name = instance_stable_name(memory, &spec);
    if (!spec.name && !map_get(seen, name, strlen(name))) spec.name = name;
    map_put(seen, name, strlen(name), name);
    instances_add(memory, instances, spec);
}

static bool apply_selection(const chooser *c, instance_list *instances) {
    const selection *s = &c->work->selection;
    const instance_settings settings = selection_settings(c->work);
    instance_settings options = {0};
    map seen = {.memory = c->memory};
    for (uint32_t i = 0; i < instances->count; i++) {
        const char *name = instance_stable_name(c->memory, &instances->items[i]);
        map_put(&seen, name, strlen(name), name);
    }
    for (uint32_t i = 0; i < settings.count; i++)
        if (!is_constant_of_any(c, settings.items[i].name)) LIST_PUSH(c->memory, options, settings.items[i]);
    for (uint32_t i = 0; i < c->candidates.count; i++) {
        instance_spec spec = c->candidates.items[i];
        if (!apply_constants(c, &spec)) return false;
        for (uint32_t j = 0; j < options.count; j++)
            settings_put(c->memory, &spec.options, options.items[j].name, options.items[j].value);
        const bool implied = !c->format && c->candidates.count > 1 && (s->head_dim || s->v_head_dim);
        if (fit_head_dim(c, &spec) || !implied)
            add_once(c->memory, &seen, instances, spec);
        else
            workspace_note(c->work, "leaving out %s: its format does not divide the head size",
                           instance_stable_name(c->memory, &spec));
    }
    return true;
}

/* ---- The whole */

static void note_if_unused(const chooser *c, const char *option, bool given, bool used) {
    if (given && !used) workspace_note(c->work, "%s has no effect on the selected operators", option);
}

static void note_unused(const chooser *c) {
    const selection *s = &c->work->selection;
    note_if_unused(c, "a format", c->format, !c->op || format_count(c->op));
    note_if_unused(c, "--head-dim", s->head_dim, is_constant_of_any(c, "head_dim"));
    note_if_unused(c, "--v-head-dim", s->v_head_dim, is_constant_of_any(c, "v_head_dim"));
    note_if_unused(c, "--basis", s->basis && strcmp(s->basis, "natural") != 0,
                   is_constant_of_any(c, "basis") || is_constant_of_any(c, "q_basis"));
    note_if_unused(c, "--precision", s->precision && strcmp(s->precision, "exact") != 0,
                   is_constant_of_any(c, "precision"));
}

static bool resolve_names(chooser *c) {
    const selection *s = &c->work->selection;
    const char *op = !s->op && (s->k || s->v) ? "attention" : s->op;
    if (op && !(c->op = build_operator(c->work, "", op))) return false;
    if (s->k && s->v && strcmp(s->k, s->v) != 0 && format_count(c->op) < 2) {
        workspace_misuse(c->work, "%s does not take two formats: give --format", op);
        return false;
    }
    c->format = selection_constant(c->work, "", true);
    return !c->format || build_format(c->work, "", c->format);
}

bool choose_instances(workspace *work, instance_list *instances) {
    if (work->selection.abi) return choose_abi_instances(work, NULL, instances);
    const build_state *build = build_load(work);
    if (!build) return false;
    chooser c = {.work = work, .memory = work->memory, .program = build->program};
    if (!resolve_names(&c) || !find_candidates(&c) || !apply_selection(&c, instances)) return false;
    if (instances->count)
        note_unused(&c);
    else if (work->selection.files.count && !work->selection.config && !c.candidates.count)
        workspace_fail(work, "%s defines no format, kernel or operator", work->selection.files.items[0]);
    else
        workspace_fail(work, "no instance is selected");
    return instances->count > 0;
}
