/* Follows one variant's plan, and checks what it asks for against the device and the caller's buffers. */
#include "runtime/schedule.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_REPEATS = 1 << 16 };

/* ---- Capabilities */

/* The narrowest of the device's that the variant takes, or 0. */
static uint32_t subgroup_size_for(const ekrt_device *device, const manifest_variant *variant) {
    const uint32_t sizes =
        device->subgroup_sizes &
        (variant->or_wider && !device->exact_subgroups ? 0 - variant->subgroup_size : variant->subgroup_size);
    return sizes & (0 - sizes);
}

static bool has_shared_products(const manifest_variant *variant) {
    for (uint32_t i = 0; i < variant->kernel_count; i++)
        if (variant->kernels[i].shared_products) return true;
    return false;
}

ekrt_status ekrt_check_capabilities(const ekrt_device *device, const manifest_variant *variant) {
    if (variant->subgroup_size && !subgroup_size_for(device, variant)) {
        char sizes[64] = "";
        for (uint32_t size = 1; size; size <<= 1)
            if (device->subgroup_sizes & size)
                ekrt_append(sizes, sizeof sizes, "%s%u", sizes[0] ? ", " : "", size);
        return EKRT_FAIL(EKRT_UNSUPPORTED,
                         "it needs full subgroups of %u lanes, and the device guarantees %s",
                         variant->subgroup_size, sizes[0] ? sizes : "none");
    }
    const uint32_t lacking = variant->features & ~device->features;
    if ((lacking & MANIFEST_MATRICES) && device->without_matrices)
        return EKRT_FAIL(EKRT_UNSUPPORTED, "it needs matrices, but %s", device->without_matrices);
    if ((variant->features & MANIFEST_MATRICES) && device->info.shared_products &&
        !has_shared_products(variant))
        return EKRT_FAIL(EKRT_UNSUPPORTED,
                         "the device takes matrices only from shared memory, and none of its kernels does");
    if (!lacking && variant->unbuilt)
        return EKRT_FAIL(EKRT_UNSUPPORTED,
                         "the bundle has no SPIR-V for it; emit it with a newer glslc in EKGEN_GLSLC");
    if (!lacking) return EKRT_OK;
    return EKRT_FAIL(EKRT_UNSUPPORTED, "it needs %s, which the device lacks or has not enabled",
                     ekrt_feature_name(lacking));
}

/* ---- Values */

/* Refuses poison. The message calls the value "<what> of <owner>". */
static ekrt_status value_of(const ekrt_schedule *schedule, manifest_ref node, const char *what,
                            const char *owner, int64_t *number) {
    const ekrt_value value = schedule->values[node];
    *number = value.number;
    if (!value.poison) return EKRT_OK;
    char cause[256] = "";
    ekrt_explain_poison(cause, sizeof cause, value.poison, schedule->instance, schedule->values);
    return EKRT_FAIL(EKRT_UNSUPPORTED, "%s of %s cannot be computed: %s", what, owner, cause);
}

static ekrt_status check_limits(const char *what, const char *owner, int64_t number, int64_t low,
                                int64_t high) {
    if (number >= low && number <= high) return EKRT_OK;
    return EKRT_FAIL(EKRT_UNSUPPORTED, "%s of %s is %" PRId64 ", but must be at %s %" PRId64, what, owner,
                     number, number < low ? "least" : "most", number < low ? low : high);
}

static ekrt_status size_of(const ekrt_schedule *schedule, manifest_ref node, const char *what,
                           const char *owner, uint64_t *size) {
    int64_t number = 0;
    EKRT_TRY(value_of(schedule, node, what, owner, &number));
    *size = (uint64_t)number;
    return check_limits(what, owner, number, 0, INT64_MAX);
}

/* A value of a launch that must fit 32 bits. */
static ekrt_status word_of(const ekrt_schedule *schedule, const ekrt_dispatch *dispatch, manifest_ref node,
                           const char *what, int64_t low, uint64_t high, uint32_t *word) {
    int64_t number = 0;
    EKRT_TRY(value_of(schedule, node, what, dispatch->key.kernel->name, &number));
    *word = (uint32_t)number;
    return check_limits(what, dispatch->key.kernel->name, number, low, (int64_t)high);
}

static ekrt_status applies(const ekrt_schedule *schedule, const manifest_step *step, bool *result) {
    int64_t when = 0;
    const ekrt_status status = value_of(schedule, step->when, "a condition", "the plan", &when);
    *result = when != 0;
    return status;
}

/* ---- Requirements and extents */

