/* Lists of instances, and the names that they keep from one release to the next. */
#include "compiler/selection/instances.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The build lists them from dsl/kernels. */
const known_operator known_operators[] = {
#include "operators.inc"
    {0},
};

typedef struct {
    const char *constant;
    const char *tag;    /* what precedes the value in a stable name */
    const char *option; /* the option that sets this constant and no other, or null */
} spelling;

static spelling spelling_of(const char *constant) {
    static const spelling spellings[] = {{"format", "", "--format"},
                                         {"k_format", "", "--k"},
                                         {"v_format", "", "--v"},
                                         {"head_dim", "d", "--head-dim"},
                                         {"v_head_dim", "v", "--v-head-dim"},
                                         {"precision", "", "--precision"},
                                         {"q_basis", "q", NULL},
                                         {"out_basis", "o", NULL},
                                         {"tile_rows", "t", NULL},
                                         {"tile_columns", "c", NULL}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (!strcmp(spellings[i].constant, constant)) return spellings[i];
    return (spelling){constant, NULL, NULL};
}

const char *constant_tag(const char *constant, const char *value) {
    const char *tag = spelling_of(constant).tag;
    /* The types of an operator's operands take the same words. */
    const char *ending = strrchr(constant, '_');
    if (ending && !strcmp(ending, "_type")) return constant;
    return tag ? tag : isalpha((unsigned char)value[0]) ? "" : constant;
}

const known_operator *known_operator_find(const char *name) {
    for (const known_operator *op = known_operators; op->name; op++)
        if (strcmp(op->name, name) == 0) return op;
    return NULL;
}

const known_constant *known_constant_find(const char *op, const char *name) {
    const known_operator *known = known_operator_find(op);
    for (const known_constant *constant = known ? known->constants : NULL; constant && constant->name;
         constant++)
        if (strcmp(constant->name, name) == 0) return constant;
    return NULL;
}

void settings_put(arena *memory, instance_settings *settings, const char *name, const char *value) {
    instance_settings fresh = {0};
    for (uint32_t i = 0; i < settings->count; i++) {
        const instance_setting old = settings->items[i];
        LIST_PUSH(memory, fresh, {old.name, strcmp(old.name, name) == 0 ? value : old.value});
    }
    if (!settings_get(settings, name)) LIST_PUSH(memory, fresh, {name, value});
    *settings = fresh;
}

void settings_put_integer(arena *memory, instance_settings *settings, const char *name, int64_t value) {
    settings_put(memory, settings, name, arena_printf(memory, "%" PRId64, value));
}

const char *settings_get(const instance_settings *settings, const char *name) {
    for (uint32_t i = 0; i < settings->count; i++)
        if (strcmp(settings->items[i].name, name) == 0) return settings->items[i].value;
    return NULL;
}

bool settings_have_value(const instance_settings *settings, const char *value) {
    for (uint32_t i = 0; i < settings->count; i++)
        if (strcmp(settings->items[i].value, value) == 0) return true;
    return false;
}

bool setting_is_word(const char *word) {
    for (const char *c = word; *c; c++)
        if (isascii(*c) && !isalnum((unsigned char)*c) && !strchr("_-.", *c)) return false;
    return *word != '\0';
}

static bool same(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *instance_constant(const instance_spec *spec, const char *name) {
    const char *value = settings_get(&spec->constants, name);
    const known_constant *known = known_constant_find(spec->op, name);
    return value || !known ? value : known->default_value;
}

/* Null for a default, however it is spelled. */
static const char *special_value(const instance_spec *spec, const char *name) {
    const char *value = settings_get(&spec->constants, name);
    const known_constant *known = known_constant_find(spec->op, name);
    if (!known) return value;
    const bool repeats_head_dim =
        same(name, "v_head_dim") && same(value, instance_constant(spec, "head_dim"));
    return repeats_head_dim || same(value, known->default_value) ? NULL : value;
}

static bool agrees_with(const instance_spec *a, const instance_spec *b) {
    for (uint32_t i = 0; i < a->constants.count; i++) {
        const char *name = a->constants.items[i].name;
        if (!same(special_value(a, name), special_value(b, name))) return false;
    }
    for (uint32_t i = 0; i < a->options.count; i++)
        if (!same(a->options.items[i].value, settings_get(&b->options, a->options.items[i].name)))
            return false;
    return true;
}

bool instance_equal(const instance_spec *a, const instance_spec *b) {
    return same(a->op, b->op) && agrees_with(a, b) && agrees_with(b, a);
}

uint32_t instance_departures(const instance_spec *spec) {
    uint32_t count = spec->options.count;
    for (uint32_t i = 0; i < spec->constants.count; i++)
        count += special_value(spec, spec->constants.items[i].name) != NULL;
    return count;
}

static void add_part(text *name, const char *tag, const char *value) {
    const size_t start = name->length;
    text_printf(name, "_%s%s", tag, value);
    for (char *c = name->chars + start; *c; c++)
        if (!isalnum((unsigned char)*c)) *c = *c == '-' ? 'm' : '_';
}

static int compare_settings(const void *a, const void *b) {
    return strcmp(((const instance_setting *)a)->name, ((const instance_setting *)b)->name);
}

/* In alphabetical order, so that the order of typing does not matter. A number follows its setting's name. */
static void add_other_parts(text *name, const char *op, const instance_settings *settings) {
    instance_setting *sorted = arena_copy(name->memory, settings->items, settings->count * sizeof *sorted);
    if (settings->count) qsort(sorted, settings->count, sizeof *sorted, compare_settings);
    for (uint32_t i = 0; i < settings->count; i++)
        if (!known_constant_find(op, sorted[i].name))
            add_part(name, isalpha((unsigned char)sorted[i].value[0]) ? "" : sorted[i].name, sorted[i].value);
}

const char *instance_stable_name(arena *memory, const instance_spec *spec) {
    text name = {.memory = memory};
    text_add(&name, spec->op);
    const known_operator *op = known_operator_find(spec->op);
    for (const known_constant *constant = op ? op->constants : NULL; constant && constant->name; constant++) {
        const char *value = special_value(spec, constant->name);
        if (value) add_part(&name, constant_tag(constant->name, value), value);
    }
    add_other_parts(&name, spec->op, &spec->constants);
    add_other_parts(&name, spec->op, &spec->options);
    return name.chars;
}

void instance_arguments(text *out, const instance_spec *spec) {
    text_printf(out, " --op %s", spec->op);
    for (uint32_t i = 0; i < spec->constants.count; i++) {
        const char *name = spec->constants.items[i].name;
        const char *value = special_value(spec, name);
        const char *option = known_constant_find(spec->op, name) ? spelling_of(name).option : NULL;
        if (!value) continue;
        if (option)
            text_printf(out, " %s %s", option, value);
        else
            text_printf(out, " --set %s=%s", name, value);
    }
    for (uint32_t i = 0; i < spec->options.count; i++)
        text_printf(out, " --set %s=%s", spec->options.items[i].name, spec->options.items[i].value);
}

uint32_t instances_add(arena *memory, instance_list *instances, instance_spec spec) {
    if (!spec.name) {
        for (uint32_t i = 0; i < instances->count; i++)
            if (instance_equal(&instances->items[i], &spec)) return i;
        spec.name = instance_stable_name(memory, &spec);
    }
    LIST_PUSH(memory, *instances, spec);
    return instances->count - 1;
}

bool instance_name_is_valid(const char *name) {
    for (const char *c = name; name && *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_') return false;
    return name && isalpha((unsigned char)name[0]) && strlen(name) <= LONGEST_INSTANCE_NAME;
}
