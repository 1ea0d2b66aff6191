/* Measures the tester by changing generated kernels, one place at a time.
 *
 *     test_mutation [FIRST_SEED COUNT]
 *
 * A mutant must fail the cases that `verify` runs by default. One that passes them is run on many more, where
 * it must give the original's bits, or else results that are as right. Without arguments, half of the
 * instances get one each. */
#include "runtime/manifest.h"
#include "tests/mutation/examine.h"
#include "tests/mutation/mutate.h"
#include "tests/support/testing.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ATTEMPTS = 40 };

typedef enum { FATE_CAUGHT, FATE_SAME, FATE_ROUNDING, FATE_MISSED, FATES } fate;

static const char *const fate_names[FATES] = {"caught", "changed no bit", "changed only the rounding",
                                              "MISSED"};

/* The first variant that runs everywhere. */
static const manifest_variant *variant_of(const ekrt_bundle *bundle, const manifest_instance *instance) {
    return strcmp(bundle->target, "c") ? &instance->variants[0] : ekrt_find_variant(instance, "scalar");
}

/* The library then has the variant's kernels alone. */
static bool link_kernels(const ekrt_bundle *bundle, const manifest_variant *variant) {
    if (strcmp(bundle->target, "c") != 0) return true;
    text sources = {.memory = test_memory()};
    for (uint32_t i = 0; i < variant->kernel_count; i++) {
        process_quote(&sources, variant->kernels[i].source);
        text_add(&sources, " ");
    }
    return test_run("cc -std=c11 -w -O1 -ffp-contract=off -fPIC -shared %s -lm -o '%s'", sources.chars,
                    variant->kernels[0].binary)
               .status == 0;
}

/* `file` is restored first. */
static fate judge_survivor(const ekrt_bundle *bundle, const manifest_variant *variant, const examinee *e,
                           const char *file, const char *original) {
    uint64_t changed = 0, usual = 0;
    const finding wide = examine_widely(e, &changed);
    file_write(file, original, strlen(original));
    link_kernels(bundle, variant);
    if (examine_widely(e, &usual) != ALL_PASSED || wide != ALL_PASSED) return FATE_MISSED;
    return changed == usual ? FATE_SAME : FATE_ROUNDING;
}

/* Draws changes until one applies and compiles. FATES if none does. */
static fate try_mutant(const ekrt_bundle *bundle, const manifest_instance *instance, uint64_t seed) {
    const manifest_variant *variant = variant_of(bundle, instance);
    const examinee e = {bundle->directory, instance->name, variant->name};
    random_source random = random_start(seed, "mutant");
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        arena memory = {0};
        const char *file = variant->kernels[random_below(&random, variant->kernel_count)].source;
        const char *original = file_read(&memory, file, NULL);
        const mutation_kind kind = (mutation_kind)random_below(&random, MUTATION_KINDS);
        const mutant m = mutate(&memory, original, kind, &random);
        const bool built =
            m.source && file_write(file, m.source, strlen(m.source)) && link_kernels(bundle, variant);
        const finding found = built ? examine_as_verify(&e) : DID_NOT_COMPILE;
        const fate result = found == ALL_PASSED ? judge_survivor(bundle, variant, &e, file, original)
                            : found == CAUGHT   ? FATE_CAUGHT
                                                : FATES;
        file_write(file, original, strlen(original));
        if (result != FATES)
            printf("%" PRIu64 ": %s in %s:%u %s\n", seed, mutation_names[kind], path_name(file), m.line,
                   fate_names[result]);
        if (result != FATES && result != FATE_CAUGHT) printf("    - %s\n    + %s\n", m.before, m.after);
        arena_release(&memory);
        if (result != FATES) return result;
    }
    return FATES;
}

