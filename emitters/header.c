/* The host header's declarations: argument and push structs, kernel tables and launchers. */
#include "emitters/header.h"

#include "emitters/print/names.h"
#include "host_prelude.inc"

#include <ctype.h>
#include <string.h>

enum { LINE_WIDTH = 120, USUAL_LAUNCHES = 8 };

struct host_header {
    const bundle *bundle;
    text body;
    map definitions; /* the names of structs, tables and functions by their bodies, for later ones that are
                        the same */
    uint32_t most_launches;
};

static const char *const scalar_types[] = {
    [SCALAR_U32] = "uint32_t", [SCALAR_I32] = "int32_t", [SCALAR_F32] = "float"};

host_header *header_begin(const bundle *b) {
    host_header *header = ARENA_NEW(b->memory, host_header);
    *header = (host_header){.bundle = b, .body = {.memory = b->memory}, .definitions = {.memory = b->memory}};
    return header;
}

void header_print_list(text *out, const string_list *items, int indent) {
    size_t line = out->length;
    while (line && out->chars[line - 1] != '\n')
        line--;
    for (uint32_t i = 0; i < items->count; i++) {
        if (i && out->length - line + strlen(items->items[i]) > LINE_WIDTH) {
            line = out->length + strlen(",\n");
            text_printf(out, ",\n%*s", indent, "");
        } else if (i) {
            text_add(out, ", ");
        }
        text_add(out, items->items[i]);
    }
}

/* The name of an earlier definition with this body; or null, and this one is remembered. */
static const char *earlier_definition(host_header *header, const char *name, const char *body) {
    const char *earlier = map_get(&header->definitions, body, strlen(body));
    if (!earlier)
        map_put(&header->definitions, body, strlen(body), arena_string(header->bundle->memory, name));
    return earlier;
}

static void define_struct(host_header *header, const char *name, const text *members) {
    const char *body = members->chars;
    const char *earlier = earlier_definition(header, name, body);
    if (earlier)
        text_printf(&header->body, "typedef %s %s;\n", earlier, name);
    else
        text_printf(&header->body, "typedef struct {\n%s} %s;\n", body, name);
}

/* The name, with underscores after it until neither C++ nor another member has it. */
static const char *free_identifier(arena *memory, string_list *taken, const char *name) {
    char *identifier = arena_string(memory, name);
    for (char *c = identifier; *c; c++)
        if (isascii(*c) && !isalnum((unsigned char)*c)) *c = '_';
    while (string_list_has(taken, identifier) || name_is_taken_on_hosts(identifier))
        identifier = arena_printf(memory, "%s_", identifier);
    LIST_PUSH(memory, *taken, identifier);
    return identifier;
}

/* ---- Arguments */

const header_member *header_find_member(const header_members *members, const char *name, bool tunable) {
    for (uint32_t i = 0; i < members->count; i++)
        if (!members->items[i].argument == tunable && strcmp(members->items[i].name, name) == 0)
            return &members->items[i];
    return NULL;
}

static header_members list_members(const bundle *b, arena *memory, const bundle_instance *compiled) {
    header_members members = {0};
    string_list taken = {0};
    LIST_PUSH(memory, taken, HEADER_MARK);
    for (uint32_t i = 0; i < compiled->arguments.count; i++) {
        const plan_argument *argument = &compiled->arguments.items[i];
        /* A header holds no default parameters: the host passes the bundle's file of them. */
        const bool needed =
            argument->defaults && program_format(b->program, argument->defaults)->params_bytes;
        LIST_PUSH(memory, members,
                  {argument->name, argument, argument->optional && !needed,
                   free_identifier(memory, &taken, argument->name)});
    }
    for (uint32_t v = 0; v < compiled->variants.count; v++) {
        const plan *p = &compiled->variants.items[v]->plan;
        for (uint32_t i = 0; i < p->nodes.count; i++) {
            const char *key = p->nodes.items[i].name;
            if (p->nodes.items[i].op != PLAN_TUNABLE || header_find_member(&members, key, true)) continue;
            const char *member = free_identifier(memory, &taken, arena_printf(memory, "tune_%s", key));
            LIST_PUSH(memory, members, {.name = key, .optional = true, .member = member});
        }
    }
    return members;
}

