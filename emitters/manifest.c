/* The manifest, key by key as docs/bundle.md defines it. */
#include "emitters/manifest.h"

#include "emitters/abi.h"
#include "runtime/checksums.h"
#include "runtime/manifest.h"
#include "support/json_layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *const access_names[] = {[ACCESS_NONE] = "none",
                                           [ACCESS_READ] = "read",
                                           [ACCESS_WRITE] = "write",
                                           [ACCESS_READ_WRITE] = "read_write"};

static cJSON *append_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

static cJSON *append_named(cJSON *array, const char *name) {
    cJSON *object = append_object(array);
    cJSON_AddStringToObject(object, "name", name);
    return object;
}

static void append_string(cJSON *array, const char *string) {
    cJSON_AddItemToArray(array, cJSON_CreateString(string));
}

static void add_references(cJSON *object, const char *key, const plan_ref *references, uint32_t count) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (uint32_t i = 0; i < count; i++)
        cJSON_AddItemToArray(array, cJSON_CreateNumber(references[i]));
}

static void add_settings(cJSON *object, const char *key, const setting_list *settings) {
    cJSON *values = cJSON_AddObjectToObject(object, key);
    for (uint32_t i = 0; i < settings->count; i++)
        cJSON_AddStringToObject(values, settings->items[i].name, settings->items[i].value);
}

/* ---- Plans */

static void append_node(cJSON *nodes, arena *memory, const plan_node *node) {
    text line = {.memory = memory};
    text_add(&line, plan_op_name(node->op));
    if (node->op == PLAN_CONST)
        text_printf(&line, " %" PRId64, node->value);
    else if (plan_op_operands(node->op) < 2)
        text_printf(&line, " %s", node->name);
    for (uint32_t i = 0; i < plan_op_operands(node->op); i++)
        text_printf(&line, " %" PRIu32, node->operands[i]);
    append_string(nodes, line.chars);
}

static void append_bound(cJSON *buffers, const plan_bound *bound) {
    if (bound->kind == BOUND_NOTHING) {
        cJSON_AddItemToArray(buffers, cJSON_CreateNull());
        return;
    }
    cJSON *json = append_object(buffers);
    if (bound->kind == BOUND_SCRATCH)
        cJSON_AddTrueToObject(json, "scratch");
    else
        cJSON_AddStringToObject(json, "argument", bound->argument);
    cJSON_AddNumberToObject(json, "offset", bound->offset);
    if (!bound->area) return;
    cJSON_AddNumberToObject(json, "area", bound->area);
    cJSON_AddNumberToObject(json, "area_start", bound->area_start);
    cJSON_AddNumberToObject(json, "area_bytes", bound->area_bytes);
}

static void describe_launch(cJSON *json, const plan_step *step) {
    cJSON_AddNumberToObject(json, "kernel", step->launch.kernel);
    add_references(json, "grid", step->launch.grid, 3);
    cJSON_AddNumberToObject(json, "lanes", step->launch.lanes);
    cJSON_AddNumberToObject(json, "shared_bytes", step->launch.shared_bytes);
    cJSON *buffers = cJSON_AddArrayToObject(json, "buffers");
    for (uint32_t i = 0; i < step->launch.buffers.count; i++)
        append_bound(buffers, &step->launch.buffers.items[i]);
    add_references(json, "scalars", step->launch.scalars.items, step->launch.scalars.count);
    add_references(json, "specs", step->launch.specs.items, step->launch.specs.count);
}

static void append_step(cJSON *steps, const plan_step *step) {
    static const char *const kinds[] = {
        [STEP_REQUIRE] = "require", [STEP_EXTENT] = "extent", [STEP_LAUNCH] = "launch"};
    cJSON *json = append_object(steps);
    cJSON_AddStringToObject(json, "step", kinds[step->kind]);
    cJSON_AddNumberToObject(json, "when", step->when);
    switch (step->kind) {
    case STEP_REQUIRE:
        cJSON_AddNumberToObject(json, "holds", step->require.holds);
        cJSON_AddStringToObject(json, "message", step->require.message);
        add_references(json, "values", step->require.values.items, step->require.values.count);
        break;
    case STEP_EXTENT:
        cJSON_AddStringToObject(json, "argument", step->extent.argument);
        cJSON_AddNumberToObject(json, "bytes", step->extent.bytes);
        break;
    case STEP_LAUNCH: describe_launch(json, step); break;
    }
}