static void show_value(const ekrt_schedule *schedule, manifest_ref ref, char *message, size_t capacity) {
    const manifest_node *node = &schedule->variant->nodes[ref];
    if (schedule->values[ref].poison)
        ekrt_append(message, capacity, "?");
    else if (node->op == MANIFEST_ARG && schedule->given[node->value]->kind == EKRT_FLOAT)
        ekrt_append(message, capacity, "%g", (double)schedule->given[node->value]->real);
    else
        ekrt_append(message, capacity, "%" PRId64, schedule->values[ref].number);
}

static ekrt_status check_requirement(const ekrt_schedule *schedule, const manifest_require *require) {
    int64_t holds = 0;
    EKRT_TRY(value_of(schedule, require->holds, "a requirement", "the plan", &holds));
    if (holds) return EKRT_OK;
    char message[1024] = "";
    const char *rest = require->message;
    for (uint32_t i = 0; i < require->value_count; i++) {
        const char *hole = strstr(rest, "{}");
        if (!hole) break;
        ekrt_append(message, sizeof message, "%.*s", (int)(hole - rest), rest);
        show_value(schedule, require->values[i], message, sizeof message);
        rest = hole + 2;
    }
    return EKRT_FAIL(EKRT_UNSUPPORTED, "%s%s", message, rest);
}

static uint64_t bytes_available(const ekrt_region *region) {
    if (region->defaults) return region->defaults->params_bytes;
    return region->buffer && region->offset < region->buffer->bytes ? region->buffer->bytes - region->offset
                                                                    : 0;
}

static ekrt_region argument_region(const manifest_argument *declared, const ekrt_argument *given) {
    if (declared->kind != EKRT_BUFFER) return (ekrt_region){0};
    ekrt_region region = {.name = declared->name,
                          .buffer = given ? given->buffer : NULL,
                          .defaults = given ? NULL : declared->defaults,
                          .offset = given ? given->offset : 0,
                          .alignment = declared->alignment,
                          .present = given || (declared->defaults && declared->defaults->params_bytes),
                          .written = declared->access & MANIFEST_WRITE};
    region.extent = bytes_available(&region);
    return region;
}

static ekrt_status measure(ekrt_schedule *schedule, const manifest_extent *extent) {
    ekrt_region *region = &schedule->regions[extent->argument];
    if (!region->present) return EKRT_OK;
    uint64_t bytes = 0;
    EKRT_TRY(size_of(schedule, extent->bytes, "the extent", region->name, &bytes));
    if (!region->measured || bytes > region->extent) region->extent = bytes;
    region->measured = true;
    return EKRT_OK;
}

static ekrt_status measure_regions(ekrt_schedule *schedule) {
    const manifest_instance *instance = schedule->instance;
    const manifest_variant *variant = schedule->variant;
    for (uint32_t i = 0; i < instance->argument_count; i++)
        schedule->regions[i] = argument_region(&instance->arguments[i], schedule->given[i]);
    for (const manifest_step *step = variant->steps; step < variant->steps + variant->step_count; step++) {
        bool taken = false;
        EKRT_TRY(applies(schedule, step, &taken));
        if (taken && step->kind == MANIFEST_REQUIRE) EKRT_TRY(check_requirement(schedule, &step->require));
        if (taken && step->kind == MANIFEST_EXTENT) EKRT_TRY(measure(schedule, &step->extent));
    }
    ekrt_region *scratch = ekrt_scratch_region(schedule);
    *scratch = (ekrt_region){.name = "scratch",
                             .buffer = schedule->request->scratch,
                             .offset = schedule->request->scratch ? schedule->request->scratch_offset : 0,
                             .alignment = 16,
                             .present = true,
                             .written = true};
    return size_of(schedule, variant->scratch_bytes, "the size", "the scratch memory", &scratch->extent);
}

/* ---- Launches */

static ekrt_status check_binding(const ekrt_schedule *schedule, const manifest_kernel *kernel,
                                 const ekrt_region *region) {
    const ekrt_device *device = schedule->device;
    if (region->extent > EKRT_MAX_EXTENT)
        return EKRT_FAIL(EKRT_UNSUPPORTED,
                         "%s addresses %" PRIu64 " bytes of %s, but 32-bit offsets reach at most %" PRIu64,
                         kernel->name, region->extent, region->name, EKRT_MAX_EXTENT);
    if (!device->binding_alignment) return EKRT_OK;
    const uint64_t lead = region->offset % device->binding_alignment;
    const uint64_t range = ekrt_round_up(lead + region->extent, 4);
    if (range > device->info.max_binding_bytes)
        return EKRT_FAIL(EKRT_UNSUPPORTED,
                         "%s binds %" PRIu64
                         " bytes of %s, but the device's binding range is at most %" PRIu64,
                         kernel->name, range, region->name, device->info.max_binding_bytes);
    /* A buffer that is too short for the extent itself is the caller's mistake, which is reported later. */
    const bool whole_words =
        !(schedule->variant->features & (MANIFEST_STORAGE_8BIT | MANIFEST_STORAGE_16BIT));
    if (whole_words && region->buffer && region->extent <= bytes_available(region) &&
        region->offset - lead + range > region->buffer->capacity)
        return EKRT_FAIL(EKRT_UNSUPPORTED,
                         "%s accesses whole words, so the buffer of %s needs %" PRIu64 " bytes, not %" PRIu64,
                         kernel->name, region->name, region->offset - lead + range, region->buffer->capacity);
    return EKRT_OK;
}

