/* `verify --report` fails closed, and `contract` derives every status from what the reports say of these
 * kernels. */
#include "tests/operators/results.h"

#include <string.h>

#define BROKEN "\"$ROOT/tests/operators/kernels/broken.c\""
#define VERIFY "ekrun verify --target c --bundle bundle --threads 1 "
#define CONTRACT "ekrun contract --bundle bundle --requirements wanted.json "

/* Of these only `scale` can be met: `long` wants a larger case than there is, and `route` rests on `faulty`.
 */
static const char wanted[] =
    "{\"schema\": 1, \"kernels\": ["
    "{\"id\": \"scale\", \"capability\": \"scaling\", \"manifest_name\": \"scaled\", \"required\": true,"
    " \"needs\": [{\"operator\": \"sound\", \"constants\": {}}]},"
    "{\"id\": \"faulty\", \"required\": false, \"needs\": [{\"operator\": \"skips_last\", \"constants\": "
    "{}}]},"
    "{\"id\": \"absent\", \"required\": false, \"needs\": [{\"operator\": \"sound\", \"constants\": {\"a\": "
    "\"b|c\"}}]},"
    "{\"id\": \"long\", \"required\": false,"
    " \"needs\": [{\"operator\": \"sound\", \"constants\": {}, \"case\": \"n=51\"}]},"
    "{\"id\": \"route\", \"section\": \"route\", \"required\": false, \"after\": [\"faulty\"],"
    " \"needs\": [{\"operator\": \"sound\", \"constants\": {}, \"case\": \"n=50\"}]}]}";

static const char *directory(void) {
    static const char *made;
    if (made) return made;
    made = test_directory();
    test_write(made, "wanted.json", wanted);
    test_expect(0, "cd %s && ekgen emit --target c -o bundle " BROKEN, made);
    return made;
}

static process_result run(int status, const char *command) {
    return test_expect(status, "cd %s && %s", directory(), command);
}

/* Follows keys and indices that dots separate. */
static const cJSON *at(const cJSON *json, const char *path) {
    for (char *rest = arena_string(test_memory(), path); rest && json;) {
        const char *step = strsep(&rest, ".");
        json = cJSON_IsArray(json) ? cJSON_GetArrayItem(json, *step - '0')
                                   : cJSON_GetObjectItemCaseSensitive(json, step);
    }
    if (!json) fail_msg("there is no %s", path);
    return json;
}

static const char *string_at(const cJSON *json, const char *path) {
    assert_true(cJSON_IsString(at(json, path)));
    return at(json, path)->valuestring;
}

/* Runs a command that ends in --report, and checks what every report must hold. */
static const cJSON *report_of(int status, const char *command) {
    static const char *const fields[] = {"runner",
                                         "host.os",
                                         "host.arch",
                                         "target",
                                         "requirements.os",
                                         "requirements.toolchain.0",
                                         "requirements.hardware",
                                         "requirements.fixtures",
                                         "requirements.graphSmoke",
                                         "evidence.gpuInfo",
                                         "evidence.toolchainInfo",
                                         "evidence.modelSha256",
                                         "startedAt",
                                         "finishedAt"};
    test_write(directory(), "report.json", "{\"passRecordable\": \"an earlier run's\"}");
    run(status, arena_printf(test_memory(), "%s --report report.json", command));
    const cJSON *report = test_json(0, "cat %s/report.json", directory());
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        at(report, fields[i]);
    assert_true(json_number(report, "schemaVersion") == 1);
    assert_string_equal(json_string(report, "status"), status ? "fail" : "pass");
    assert_int_equal(json_number(report, "exitCode") != 0, status != 0);
    assert_int_equal(cJSON_IsTrue(at(report, "passRecordable")), !at(report, "notRecordable")->child);
    return report;
}