static void describe_plan(cJSON *json, arena *memory, const plan *p) {
    cJSON *nodes = cJSON_AddArrayToObject(json, "nodes");
    for (uint32_t i = 0; i < p->nodes.count; i++)
        append_node(nodes, memory, &p->nodes.items[i]);
    cJSON_AddNumberToObject(json, "scratch_bytes", p->scratch_bytes);
    cJSON *steps = cJSON_AddArrayToObject(json, "steps");
    for (uint32_t i = 0; i < p->steps.count; i++)
        append_step(steps, &p->steps.items[i]);
}

/* ---- Kernels */

static void append_binding(cJSON *bindings, arena *memory, const kernel_binding *binding) {
    cJSON *json = append_named(bindings, binding->name);
    cJSON_AddStringToObject(json, "access", access_names[binding->access]);
    if (!binding->data) return;
    char *hex = arena_alloc(memory, 2 * (size_t)binding->data_bytes + 1);
    for (size_t i = 0; i < binding->data_bytes; i++)
        snprintf(hex + 2 * i, sizeof "ff", "%02x", binding->data[i]);
    cJSON_AddStringToObject(json, "data", hex);
}

static cJSON *append_push(cJSON *push, const char *name, scalar_kind type) {
    static const char *const types[] = {[SCALAR_U32] = "u32", [SCALAR_I32] = "i32", [SCALAR_F32] = "f32"};
    const int offset = 4 * cJSON_GetArraySize(push);
    cJSON *json = append_named(push, name);
    cJSON_AddStringToObject(json, "type", types[type]);
    cJSON_AddNumberToObject(json, "offset", offset);
    return json;
}

static void append_kernel(cJSON *kernels, arena *memory, const bundle *b, const compiled_variant *variant,
                          const compiled_kernel *kernel) {
    cJSON *json = append_named(kernels, kernel->name);
    cJSON_AddStringToObject(json, "source", bundle_source_name(b, variant, kernel));
    const char *binary = bundle_binary_name(b, variant, kernel);
    if (binary) cJSON_AddStringToObject(json, "binary", binary);
    const bool has_main = b->loading == LOADS_SPIRV || b->loading == LOADS_WGSL;
    cJSON_AddStringToObject(json, "entry",
                            has_main ? "main" : emitter_entry(memory, kernel, variant->target));
    if (kernel->uses_subgroups && bundle_needs(b, variant).subgroup_size)
        cJSON_AddTrueToObject(json, "subgroups");
    if (kernel->multiplies_matrices) cJSON_AddTrueToObject(json, "matrices");
    if (kernel->shared_products) cJSON_AddTrueToObject(json, "shared_products");
    if (kernel->awaits) cJSON_AddTrueToObject(json, "awaits");
    cJSON *bindings = cJSON_AddArrayToObject(json, "bindings");
    for (uint32_t i = 0; i < kernel->bindings.count; i++)
        append_binding(bindings, memory, &kernel->bindings.items[i]);
    cJSON *push = cJSON_AddArrayToObject(json, "push");
    for (uint32_t i = 0; i < bundle_pushed_offsets(b, kernel); i++) {
        const char *name = arena_printf(memory, "%s_offset", kernel->bindings.items[i].name);
        cJSON_AddNumberToObject(append_push(push, name, SCALAR_U32), "binding", i);
    }
    for (uint32_t i = 0; i < kernel->scalars.count; i++)
        append_push(push, kernel->scalars.items[i].name, kernel->scalars.items[i].type);
    cJSON *specs = cJSON_AddArrayToObject(json, "specs");
    for (uint32_t i = 0; i < kernel->specs.count; i++) {
        cJSON *spec = append_named(specs, kernel->specs.items[i].name);
        cJSON_AddNumberToObject(spec, "id", i);
        cJSON_AddNumberToObject(spec, "default", kernel->specs.items[i].default_value);
    }
}

/* ---- Instances */

