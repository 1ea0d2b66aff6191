/* The differential tester: runs cases on every variant that each device can run, and judges the results. */
#ifndef REFERENCE_TESTER_H
#define REFERENCE_TESTER_H

#include "reference/fixture.h"
#include "reference/staging.h"

typedef enum { VERDICT_PASSED, VERDICT_FAILED, VERDICT_SKIPPED, VERDICT_COUNT } verdict;

/* Any of the strings may be null. */
typedef struct {
    verdict verdict;
    const char *instance, *target, *variant;
    const char *words;    /* the case, or for a fixture its name */
    const char *fixture;  /* its file */
    const char *function; /* a library's, where the instance is a format that was compared with it */
    const char *shape;    /* the call's scalar arguments */
    const char *oracle;   /* for a user's operator, where its expected results came from */
    const char *detail;   /* why it failed or was skipped */
    double worst;         /* the largest error, as a fraction of what is allowed */
    bool unchecked;       /* it ran, but its results had nothing to be compared with */
    bool vacuous;         /* it passed, but no number was expected of it */
    bool witnessed;       /* they were compared with the witness's */
    /* For a foreign shader's failure: a word without which the case passes, and the control. */
    const char *passes_without;
    bool generated_passes;
} outcome;

/* Set `memory`, `shelf.seed` and `sites`; the rest may stay zero. */
typedef struct tester {
    arena *memory;
    format_shelf shelf;
    LIST(site) sites;
    site witness;        /* where set, gives the expected results of an operator that has no oracle */
    const char *variant; /* null for all */
    tuning_list tuning;
    uint32_t drawn;              /* random cases for each instance, besides the fixed ones */
    string_list cases;           /* unless empty, these instead */
    bool trusts_encoders;        /* leaves out round_trip.h's check */
    string_list driver_messages; /* see tester_on_validation */
    void (*on_start)(void *context, const outcome *about_to_run);
    void (*on_outcome)(void *context, const outcome *o);
    void *context;
    LIST(outcome) outcomes;
    uint32_t totals[VERDICT_COUNT];
} tester;

/* The callback for ekrt_device_options, with the tester as its context. A message fails the case that it
 * arrives in. */
void tester_on_validation(void *context, const char *message);

/* Runs an instance's cases on each site whose bundle has it. An instance of which no case ran has failed. */
void tester_run_instance(tester *t, const char *instance);
/* Runs one case of one variant on any site, and records nothing. */
bool tester_passes(tester *t, site where, const char *instance, const char *variant, const char *words);
void tester_run_fixture(tester *t, site where, const char *instance, const fixture_case *c);
/* Runs a trial that has its expectations. `about` gives the instance and the case's name. */
void tester_run_trial(tester *t, site where, const trial *call, outcome about);
/* Adds an outcome, with copies of its strings. */
void tester_record(tester *t, outcome o);

#endif
