/* Opens bundles: reads manifest.json into the structs of manifest.h. Plans are in manifest_plan.c. */
#include "runtime/manifest.h"

#include "runtime/checksums.h"
#include "runtime/embedded.h"
#include "runtime/file.h"
#include "runtime/manifest_plan.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ekrt_lease {
    atomic_size_t holders;
    atomic_bool expired;
};

typedef struct {
    const ekrt_bundle *bundle;
    const manifest_instance *instance;
} variant_scope;

/* Name i is that of bit i. */
static const char *const feature_names[] = {"subgroups", "storage_8bit", "storage_16bit", "avx2",
                                            "neon",      "matrices",     "integer_dot",   "avx512",
                                            "avxvnni",   "dotprod",      "i8mm",          NULL};

static const char *const access_names[] = {[MANIFEST_NO_ACCESS] = "none",
                                           [MANIFEST_READ] = "read",
                                           [MANIFEST_WRITE] = "write",
                                           [MANIFEST_READ_WRITE] = "read_write",
                                           NULL};

/* ---- Values */

static uint32_t read_u32(ekrt_reader *reader, const cJSON *json, const char *key, uint32_t low) {
    return (uint32_t)ekrt_read_integer(reader, json, key, low, UINT32_MAX);
}

static uint32_t read_power_of_two(ekrt_reader *reader, const cJSON *json, const char *key, uint32_t low) {
    const uint32_t value = read_u32(reader, json, key, low);
    if (value & (value - 1)) ekrt_reader_fault(reader, "\"%s\" must be a power of two, not %u", key, value);
    return value;
}

static bool stays_inside(const char *name) {
    if (ekrt_path_root(name) || !name[0]) return false;
    for (const char *dots = strstr(name, ".."); dots; dots = strstr(dots + 1, ".."))
        if ((dots == name || ekrt_is_separator(dots[-1])) && (ekrt_is_separator(dots[2]) || !dots[2]))
            return false;
    return true;
}

static const char *join_path(ekrt_reader *reader, const char *directory, const char *name) {
    const size_t size = strlen(directory) + strlen(name) + 2;
    char *path = ekrt_reader_allocate(reader, size);
    if (!path) return "";
    snprintf(path, size, "%s/%s", directory, name);
    return path;
}

static const char *read_path(ekrt_reader *reader, const cJSON *json, const char *key,
                             const ekrt_bundle *bundle) {
    const char *name = ekrt_read_string(reader, json, key);
    if (!stays_inside(name))
        ekrt_reader_fault(reader, "\"%s\" must name a file inside the bundle, not \"%s\"", key, name);
    return join_path(reader, bundle->directory, name);
}

static const char *read_optional_string(ekrt_reader *reader, const cJSON *json, const char *key) {
    return ekrt_member(json, key) ? ekrt_read_string(reader, json, key) : NULL;
}

static const char *read_optional_path(ekrt_reader *reader, const cJSON *json, const char *key,
                                      const ekrt_bundle *bundle) {
    return ekrt_member(json, key) ? read_path(reader, json, key, bundle) : NULL;
}

ITEM_READER(read_word_item) {
    *(uint32_t *)item = ekrt_read_word(reader, json, NULL, context);
}

/* Bit i is set if the list has `known[i]`. */
static uint32_t read_features(ekrt_reader *reader, const cJSON *json, const char *const *known) {
    static const ekrt_list_type words = {.item_bytes = sizeof(uint32_t), .read = read_word_item};
    uint32_t count = 0, features = 0;
    const uint32_t *listed = ekrt_read_list(reader, json, "features", &words, (const void *)known, &count);
    for (uint32_t i = 0; i < count; i++)
        features |= 1U << listed[i];
    return features;
}

/* ---- Kernels */

static void read_table(ekrt_reader *reader, const cJSON *json, manifest_binding *binding) {
    const char *hex = ekrt_read_string(reader, json, "data");
    const size_t digits = strlen(hex);
    if (!digits || digits % 2 || strspn(hex, "0123456789abcdefABCDEF") != digits)
        ekrt_reader_fault(reader, "\"data\" must be pairs of hexadecimal digits");
    uint8_t *data = ekrt_reader_allocate(reader, digits / 2);
    if (!data) return;
    for (size_t i = 0; i < digits; i++) {
        const int digit = hex[i] <= '9' ? hex[i] - '0' : (hex[i] | ('a' - 'A')) - 'a' + 10;
        data[i / 2] = (uint8_t)(data[i / 2] << 4 | digit);
    }
    binding->data = data;
    binding->data_bytes = digits / 2;
}