static ekrt_status fill_area(const ekrt_schedule *schedule, const ekrt_dispatch *dispatch,
                             const manifest_bound *bound, ekrt_range *range) {
    uint32_t first = 0, bytes = 0, offset = 0;
    EKRT_TRY(word_of(schedule, dispatch, bound->area_start, "the start of a scratch area", 0, EKRT_MAX_EXTENT,
                     &first));
    EKRT_TRY(word_of(schedule, dispatch, bound->area_bytes, "the size of a scratch area", 0,
                     schedule->device->info.max_binding_bytes, &bytes));
    EKRT_TRY(word_of(schedule, dispatch, bound->offset, "the offset into scratch", first,
                     (uint64_t)first + bytes, &offset));
    *range = (ekrt_range){.bytes = bytes, .start = offset - first};
    return EKRT_OK;
}

static ekrt_status fill_ranges(ekrt_schedule *schedule, ekrt_dispatch *dispatch) {
    const manifest_kernel *kernel = dispatch->key.kernel;
    for (uint32_t i = 0; i < kernel->binding_count; i++) {
        const manifest_bound *bound = &dispatch->launch->buffers[i];
        ekrt_region *region = ekrt_bound_region(schedule, bound);
        if (bound->area) EKRT_TRY(fill_area(schedule, dispatch, bound, &dispatch->ranges[i]));
        if (!region) continue;
        region->launched = true;
        EKRT_TRY(check_binding(schedule, kernel, region));
        char what[128] = "";
        ekrt_append(what, sizeof what, "the offset into %s", region->name);
        uint32_t start = 0;
        EKRT_TRY(word_of(schedule, dispatch, bound->offset, what, 0, region->extent, &start));
        dispatch->ranges[i] = (ekrt_range){.offset = region->offset,
                                           .bytes = region->extent,
                                           .start = start,
                                           .exact = schedule->instance->symbol != NULL};
    }
    return EKRT_OK;
}

static bool share_a_buffer(const ekrt_schedule *schedule, const manifest_bound *a, const manifest_bound *b) {
    const ekrt_region *x = ekrt_bound_region(schedule, a), *y = ekrt_bound_region(schedule, b);
    if (!x || !y) return a->area && a->area == b->area;
    return x == y || (x->buffer && x->buffer == y->buffer);
}

static ekrt_status check_lone_writes(const ekrt_schedule *schedule, const manifest_launch *launch) {
    const manifest_kernel *kernel = launch->kernel;
    for (uint32_t i = 0; schedule->device->writes_alone && i < kernel->binding_count; i++) {
        if (!(kernel->bindings[i].access & MANIFEST_WRITE)) continue;
        for (uint32_t j = 0; j < kernel->binding_count; j++) {
            if (j != i && share_a_buffer(schedule, &launch->buffers[i], &launch->buffers[j]))
                return EKRT_FAIL(EKRT_UNSUPPORTED,
                                 "%s writes %s, so on this target %s must be in another buffer", kernel->name,
                                 kernel->bindings[i].name, kernel->bindings[j].name);
        }
    }
    return EKRT_OK;
}

static ekrt_status fill_parameters(const ekrt_schedule *schedule, ekrt_dispatch *dispatch) {
    const manifest_kernel *kernel = dispatch->key.kernel;
    for (uint32_t field = 0, i = 0; field < kernel->push_count; field++) {
        const manifest_push *push = &kernel->push[field];
        if (push->binding >= 0) continue;
        const bool is_signed = push->type == MANIFEST_I32;
        EKRT_TRY(word_of(schedule, dispatch, dispatch->launch->scalars[i], push->name,
                         is_signed ? INT32_MIN : 0, is_signed ? INT32_MAX : UINT32_MAX,
                         &dispatch->scalars[i]));
        i++;
    }
    for (uint32_t i = 0; i < kernel->spec_count; i++)
        EKRT_TRY(word_of(schedule, dispatch, dispatch->launch->specs[i], kernel->specs[i].name, 0, UINT32_MAX,
                         &dispatch->key.specs[i]));
    return EKRT_OK;
}

