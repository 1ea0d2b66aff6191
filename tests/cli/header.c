/* The host header: hosts compile and use it, and its plans agree with the runtime's on random calls. */
#include "runtime/schedule.h"
#include "tests/support/testing.h"

#define EK_MAX_LAUNCHES 8
#include "emitters/host_prelude.h"

#include <dlfcn.h>

#define DATA "\"$ROOT\"/tests/cli/data/"
#define STRICT " -Wall -Wextra -Werror -pedantic -Ic -Ivulkan -Icuda "

enum { CALLS = 4000, MAX_ARGUMENTS = 64, BINDING_ALIGNMENT = 64 };

static const char *directory;

static int emit_bundles(void **state) {
    (void)state;
    directory = test_directory();
    test_write(
        directory, "ekgen.json",
        "{\"schema\": 1, \"files\": [\"affine.c\", \"coded.c\", \"lookup.c\"], \"instances\": ["
        "{\"operator\": \"affine\"}, {\"operator\": \"istft\"}, {\"operator\": \"bandwidth\"},"
        "{\"operator\": \"lookup\"}, {\"operator\": \"set_rows\", \"constants\": {\"format\": \"coded\"}},"
        "{\"operator\": \"attention\", \"constants\": {\"k_format\": \"q8_0\", \"v_format\": \"coded\"}}]}");
    test_expect(0,
                "cd %s && cp " DATA "affine.c " DATA "lookup.c " DATA
                "coded.c . && ekgen emit --target all --no-binaries -o .",
                directory);
    return 0;
}

static void a_host_runs_the_c_kernels(void **state) {
    (void)state;
    static const char *const compilers[] = {"cc -std=c99", "c++ -std=c++11 -x c++"};
    test_expect(0, "cd %s && cc -std=c11 -c c/affine_*.c", directory);
    for (size_t i = 0; i < COUNT_OF(compilers); i++)
        assert_string_equal(
            test_expect(0, "cd %s && %s" STRICT DATA "c_host.c -x none affine_*.o -lm && ./a.out", directory,
                        compilers[i])
                .out,
            "scratch 304\n-1 137\n0 138\npush 70 2\n"
            "start the arguments from the _defaults() function, or give these a value other than 0: this_\n"
            "n is -5, and \"negative\" won't do?\?!\nin needs 284 bytes, but has 280\n");
}

static void a_large_table_is_in_the_manifest(void **state) {
    (void)state;
    assert_contains(test_read(directory, "vulkan/manifest.json"), "\"data\": \"000000000102030400");
}

static void cuda_launchers_pass_every_parameter(void **state) {
    (void)state;
    assert_string_equal(test_expect(0, "cd %s && cc -Icuda " DATA "cuda_host.c && ./a.out", directory).out,
                        "stream 3x32 scale 0x1008 0x3010 70 0.5\nstream 2x32 shift 0x3010 0 0x2000 70 -1 0\n"
                        "no build of affine_scale.sm.cu with -DEK_SPEC_lanes=64\n"
                        "stream 2x64 wider\nstream 2x32 shift 0x3010 0 0x2000 70 -1 0\n");
}

/* ---- The same random calls through the header and through the runtime */

/* An entry of `given` is null where the argument is left out. */
typedef ek_plan_status planner(const ekrt_argument *const *given, const ek_limits *, ek_view, ek_plan *);

static void print_adapter(text *out, const char *target, const manifest_instance *instance,
                          const char *variant) {
    text_printf(out,
                "ek_plan_status %s_%s(const ekrt_argument *const *given, const ek_limits *device, ek_view "
                "scratch, ek_plan *plan) {\n"
                "ek_%s_%s_arguments a = ek_%s_%s_defaults();\n",
                instance->name, variant, target, instance->name, target, instance->name);
    for (uint32_t i = 0; i < instance->argument_count; i++) {
        const manifest_argument *argument = &instance->arguments[i];
        const bool reserved = strcmp(argument->name, "new") == 0 || strcmp(argument->name, "this") == 0;
        const char *member = arena_printf(out->memory, "%s%s", argument->name, reserved ? "_" : "");
        static const char *const readers[] = {
            [EKRT_INT] = "INT", [EKRT_FLOAT] = "FLOAT", [EKRT_BUFFER] = "VIEW"};
        text_printf(out, "if (given[%u]) a.%s = %s(given[%u]);\n", i, member, readers[argument->kind], i);
    }
    text_printf(out, "return ek_%s_%s_%s_plan(&a, device, scratch, plan);\n}\n", target, instance->name,
                variant);
}

