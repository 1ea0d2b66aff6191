/* Users' names, paths and messages stay text, wherever they end up; and files read alike however they were
 * saved. */
#include "tests/support/testing.h"

#include <string.h>

/* The directory and the file would run `touch hit` in a careless shell, and end a careless comment. */
#define FOLDER "目录 $(touch hit) *"
#define FILE_NAME "-größe 'a' \"b\" `touch hit`.c"

static const char *directory;

static const char *as_windows_saves(const char *clean) {
    text saved = {.memory = test_memory()};
    text_add(&saved, "\xef\xbb\xbf");
    for (; *clean; clean++)
        text_append(&saved, *clean == '\n' ? "\r\n" : clean, *clean == '\n' ? 2 : 1);
    return saved.chars;
}

static const char *configuration(const char *file) {
    return arena_printf(
        test_memory(),
        "{\"schema\": 1, // größe \"\n/* 中\n*/ \"files\": [\"%s\"],\n\"instances\": [\n"
        "{\"operator\": \"算子\"}, {\"operator\": \"dynamic\"}, {\"operator\": \"main\"},\n"
        "{\"operator\": \"get_rows\", \"constants\": {\"format\": \"格式\"}, \"name\": \"int\"}]}\n",
        file);
}

static int write_projects(void **state) {
    (void)state;
    const char *source = test_read(test_source("tests/language/text"), "names.c");
    directory = test_directory();
    test_write(directory, "clean/names.c", source);
    test_write(directory, "clean/ekgen.json", configuration("names.c"));
    test_write(directory, FOLDER "/" FILE_NAME, as_windows_saves(source));
    test_write(directory, FOLDER "/ekgen.json",
               as_windows_saves(configuration("-größe 'a' \\\"b\\\" `touch hit`.c")));
    test_expect(0, "cd '%s/" FOLDER "' && ekgen emit --target all -o '../out é'", directory);
    return 0;
}

static void an_awkward_project_gives_the_same_text(void **state) {
    (void)state;
    test_expect(0, "cd %s/clean && ekgen emit --check --target all -o '../out é'", directory);
}

static void headers_compile_as_c_and_cpp(void **state) {
    (void)state;
    test_write(directory, "host.c",
               "#include <errno.h>\n#include \"c/ek_c.h\"\n#include \"cuda/ek_cuda.h\"\n"
               "#include \"metal/ek_metal.h\"\n#include \"vulkan/ek_vulkan.h\"\n#include \"wgsl/ek_wgsl.h\"\n"
               "int main(void) {\n"
               "    static ek_c_算子_arguments arguments;\n"
               "    static ek_limits limits;\n"
               "    static ek_plan plan;\n"
               "    arguments.EOF_ = 7;\n"
               "    ek_c_算子_scalar_plan(&arguments, &limits, arguments.shared, &plan);\n"
               "    return puts(plan.refusal) < 0;\n"
               "}\n");
    const process_result result =
        test_expect(0,
                    "cd %s && c++ -x c++ -std=c++20 -fsyntax-only -I 'out é' host.c && "
                    "cc -std=c11 -O1 -I 'out é' host.c -o host && ./host",
                    directory);
    assert_string_equal(result.out, "*/ \"%s%n\\ ?\?/\n<b> $(é) 7\n");
}

static void verify_on(const char *target) {
    const process_result result =
        test_run("cd %s && ekrun verify --bundle 'out é' --random 0 --target %s 2>&1", directory, target);
    if (strstr(result.out, "needs Clang")) test_skip_missing("Clang");
    assert_contains(result.out, " 0 failed, 0 skipped");
    assert_int_equal(result.status, 0);
}

static void names_work_on_c(void **state) {
    (void)state;
    verify_on("c");
}

static void names_work_on_vulkan_and_wgsl(void **state) {
    (void)state;
    const char *devices = test_run("ekrun devices").out;
    if (!strstr(devices, "vulkan 0:")) test_skip_missing("a Vulkan device");
    verify_on("vulkan");
    if (!strstr(devices, "wgsl 0:")) test_skip_missing("wgpu-native");
    verify_on("wgsl");
}

static void names_work_on_emulated_cuda_and_metal(void **state) {
    (void)state;
    verify_on("cuda --emulate --instance 算子,dynamic");
    verify_on("metal --emulate --variant baseline --instance 算子,dynamic");
}

static void json_files_read_as_windows_saves_them(void **state) {
    (void)state;
    test_expect(0, "cd %s && mkdir saved && cp -R 'out é/c' saved", directory);
    test_write(directory, "saved/c/manifest.json",
               as_windows_saves(test_read(directory, "out é/c/manifest.json")));
    test_write(directory, "a profile.json",
               as_windows_saves(test_read(test_source("runtime/profiles"), "generic.json")));
    test_write(directory, "向量.json",
               as_windows_saves(
                   "{\"kernel\": \"decode\", \"format\": \"格式\", \"tol\": 0, \"cases\": [\n"
                   "{\"name\": \"é\", \"n\": 4, \"blocks\": [1, 2, 3, 9], \"expected\": [1, 2, 3, 9]}]}\n"));
    test_write(directory, "peers.json",
               as_windows_saves("{\"schema\": 1, \"results\":\n"
                                "[{\"instance\": \"<b>é&\", \"size\": \"4x1024\", \"median_us\": 1}]}\n"));
    const process_result result = test_expect(
        0,
        "cd %s && export EKGEN_PROFILE='a profile.json' && "
        "ekrun verify --target c --bundle saved --fixture 向量.json && "
        "ekrun bench --target c --bundle saved --op get_rows --rows 4 --bandwidth 1 --peers peers.json "
        "--svg chart.svg",
        directory);
    assert_contains(result.out, "1 passed, 0 failed, 0 skipped");
    assert_contains(test_read(directory, "chart.svg"), ">&lt;b&gt;é&amp;<");
}

static void a_printed_command_repeats_the_failure(void **state) {
    (void)state;
    test_write(directory, FOLDER "/wrong " FILE_NAME,
               "#include <ek.h>\nEK_KERNEL k(uint32_t *out) { *out = 1; }\nEK_CASES(k, \"out=1\");\n"
               "#ifndef EK_COMPILER\nvoid k_reference(uint32_t *out) { *out = 2; }\n#endif\n");
    const char *report = test_expect(1, "cd %s && ekgen verify --target c */wrong* 2>&1", directory).out;
    assert_contains(report, "repeat: ");
    const char *command = strstr(report, "repeat: ") + strlen("repeat: ");
    assert_contains(test_expect(1, "cd %s && %.*s 2>&1", directory, (int)strcspn(command, "\n"), command).out,
                    "0 passed, 1 failed");
    assert_string_equal(test_expect(0, "find %s -name hit", directory).out, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_awkward_project_gives_the_same_text),
        cmocka_unit_test(headers_compile_as_c_and_cpp),
        cmocka_unit_test(names_work_on_c),
        cmocka_unit_test(names_work_on_vulkan_and_wgsl),
        cmocka_unit_test(names_work_on_emulated_cuda_and_metal),
        cmocka_unit_test(json_files_read_as_windows_saves_them),
        cmocka_unit_test(a_printed_command_repeats_the_failure),
    };
    return cmocka_run_group_tests(tests, write_projects, NULL);
}