static void define_arguments(host_header *header, arena *memory, const char *prefix,
                             const header_members *members) {
    static const char *const types[] = {
        [ARGUMENT_INT] = "int64_t", [ARGUMENT_FLOAT] = "float", [ARGUMENT_BUFFER] = "ek_view"};
    text body = {.memory = memory};
    string_list omitted[ARGUMENT_BUFFER + 1] = {0};
    for (const header_member *member = members->items; member < members->items + members->count; member++) {
        text_printf(&body, "    %s %s;%s\n", types[header_member_type(member)], member->member,
                    member->optional ? " /* optional */" : "");
        if (header_is_optional_scalar(member))
            LIST_PUSH(memory, omitted[header_member_type(member)], member->member);
    }
    text_add(&body, "    bool " HEADER_MARK ";\n");
    define_struct(header, arena_printf(memory, "%s_arguments", prefix), &body);
    text *out = &header->body;
    text_printf(out,
                "static inline %s_arguments %s_defaults(void) {\n"
                "    %s_arguments a;\n"
                "    memset(&a, 0, sizeof a);\n",
                prefix, prefix, prefix);
    for (uint32_t i = 0; i < omitted[ARGUMENT_INT].count; i++)
        text_printf(out, "    a.%s = EK_POISON;\n", omitted[ARGUMENT_INT].items[i]);
    for (uint32_t i = 0; i < omitted[ARGUMENT_FLOAT].count; i++)
        text_printf(out, "    a.%s = ek_omitted_float();\n", omitted[ARGUMENT_FLOAT].items[i]);
    text_add(out, "    a." HEADER_MARK " = true;\n    return a;\n}\n");
}

/* ---- Kernels */

static void define_push(host_header *header, arena *memory, const char *name, const compiled_kernel *kernel) {
    text body = {.memory = memory};
    string_list taken = {0}, scalars = {0};
    for (uint32_t i = 0; i < kernel->scalars.count; i++)
        LIST_PUSH(memory, scalars, free_identifier(memory, &taken, kernel->scalars.items[i].name));
    for (uint32_t i = 0; i < bundle_pushed_offsets(header->bundle, kernel); i++) {
        const char *offset = arena_printf(memory, "%s_offset", kernel->bindings.items[i].name);
        text_printf(&body, "    uint32_t %s;\n", free_identifier(memory, &taken, offset));
    }
    for (uint32_t i = 0; i < scalars.count; i++)
        text_printf(&body, "    %s %s;\n", scalar_types[kernel->scalars.items[i].type], scalars.items[i]);
    if (body.length) define_struct(header, name, &body);
}

/* Returns the table as an initialiser of ek_table. */
static const char *define_table(host_header *header, arena *memory, const kernel_binding *table) {
    string_list bytes = {0};
    for (uint32_t i = 0; i < table->data_bytes; i++)
        LIST_PUSH(memory, bytes, arena_printf(memory, "%u", table->data[i]));
    text body = {.memory = memory};
    header_print_list(&body, &bytes, 4);
    const char *name =
        arena_printf(memory, "ek_%s_table_%u", header->bundle->emitter->target, header->definitions.count);
    const char *earlier = earlier_definition(header, name, text_string(&body));
    if (!earlier) text_printf(&header->body, "static const uint8_t %s[] = {\n    %s};\n", name, body.chars);
    return arena_printf(memory, "{%s, %u}", earlier ? earlier : name, table->data_bytes);
}