static void *build_adapters(const ekrt_bundle *bundle) {
    text source = {.memory = test_memory()};
    text_printf(&source,
                "#include \"ek_%s.h\"\n#include \"runtime/backend.h\"\n"
                "#define INT(x) x->integer\n#define FLOAT(x) x->real\n"
                "#define VIEW(x) (ek_view){x->buffer->handle, x->offset, x->buffer->bytes - x->offset}\n",
                bundle->target);
    for (uint32_t i = 0; i < bundle->instance_count; i++)
        for (uint32_t v = 0; v < bundle->instances[i].variant_count; v++)
            print_adapter(&source, bundle->target, &bundle->instances[i],
                          bundle->instances[i].variants[v].name);
    test_write(directory, "adapters.c", source.chars);
    test_expect(0, "cd %s && cc -I\"$ROOT\" -I%s -ftrapv -shared -fPIC adapters.c -o %s.so", directory,
                bundle->target, bundle->target);
    void *library = dlopen(arena_printf(test_memory(), "%s/%s.so", directory, bundle->target), RTLD_NOW);
    assert_non_null(library);
    return library;
}

static uint32_t draw(uint32_t bound) {
    static uint64_t seed = 1;
    seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(seed >> 33) % bound;
}

static int64_t draw_integer(const char *name) {
    static const int64_t awkward[] = {
        0, -1, 3, 5, 63, 65537, INT32_MAX, INT64_C(1) << 32, INT64_C(1) << 61, INT64_MAX, -INT64_MAX};
    if (draw(16) == 0) return awkward[draw(COUNT_OF(awkward))];
    return strstr(name, "stride") || strstr(name, "length") || strstr(name, "bytes") ? 512 << draw(4)
                                                                                     : 1 << draw(5);
}

typedef struct {
    ekrt_buffer buffers[MAX_ARGUMENTS], scratch;
    ekrt_argument arguments[MAX_ARGUMENTS];
    const ekrt_argument *given[MAX_ARGUMENTS];
    ekrt_request request;
} random_call;

static void draw_call(random_call *call, ekrt_device *device, const manifest_instance *instance) {
    const uint64_t plenty = UINT64_C(1) << 36;
    assert_true(instance->argument_count <= MAX_ARGUMENTS);
    call->scratch = (ekrt_buffer){.device = device, .handle = plenty, .bytes = plenty, .capacity = plenty};
    call->request = (ekrt_request){.size = sizeof call->request,
                                   .instance = instance->name,
                                   .arguments = call->arguments,
                                   .scratch = &call->scratch};
    for (uint32_t i = 0; i < instance->argument_count; i++) {
        const manifest_argument *declared = &instance->arguments[i];
        const bool needed = !declared->optional || (declared->defaults && declared->defaults->params_bytes);
        call->given[i] = NULL;
        if (!needed && draw(4)) continue;
        /* Now and then a buffer is short, misaligned, or the same as another. */
        call->buffers[i] = (ekrt_buffer){.device = device,
                                         .handle = plenty * (2 + (draw(32) ? i : 0)),
                                         .bytes = draw(32) ? plenty : 256,
                                         .capacity = plenty};
        ekrt_argument *argument = &call->arguments[call->request.argument_count++];
        *argument = (ekrt_argument){declared->name,     declared->kind,
                                    (float)draw(4) / 2, draw_integer(declared->name),
                                    &call->buffers[i],  draw(32) ? 16 * draw(9) : draw(16)};
        call->given[i] = argument;
    }
}

static void compare_launch(const ek_launch *launch, const ekrt_dispatch *dispatch) {
    const manifest_kernel *kernel = dispatch->key.kernel;
    const uint32_t offsets = kernel->push_count - kernel->scalar_count;
    assert_string_equal(launch->kernel->source, path_name(kernel->source));
    assert_memory_equal(launch->grid, dispatch->grid, sizeof launch->grid);
    assert_int_equal(launch->kernel->subgroups, dispatch->key.subgroup_size != 0);
    assert_int_equal(launch->lanes, dispatch->key.lanes);
    assert_int_equal(launch->shared_bytes, dispatch->shared_bytes);
    assert_int_equal(launch->push_bytes, 4 * kernel->push_count);
    assert_memory_equal(launch->push + offsets, dispatch->scalars, sizeof(uint32_t) * kernel->scalar_count);
    assert_memory_equal(launch->specs, dispatch->key.specs, sizeof launch->specs);
    for (uint32_t i = 0; i < kernel->binding_count; i++) {
        const ekrt_range *range = &dispatch->ranges[i];
        const ek_view *view = &launch->buffers[i];
        assert_int_equal(view->offset + (i < offsets ? launch->push[i] : 0), range->offset + range->start);
        assert_in_range(view->offset + view->bytes - range->offset - range->bytes, 0, offsets ? 3 : 0);
        if (offsets) assert_int_equal(view->offset % BINDING_ALIGNMENT, 0);
        if (!kernel->bindings[i].data) continue;
        const ek_table *table =
            &launch->kernel->tables[i + launch->kernel->table_count - kernel->binding_count];
        assert_int_equal(table->bytes, kernel->bindings[i].data_bytes);
        assert_memory_equal(table->data, kernel->bindings[i].data, table->bytes);
    }
}

