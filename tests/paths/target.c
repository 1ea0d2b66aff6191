/* The example path on one target, at head sizes 64 and 128. The arguments are the target and more options. */
#include "runtime/ekrt.h"
#include "tests/paths/runs.h"

static const char *command;

static void head_size_64(void **state) {
    (void)state;
    const tiny_model model = tiny_write(tiny_llama);
    check_generation(&model, command, 5, 2);
}

static void head_size_128(void **state) {
    (void)state;
    const tiny_model model = tiny_write(tiny_qwen3);
    check_generation(&model, command, 5, 2);
}

int main(int argc, char **argv) {
    const char *target = argv[1], *emulate = argc > 2 ? argv[2] : NULL;
    uint32_t devices = 0;
    if (emulate && !has_emulator()) return test_missing("the emulator's compiler");
    if (!emulate && (ekrt_device_count(target, &devices) != EKRT_OK || !devices))
        return test_missing(arena_printf(test_memory(), "a %s device", target));
    command = arena_printf(test_memory(), "ekgen run " LLAMA_PATH " --target %s %s", target,
                           emulate ? emulate : "");
    const struct CMUnitTest tests[] = {cmocka_unit_test(head_size_64), cmocka_unit_test(head_size_128)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
