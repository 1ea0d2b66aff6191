/* Reads a plan's nodes and steps, so that evaluating them needs no further check of the manifest. */
#include "runtime/manifest_plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const manifest_instance *instance;
    const manifest_variant *variant;
    const manifest_kernel *kernel; /* of the launch being read */
} plan_scope;

static uint32_t argument_index(ekrt_reader *reader, const manifest_instance *instance, const char *name) {
    const manifest_argument *argument = ekrt_find_argument(instance, name);
    if (argument) return (uint32_t)(argument - instance->arguments);
    ekrt_reader_fault(reader, "%s has no argument \"%s\"", instance->name, name);
    return 0;
}

/* ---- Nodes */

enum { MAX_WORD = 128 };

/* Takes the next word off a node's text. Returns `word`. */
static const char *next_word(ekrt_reader *reader, const char **text, char word[MAX_WORD]) {
    const size_t length = strcspn(*text, " ");
    word[0] = 0;
    if (length == 0) ekrt_reader_fault(reader, "the node is incomplete");
    if (length >= MAX_WORD) ekrt_reader_fault(reader, "a word is longer than %d bytes", MAX_WORD - 1);
    if (reader->status != EKRT_OK) return word;
    memcpy(word, *text, length);
    word[length] = 0;
    *text += length + ((*text)[length] == ' ');
    return word;
}

static int64_t parse_decimal(ekrt_reader *reader, const char *word) {
    char *end = NULL;
    errno = 0;
    const int64_t value = strtoll(word, &end, 10);
    if (errno || *end) ekrt_reader_fault(reader, "\"%s\" is not a 64-bit integer", word);
    return value;
}

static void read_node(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                      const void *context) {
#define NAME(op, name, operands) name,
#define OPERANDS(op, name, operands) operands,
    static const char *const ops[] = {MANIFEST_OPS(NAME) NULL};
    static const uint8_t operand_counts[] = {MANIFEST_OPS(OPERANDS)};
    static const char *const limits[] = {[MANIFEST_COMPUTE_UNITS] = "compute_units",
                                         [MANIFEST_MAX_LANES] = "max_lanes",
                                         [MANIFEST_MAX_SHARED] = "max_shared",
                                         [MANIFEST_MAX_GROUPS_X] = "max_groups_x",
                                         [MANIFEST_MAX_GROUPS_Y] = "max_groups_y",
                                         [MANIFEST_MAX_GROUPS_Z] = "max_groups_z",
                                         [MANIFEST_MAX_LOOP_TRIPS] = "max_loop_trips",
                                         [MANIFEST_HAS_WARPGROUPS] = "warpgroups",
                                         [MANIFEST_SUBGROUP_SIZE] = "subgroup_size",
                                         [MANIFEST_HAS_SHARED_PRODUCTS] = "shared_products",
                                         NULL};
    const plan_scope *scope = context;
    manifest_node *node = item;
    const char *text = cJSON_GetStringValue(json);
    if (!text) {
        ekrt_reader_fault(reader, "expected a string");
        return;
    }
    char word[MAX_WORD];
    node->op = (manifest_op)ekrt_match_word(reader, next_word(reader, &text, word), ops);
    node->operand_count = operand_counts[node->op];
    switch (node->op) {
    case MANIFEST_CONST: node->value = parse_decimal(reader, next_word(reader, &text, word)); break;
    case MANIFEST_ARG:
    case MANIFEST_GIVEN:
        node->value = argument_index(reader, scope->instance, next_word(reader, &text, word));
        break;
    case MANIFEST_DEVICE:
        node->value = ekrt_match_word(reader, next_word(reader, &text, word), limits);
        break;
    case MANIFEST_TUNABLE: node->key = ekrt_reader_copy(reader, next_word(reader, &text, word)); break;
    default: break;
    }
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const int64_t operand = parse_decimal(reader, next_word(reader, &text, word));
        if (operand < 0 || operand >= index) ekrt_reader_fault(reader, "%s is not an earlier node", word);
        node->operands[i] = (manifest_ref)operand;
    }
    if (*text) ekrt_reader_fault(reader, "the node has too many operands");
}

/* ---- Steps */

static manifest_ref read_ref(ekrt_reader *reader, const cJSON *json, const char *key,
                             const plan_scope *scope) {
    return (manifest_ref)ekrt_read_integer(reader, json, key, 0, (int64_t)scope->variant->node_count - 1);
}

static void read_listed_ref(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                            const void *context) {
    (void)index;
    *(manifest_ref *)item = read_ref(reader, json, NULL, context);
}

static const ekrt_list_type refs = {.item_bytes = sizeof(manifest_ref), .read = read_listed_ref};

static const void *read_exactly(ekrt_reader *reader, const cJSON *json, const char *key,
                                const ekrt_list_type *type, const plan_scope *scope, uint32_t expected) {
    uint32_t count = 0;
    const void *items = ekrt_read_list(reader, json, key, type, scope, &count);
    if (count != expected) ekrt_reader_fault(reader, "\"%s\" has %u entries, not %u", key, count, expected);
    return items;
}

