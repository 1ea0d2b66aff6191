/* An instance under test, and the tester's model of its operator: which cases to try, how to make their
 * inputs, and what must come out. */
#ifndef REFERENCE_SUBJECT_H
#define REFERENCE_SUBJECT_H

#include "reference/format.h"
#include "reference/trial.h"
#include "support/text.h"

/* A device and the bundle for its target. */
typedef struct {
    ekrt_device *device;
    const ekrt_bundle *bundle;
} site;

typedef struct {
    site where; /* whose plan gives the buffer sizes of a user's operator */
    const manifest_instance *instance;
    const struct operator_model *model;
    native_format *format;    /* the constant `format`, or `k_format` */
    native_format *q_format;  /* linear_qkv's */
    native_format *v_format;  /* attention's */
    bool fast;                /* its precision */
    void *library;            /* the native build of a user's operator */
    void (*reference)(void);  /* the author's oracle in it, or null */
    uint64_t *constant_words; /* what it gets for its constants, by their positions */
} subject;

struct generator;
struct sweep;
struct workload;

/* Define one for each built-in operator, in a file of operators/. The build finds it there. */
typedef struct operator_model {
    const char *name;
    const char *const *cases; /* up to a null */
    /* More cases, each for the instances that have the argument which its first word names. A user's operator
     * of this name, or one from a stored bundle, may lack it. May be null. */
    const char *const *optional_cases;
    /* Writes one more case at random. May be null. */
    void (*draw)(text *words, random_source *random);
    /* Adds the arguments to the generator's trial. */
    void (*generate)(struct generator *g);
    /* The oracle: reads the arguments, and adds expectations to the outputs. */
    void (*expect)(trial *t, const subject *s);
    /* Offers the instances that `verify --sweep` runs. Null offers the one with no constants. */
    void (*sweep)(struct sweep *s);
    /* Gives the shape that `bench` and `tune` time. Null takes the case with no words. */
    void (*workload)(struct workload *w, const subject *s);
    /* Whether it also judges a user's operator that has its name and no cases. */
    bool judges_namesakes;
    bool encodes; /* its results are the bytes of the format's encoder */
} operator_model;

bool is_fast_instance(const manifest_instance *instance);
/* The instance's constants. */
int64_t subject_int(const subject *s, const char *name);
ek_basis subject_basis(const subject *s, const char *name);

#endif