static ekrt_status fill_workgroups(const ekrt_schedule *schedule, ekrt_dispatch *dispatch) {
    static const char *const axes[] = {"the grid's x", "the grid's y", "the grid's z"};
    const ekrt_device_info *info = &schedule->device->info;
    const manifest_launch *launch = dispatch->launch;
    for (int axis = 0; axis < 3; axis++)
        EKRT_TRY(word_of(schedule, dispatch, launch->grid[axis], axes[axis], 0, info->max_groups[axis],
                         &dispatch->grid[axis]));
    const bool paired = launch->kernel->matrices && schedule->device->pairs_threads;
    EKRT_TRY(word_of(schedule, dispatch, launch->lanes, "the number of lanes", 1, info->max_lanes >> paired,
                     &dispatch->key.lanes));
    return word_of(schedule, dispatch, launch->shared_bytes, "the shared memory in bytes", 0,
                   info->max_shared_bytes, &dispatch->shared_bytes);
}

static ekrt_status check_kernel(const ekrt_device *device, const ekrt_program_key *key) {
    const manifest_kernel *kernel = key->kernel;
    EKRT_TRY(
        check_limits("the number of bindings", kernel->name, kernel->binding_count, 0, device->max_bindings));
    EKRT_TRY(check_limits("the push block in bytes", kernel->name, INT64_C(4) * kernel->push_count, 0,
                          device->max_push_bytes));
    if (kernel->matrices && device->info.shared_products)
        return EKRT_FAIL(EKRT_UNSUPPORTED,
                         "the device takes matrices only from shared memory, and %s does not", kernel->name);
    if (!key->subgroup_size || !device->max_subgroups) return EKRT_OK;
    if (key->lanes % key->subgroup_size)
        return EKRT_FAIL(EKRT_UNSUPPORTED, "the %u lanes of %s do not fill subgroups of %u", key->lanes,
                         kernel->name, key->subgroup_size);
    return check_limits("the number of subgroups", kernel->name, key->lanes / key->subgroup_size, 1,
                        device->max_subgroups);
}

static bool grid_is_empty(const ekrt_schedule *schedule, const manifest_launch *launch) {
    bool empty = false;
    for (int axis = 0; axis < 3; axis++) {
        const ekrt_value groups = schedule->values[launch->grid[axis]];
        if (groups.poison || groups.number < 0) return false;
        empty |= groups.number == 0;
    }
    return empty;
}

static ekrt_status add_dispatch(ekrt_schedule *schedule, const manifest_launch *launch) {
    if (grid_is_empty(schedule, launch)) return EKRT_OK;
    if (schedule->dispatch_count == schedule->dispatch_room) {
        const uint32_t room = 2 * schedule->dispatch_room + 1;
        ekrt_dispatch *grown = realloc(schedule->dispatches, room * sizeof *grown);
        if (!grown) return EKRT_NO_MEMORY();
        schedule->dispatches = grown;
        schedule->dispatch_room = room;
    }
    ekrt_dispatch *dispatch = &schedule->dispatches[schedule->dispatch_count++];
    *dispatch = (ekrt_dispatch){.launch = launch, .key.kernel = launch->kernel};
    if (launch->kernel->subgroups)
        dispatch->key.subgroup_size = subgroup_size_for(schedule->device, schedule->variant);
    if (schedule->variant->features & MANIFEST_MATRICES)
        dispatch->key.matrix_order = schedule->device->matrix_order;
    EKRT_TRY(fill_ranges(schedule, dispatch));
    EKRT_TRY(check_lone_writes(schedule, launch));
    EKRT_TRY(fill_workgroups(schedule, dispatch));
    EKRT_TRY(fill_parameters(schedule, dispatch));
    return check_kernel(schedule->device, &dispatch->key);
}

static ekrt_status add_dispatches(ekrt_schedule *schedule) {
    const manifest_variant *variant = schedule->variant;
    for (const manifest_step *step = variant->steps; step < variant->steps + variant->step_count; step++) {
        bool taken = false;
        EKRT_TRY(applies(schedule, step, &taken));
        if (taken && step->kind == MANIFEST_LAUNCH) EKRT_TRY(add_dispatch(schedule, &step->launch));
    }
    return EKRT_OK;
}

