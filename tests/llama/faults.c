/* A fault gives llama.cpp an error and the user its cause, and a bundle made for a model's file runs it. The
 * back end reads its environment once, so each test runs this program again. */
#include "tests/llama/model.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <string.h>

enum { REFUSED = 3 };

static const char *self;

/* Runs a model, and saves it if there is a path. */
static int run_model(const char *target, const char *path) {
    if (!back_end_load(target)) return REFUSED;
    const model_recipe recipe = {
        .architecture = "qwen3", .keeps = "q_norm k_norm", .weights = GGML_TYPE_Q8_0, .devices = 1};
    struct llama_model *model = model_create(&recipe);
    struct llama_context *context = context_create(model, &recipe);
    float outputs[VOCABULARY];
    const bool ran = context && !context_run(context, 1, 0, PROMPT, outputs) &&
                     !context_run(context, 1, PROMPT, 1, outputs);
    if (ran) printf("%.9g %.9g\n", outputs[0], outputs[VOCABULARY - 1]);
    if (path) model_write(&recipe, path);
    llama_free(context);
    llama_model_free(model);
    return ran ? 0 : REFUSED;
}

static int allocate_too_much(const char *target) {
    if (!back_end_load(target)) return 1;
    ggml_backend_buffer_type_t type = ggml_backend_dev_buffer_type(back_end_device(0));
    if (ggml_backend_buft_alloc_buffer(type, (size_t)1 << 50)) return 1;
    return run_model(target, NULL);
}

static void a_device_goes_on_after_running_out_of_memory(void **state) {
    (void)state;
    assert_contains(
        test_expect(0, "ASAN_OPTIONS=$ASAN_OPTIONS:allocator_may_return_null=1 '%s' allocate c", self).err,
        "EKGEN0 is out of memory");
}

static void a_bad_setting_is_named(void **state) {
    (void)state;
    const char *directory = test_directory(),
               *file = test_write(directory, "mine.c", "#include \"ek.h\"\nint broken(\n");
    assert_contains(test_expect(REFUSED, "'%s' run opencl", self).err,
                    "it must be cuda, hip, metal, vulkan or c");
    assert_contains(test_expect(REFUSED, "EKGEN_BUNDLE='%s' '%s' run c", directory, self).err,
                    "EKGEN_BUNDLE: ");
    assert_contains(test_expect(REFUSED, "EKGEN_FILES='%s' '%s' run c", file, self).err, "mine.c:2");
    assert_contains(test_expect(REFUSED, "EKGEN_CACHE='%s/cache' '%s' run c", file, self).err,
                    "mine.c/cache");
}

static void a_missing_instance_is_named(void **state) {
    (void)state;
    const char *directory = test_directory();
    test_expect(0, "ekgen emit --target c --op norm -o '%s'", directory);
    assert_contains(test_expect(REFUSED, "EKGEN_BUNDLE='%s/c' '%s' run c", directory, self).err,
                    "the bundle has no instance for --op");
}

static void a_models_bundle_runs_it_without_the_compiler(void **state) {
    (void)state;
    const char *directory = test_directory(),
               *compiled = test_expect(0, "'%s' run c '%s/model.gguf'", self, directory).out;
    test_expect(0, "cd '%s' && ekgen emit --target c --gguf model.gguf -o .", directory);
    assert_string_equal(
        test_expect(0, "EKGEN_WORKER=/absent EKGEN_BUNDLE='%s/c' '%s' run c", directory, self).out, compiled);
    assert_contains(
        test_expect(
            1, "cd '%s' && head -c 900 model.gguf >cut.gguf && ekgen emit --target c --gguf cut.gguf -o .",
            directory)
            .err,
        "cut.gguf");
}

int main(int argc, char **argv) {
    if (argc > 2)
        return strcmp(argv[1], "run") == 0 ? run_model(argv[2], argv[3]) : allocate_too_much(argv[2]);
    self = argv[0];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_goes_on_after_running_out_of_memory),
        cmocka_unit_test(a_bad_setting_is_named),
        cmocka_unit_test(a_missing_instance_is_named),
        cmocka_unit_test(a_models_bundle_runs_it_without_the_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
