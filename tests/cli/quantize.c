/* `ekgen quantize` on safetensors files. tests/llama has GGUF. */
#include "support/tensor.h"
#include "tests/support/testing.h"

#include <math.h>
#include <string.h>

#define CODED "\"$ROOT\"/tests/cli/data/coded.c"

enum { ROWS = 6, LENGTH = 64 };

/* A matrix, one whose rows no block divides, and a vector of integers. */
static const char *write_model(const char *directory, uint64_t rows, float last) {
    float *values = ARENA_ARRAY(test_memory(), float, rows *LENGTH);
    for (uint64_t i = 0; i < rows * LENGTH; i++)
        values[i] = (float)(i % 4) - 1.5f;
    values[rows * LENGTH - 1] = last;
    const tensor_type *f32 = tensor_type_named("F32");
    const tensor tensors[] = {{"up.weight", f32, 2, {rows, LENGTH}, (const uint8_t *)values},
                              {"odd.weight", f32, 2, {3, 5}, (const uint8_t *)values},
                              {"steps", tensor_type_named("I64"), 1, {2}, (const uint8_t *)values}};
    assert_true(safetensors_write(test_memory(), path_join(test_memory(), directory, "model.safetensors"),
                                  tensors, COUNT_OF(tensors)));
    return directory;
}

static void a_format_with_no_ggml_type_is_stored_with_its_parameters(void **state) {
    (void)state;
    const char *directory = write_model(test_directory(), ROWS, 1.5f);
    for (int i = 0; i < 2; i++) {
        const char *report =
            test_expect(
                0,
                "cd '%s' && ekgen quantize . --format coded --target %s --json -o out.safetensors " CODED
                " | tr -d ' \\t\\n'",
                directory, i ? "vulkan" : "c")
                .out;
        assert_contains(
            report, "{\"name\":\"up.weight\",\"from\":\"f32\",\"to\":\"coded\",\"bytes\":96,\"error\":0}");
    }
    tensor_set in = {.memory = test_memory()}, out = {.memory = test_memory()};
    assert_null(tensors_open(&in, directory));
    assert_null(tensors_open(&out, path_join(test_memory(), directory, "out.safetensors")));
    const tensor *blocks = tensors_find(&out, "up.weight"), *steps = tensors_find(&out, "steps");
    assert_string_equal(tensor_shape_text(test_memory(), blocks->shape, blocks->rank), "[6, 16]");
    for (uint64_t i = 0; i < tensor_size(blocks); i++)
        assert_int_equal(blocks->bytes[i], 0xe4);
    assert_string_equal(tensors_find_note(&out, "ekgen.format.up.weight"), "coded");
    assert_memory_equal(tensors_find(&out, "ekgen.params.coded")->bytes,
                        ((float[]){-1.5f, -0.5f, 0.5f, 1.5f}), 16);
    assert_memory_equal(tensors_find(&out, "odd.weight")->bytes, tensors_find(&in, "odd.weight")->bytes, 60);
    assert_int_equal((uintptr_t)steps->bytes % 8, 0);
    tensors_close(&in);
    tensors_close(&out);
}

static void values_that_cannot_be_kept_are_refused(void **state) {
    (void)state;
    const char *command = "ekgen quantize model.safetensors --format q8_0 -o out.safetensors; ls";
    const process_result broken = test_run("cd '%s'; %s", write_model(test_directory(), ROWS, NAN), command),
                         huge = test_run("cd '%s'; %s", write_model(test_directory(), ROWS, 1e20f), command);
    assert_contains(broken.err, "up.weight has a value that is not finite");
    assert_contains(huge.err, "too large for its new format");
    assert_lacks(broken.out, "out.safetensors");
    assert_lacks(huge.out, "out.safetensors");
}

static void an_interrupt_or_a_full_disk_leaves_the_old_file(void **state) {
    (void)state;
    const char *directory = write_model(test_directory(), 1 << 18, 0);
    test_expect(0, "cd '%s' && ekgen quantize . --format q8_0 -o out.safetensors && cp out.safetensors old",
                directory);
    test_expect(128 + 15,
                "cd '%s'; ekgen quantize . --format iq4_nl --threads 1 -o out.safetensors & "
                "until ls | grep -q tmp; do kill -0 $! || exit 1; sleep 0.01; done; kill $!; wait $!",
                directory);
    assert_contains(
        test_expect(1, "cd '%s' && ulimit -f 8000 && ekgen quantize . --format f16 -o out.safetensors",
                    directory)
            .err,
        "cannot write out.safetensors");
    assert_string_equal(test_expect(0, "cd '%s' && cmp old out.safetensors && ls", directory).out,
                        "model.safetensors\nold\nout.safetensors\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_format_with_no_ggml_type_is_stored_with_its_parameters),
        cmocka_unit_test(values_that_cannot_be_kept_are_refused),
        cmocka_unit_test(an_interrupt_or_a_full_disk_leaves_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
