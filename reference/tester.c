/* Runs trials and records what came of them. */
#include "reference/tester.h"

#include "reference/generator.h"
#include "reference/models.h"
#include "reference/operators/user.h"
#include "reference/round_trip.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

void tester_on_validation(void *context, const char *message) {
    tester *t = context;
    LIST_PUSH(t->memory, t->driver_messages, arena_string(t->memory, message));
}

void tester_record(tester *t, outcome o) {
    const char **strings[] = {&o.instance, &o.target, &o.variant, &o.words,
                              &o.fixture,  &o.shape,  &o.oracle,  &o.detail};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (*strings[i]) *strings[i] = arena_string(t->memory, *strings[i]);
    LIST_PUSH(t->memory, t->outcomes, o);
    t->totals[o.verdict]++;
    if (t->on_outcome) t->on_outcome(t->context, &o);
}

static void record_as(tester *t, outcome o, verdict v, const char *detail) {
    o.verdict = v;
    o.detail = detail;
    tester_record(t, o);
}

static const char *describe_shape(arena *memory, const trial *call) {
    text shape = {.memory = memory};
    for (uint32_t i = 0; i < call->arguments.count; i++) {
        const trial_argument *a = call->arguments.items[i];
        const char *space = shape.length ? " " : "";
        if (a->kind == EKRT_INT) text_printf(&shape, "%s%s=%" PRId64, space, a->name, a->integer);
        if (a->kind == EKRT_FLOAT) text_printf(&shape, "%s%s=%g", space, a->name, (double)a->real);
        if (a->offset) text_printf(&shape, "%s%s@%" PRIu64, space, a->name, a->offset);
    }
    return text_string(&shape);
}

/* Runs one variant. The outcome's strings are in `memory`. */
static outcome judge(tester *t, arena *memory, site where, const trial *call, outcome o) {
    const launch_choice launch = {o.instance, o.variant, t->tuning};
    const uint32_t messages_before = t->driver_messages.count;
    o.shape = describe_shape(memory, call);
    if (t->on_start) t->on_start(t->context, &o);
    ekrt_status status;
    uint8_t **results = NULL;
    o.detail = trial_execute(memory, call, where, &launch, &status, &results);
    if (!o.detail && !o.unchecked)
        o.detail = results_compare(memory, call, where, o.instance, results, &o.worst);
    o.verdict = o.detail ? VERDICT_FAILED : VERDICT_PASSED;
    o.vacuous = o.verdict == VERDICT_PASSED && !trial_compares_something(call);
    if (status == EKRT_UNSUPPORTED) o.verdict = VERDICT_SKIPPED;
    if (o.verdict == VERDICT_PASSED && o.unchecked) {
        o.verdict = VERDICT_SKIPPED;
        o.detail =
            arena_printf(memory, "it ran, but there is no other target to compare it with, and %s", o.oracle);
    }
    if (t->driver_messages.count > messages_before) {
        o.verdict = VERDICT_FAILED;
        o.detail = arena_printf(memory, "validation: %s", t->driver_messages.items[messages_before]);
    }
    return o;
}

static bool variant_is_wanted(const tester *t, site where, const manifest_variant *variant) {
    if (t->variant) return !strcmp(t->variant, variant->name);
    return ekrt_check_capabilities(where.device, variant) == EKRT_OK;
}

/* Runs the trial in each variant. If it has an excuse, a wrong result counts as a skip. */
static void run_variants(tester *t, site where, const trial *call, outcome about, const char *excuse) {
    const manifest_instance *instance = ekrt_find_instance(where.bundle, about.instance);
    about.target = where.bundle->target;
    for (uint32_t i = 0; instance && i < instance->variant_count; i++) {
        if (!variant_is_wanted(t, where, &instance->variants[i])) continue;
        arena memory = {0};
        about.variant = instance->variants[i].name;
        const outcome o = judge(t, &memory, where, call, about);
        if (excuse && o.verdict == VERDICT_FAILED && o.worst > 1)
            record_as(t, o, VERDICT_SKIPPED, excuse);
        else
            tester_record(t, o);
        arena_release(&memory);
    }
}