static void describe_requirements(cJSON *json, const bundle *b, const compiled_variant *variant) {
    const variant_needs needs = bundle_needs(b, variant);
    if (needs.subgroup_size) cJSON_AddNumberToObject(json, "subgroup_size", needs.subgroup_size);
    if (needs.subgroup_size && variant->target->wider_subgroups) cJSON_AddTrueToObject(json, "or_wider");
    cJSON *features = cJSON_AddArrayToObject(json, "features");
    if (needs.subgroup_size) append_string(features, "subgroups");
    if (needs.storage_8bit) append_string(features, "storage_8bit");
    if (needs.storage_16bit) append_string(features, "storage_16bit");
    if (needs.matrices) append_string(features, "matrices");
    if (needs.integer_dot) append_string(features, "integer_dot");
    if (variant->target->instructions) append_string(features, variant->target->instructions);
}

static void append_variant(cJSON *variants, const bundle *b, const compiled_variant *variant) {
    arena memory = {0};
    cJSON *json = append_named(variants, variant->target->variant);
    describe_requirements(cJSON_AddObjectToObject(json, "requires"), b, variant);
    cJSON *kernels = cJSON_AddArrayToObject(json, "kernels");
    for (uint32_t i = 0; i < variant->kernels.count; i++)
        append_kernel(kernels, &memory, b, variant, variant->kernels.items[i]);
    describe_plan(cJSON_AddObjectToObject(json, "plan"), &memory, &variant->plan);
    arena_release(&memory);
}

static void append_argument(cJSON *arguments, const plan_argument *argument) {
    static const char *const types[] = {
        [ARGUMENT_INT] = "int", [ARGUMENT_FLOAT] = "float", [ARGUMENT_BUFFER] = "buffer"};
    cJSON *json = append_named(arguments, argument->name);
    cJSON_AddStringToObject(json, "type", types[argument->type]);
    cJSON_AddBoolToObject(json, "optional", argument->optional);
    if (argument->type != ARGUMENT_BUFFER) return;
    cJSON_AddStringToObject(json, "element", argument->element);
    cJSON_AddStringToObject(json, "access", access_names[argument->access]);
    cJSON_AddNumberToObject(json, "alignment", argument->alignment);
    if (argument->defaults) cJSON_AddStringToObject(json, "defaults", argument->defaults);
}

static void add_choices(cJSON *instance, const bundle_instance *compiled) {
    cJSON *json = NULL;
    for (uint32_t i = 0; i < compiled->variants.count; i++) {
        const compiled_variant *variant = compiled->variants.items[i];
        for (uint32_t j = 0; j < variant->choices.count; j++) {
            const option_choice *choice = &variant->choices.items[j];
            if (!json) json = cJSON_AddObjectToObject(instance, "choices");
            if (!cJSON_GetObjectItemCaseSensitive(json, choice->key))
                cJSON_AddNumberToObject(json, choice->key, choice->count);
        }
    }
}

static void add_reference_constants(cJSON *instance, const compiled_variant *variant) {
    cJSON *list = cJSON_AddArrayToObject(instance, "reference_constants");
    for (uint32_t i = 0; i < variant->constant_values.count; i++) {
        const constant_value constant = variant->constant_values.items[i];
        const ast_type *type = constant.type;
        const bool widens = type->kind == AST_INTEGER && type->is_signed && type->size < sizeof(uint64_t);
        char bits[sizeof "0123456789abcdef"];
        snprintf(bits, sizeof bits, "%" PRIx64, widens ? (uint64_t)(int32_t)constant.bits : constant.bits);
        cJSON *json = append_named(list, variant->constants.items[i].name);
        cJSON_AddNumberToObject(json, "position", constant.position);
        cJSON_AddStringToObject(json, "type",
                                type->kind == AST_POINTER ? "format"
                                : type->kind == AST_REAL  ? "float"
                                                          : "int");
        cJSON_AddStringToObject(json, "bits", bits);
    }
}