ITEM_READER(read_binding) {
    manifest_binding *binding = item;
    binding->name = ekrt_read_string(reader, json, "name");
    binding->access = (manifest_access)ekrt_read_word(reader, json, "access", access_names);
    if (ekrt_member(json, "data")) read_table(reader, json, binding);
}

ITEM_READER(read_push) {
    static const char *const types[] = {
        [MANIFEST_U32] = "u32", [MANIFEST_I32] = "i32", [MANIFEST_F32] = "f32", NULL};
    const manifest_kernel *kernel = context;
    manifest_push *push = item;
    push->name = ekrt_read_string(reader, json, "name");
    push->type = (manifest_scalar)ekrt_read_word(reader, json, "type", types);
    if (read_u32(reader, json, "offset", 0) != 4 * index)
        ekrt_reader_fault(reader, "\"offset\" must be %u: the fields are consecutive words", 4 * index);
    push->binding = -1;
    if (ekrt_member(json, "binding"))
        push->binding =
            (int32_t)ekrt_read_integer(reader, json, "binding", 0, (int64_t)kernel->binding_count - 1);
}

ITEM_READER(read_spec) {
    manifest_spec *spec = item;
    spec->name = ekrt_read_string(reader, json, "name");
    spec->default_value = read_u32(reader, json, "default", 0);
    if (read_u32(reader, json, "id", 0) != index) ekrt_reader_fault(reader, "\"id\" must be %u", index);
}

static void check_length(ekrt_reader *reader, const char *key, uint32_t count, uint32_t limit) {
    if (count > limit) ekrt_reader_fault(reader, "\"%s\" has %u entries; the limit is %u", key, count, limit);
}

ITEM_READER(read_kernel) {
    static const ekrt_list_type bindings = {.item_bytes = sizeof(manifest_binding), .read = read_binding};
    static const ekrt_list_type push = {.item_bytes = sizeof(manifest_push), .read = read_push};
    static const ekrt_list_type specs = {
        .item_bytes = sizeof(manifest_spec), .read = read_spec, .named = true};
    manifest_kernel *kernel = item;
    kernel->name = ekrt_read_string(reader, json, "name");
    kernel->entry = ekrt_read_string(reader, json, "entry");
    kernel->source = read_path(reader, json, "source", context);
    kernel->binary = read_optional_path(reader, json, "binary", context);
    kernel->subgroups = ekrt_optional_bool(reader, json, "subgroups");
    kernel->matrices = ekrt_optional_bool(reader, json, "matrices");
    kernel->shared_products = ekrt_optional_bool(reader, json, "shared_products");
    kernel->awaits = ekrt_optional_bool(reader, json, "awaits");
    kernel->bindings = ekrt_read_list(reader, json, "bindings", &bindings, NULL, &kernel->binding_count);
    kernel->push = ekrt_read_list(reader, json, "push", &push, kernel, &kernel->push_count);
    kernel->specs = ekrt_read_list(reader, json, "specs", &specs, NULL, &kernel->spec_count);
    check_length(reader, "bindings", kernel->binding_count, MANIFEST_MAX_BINDINGS);
    check_length(reader, "push", kernel->push_count, MANIFEST_MAX_PUSH_WORDS);
    check_length(reader, "specs", kernel->spec_count, MANIFEST_MAX_SPECS);
    for (uint32_t i = 0; i < kernel->push_count; i++)
        kernel->scalar_count += kernel->push[i].binding < 0;
}

/* ---- Instances */