void tester_run_trial(tester *t, site where, const trial *call, outcome about) {
    run_variants(t, where, call, about, NULL);
}

/* Skips must not look like success: records a failure unless something was compared on the target since
 * `first`.
 */
static void require_a_run(tester *t, uint32_t first, site where, outcome about) {
    about.target = where.bundle->target;
    const char *reason =
        t->variant ? "it has no variant of that name" : "the device can run none of its variants";
    for (const outcome *o = t->outcomes.items + first; o < t->outcomes.items + t->outcomes.count; o++) {
        if (o->target && strcmp(o->target, about.target) != 0) continue;
        if ((o->verdict != VERDICT_SKIPPED && !o->vacuous) || o->worst > 1) return;
        reason = o->detail ? o->detail : "the outputs were empty, unwritten or not finite";
    }
    record_as(t, about, VERDICT_FAILED, arena_printf(t->memory, "no case was checked: %s", reason));
}

/* A fixture's tolerance is for `exact`. A `fast` instance may add what it promises, over each whole output.
 */
static trial with_fast_slack(arena *memory, const trial *exact) {
    trial loose = {.memory = memory};
    for (uint32_t i = 0; i < exact->arguments.count; i++) {
        trial_argument *argument = arena_copy(memory, exact->arguments.items[i], sizeof *argument);
        LIST_PUSH(memory, loose.arguments, argument);
        if (!argument->runs.count) continue;
        expected_run *run = argument->runs.items = arena_copy(memory, argument->runs.items, sizeof *run);
        double squares = 0;
        for (int64_t j = 0; j < run->count; j++)
            squares += run->floats[j].value * run->floats[j].value;
        run->slack = FAST_L2_LIMIT * sqrt(squares);
    }
    return loose;
}

void tester_run_fixture(tester *t, site where, const char *instance, const fixture_case *c) {
    const outcome about = {.instance = instance, .words = c->name, .fixture = c->file};
    const char *target = where.bundle->target;
    const bool may_flush = c->needs_subnormals && strcmp(target, "c") != 0 && strcmp(target, "cuda") != 0 &&
                           strcmp(target, "hip") != 0;
    const uint32_t first = t->outcomes.count;
    const manifest_instance *found = ekrt_find_instance(where.bundle, instance);
    arena memory = {0};
    const trial call = found && is_fast_instance(found) ? with_fast_slack(&memory, &c->call) : c->call;
    run_variants(t, where, &call, about, may_flush ? "the device flushes binary32 subnormals" : NULL);
    arena_release(&memory);
    require_a_run(t, first, where, about);
}

/* Where there is no oracle, takes the expected results from another target. Returns null on success, else why
 * not. */
static const char *consult_witness(const tester *t, const subject *s, trial *call) {
    const launch_choice launch = {.instance = s->instance->name};
    ekrt_status status;
    uint8_t **results = NULL;
    const char *fault = trial_execute(call->memory, call, t->witness, &launch, &status, &results);
    if (fault)
        return arena_printf(call->memory, "on %s, to compare with: %s", t->witness.bundle->target, fault);
    return user_expect_results(call, s, results);
}

/* Whether any site can be compared with the witness. The witness's own runs then count too. */
static bool witness_serves(const tester *t, const char *instance) {
    if (!t->witness.bundle || !ekrt_find_instance(t->witness.bundle, instance)) return false;
    for (uint32_t i = 0; i < t->sites.count; i++)
        if (t->sites.items[i].bundle != t->witness.bundle &&
            ekrt_find_instance(t->sites.items[i].bundle, instance))
            return true;
    return false;
}

/* Null on success, else why the case has no trial. */
static const char *make_trial(const tester *t, const subject *s, const char *words, bool witnessed,
                              trial *call) {
    const char *error = subject_generate(s, call, words, t->shelf.seed);
    if (error) return error;
    s->model->expect(call, s);
    return witnessed ? consult_witness(t, s, call) : call->fault;
}

/* A reference that is static, misspelt or of another signature cannot be told from none, or from a wrong
 * kernel. */