static void compare_variant(ekrt_device *device, const ekrt_bundle *bundle, const manifest_instance *instance,
                            const char *variant, planner *plan_call) {
    const ekrt_device_info *info = &device->info;
    const ek_limits limits = {info->compute_units,  info->max_lanes,           info->max_shared_bytes,
                              info->max_groups[0],  info->max_groups[1],       info->max_groups[2],
                              info->max_loop_trips, device->binding_alignment, info->max_binding_bytes,
                              info->warpgroups,     info->subgroup_size,       info->shared_products};
    uint32_t launched = 0, refused = 0;
    for (uint32_t i = 0; i < CALLS; i++) {
        random_call call;
        ekrt_schedule schedule;
        ek_plan plan;
        draw_call(&call, device, instance);
        call.request.variant = variant;
        const bool accepted = ekrt_schedule_request(&schedule, device, bundle, &call.request) == EKRT_OK;
        const ek_view scratch = {call.scratch.handle, 0, call.scratch.bytes};
        if (accepted != (plan_call(call.given, &limits, scratch, &plan) == EK_PLAN_OK))
            fail_msg("%s, %s: only one refuses: %s", instance->name, variant,
                     accepted ? plan.refusal : ekrt_error());
        assert_int_equal(plan.launch_count, accepted ? schedule.dispatch_count : 0);
        if (accepted) assert_int_equal(plan.scratch_bytes, ekrt_scratch_region(&schedule)->extent);
        for (uint32_t j = 0; j < plan.launch_count; j++)
            compare_launch(&plan.launches[j], &schedule.dispatches[j]);
        launched += plan.launch_count > 0;
        refused += !accepted;
        ekrt_schedule_release(&schedule);
    }
    if (launched < CALLS / 50 || refused < CALLS / 50)
        fail_msg("%s: %u calls launched and %u were refused", instance->name, launched, refused);
}

static void plans_agree_with_the_runtime(void **state) {
    (void)state;
    const ekrt_backend *const backends[] = {&ekrt_c_backend, &ekrt_cuda_backend, &ekrt_vulkan_backend};
    for (size_t b = 0; b < COUNT_OF(backends); b++) {
        /* Planning reads a device's limits and nothing else. */
        ekrt_device device = {.backend = backends[b],
                              .info = {.compute_units = 6,
                                       .max_lanes = 1024,
                                       .max_shared_bytes = 1 << 20,
                                       .max_groups = {65535, 4000, 300},
                                       .max_loop_trips = 1 << 30,
                                       .max_binding_bytes = 1 << 27},
                              .features = UINT32_MAX,
                              .subgroup_sizes = UINT32_MAX,
                              .max_bindings = UINT32_MAX,
                              .max_push_bytes = UINT32_MAX,
                              .binding_alignment =
                                  backends[b] == &ekrt_vulkan_backend ? BINDING_ALIGNMENT : 0};
        ekrt_bundle *bundle;
        assert_int_equal(ekrt_bundle_open(path_join(test_memory(), directory, backends[b]->target), &bundle),
                         EKRT_OK);
        void *library = build_adapters(bundle);
        for (const manifest_instance *instance = bundle->instances;
             instance < bundle->instances + bundle->instance_count; instance++) {
            for (uint32_t v = 0; v < instance->variant_count; v++) {
                const char *variant = instance->variants[v].name;
                compare_variant(
                    &device, bundle, instance, variant,
                    (planner *)dlsym(library, arena_printf(test_memory(), "%s_%s", instance->name, variant)));
            }
        }
        dlclose(library);
        ekrt_bundle_close(bundle);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_runs_the_c_kernels),
        cmocka_unit_test(a_large_table_is_in_the_manifest),
        cmocka_unit_test(cuda_launchers_pass_every_parameter),
        cmocka_unit_test(plans_agree_with_the_runtime),
    };
    return cmocka_run_group_tests(tests, emit_bundles, NULL);
}