ITEM_READER(read_variant) {
    static const ekrt_list_type kernels = {.item_bytes = sizeof(manifest_kernel), .read = read_kernel};
    const variant_scope *scope = context;
    manifest_variant *variant = item;
    variant->name = ekrt_read_string(reader, json, "name");
    const cJSON *required = ekrt_read_object(reader, json, "requires");
    variant->features = read_features(reader, required, feature_names);
    if (variant->features & MANIFEST_SUBGROUPS)
        variant->subgroup_size = read_power_of_two(reader, required, "subgroup_size", 1);
    variant->or_wider = ekrt_optional_bool(reader, required, "or_wider");
    variant->kernels =
        ekrt_read_list(reader, json, "kernels", &kernels, scope->bundle, &variant->kernel_count);
    const bool optional = (variant->features & MANIFEST_MATRICES) && !strcmp(scope->bundle->target, "vulkan");
    for (uint32_t i = 0; optional && i < variant->kernel_count; i++)
        variant->unbuilt |= !variant->kernels[i].binary || !ekrt_file_exists(variant->kernels[i].binary);
    ekrt_read_plan(reader, ekrt_read_object(reader, json, "plan"), scope->instance, variant);
}

ITEM_READER(read_argument) {
    static const char *const kinds[] = {
        [EKRT_INT] = "int", [EKRT_FLOAT] = "float", [EKRT_BUFFER] = "buffer", NULL};
    manifest_argument *argument = item;
    argument->name = ekrt_read_string(reader, json, "name");
    argument->kind = (ekrt_argument_kind)ekrt_read_word(reader, json, "type", kinds);
    argument->optional = ekrt_read_bool(reader, json, "optional");
    if (argument->kind != EKRT_BUFFER) return;
    argument->element = ekrt_read_string(reader, json, "element");
    argument->access = (manifest_access)ekrt_read_word(reader, json, "access", access_names);
    argument->alignment = read_power_of_two(reader, json, "alignment", 1);
    if (!ekrt_member(json, "defaults")) return;
    const char *format = ekrt_read_string(reader, json, "defaults");
    argument->defaults = ekrt_find_format(context, format);
    if (!argument->defaults) ekrt_reader_fault(reader, "the bundle has no format \"%s\"", format);
}

ITEM_READER(read_setting) {
    *(manifest_setting *)item =
        (manifest_setting){ekrt_reader_copy(reader, json->string), ekrt_read_string(reader, json, NULL)};
}

ITEM_READER(read_choice) {
    *(manifest_choice *)item =
        (manifest_choice){ekrt_reader_copy(reader, json->string), read_u32(reader, json, NULL, 1)};
}

ITEM_READER(read_passed_constant) {
    static const char *const kinds[] = {[MANIFEST_INT_CONSTANT] = "int",
                                        [MANIFEST_FLOAT_CONSTANT] = "float",
                                        [MANIFEST_FORMAT_CONSTANT] = "format",
                                        NULL};
    const manifest_instance *instance = context;
    manifest_passed_constant *constant = item;
    constant->name = ekrt_read_string(reader, json, "name");
    if (!ekrt_find_constant(instance, constant->name))
        ekrt_reader_fault(reader, "the instance has no constant \"%s\"", constant->name);
    constant->position = (uint32_t)ekrt_read_integer(
        reader, json, "position", index ? constant[-1].position + 1 : 0, instance->argument_count + index);
    constant->kind = (manifest_constant_kind)ekrt_read_word(reader, json, "type", kinds);
    constant->bits = strtoull(ekrt_read_string(reader, json, "bits"), NULL, 16);
}

ITEM_READER(read_case) {
    *(const char **)item = ekrt_read_string(reader, json, NULL);
}

ITEM_READER(read_instance) {
    static const ekrt_list_type settings = {
        .item_bytes = sizeof(manifest_setting), .read = read_setting, .named = true, .members = true};
    static const ekrt_list_type choices = {
        .item_bytes = sizeof(manifest_choice), .read = read_choice, .named = true, .members = true};
    static const ekrt_list_type passed = {
        .item_bytes = sizeof(manifest_passed_constant), .read = read_passed_constant, .named = true};
    static const ekrt_list_type cases = {.item_bytes = sizeof(const char *), .read = read_case};
    static const ekrt_list_type arguments = {
        .item_bytes = sizeof(manifest_argument), .read = read_argument, .named = true};
    static const ekrt_list_type variants = {
        .item_bytes = sizeof(manifest_variant), .read = read_variant, .named = true};
    manifest_instance *instance = item;
    const variant_scope scope = {context, instance};
    instance->name = ekrt_read_string(reader, json, "name");
    instance->operator_name = ekrt_read_string(reader, json, "operator");
    instance->reference = read_optional_path(reader, json, "reference", context);
    instance->symbol = read_optional_string(reader, json, "symbol");
    instance->constants =
        ekrt_read_list(reader, json, "constants", &settings, NULL, &instance->constant_count);
    instance->options = ekrt_read_list(reader, json, "options", &settings, NULL, &instance->option_count);
    if (ekrt_member(json, "choices"))
        instance->choices = ekrt_read_list(reader, json, "choices", &choices, NULL, &instance->choice_count);
    instance->cases =
        (const char *const *)ekrt_read_list(reader, json, "cases", &cases, NULL, &instance->case_count);
    instance->arguments =
        ekrt_read_list(reader, json, "arguments", &arguments, context, &instance->argument_count);
    if (ekrt_member(json, "reference_constants"))
        instance->passed_constants = ekrt_read_list(reader, json, "reference_constants", &passed, instance,
                                                    &instance->passed_constant_count);
    instance->variants =
        ekrt_read_list(reader, json, "variants", &variants, &scope, &instance->variant_count);
    if (!instance->variant_count) ekrt_reader_fault(reader, "\"variants\" is empty");
}