static void a_pass_on_hardware_with_a_smoke_test_is_recordable(void **state) {
    (void)state;
    const cJSON *report = report_of(
        0, VERIFY
        "--op sound --graph-smoke 'ls $EKGEN_SMOKE_BUNDLE; printf \"on $EKGEN_SMOKE_TARGET \\377\" >&2'");
    assert_true(cJSON_IsTrue(at(report, "passRecordable")) && cJSON_IsNull(at(report, "failureReason")));
    assert_string_equal(string_at(report, "requirements.graphSmoke"), "required");
    assert_contains(string_at(report, "target"), "-cpu");
    assert_contains(string_at(report, "graphSmoke.output"), "manifest.json");
    assert_contains(string_at(report, "graphSmoke.output"), "on c ?");
}

static void every_other_run_is_not(void **state) {
    (void)state;
    static const struct {
        int status;
        const char *command, *key, *words;
    } runs[] = {
        {0, VERIFY "--op sound", "notRecordable.0", "no graph smoke test ran"},
        {1, VERIFY "--op sound --graph-smoke 'exit 77'", "failureReason",
         "the graph smoke test exited with 77"},
        {1, VERIFY "--op sound --graph-smoke no-such-program", "graphSmoke.output", "not found"},
        {1, VERIFY "--op skips_last --graph-smoke true", "failureReason",
         "skips_last: y[49] was not written"},
        {1, VERIFY "--op sound --graph-smoke true --case 'n=1 gain=1'", "failureReason", "narrowed the run"},
        {1, VERIFY "--op sound --shard 2/2 --graph-smoke true", "failureReason", "no case was checked"},
        {1, "ekrun verify --target cuda --device 99 --bundle bundle", "failureReason", "cannot run cuda"},
        {1, "EKGEN_CACHE= CC=no-such-cc ekgen verify --target c --op sound " BROKEN, "failureReason",
         "no-such-cc"},
        {2, "ekrun verify --target opencl --bundle bundle", "failureReason", "--target cannot be 'opencl'"},
        {2, "ekrun verify --bundle bundle --graph-smoke true", "failureReason", "it needs --target"},
        {137, VERIFY "--op sound --graph-smoke 'kill -KILL $PPID'", "failureReason",
         "it crashed, or was stopped"},
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        const cJSON *report = report_of(runs[i].status, runs[i].command);
        assert_true(cJSON_IsFalse(at(report, "passRecordable")));
        assert_contains(string_at(report, runs[i].key), runs[i].words);
    }
    assert_contains(run(1, VERIFY "--op sound --report absent/report.json").err,
                    "cannot write absent/report.json");
    assert_contains(run(0, VERIFY "--op sound --report report.json").err,
                    "report.json is not a recordable pass");
    assert_contains(run(0, "cp -r bundle bare && rm bare/c/*.c && ekrun verify --bundle bare --op sound "
                           "--report report.json")
                        .err,
                    "no digests without their text");
}

static void emulation_is_not_hardware(void **state) {
    (void)state;
    if (!has_emulator()) test_skip_missing("clang++, for the emulator");
    run(0, "ekgen emit --target metal --op sound -o metal " BROKEN);
    const cJSON *report =
        report_of(1, "ekrun verify --target metal --emulate --bundle metal --graph-smoke true");
    assert_contains(json_string(report, "failureReason"), "no evidence from hardware: metal was emulated");
    assert_contains(
        run(1, "ekrun contract --bundle metal --requirements wanted.json --report report.json --check").out,
        "scaling on metal: sound has passed only in software or emulation");
}

static void software_vulkan_is_not_hardware(void **state) {
    (void)state;
    require_vulkan();
    const cJSON *report = report_of(0, "ekgen verify --target vulkan --op sound " BROKEN);
    if (!strstr(string_at(report, "evidence.gpuInfo"), "llvmpipe")) skip();
    assert_contains(string_at(report, "notRecordable.0"), "is a software device");
    assert_true(cJSON_IsFalse(at(report, "tested.0.hardware")));
}

static const cJSON *contract_of(const char *arguments) {
    return test_json(0, "cd %s && " CONTRACT "%s", directory(), arguments);
}

