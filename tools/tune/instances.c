/* The instances that compete with the one being tuned: the same operator and constants, with more options. */
#include "tools/tune/tune.h"

#include "support/files.h"

#include <ctype.h>
#include <string.h>

enum { MOST_CHOICES = 16 };

bool is_offshoot(const instance_spec *spec, const instance_spec *root) {
    for (uint32_t i = 0; i < root->options.count; i++) {
        const char *value = settings_get(&spec->options, root->options.items[i].name);
        if (!value || strcmp(value, root->options.items[i].value) != 0) return false;
    }
    instance_spec pruned = *spec;
    pruned.options = root->options;
    return spec->options.count > root->options.count && instance_equal(&pruned, root);
}

void add_choices(arena *memory, const manifest_instance *instance, const instance_spec *root,
                 instance_list *family) {
    const instance_spec unnamed = {.op = root->op, .constants = root->constants, .options = root->options};
    for (uint32_t value = 0; value < MOST_CHOICES; value++) {
        instance_spec together = unnamed;
        for (uint32_t i = 0; i < instance->choice_count; i++) {
            const char *key = arena_string(memory, instance->choices[i].name);
            if (value >= instance->choices[i].count || settings_get(&root->options, key)) continue;
            instance_spec alone = unnamed;
            settings_put_integer(memory, &alone.options, key, value);
            settings_put_integer(memory, &together.options, key, value);
            instances_add(memory, family, alone);
        }
        instances_add(memory, family, together);
    }
}

/* Leaves out what follows from the instance's name: the banner, the kernel's name and the layout. */
static void add_code(text *out, const manifest_kernel *kernel) {
    const char *source = file_read(out->memory, kernel->source, NULL);
    const size_t name_length = strlen(kernel->name);
    if (!source) text_add(out, kernel->source);
    for (const char *c = source; c && *c;) {
        if (strncmp(c, "//", 2) == 0)
            c += strcspn(c, "\n");
        else if (strncmp(c, kernel->name, name_length) == 0)
            c += name_length;
        else if (!isspace((unsigned char)*c++))
            text_append(out, c - 1, 1);
    }
}

/* Many options make no difference to a given format. */
static bool has_new_code(arena *memory, string_list *seen, const manifest_variant *variant) {
    text code = {.memory = memory};
    for (uint32_t i = 0; i < variant->kernel_count; i++)
        add_code(&code, &variant->kernels[i]);
    if (string_list_has(seen, text_string(&code))) return false;
    LIST_PUSH(memory, *seen, text_string(&code));
    return true;
}

static instance_spec spec_of(arena *memory, const manifest_instance *instance) {
    instance_spec spec = {.op = instance->operator_name};
    for (uint32_t i = 0; i < instance->constant_count; i++)
        LIST_PUSH(memory, spec.constants, {instance->constants[i].name, instance->constants[i].value});
    for (uint32_t i = 0; i < instance->option_count; i++)
        LIST_PUSH(memory, spec.options, {instance->options[i].name, instance->options[i].value});
    return spec;
}

static const manifest_variant *preferred_variant(const ekrt_device *device,
                                                 const manifest_instance *instance) {
    for (uint32_t i = 0; i < instance->variant_count; i++)
        if (ekrt_check_capabilities(device, &instance->variants[i]) == EKRT_OK) return &instance->variants[i];
    return NULL;
}

candidate_list find_contenders(arena *memory, const subject *s) {
    candidate_list found = {0};
    for (uint32_t i = 0; i < s->instance->variant_count; i++)
        LIST_PUSH(memory, found, {.instance = s->instance, .variant = &s->instance->variants[i]});
    const manifest_variant *usual = preferred_variant(s->where.device, s->instance);
    if (!usual) return found;

    arena temporary = {0};
    string_list seen = {0};
    has_new_code(&temporary, &seen, usual);
    const instance_spec root = spec_of(&temporary, s->instance);
    for (uint32_t i = 0; i < s->where.bundle->instance_count; i++) {
        const manifest_instance *other = &s->where.bundle->instances[i];
        const instance_spec spec = spec_of(&temporary, other);
        if (!ekrt_instances_are_kin(other, s->instance) || !is_offshoot(&spec, &root)) continue;
        const manifest_variant *variant = preferred_variant(s->where.device, other);
        if (variant && has_new_code(&temporary, &seen, variant))
            LIST_PUSH(memory, found, {.instance = other, .variant = variant});
    }
    arena_release(&temporary);
    return found;
}
