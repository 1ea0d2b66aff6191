/* Compiles an ABI's entry points, and gathers them into the ABI's files. */
#include "emitters/abi.h"

#include "codegen/ir/ir.h"
#include "emitters/launcher.h"

#include <string.h>

const abi_target *abi_find_target(const abi *a, const char *target) {
    for (uint32_t i = 0; i < a->targets.count; i++)
        if (!strcmp(a->targets.items[i].name, target)) return &a->targets.items[i];
    return NULL;
}

const abi_entry *abi_find_entry(const abi *a, const char *target, const char *name) {
    const abi_target *found = abi_find_target(a, target);
    for (uint32_t i = 0; found && name && i < found->entry_count; i++)
        if (!strcmp(found->entries[i].name, name)) return &found->entries[i];
    return NULL;
}

/* What the ABI's host could not provide, or null. */
static const char *misfit(const bundle *b, const compiled_variant *variant) {
    if (variant->kernels.count != 1) return "it must launch one kernel";
    const compiled_kernel *kernel = variant->kernels.items[0];
    const plan_node *scratch = &variant->plan.nodes.items[variant->plan.scratch_bytes];
    if (scratch->op != PLAN_CONST || scratch->value) return "it cannot have scratch memory";
    if (b->loading != LOADS_SPIRV && !ir_is_const(kernel->code->shared_bytes))
        return "its shared memory must be known at generation";
    const bool sized_by_host = b->loading == LOADS_METAL && kernel->code->lanes->op == IR_SPEC;
    if (!ir_is_const(kernel->code->lanes) && !sized_by_host) return "its lanes must be known at generation";
    if (b->loading != LOADS_SPIRV && kernel->specs.count > sized_by_host)
        return "its host sets no spec constants";
    return b->loading == LOADS_PTX ? launcher_misfit(b->memory, b->entry, &variant->plan) : NULL;
}

static bundle_source *source_named(bundle *b, const char *name) {
    for (uint32_t i = 0; i < b->sources.count; i++)
        if (!strcmp(b->sources.items[i].name, name)) return &b->sources.items[i];
    LIST_PUSH(b->memory, b->sources, {.name = name, .guard = b->entry->guard, .body.memory = b->memory});
    return &b->sources.items[b->sources.count - 1];
}

/* Entries share a symbol where they differ only in what the plan passes to the kernel. */
static const char *add_export(bundle *b, arena *memory, const compiled_variant *variant) {
    const compiled_kernel *kernel = variant->kernels.items[0];
    text alone = {.memory = memory};
    b->emitter->print(&alone, kernel, variant->target);
    for (const bundle_export *old = b->exports.items; old < b->exports.items + b->exports.count; old++) {
        const bool same_file = !strcmp(old->file, b->entry->file);
        if (!strcmp(old->symbol, b->entry->symbol))
            return same_file && !strcmp(old->code, alone.chars) ? NULL : "another kernel has its symbol";
        if (same_file && b->loading == LOADS_SPIRV) return "another shader has its file";
    }
    LIST_PUSH(b->memory, b->exports,
              {b->entry->symbol, b->entry->file, kernel->bindings.count, 4 * kernel->scalars.count,
               kernel->specs.count, arena_string(b->memory, alone.chars)});
    text *body = &source_named(b, b->entry->file)->body;
    if (body->length) text_add(body, "\n");
    b->emitter->print(body, kernel, variant->target);
    if (b->loading == LOADS_PTX) launcher_print(body, memory, b->entry, variant);
    return NULL;
}

const compiled_variant *abi_compile(bundle *b, arena *memory, const instance *request) {
    target_facts *facts = ARENA_NEW(memory, target_facts);
    b->emitter->abi_variant(facts);
    const compiled_variant *variant = compile_instance(b->program, memory, request, facts);
    if (!variant) return NULL;
    const char *problem = misfit(b, variant);
    if (!problem) {
        /* On CUDA the symbol is the launcher's. */
        variant->kernels.items[0]->name =
            arena_printf(memory, "%s%s", b->entry->symbol, b->loading == LOADS_PTX ? "_kernel" : "");
        problem = add_export(b, memory, variant);
    }
    if (!problem) return variant;
    diag_report(b->program->diag, DIAG_ERROR, request->op->function->at, "%s cannot be an entry point: %s",
                request->name, problem);
    return NULL;
}

void abi_print_file(text *out, const bundle_source *source) {
    if (source->guard) text_printf(out, "#if defined(%s) || defined(__CUDACC_RTC__)\n", source->guard);
    text_add(out, text_string(&source->body));
    if (source->guard) text_add(out, "#endif\n");
}