static void statuses_follow_the_evidence(void **state) {
    (void)state;
    run(0, "mkdir reports && " VERIFY "--op sound --report reports/plain.json");
    run(0, VERIFY "--op sound --report ready.json --graph-smoke true");
    run(1, VERIFY "--op sound --report smoke.json --graph-smoke false");
    run(1, VERIFY "--op skips_last --report reports/faulty.json");
    static const char *const steps[][3] = {
        {"", "authored", "scaling on c: no report covers sound"},
        {"--report reports", "needs-runtime-smoke", "sound has no recordable pass"},
        {"--report ready.json --report smoke.json", "blocked", "the graph smoke test fails in smoke.json"},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_string_equal(string_at(contract_of(steps[i][0]), "kernels.0.runtimeStatus.cpu"), steps[i][1]);
        assert_contains(run(1, arena_printf(test_memory(), CONTRACT "--check %s", steps[i][0])).out,
                        steps[i][2]);
    }
    assert_contains(run(0, CONTRACT "--report reports --report ready.json --check -o contract.json").out,
                    "all 1 required");
    const cJSON *all = test_json(0, "cat %s/contract.json", directory());
    assert_string_equal(string_at(all, "kernels.0.runtimeStatus.cpu"), "runtime-ready");
    assert_string_equal(string_at(all, "kernels.0.cpu.source"), "bundle/c/sound_scale_values.scalar.c");
    assert_string_equal(string_at(all, "kernels.0.cpu.verifySymbol"), "sound_scale_values");
    assert_string_equal(string_at(all, "kernels.1.nextGates.cpu"), "skips_last fails in reports/faulty.json");
    assert_string_equal(string_at(all, "kernels.2.nextGates.cpu"),
                        "no c bundle has an instance of sound a=b|c");
    assert_string_equal(string_at(all, "kernels.3.nextGates.cpu"), "sound has passed no case with n=51");
    assert_string_equal(string_at(all, "route.runtimeStatus.cpu"), "blocked");
    assert_string_equal(json_string(at(all, "platformTargets")->child, "runtimeDispatch"), "runtime-ready");
    assert_contains(run(1, CONTRACT "--report ready.json --check --require long").err, "1 of 2 required");
    assert_contains(run(1, CONTRACT "--report ready.json --check --platform android-arm64-cpu").out,
                    "scaling on android-arm64-cpu: no report covers sound");
}

static void only_a_whole_run_on_these_kernels_counts(void **state) {
    (void)state;
    /* A bundle that `verify` builds for itself has the same kernels as one that `emit` writes. */
    run(0, "ekgen verify --target c --op sound --report own.json --graph-smoke true " BROKEN);
    run(0, CONTRACT "--report own.json --check");
    const process_result stale =
        run(1, "sed 's/value = gain \\*/value = 2 * gain */' " BROKEN " >changed.c && "
               "ekgen emit --target c --op sound --no-binaries -o changed changed.c && "
               "ekrun contract --bundle changed --requirements wanted.json --report own.json --check");
    assert_contains(stale.err, "own.json is stale for 1 of its instances");
    assert_contains(stale.out, "sound has changed since own.json");
    run(0, VERIFY "--op sound --variant scalar --report narrow.json");
    assert_contains(run(1, CONTRACT "--report narrow.json --check").err,
                    "narrow.json does not count: it is not of a whole run");
    run(1, VERIFY "--op overruns --report other.json");
    assert_contains(run(0, "ekrun contract --bundle changed --report other.json").err,
                    "it tested nothing that these bundles hold");
    test_write(directory(), "theirs.json",
               "{\"schemaVersion\": 1, \"status\": \"pass\", \"passRecordable\": true}");
    assert_contains(run(1, CONTRACT "--report theirs.json --check").err, "theirs.json does not count");
}

