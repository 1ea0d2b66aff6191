/* ekgen list: the formats, operators and targets within reach, and the instances that emit would generate. */
#include "cli/cli.h"
#include "compiler/build.h"
#include "support/json_layout.h"

#include <cJSON.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static cJSON *append_named(cJSON *array, const char *name) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    cJSON_AddStringToObject(object, "name", name);
    return object;
}

/* Each of these prints a section, or where `json` is not null adds it there. */

static void list_formats(program *p, cJSON *json) {
    cJSON *array = json ? cJSON_AddArrayToObject(json, "formats") : NULL;
    if (!json)
        printf("%-16s %6s %6s %6s  %-8s %s\n", "FORMAT", "VALUES", "BYTES", "BITS", "ENCODER", "ANALYSIS");
    for (uint32_t i = 0; i < p->formats.count; i++) {
        const format_info *f = p->formats.items[i];
        if (program_format(p, f->name) != f) continue;
        const char *summary = format_summary(p, f);
        if (!summary) continue;
        if (!json) {
            printf("%-16s %6u %6u %6.3f  %-8s %s\n", f->name, f->values, f->bytes, 8.0 * f->bytes / f->values,
                   f->has_encoder ? "yes" : "no", summary);
            continue;
        }
        cJSON *entry = append_named(array, f->name);
        cJSON_AddNumberToObject(entry, "values", f->values);
        cJSON_AddNumberToObject(entry, "stored", f->stored);
        cJSON_AddNumberToObject(entry, "span", f->span);
        cJSON_AddNumberToObject(entry, "bytes", f->bytes);
        cJSON_AddBoolToObject(entry, "encoder", f->has_encoder);
        cJSON_AddStringToObject(entry, "analysis", summary);
    }
}

/* As a user would type it, or null. */
static const char *default_of(arena *memory, const ast_variable *constant) {
    if (!constant->has_default) return NULL;
    for (uint32_t i = 0; i < constant->type->enumerators.count; i++) {
        const ast_enumerator *enumerator = &constant->type->enumerators.items[i];
        if (enumerator->value != constant->default_value) continue;
        char *name =
            arena_string(memory, enumerator->name + (strncmp(enumerator->name, "EK_", 3) == 0 ? 3 : 0));
        for (char *c = name; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        return name;
    }
    return arena_printf(memory, "%" PRId64, constant->default_value);
}

static void list_operators(const program *p, cJSON *json) {
    cJSON *array = json ? cJSON_AddArrayToObject(json, "operators") : NULL;
    if (!json) printf("\n%-16s %s\n", "OPERATOR", "CONSTANTS");
    for (uint32_t i = 0; i < p->operators.count; i++) {
        const operator_info *op = p->operators.items[i];
        if (program_operator(p, op->name) != op) continue;
        cJSON *constants = json ? cJSON_AddObjectToObject(append_named(array, op->name), "constants") : NULL;
        text line = {.memory = p->memory};
        for (uint32_t j = 0; j < op->function->parameters.count; j++) {
            const ast_variable *constant = op->function->parameters.items[j];
            if (constant->storage != AST_CONST_PARAMETER) continue;
            const char *value = default_of(p->memory, constant);
            text_printf(&line, " %s%s%s", constant->name, value ? "=" : "", value ? value : "");
            if (json)
                cJSON_AddItemToObject(constants, constant->name,
                                      value ? cJSON_CreateString(value) : cJSON_CreateNull());
        }
        if (!json) printf("%-*s%s\n", line.length ? 16 : 0, op->name, text_string(&line));
    }
}

static void list_names(const char *heading, const char *key, const string_list *names, cJSON *json) {
    if (json) {
        cJSON_AddItemToObject(json, key, cJSON_CreateStringArray(names->items, (int)names->count));
        return;
    }
    if (heading) printf("\n%s\n", heading);
    for (uint32_t i = 0; i < names->count; i++)
        puts(names->items[i]);
}

static int run(cli *self) {
    bool as_json = false, only_instances = false;
    const cli_option options[] = {
        {"--instances", NULL, "list instead the instances that emit would generate", .flag = &only_instances},
        {"--json", NULL, "print one JSON object", .flag = &as_json},
    };
    if (!cli_parse(self, options, COUNT_OF(options)) || !build_load(self->work)) return self->work->status;
    instance_list instances = {0};
    if (only_instances && !choose_instances(self->work, &instances)) return self->work->status;

    cJSON *json = as_json ? cJSON_CreateObject() : NULL;
    string_list names = {0};
    if (only_instances) {
        for (uint32_t i = 0; i < instances.count; i++)
            LIST_PUSH(self->work->memory, names, instances.items[i].name);
        list_names(NULL, "instances", &names, json);
    } else {
        list_formats(self->work->build->program, json);
        list_operators(self->work->build->program, json);
        for (const emitter *const *target = emitters; *target; target++)
            LIST_PUSH(self->work->memory, names, (*target)->target);
        list_names("TARGET", "targets", &names, json);
    }
    if (json) print_json(json);
    return self->work->build->diag.errors ? STATUS_FAILED : STATUS_OK;
}

const cli_command command_list = {
    .name = "list",
    .summary = "List the formats, operators and targets.",
    .usage = "[--json] [--instances [SELECTION]] [FILE.c ...]",
    .examples = "list\nlist my_format.c\nlist --instances --op score",
    .takes_selection = true,
    .run = run,
};