static uint32_t read_buffer_argument(ekrt_reader *reader, const cJSON *json, const plan_scope *scope) {
    const char *name = ekrt_read_string(reader, json, "argument");
    const uint32_t index = argument_index(reader, scope->instance, name);
    if (reader->status == EKRT_OK && scope->instance->arguments[index].kind != EKRT_BUFFER)
        ekrt_reader_fault(reader, "\"%s\" is not a buffer", name);
    return index;
}

static void read_bound(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                       const void *context) {
    const plan_scope *scope = context;
    manifest_bound *bound = item;
    /* The caller reports a list that is too long. */
    if (cJSON_IsNull(json) || index >= scope->kernel->binding_count) return;
    const manifest_binding *binding = &scope->kernel->bindings[index];
    if (binding->data) ekrt_reader_fault(reader, "%s is a table, so this must be null", binding->name);
    bound->offset = read_ref(reader, json, "offset", scope);
    if (ekrt_optional_bool(reader, json, "scratch")) {
        bound->kind = MANIFEST_BOUND_SCRATCH;
        if (!ekrt_member(json, "area")) return;
        bound->area = (uint32_t)ekrt_read_integer(reader, json, "area", 1, MANIFEST_MAX_BINDINGS - 1);
        bound->area_start = read_ref(reader, json, "area_start", scope);
        bound->area_bytes = read_ref(reader, json, "area_bytes", scope);
        return;
    }
    bound->kind = MANIFEST_BOUND_ARGUMENT;
    bound->argument = read_buffer_argument(reader, json, scope);
    if (reader->status != EKRT_OK) return;
    const manifest_argument *argument = &scope->instance->arguments[bound->argument];
    if ((binding->access & MANIFEST_WRITE) && !(argument->access & MANIFEST_WRITE))
        ekrt_reader_fault(reader, "%s writes to \"%s\", whose access forbids it", scope->kernel->name,
                          argument->name);
}

static void read_launch(ekrt_reader *reader, const cJSON *json, manifest_launch *launch, plan_scope scope) {
    static const ekrt_list_type bounds = {.item_bytes = sizeof(manifest_bound), .read = read_bound};
    const int64_t kernel =
        ekrt_read_integer(reader, json, "kernel", 0, (int64_t)scope.variant->kernel_count - 1);
    const manifest_ref *grid = read_exactly(reader, json, "grid", &refs, &scope, 3);
    if (reader->status != EKRT_OK) return;
    launch->kernel = scope.kernel = &scope.variant->kernels[kernel];
    memcpy(launch->grid, grid, sizeof launch->grid);
    launch->lanes = read_ref(reader, json, "lanes", &scope);
    launch->shared_bytes = read_ref(reader, json, "shared_bytes", &scope);
    launch->buffers = read_exactly(reader, json, "buffers", &bounds, &scope, scope.kernel->binding_count);
    launch->scalars = read_exactly(reader, json, "scalars", &refs, &scope, scope.kernel->scalar_count);
    launch->specs = read_exactly(reader, json, "specs", &refs, &scope, scope.kernel->spec_count);
}

static void read_step(ekrt_reader *reader, const cJSON *json, void *item, uint32_t index,
                      const void *context) {
    static const char *const kinds[] = {
        [MANIFEST_REQUIRE] = "require", [MANIFEST_EXTENT] = "extent", [MANIFEST_LAUNCH] = "launch", NULL};
    (void)index;
    const plan_scope *scope = context;
    manifest_step *step = item;
    step->kind = (manifest_step_kind)ekrt_read_word(reader, json, "step", kinds);
    step->when = read_ref(reader, json, "when", scope);
    switch (step->kind) {
    case MANIFEST_REQUIRE:
        step->require.holds = read_ref(reader, json, "holds", scope);
        step->require.message = ekrt_read_string(reader, json, "message");
        step->require.values =
            ekrt_read_list(reader, json, "values", &refs, scope, &step->require.value_count);
        break;
    case MANIFEST_EXTENT:
        step->extent.argument = read_buffer_argument(reader, json, scope);
        step->extent.bytes = read_ref(reader, json, "bytes", scope);
        break;
    case MANIFEST_LAUNCH: read_launch(reader, json, &step->launch, *scope); break;
    }
}

void ekrt_read_plan(ekrt_reader *reader, const cJSON *json, const manifest_instance *instance,
                    manifest_variant *variant) {
    static const ekrt_list_type nodes = {.item_bytes = sizeof(manifest_node), .read = read_node};
    static const ekrt_list_type steps = {.item_bytes = sizeof(manifest_step), .read = read_step};
    const plan_scope scope = {.instance = instance, .variant = variant};
    variant->nodes = ekrt_read_list(reader, json, "nodes", &nodes, &scope, &variant->node_count);
    variant->scratch_bytes = read_ref(reader, json, "scratch_bytes", &scope);
    variant->steps = ekrt_read_list(reader, json, "steps", &steps, &scope, &variant->step_count);
}