static void the_built_in_requirements_are_those_of_eliza(void **state) {
    (void)state;
    test_write(directory(), "two.json",
               "{\"schema\": 1, \"instances\": [{\"operator\": \"score\", \"constants\": {\"format\": "
               "\"tbq4_0\", \"head_dim\": 128}},"
               "{\"operator\": \"attention\", \"constants\": {\"k_format\": \"f16\", \"v_format\": \"f16\", "
               "\"head_dim\": 32}}]}");
    run(0,
        "ekgen emit --target c --config two.json -o two && "
        "ekrun verify --target c --bundle two --threads 1 --random 0 --report two.report --graph-smoke true");
    const cJSON *all = test_json(0, "cd %s && ekgen contract --bundle two --report two.report", directory());
    assert_int_equal(cJSON_GetArraySize(at(all, "requiredRuntimeCapabilityKeys")), 6);
    assert_string_equal(string_at(all, "requiredRuntimeCapabilityKeys.5"), "mtp");
    assert_string_equal(string_at(all, "kernels.1.manifestKernelNames.0"), "turboquant_q4");
    assert_string_equal(string_at(all, "kernels.0.runtimeStatus.cpu"), "blocked");
    assert_string_equal(string_at(all, "kernels.1.runtimeStatus.cpu"), "runtime-ready");
    assert_string_equal(string_at(all, "kernels.5.runtimeStatus.cpu"), "runtime-ready");
    assert_contains(string_at(all, "gemmaRuntimeDispatch.nextGates.cpu"), "head_dim=512");
    assert_contains(run(1, "ekrun contract --bundle two --report two.report --check --require gemma").err,
                    "5 of 7 required");
}

static void bad_input_is_refused(void **state) {
    (void)state;
    static const struct {
        int status;
        const char *file, *arguments, *words;
    } calls[] = {
        {1, "", "--bundle bundle/c/bin", "holds no bundle"},
        {1, "", "--report absent.json", "absent.json"},
        {1, "{\"schemaVersion\": 1,", "--report bad.json", "bad.json: line 1, column 21: not valid JSON"},
        {1, "{\"schemaVersion\": 2}", "--report bad.json", "schemaVersion: 2 needs a newer ekgen"},
        {1, "{\"schema\": 2}", "--requirements bad.json", "schema: 2 needs a newer ekgen"},
        {1, "{\"schema\": 1, \"kernels\": []}", "--requirements bad.json --check", "nothing is required"},
        {1, "{\"schema\": 1, \"kernels\": [{\"id\": \"a\", \"required\": true, \"needs\": []}]}",
         "--requirements bad.json", "kernels[0]: \"needs\" is empty"},
        {1, "{\"schema\": 1, \"kernels\": [{\"id\": \"a b\", \"required\": true}]}",
         "--requirements bad.json", "must each be one word"},
        {1,
         "{\"schema\": 1, \"kernels\": [{\"id\": \"a\", \"required\": true, \"after\": [\"a\"], "
         "\"needs\": [{\"operator\": \"b\", \"constants\": {}}]}]}",
         "--requirements bad.json", "no earlier kernel has the id"},
        {1, "", "-o absent/contract.json", "cannot write absent/contract.json"},
        {2, "", "--require gema", "did you mean 'gemma'?"},
        {2, "", "--platform linux-x64-rocm", "--platform takes OS-ARCH-BACKEND"},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        test_write(directory(), "bad.json", calls[i].file);
        assert_contains(run(calls[i].status, arena_printf(test_memory(), "ekrun contract --bundle bundle %s",
                                                          calls[i].arguments))
                            .err,
                        calls[i].words);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pass_on_hardware_with_a_smoke_test_is_recordable),
        cmocka_unit_test(every_other_run_is_not),
        cmocka_unit_test(emulation_is_not_hardware),
        cmocka_unit_test(software_vulkan_is_not_hardware),
        cmocka_unit_test(statuses_follow_the_evidence),
        cmocka_unit_test(only_a_whole_run_on_these_kernels_counts),
        cmocka_unit_test(the_built_in_requirements_are_those_of_eliza),
        cmocka_unit_test(bad_input_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
