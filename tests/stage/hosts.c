/* Reading a host's registrations, and every way in which they can differ from the manifest. */
#include "integrations/eliza/stage/stage.h"
#include "tests/support/testing.h"

#define GENERATOR "string_to_spv( \"dot\",\n  \"dot.comp\", {});\n"
#define START "ggml_vk_create_pipeline(device, device->slot[f(1, 2)], \"dot\", dot_len, dot_data, \"main\", "
#define RIGHT START "3, 5 * sizeof(uint32_t), {1, 1, 1}, {device->fold}, 1);\n"

static stage_host host_with_one_kernel(void) {
    stage_host host = {.memory = test_memory(), .root = test_directory(), .directory = "backend/kernels"};
    LIST_PUSH(host.memory, host.symbols, {"dot", "dot.comp", 3, 20, 1});
    return host;
}

static const char *problems_of(const stage_host *host) {
    text all = {.memory = test_memory()};
    for (uint32_t i = 0; i < host->problems.count; i++)
        text_printf(&all, "%s\n", host->problems.items[i]);
    return text_string(&all);
}

static const char *vulkan_problems(const char *generator, const char *backend) {
    stage_host host = host_with_one_kernel();
    if (generator) test_write(host.root, "backend/kernels/vulkan-shaders-gen.cpp", generator);
    test_write(host.root, "backend/ggml-vulkan.cpp", backend);
    stage_check_vulkan(&host);
    return problems_of(&host);
}

static void any_spelling_of_the_same_pipeline_agrees(void **state) {
    (void)state;
    static const char *const backends[] = {
        RIGHT, START "3u, /* five, words */ 20,\n {1,1,1}, {f(a, b)}, 1, true);",
        "struct push {\n uint32_t a, b; // c, d\n float e; int32_t f; uint32_t g;\n};\n" START
        "3, sizeof(push), {1, 1, 1}, {4}, 1);",
        "puts(\"/*\"); char c = '\"';\n" RIGHT "// " START "9, 9, {}, {});"};
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        assert_string_equal(vulkan_problems(GENERATOR, backends[i]), "");
}

static void each_difference_is_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {START "4, 20, {1, 1, 1}, {4}, 1);", "ggml-vulkan.cpp: dot has 4 bindings, but dot.comp takes 3"},
        {START "3, 3 * sizeof(float), {1, 1, 1}, {4}, 1);",
         "12 bytes of push constants, but dot.comp takes 20"},
        {START "3, 20, {1, 1, 1}, {}, 1);", "0 spec constants"},
        {START "3, 20, {32, 1, 1}, {4}, 1);", "{32,1,1}, not {1,1,1}"},
        {START "3, 16 + 4, {1, 1, 1}, {4}, 1);", "cannot work out the bytes of push constants"},
        {"struct push { float a[5]; };" START "3, sizeof(push), {1, 1, 1}, {4}, 1);", "cannot work out"},
        {"ggml_vk_create_pipeline(d, p, \"dot\", sum_len, sum_data, \"main\", 3, 20, {1, 1, 1}, {4}, 1);",
         "sum_data, not dot_data"},
        {RIGHT START "2, 20, {1, 1, 1}, {4}, 1);", "2 bindings"},
        {"/* " RIGHT " */", "no pipeline dot is created"},
        {START "3, sizeof(", "no pipeline dot is created"},
        {"", "no pipeline dot is created"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(vulkan_problems(GENERATOR, cases[i][0]), cases[i][1]);
    assert_contains(vulkan_problems("// " GENERATOR, RIGHT), "dot.comp is not compiled as dot");
    assert_contains(vulkan_problems(NULL, RIGHT), "vulkan-shaders-gen.cpp: No such file");
}

static const char *metal_problems(const char *list, const char *device) {
    stage_host host = host_with_one_kernel();
    host.symbols.items[0].symbol = "kernel_dot";
    LIST_PUSH(host.memory, host.files,
              {.path = "backend/kernels/dot.metal",
               .original = "kernel void kernel_dot() {}\nkernel void kernel_extra (int a) {}\n"});
    test_write(host.root, "backend/CMakeLists.txt", list);
    test_write(host.root, "backend/ggml-metal-device.cpp", device);
    stage_check_metal(&host);
    return problems_of(&host);
}

static void metal_keeps_the_kernels_that_its_host_uses(void **state) {
    (void)state;
    const char *list = "metal -c ${DIR}/kernels/dot.metal";
    assert_string_equal(metal_problems(list, "find(\"kernel_dot\"); find(\"kernel_elsewhere\");"), "");
    assert_contains(metal_problems(list, "find(\"kernel_extra\");"),
                    "kernel_extra is used, but the new dot.metal");
    assert_contains(metal_problems("metal -c other.metal", ""), "kernels/dot.metal is not compiled");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_spelling_of_the_same_pipeline_agrees),
                                       cmocka_unit_test(each_difference_is_named),
                                       cmocka_unit_test(metal_keeps_the_kernels_that_its_host_uses)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