/* ---- Bundles */

ITEM_READER(read_format) {
    manifest_format *format = item;
    format->name = ekrt_read_string(reader, json, "name");
    format->values = read_u32(reader, json, "values", 1);
    format->stored = read_u32(reader, json, "stored", 1);
    format->span = read_u32(reader, json, "span", 1);
    format->bytes = read_u32(reader, json, "bytes", 1);
    format->alignment = read_power_of_two(reader, json, "alignment", 1);
    format->params_bytes = read_u32(reader, json, "params_bytes", 0);
    format->ggml_type = -1;
    if (ekrt_member(json, "ggml_type"))
        format->ggml_type = (int32_t)ekrt_read_integer(reader, json, "ggml_type", -1, INT32_MAX);
    format->built_in = ekrt_optional_bool(reader, json, "built_in");
    format->fingerprint = ekrt_read_string(reader, json, "fingerprint");
    format->reference = read_optional_path(reader, json, "reference", context);
    format->defaults = read_optional_path(reader, json, "defaults", context);
}

static void read_bundle(ekrt_reader *reader, const cJSON *json, ekrt_bundle *bundle) {
    static const char *const features[] = {"abi", NULL};
    static const ekrt_list_type formats = {
        .item_bytes = sizeof(manifest_format), .read = read_format, .named = true};
    static const ekrt_list_type instances = {
        .item_bytes = sizeof(manifest_instance), .read = read_instance, .named = true};
    ekrt_check_schema(reader, json, "schema", MANIFEST_SCHEMA);
    if (read_features(reader, json, features)) {
        const cJSON *abi = ekrt_read_object(reader, json, "abi");
        bundle->abi = ekrt_read_string(reader, abi, "name");
        bundle->abi_edition = read_optional_string(reader, abi, "edition");
        bundle->abi_directory = ekrt_read_string(reader, abi, "directory");
    }
    bundle->generator = ekrt_read_string(reader, json, "generator");
    bundle->target = ekrt_read_string(reader, json, "target");
    bundle->formats = ekrt_read_list(reader, json, "formats", &formats, bundle, &bundle->format_count);
    bundle->instances =
        ekrt_read_list(reader, json, "instances", &instances, bundle, &bundle->instance_count);
    if (!ekrt_member(json, "probe")) return;
    manifest_instance *probe = ekrt_reader_allocate(reader, sizeof *probe);
    if (probe) read_instance(reader, ekrt_read_object(reader, json, "probe"), probe, 0, bundle);
    bundle->probe = probe;
}

/* Messages about the manifest call its directory `given`. */
static ekrt_status load(ekrt_bundle *bundle, const char *given, const char *directory) {
    bundle->lease = malloc(sizeof *bundle->lease);
    if (!bundle->lease) return EKRT_NO_MEMORY();
    atomic_init(&bundle->lease->holders, 1);
    atomic_init(&bundle->lease->expired, false);

    ekrt_reader reader = {.owned = &bundle->owned};
    bundle->directory = ekrt_reader_copy(&reader, directory);
    reader.file = join_path(&reader, given, "manifest.json");
    EKRT_TRY(reader.status);
    bundle->edition = ekrt_bundle_edition(directory);
    cJSON *document = ekrt_read_document(&reader);
    read_bundle(&reader, document, bundle);
    cJSON_Delete(document);
    EKRT_TRY(reader.status);
    return ekrt_verify_checksums(given);
}