/* Appends the kernel's entry in `kernels`, and defines what it refers to. */
static void describe_kernel(host_header *header, text *entries, const char *prefix,
                            const compiled_variant *variant, uint32_t index) {
    arena *memory = entries->memory;
    const compiled_kernel *kernel = variant->kernels.items[index];
    const char *name =
        arena_printf(memory, "ek_%s_%s_%s", variant->target->name, kernel->name, variant->target->variant);
    define_push(header, memory, arena_printf(memory, "%s_push", name), kernel);
    string_list tables = {0};
    for (uint32_t i = 0; i < kernel->bindings.count; i++)
        if (kernel->bindings.items[i].data)
            LIST_PUSH(memory, tables, define_table(header, memory, &kernel->bindings.items[i]));
    const char *tables_name = tables.count ? arena_printf(memory, "%s_tables_%u", prefix, index) : "NULL";
    if (tables.count) {
        text_printf(&header->body, "static const ek_table %s[] = {", tables_name);
        header_print_list(&header->body, &tables, 4);
        text_add(&header->body, "};\n");
    }
    const char *binary = bundle_binary_name(header->bundle, variant, kernel);
    text_printf(entries, "    {\"%s\", \"%s\",\n     %s, %u, %u, %u, {%s", kernel->name,
                bundle_source_name(header->bundle, variant, kernel),
                binary ? arena_printf(memory, "\"%s\"", binary) : "NULL", index, kernel->bindings.count,
                kernel->specs.count, kernel->specs.count ? "" : "NULL");
    for (uint32_t i = 0; i < kernel->specs.count; i++)
        text_printf(entries, "%s\"%s\"", i ? ", " : "", kernel->specs.items[i].name);
    text_printf(entries, "}, %u, \"", bundle_pushed_offsets(header->bundle, kernel));
    for (uint32_t i = 0; i < kernel->scalars.count; i++)
        text_append(entries, scalar_types[kernel->scalars.items[i].type], 1);
    text_printf(entries, "\", %u, %s, %s, %s, %s},\n", tables.count, tables_name,
                bundle_binds_ranges(header->bundle) && kernel->uses_subgroups ? "true" : "false",
                kernel->awaits ? "true" : "false", kernel->multiplies_matrices ? "true" : "false");
}

static void print_c_launcher(text *out, arena *memory, const char *prefix, const compiled_variant *variant) {
    for (uint32_t i = 0; i < variant->kernels.count; i++)
        text_printf(out,
                    "void %s(void *const *, const uint32_t *, const uint32_t *, const uint32_t[3], uint64_t, "
                    "uint64_t);\n",
                    emitter_entry(memory, variant->kernels.items[i], variant->target));
    text_printf(out,
                "static inline void %s_run(const ek_launch *launch, uint64_t first, uint64_t end) {\n"
                "    void *buffers[EK_MAX_BINDINGS] = {NULL};\n"
                "    ek_addresses(launch, buffers);\n",
                prefix);
    for (uint32_t i = 0; i < variant->kernels.count; i++)
        text_printf(out,
                    "    if (launch->kernel->index == %u) %s(buffers, launch->push, launch->specs, "
                    "launch->grid, first, end);\n",
                    i, emitter_entry(memory, variant->kernels.items[i], variant->target));
    text_add(out, "}\n");
}

static void declare_cuda_kernel(text *out, arena *memory, const compiled_kernel *kernel, const char *entry) {
    string_list parameters = {0};
    for (uint32_t i = 0; i < kernel->bindings.count; i++)
        LIST_PUSH(memory, parameters, "void *");
    for (uint32_t i = 0; i < kernel->scalars.count; i++)
        LIST_PUSH(memory, parameters, scalar_types[kernel->scalars.items[i].type]);
    if (!parameters.count) LIST_PUSH(memory, parameters, "void");
    text_printf(out, "EK_CUDA_KERNEL %s(", entry);
    header_print_list(out, &parameters, 4);
    text_add(out, ");\n");
}

static void print_cuda_launcher(text *out, arena *memory, const char *prefix,
                                const compiled_variant *variant) {
    text_add(out, "#ifdef CUDART_VERSION\n");
    text builds = {.memory = memory};
    for (uint32_t k = 0; k < variant->kernels.count; k++) {
        const compiled_kernel *kernel = variant->kernels.items[k];
        const char *entry = emitter_entry(memory, kernel, variant->target);
        declare_cuda_kernel(out, memory, kernel, entry);
        text_printf(&builds, "\n        {\"%s\", {%s", kernel->name, kernel->specs.count ? "" : "0");
        for (uint32_t i = 0; i < kernel->specs.count; i++)
            text_printf(&builds, "%s%u", i ? ", " : "", kernel->specs.items[i].default_value);
        text_printf(&builds, "}, (const void *)%s},", entry);
    }
    text_printf(out,
                "static inline cudaError_t %s_launch(\n"
                "    ek_plan *plan, const ek_cuda_build *builds, size_t count, cudaStream_t stream) {\n"
                "    static const ek_cuda_build defaults[] = {%s};\n"
                "    return ek_cuda_launch_all(plan, defaults, builds, count, stream);\n"
                "}\n#endif\n",
                prefix, builds.chars);
}

/* ---- Instances */