static const char *describe_oracle(arena *memory, const tester *t, const subject *s, bool witnessed) {
    if (s->model != &user_model) return NULL;
    const char *signature = user_reference_signature(memory, s->instance);
    if (s->reference) return signature;
    if (witnessed)
        return arena_printf(memory, "the generated kernel on %s, because the file exports no %s",
                            t->witness.bundle->target, signature);
    return arena_printf(memory, "the file exports no %s", signature);
}

static void run_case(tester *t, const subject *s, const char *words) {
    arena memory = {0};
    trial call = {.memory = &memory};
    const bool witnessed = !subject_has_oracle(s) && witness_serves(t, s->instance->name);
    const outcome about = {.instance = s->instance->name,
                           .words = words,
                           .oracle = describe_oracle(&memory, t, s, witnessed),
                           .unchecked = !subject_has_oracle(s) && !witnessed,
                           .witnessed = witnessed};
    if (t->on_start) t->on_start(t->context, &about);
    const char *error = make_trial(t, s, words, witnessed, &call);
    if (error) record_as(t, about, VERDICT_FAILED, error);
    for (uint32_t i = 0; i < t->sites.count && !error; i++)
        tester_run_trial(t, t->sites.items[i], &call, about);
    arena_release(&memory);
}

static void run_round_trip(tester *t, const subject *s) {
    const outcome about = {.instance = s->instance->name, .words = ROUND_TRIP_CASE};
    const char *fault = round_trip_check(t->memory, s->format);
    if (fault && s->format->params_origin == PARAMS_INVENTED)
        record_as(t, about, VERDICT_SKIPPED,
                  arena_printf(t->memory,
                               "with made-up parameters, which .defaults or --params would replace, %s",
                               fault));
    else
        record_as(t, about, fault ? VERDICT_FAILED : VERDICT_PASSED, fault);
}

static void run_cases(tester *t, const subject *s) {
    const string_list cases =
        t->cases.count ? t->cases : subject_cases(t->memory, s, t->shelf.seed, t->drawn);
    const outcome about = {.instance = s->instance->name};
    const bool encodes = s->model->encodes && format_can_encode(s->format);
    const bool asked = encodes && string_list_has(&cases, ROUND_TRIP_CASE);
    if (asked || (encodes && !t->cases.count && !t->trusts_encoders)) run_round_trip(t, s);
    if (asked && cases.count == 1) return;
    const uint32_t first = t->outcomes.count;
    if (cases.count == 0) {
        record_as(
            t, about, VERDICT_SKIPPED,
            arena_printf(t->memory,
                         "it has no cases, and no model of its name is built in; add EK_CASES(%s, \"%s\"), "
                         "or pass such words to --case",
                         s->instance->operator_name, user_case_pattern(t->memory, s->instance)));
        return;
    }
    for (uint32_t i = 0; i < cases.count; i++)
        if (!asked || strcmp(cases.items[i], ROUND_TRIP_CASE) != 0) run_case(t, s, cases.items[i]);
    for (uint32_t i = 0; i < t->sites.count; i++)
        if (ekrt_find_instance(t->sites.items[i].bundle, about.instance))
            require_a_run(t, first, t->sites.items[i], about);
}

void tester_run_instance(tester *t, const char *instance) {
    for (uint32_t i = 0; i < t->sites.count; i++) {
        const manifest_instance *found = ekrt_find_instance(t->sites.items[i].bundle, instance);
        if (!found) continue;
        subject s;
        const char *error = subject_open(&s, &t->shelf, t->sites.items[i], found);
        if (error)
            record_as(t, (outcome){.instance = instance}, VERDICT_FAILED, error);
        else
            run_cases(t, &s);
        subject_close(&s);
        return;
    }
}

bool tester_passes(tester *t, site where, const char *instance, const char *variant, const char *words) {
    subject s;
    arena memory = {0};
    trial call = {.memory = &memory};
    const outcome about = {
        .instance = instance, .target = where.bundle->target, .variant = variant, .words = words};
    const bool passes = !subject_open(&s, &t->shelf, where, ekrt_find_instance(where.bundle, instance)) &&
                        !make_trial(t, &s, words, !subject_has_oracle(&s), &call) &&
                        judge(t, &memory, where, &call, about).verdict == VERDICT_PASSED;
    subject_close(&s);
    arena_release(&memory);
    return passes;
}