static ekrt_status open_directory(const char *given, const char *directory, ekrt_bundle **bundle) {
    ekrt_bundle *opened = calloc(1, sizeof *opened);
    if (!opened) return EKRT_NO_MEMORY();
    const ekrt_status status = load(opened, given, directory);
    if (status == EKRT_OK)
        *bundle = opened;
    else
        ekrt_bundle_close(opened);
    return status;
}

ekrt_status ekrt_bundle_open(const char *directory, ekrt_bundle **bundle) {
    if (bundle) *bundle = NULL;
    if (!directory || !bundle) return EKRT_NULL_ARGUMENT();
    /* Files are read when a call needs them, by which time the process may be in another directory. */
    char absolute[EKRT_PATH_BYTES];
    if (!ekrt_resolve_path(directory, absolute))
        return EKRT_FAIL(EKRT_BAD_BUNDLE, "cannot open the bundle %s: %s", directory, strerror(errno));
    return open_directory(directory, absolute, bundle);
}

ekrt_status ekrt_bundle_open_embedded(const ekrt_embedded_file *files, ekrt_bundle **bundle) {
    if (bundle) *bundle = NULL;
    if (!files || !bundle) return EKRT_NULL_ARGUMENT();
    const char *directory = ekrt_embedded_directory(files);
    return directory ? open_directory(directory, directory, bundle) : EKRT_NO_MEMORY();
}

void ekrt_bundle_close(ekrt_bundle *bundle) {
    if (!bundle) return;
    if (bundle->lease) {
        atomic_store(&bundle->lease->expired, true);
        ekrt_lease_drop(bundle->lease);
    }
    ekrt_blocks_free(bundle->owned);
    free(bundle);
}

const char *ekrt_bundle_target(const ekrt_bundle *bundle) {
    return bundle ? bundle->target : NULL;
}

const char *ekrt_bundle_instance(const ekrt_bundle *bundle, size_t index) {
    return bundle && index < bundle->instance_count ? bundle->instances[index].name : NULL;
}

ekrt_status ekrt_check_edition(const ekrt_bundle *bundle) {
    const uint64_t now = bundle->edition ? ekrt_bundle_edition(bundle->directory) : 0;
    if (!now || now == bundle->edition) return EKRT_OK;
    return EKRT_FAIL(EKRT_BAD_BUNDLE, "%s has been emitted again since it was opened; open it again",
                     bundle->directory);
}

struct ekrt_lease *ekrt_lease_take(const ekrt_bundle *bundle) {
    atomic_fetch_add(&bundle->lease->holders, 1);
    return bundle->lease;
}

bool ekrt_lease_expired(const struct ekrt_lease *lease) {
    return atomic_load(&lease->expired);
}

void ekrt_lease_drop(struct ekrt_lease *lease) {
    if (atomic_fetch_sub(&lease->holders, 1) == 1) free(lease);
}

/* ---- Look-ups */

const manifest_format *ekrt_find_format(const ekrt_bundle *bundle, const char *name) {
    return ekrt_find_named(bundle->formats, bundle->format_count, sizeof(manifest_format), name);
}

const manifest_instance *ekrt_find_instance(const ekrt_bundle *bundle, const char *name) {
    return ekrt_find_named(bundle->instances, bundle->instance_count, sizeof(manifest_instance), name);
}

const manifest_variant *ekrt_find_variant(const manifest_instance *instance, const char *name) {
    return ekrt_find_named(instance->variants, instance->variant_count, sizeof(manifest_variant), name);
}

const manifest_argument *ekrt_find_argument(const manifest_instance *instance, const char *name) {
    return ekrt_find_named(instance->arguments, instance->argument_count, sizeof(manifest_argument), name);
}

const char *ekrt_find_constant(const manifest_instance *instance, const char *name) {
    const manifest_setting *constant =
        ekrt_find_named(instance->constants, instance->constant_count, sizeof(manifest_setting), name);
    return constant ? constant->value : NULL;
}

const char *ekrt_feature_name(uint32_t feature) {
    size_t lowest = 0;
    while (!(feature >> lowest & 1))
        lowest++;
    return feature_names[lowest];
}

const char *const *ekrt_feature_names(void) {
    return feature_names;
}