/* The rest of what an ABI's host does for one call, such as a dispatch for each further head. */
static ekrt_status add_repeats(ekrt_schedule *schedule, const ekrt_plan_inputs *inputs) {
    const manifest_instance *instance = schedule->instance;
    const manifest_argument *counter =
        instance->symbol ? ekrt_find_argument(instance, MANIFEST_DISPATCH) : NULL;
    const ekrt_argument **slot = counter ? &schedule->given[counter - instance->arguments] : NULL;
    if (!slot || *slot) return EKRT_OK;
    ekrt_argument turn = ekrt_int(MANIFEST_DISPATCH, 0);
    ekrt_status status = EKRT_OK;
    *slot = &turn;
    for (uint32_t before = 0; status == EKRT_OK && schedule->dispatch_count > before;) {
        before = schedule->dispatch_count;
        turn.integer++;
        ekrt_evaluate(schedule->variant, inputs, schedule->values);
        status = check_limits("the number of dispatches", instance->name, turn.integer, 0, MAX_REPEATS);
        if (status == EKRT_OK) status = add_dispatches(schedule);
        if (schedule->dispatch_count > before) schedule->dispatches[before].concurrent = true;
    }
    *slot = NULL;
    return status;
}

/* ---- The caller's buffers */

/* Where a region starts: an address, or an offset into the object that its buffer's handle names. */
static uint64_t position(const ekrt_region *region) {
    const bool addressed = region->buffer && !region->buffer->device->binding_alignment;
    return region->offset + (addressed ? region->buffer->handle : 0);
}

static ekrt_status check_region(const ekrt_device *device, const ekrt_region *region) {
    const ekrt_buffer *buffer = region->buffer;
    if (buffer && buffer->device != device)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "the buffer of %s belongs to another device", region->name);
    if (buffer && (region->offset > buffer->bytes || region->extent > bytes_available(region)))
        return EKRT_FAIL(EKRT_BAD_ARGUMENT,
                         "%s needs %" PRIu64 " bytes from offset %" PRIu64 ", but its buffer has %" PRIu64,
                         region->name, region->extent, region->offset, buffer->bytes);
    if (region->defaults && region->extent > bytes_available(region))
        return EKRT_FAIL(EKRT_BAD_ARGUMENT,
                         "%s needs %" PRIu64 " bytes, but the default parameters of %s have %u", region->name,
                         region->extent, region->defaults->name, region->defaults->params_bytes);
    const uint64_t excess = position(region) % region->alignment;
    if (excess && (region->extent || !buffer))
        return EKRT_FAIL(EKRT_BAD_ARGUMENT,
                         "%s must be aligned to %u bytes, but starts %" PRIu64 " past that", region->name,
                         region->alignment, excess);
    return EKRT_OK;
}

static bool conflict(const ekrt_device *device, const ekrt_region *a, const ekrt_region *b) {
    if (!a->buffer || !b->buffer || !a->launched || !b->launched || !(a->written || b->written)) return false;
    if (device->binding_alignment && a->buffer->handle != b->buffer->handle) return false;
    return position(a) < position(b) + b->extent && position(b) < position(a) + a->extent;
}

static ekrt_status check_regions(const ekrt_schedule *schedule) {
    for (const ekrt_region *region = schedule->regions; region <= ekrt_scratch_region(schedule); region++) {
        if (!region->present) continue;
        EKRT_TRY(check_region(schedule->device, region));
        for (const ekrt_region *other = schedule->regions; other < region; other++)
            if (conflict(schedule->device, region, other))
                return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s is written, so it must not overlap %s",
                                 (region->written ? region : other)->name,
                                 (region->written ? other : region)->name);
    }
    return EKRT_OK;
}

ekrt_status ekrt_schedule_variant(ekrt_schedule *schedule) {
    const manifest_variant *variant = schedule->variant;
    EKRT_TRY(ekrt_check_capabilities(schedule->device, variant));
    ekrt_device_info limits = schedule->device->info;
    limits.subgroup_size = subgroup_size_for(schedule->device, variant);
    const ekrt_plan_inputs inputs = {.instance = schedule->instance,
                                     .given = schedule->given,
                                     .tunings = schedule->request->arguments,
                                     .tuning_count = schedule->request->argument_count,
                                     .device = &limits};
    ekrt_evaluate(variant, &inputs, schedule->values);
    /* A launch needs its buffers' extents, wherever the plan states them. */
    EKRT_TRY(measure_regions(schedule));
    schedule->dispatch_count = 0;
    EKRT_TRY(add_dispatches(schedule));
    EKRT_TRY(add_repeats(schedule, &inputs));
    return check_regions(schedule);
}