cJSON *manifest_describe(const bundle *b, const bundle_instance *compiled) {
    const instance *request = compiled->request;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "name", request->name);
    cJSON_AddStringToObject(json, "operator", b->entry ? b->entry->operator_name : request->op->name);
    if (b->entry) cJSON_AddStringToObject(json, "symbol", b->entry->symbol);
    if (compiled->reference) cJSON_AddStringToObject(json, "reference", compiled->reference);
    add_settings(json, "constants", &compiled->variants.items[0]->constants);
    if (compiled->reference && request->op->function->reference_takes_constants)
        add_reference_constants(json, compiled->variants.items[0]);
    add_settings(json, "options", &request->options);
    add_choices(json, compiled);
    cJSON *cases = cJSON_AddArrayToObject(json, "cases");
    for (uint32_t i = 0; i < request->op->function->cases.count; i++)
        append_string(cases, request->op->function->cases.items[i]);
    cJSON *arguments = cJSON_AddArrayToObject(json, "arguments");
    for (uint32_t i = 0; i < compiled->arguments.count; i++)
        append_argument(arguments, &compiled->arguments.items[i]);
    cJSON *variants = cJSON_AddArrayToObject(json, "variants");
    for (uint32_t i = 0; i < compiled->variants.count; i++)
        append_variant(variants, b, compiled->variants.items[i]);
    return json;
}

/* ---- The file */

/* Defaults are host code, whose result is only in bin/. This makes the text stale when they may have changed.
 */
static const char *source_checksum(arena *memory, const ast_unit *unit) {
    text all = {.memory = memory};
    for (uint32_t i = 0; i < unit->files.count; i++) {
        const source_file *file = unit->files.items[i];
        if (!file->library || strcmp(file->path, unit->path) == 0)
            text_add(&all, ekrt_checksum_of("", file->chars, file->length).digits);
    }
    return arena_string(memory, ekrt_checksum_of("", text_string(&all), all.length).digits);
}

static void append_format(cJSON *formats, const bundle *b, const bundle_native *native) {
    const format_info *format = native->format;
    cJSON *json = append_named(formats, format->name);
    cJSON_AddNumberToObject(json, "values", format->values);
    cJSON_AddNumberToObject(json, "stored", format->stored);
    cJSON_AddNumberToObject(json, "span", format->span);
    cJSON_AddNumberToObject(json, "bytes", format->bytes);
    cJSON_AddNumberToObject(json, "alignment", format->alignment);
    cJSON_AddNumberToObject(json, "params_bytes", format->params_bytes);
    if (format->ggml_type >= 0) cJSON_AddNumberToObject(json, "ggml_type", format->ggml_type);
    if (format->built_in) cJSON_AddTrueToObject(json, "built_in");
    cJSON_AddStringToObject(json, "fingerprint", format_fingerprint(b->program, format));
    cJSON_AddStringToObject(json, "reference", native->binary);
    if (!format->has_defaults) return;
    cJSON_AddStringToObject(json, "defaults", bundle_defaults_name(b->memory, format));
    cJSON_AddStringToObject(json, "defaults_source", source_checksum(b->memory, format->unit));
}

static void describe_abi(cJSON *json, const bundle *b) {
    cJSON_AddStringToObject(json, "name", b->abi->name);
    if (b->abi->edition) cJSON_AddStringToObject(json, "edition", b->abi->edition);
    cJSON_AddStringToObject(json, "directory", abi_find_target(b->abi, b->emitter->target)->directory);
}

void manifest_print(text *out, const bundle *b, cJSON *instances) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "schema", MANIFEST_SCHEMA);
    cJSON_AddStringToObject(json, "generator", "ekgen " EKGEN_VERSION);
    cJSON_AddStringToObject(json, "target", b->emitter->target);
    cJSON *features = cJSON_AddArrayToObject(json, "features");
    if (b->abi) {
        append_string(features, "abi");
        describe_abi(cJSON_AddObjectToObject(json, "abi"), b);
    }
    cJSON *formats = cJSON_AddArrayToObject(json, "formats");
    for (uint32_t i = 0; i < b->natives.count; i++)
        if (b->natives.items[i].format) append_format(formats, b, &b->natives.items[i]);
    cJSON_AddItemToObject(json, "instances", instances);
    if (b->probe) cJSON_AddItemToObject(json, "probe", b->probe);
    json_layout(out, json);
    cJSON_Delete(json);
}
