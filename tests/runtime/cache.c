/* The disk cache: where it is, what is a hit, and that damage and other processes do no harm. */
#include "runtime/cache.h"

#include "tests/runtime/common.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const key[] = {"tool 1", "source", NULL};

static bool holds(const char *const *wanted, const void *bytes, size_t size) {
    ekrt_blob found;
    const bool same = ekrt_cache_get("kind", wanted, &found) && found.size == size &&
                      memcmp(found.bytes, bytes, size) == 0 && found.bytes[size] == 0;
    free(found.bytes);
    return same;
}

/* The path of the one entry under `root`. */
static const char *only_entry(const char *root) {
    const char *folder = path_join(test_memory(), root, "kind");
    string_list names = {0};
    assert_true(directory_list(test_memory(), folder, &names));
    assert_int_equal(names.count, 1);
    return path_join(test_memory(), folder, names.items[0]);
}

static const char *use_new_cache(void) {
    const char *root = path_join(test_memory(), test_directory(), "not yet/made");
    setenv("EKGEN_CACHE", root, 1);
    return root;
}

static void hits_only_on_the_whole_key(void **state) {
    (void)state;
    const char *root = use_new_cache();
    assert_false(holds(key, "", 0));
    ekrt_cache_put("kind", key, "a\0b", 3);
    assert_true(holds(key, "a\0b", 3));
    const char *const regrouped[] = {"tool 1s", "ource", NULL};
    assert_false(holds(regrouped, "a\0b", 3));

    /* As if the two keys had the same hash. */
    const char *first = only_entry(root);
    root = use_new_cache();
    ekrt_cache_put("kind", regrouped, "c", 1);
    test_expect(0, "cp '%s' '%s'", first, only_entry(root));
    assert_false(holds(regrouped, "a\0b", 3));
}

static void misses_on_any_damage(void **state) {
    (void)state;
    const char *root = use_new_cache();
    ekrt_cache_put("kind", key, "code", 4);
    const char *path = only_entry(root);
    size_t size = 0;
    char *entry = file_read(test_memory(), path, &size);
    for (size_t i = 0; i < size; i++) {
        ekrt_blob found;
        assert_true(file_write(path, entry, i));
        assert_false(ekrt_cache_get("kind", key, &found));
        entry[i] ^= 1;
        assert_true(file_write(path, entry, size));
        assert_false(ekrt_cache_get("kind", key, &found));
        entry[i] ^= 1;
    }
    ekrt_cache_put("kind", key, "code", 4);
    assert_true(holds(key, "code", 4));
}

static void follows_the_environment(void **state) {
    (void)state;
    const char *home = test_directory(), *cache_home = test_directory();
    setenv("HOME", home, 1);
    setenv("XDG_CACHE_HOME", cache_home, 1);
    const char *const unusable[] = {"", test_write(home, "file", "")};
    for (size_t i = 0; i < COUNT_OF(unusable); i++) {
        setenv("EKGEN_CACHE", unusable[i], 1);
        ekrt_cache_put("kind", key, "x", 1);
        assert_false(holds(key, "x", 1));
    }
    unsetenv("EKGEN_CACHE");
    assert_false(holds(key, "x", 1));
    ekrt_cache_put("kind", key, "x", 1);
    only_entry(path_join(test_memory(), cache_home, "ekgen"));
    unsetenv("XDG_CACHE_HOME");
    ekrt_cache_put("kind", key, "x", 1);
    only_entry(path_join(test_memory(), home, ".cache/ekgen"));
}

static void is_shared_between_processes(void **state) {
    (void)state;
    enum { PROCESSES = 3, ROUNDS = 40 };
    static char contents[1 << 16];
    const char *root = use_new_cache();
    memset(contents, 'k', sizeof contents);
    for (int process = 0; process < PROCESSES; process++) {
        if (fork() != 0) continue;
        for (int round = 0; round < ROUNDS; round++) {
            ekrt_cache_put("kind", key, contents, sizeof contents);
            if (!holds(key, contents, sizeof contents)) _exit(1);
        }
        _exit(0);
    }
    for (int process = 0; process < PROCESSES; process++) {
        int status = -1;
        wait(&status);
        assert_int_equal(status, 0);
    }
    only_entry(root);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hits_only_on_the_whole_key), cmocka_unit_test(misses_on_any_damage),
        cmocka_unit_test(follows_the_environment), cmocka_unit_test(is_shared_between_processes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