/* A tester that failed everything would catch every mutant. */
static bool original_passes(const ekrt_bundle *bundle, const manifest_instance *instance) {
    const manifest_variant *variant = variant_of(bundle, instance);
    const examinee e = {bundle->directory, instance->name, variant->name};
    if (link_kernels(bundle, variant) && examine_as_verify(&e) == ALL_PASSED) return true;
    printf("%s fails on %s without any change\n", instance->name, bundle->target);
    return false;
}

/* ekgen.json chooses constants for some operators. Every other one gets its defaults, so none is left out. */
static void write_config(const char *directory) {
    cJSON *config = cJSON_Parse(test_read(test_source("tests/mutation"), "ekgen.json"));
    cJSON *listing = cJSON_Parse(test_run("ekgen list --json").out), *op;
    cJSON *instances = cJSON_GetObjectItem(config, "instances"), *instance;
    cJSON_ArrayForEach(op, cJSON_GetObjectItem(listing, "operators")) {
        const cJSON *name = cJSON_GetObjectItem(op, "name");
        bool listed = false;
        cJSON_ArrayForEach(instance, instances) listed |=
            cJSON_Compare(cJSON_GetObjectItem(instance, "operator"), name, true);
        if (listed) continue;
        cJSON_AddItemToArray(instances, instance = cJSON_CreateObject());
        cJSON_AddStringToObject(instance, "operator", name->valuestring);
        if (cJSON_IsNull(cJSON_GetObjectItem(cJSON_GetObjectItem(op, "constants"), "format")))
            cJSON_AddStringToObject(cJSON_AddObjectToObject(instance, "constants"), "format", "q8_0");
    }
    cJSON_AddItemToArray(cJSON_AddArrayToObject(config, "files"),
                         cJSON_CreateString(test_source("examples/formats/checkpoints.c")));
    char *printed = cJSON_Print(config);
    test_write(directory, "ekgen.json", printed);
    cJSON_free(printed);
    cJSON_Delete(config);
    cJSON_Delete(listing);
}

static ekrt_bundle *emit(const char *directory, const char *target) {
    ekrt_bundle *bundle = NULL;
    test_run(
        "cd '%s' && EKGEN_NVRTC= ekgen emit --target %s -o . && rm %s/checksums.json %s/bin/checksums.json",
        directory, target, target, target);
    if (ekrt_bundle_open(path_join(test_memory(), directory, target), &bundle) != EKRT_OK) puts(ekrt_error());
    return bundle;
}

int main(int argc, char **argv) {
    if (test_run("${EKGEN_CLANG:-clang-19} --version || clang --version").status)
        return test_missing("clang");
    const char *directory = test_directory();
    write_config(directory);
    ekrt_bundle *bundles[] = {emit(directory, "cuda"), emit(directory, "c")};
    if (!bundles[0] || !bundles[1]) return EXIT_FAILURE;
    const uint64_t instances = bundles[0]->instance_count;
    const uint64_t first = argc > 2 ? strtoull(argv[1], NULL, 10) : 0,
                   count = argc > 2 ? strtoull(argv[2], NULL, 10) : instances / 2;
    bool *checked = ARENA_ARRAY(test_memory(), bool, 2 * instances);
    uint32_t totals[FATES + 1] = {0};
    for (uint64_t seed = first; seed < first + count; seed++) {
        /* The GPU's kernels have more to get wrong, and get two mutants in three. */
        const bool on_cpu = (seed + seed / instances) % 3 == 2;
        const manifest_instance *instance = &bundles[on_cpu]->instances[seed % instances];
        bool *known = &checked[seed % instances * 2 + on_cpu];
        *known = *known || original_passes(bundles[on_cpu], instance);
        totals[*known ? try_mutant(bundles[on_cpu], instance, seed) : FATES]++;
    }
    for (int i = 0; i < FATES; i++)
        printf("%u %s%s", totals[i], fate_names[i], i + 1 < FATES ? ", " : "\n");
    ekrt_bundle_close(bundles[0]);
    ekrt_bundle_close(bundles[1]);
    return totals[FATE_MISSED] || totals[FATES] ? EXIT_FAILURE : EXIT_SUCCESS;
}