static void count_launches(host_header *header, const plan *p) {
    uint32_t launches = 0;
    for (uint32_t i = 0; i < p->steps.count; i++)
        launches += p->steps.items[i].kind == STEP_LAUNCH;
    if (launches > header->most_launches) header->most_launches = launches;
}

/* Returns the name of a function with the plan's body. Variants that differ only in their kernels share one.
 */
static const char *define_steps(host_header *header, arena *memory, const char *prefix,
                                const char *instance_prefix, const header_members *members,
                                const compiled_variant *variant) {
    text rest = {.memory = memory};
    text_printf(&rest,
                "(\n    const %s_arguments *a, const ek_limits *device, ek_view scratch, ek_plan *plan,\n"
                "    const ek_kernel *kernels) {\n    (void)a, (void)kernels;\n",
                instance_prefix);
    header_print_plan(&rest, header->bundle, members, variant);
    const char *name = map_get(&header->definitions, rest.chars, rest.length);
    if (name) return name;
    name = arena_printf(header->bundle->memory, "%s_steps_", prefix);
    map_put(&header->definitions, rest.chars, rest.length, name);
    text_printf(&header->body, "static inline ek_plan_status %s%s}\n", name, rest.chars);
    return name;
}

static void add_variant(host_header *header, arena *memory, const char *instance_prefix,
                        const header_members *members, const compiled_variant *variant) {
    text *out = &header->body;
    const char *prefix = arena_printf(memory, "%s_%s", instance_prefix, variant->target->variant);
    const variant_needs needs = bundle_needs(header->bundle, variant);
    count_launches(header, &variant->plan);
    text_add(out, "\n");
    if (bundle_binds_ranges(header->bundle))
        text_printf(out, "static const ek_needs %s_needs = {%u, %s, %s, %s, %s};\n", prefix,
                    needs.subgroup_size, needs.storage_8bit ? "true" : "false",
                    needs.storage_16bit ? "true" : "false", needs.matrices ? "true" : "false",
                    needs.integer_dot ? "true" : "false");
    text entries = {.memory = memory};
    for (uint32_t i = 0; i < variant->kernels.count; i++)
        describe_kernel(header, &entries, prefix, variant, i);
    if (entries.length)
        text_printf(out, "static const ek_kernel %s_kernels[] = {\n%s};\n", prefix, entries.chars);
    const char *steps = define_steps(header, memory, prefix, instance_prefix, members, variant);
    text_printf(out,
                "static inline ek_plan_status %s_plan(\n"
                "    const %s_arguments *a, const ek_limits *device, ek_view scratch, ek_plan *plan) {\n"
                "    return %s(a, device, scratch, plan, %s);\n}\n",
                prefix, instance_prefix, steps,
                entries.length ? arena_printf(memory, "%s_kernels", prefix) : "NULL");
    if (entries.length && header->bundle->loading == LOADS_LIBRARY)
        print_c_launcher(out, memory, prefix, variant);
    if (entries.length && header->bundle->loading == LOADS_PTX)
        print_cuda_launcher(out, memory, prefix, variant);
}

void header_add(host_header *header, arena *memory, const bundle_instance *compiled) {
    const char *prefix =
        arena_printf(memory, "ek_%s_%s", header->bundle->emitter->target, compiled->request->name);
    const header_members members = list_members(header->bundle, memory, compiled);
    text_printf(&header->body, "\n/* ---- %s */\n\n", compiled->request->name);
    define_arguments(header, memory, prefix, &members);
    for (uint32_t i = 0; i < compiled->variants.count; i++)
        add_variant(header, memory, prefix, &members, compiled->variants.items[i]);
}

void header_print(text *out, const host_header *header) {
    text_printf(
        out,
        "// The bundle's plans as plain functions; ekgen's docs/bundle.md says how to call them.\n"
        "#pragma once\n\n"
        "#ifndef EK_MAX_LAUNCHES\n#define EK_MAX_LAUNCHES %u\n"
        "#elif EK_MAX_LAUNCHES < %u\n"
        "#error \"define EK_MAX_LAUNCHES as %u or more before including any of ekgen's headers\"\n#endif\n\n",
        header->most_launches > USUAL_LAUNCHES ? header->most_launches : USUAL_LAUNCHES,
        header->most_launches, header->most_launches);
    text_add(out, (const char *)host_prelude);
    text_printf(out, "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n%s\n#ifdef __cplusplus\n}\n#endif\n",
                text_string(&header->body));
}
