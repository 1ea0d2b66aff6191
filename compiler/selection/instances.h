/* Instances as commands ask for them: an operator by name, its constants and its options. */
#ifndef COMPILER_SELECTION_INSTANCES_H
#define COMPILER_SELECTION_INSTANCES_H

#include "support/text.h"

#include <stdbool.h>

/* A value as the user spells it: "128", "stored", or a format's name. */
typedef struct {
    const char *name, *value;
} instance_setting;

typedef LIST(instance_setting) instance_settings;

typedef struct {
    const char *op;
    instance_settings constants; /* those left out take their defaults */
    instance_settings options;
    string_list targets; /* those for which `emit` writes it; empty for all */
    const char *name;    /* null lets instances_add choose */
    const char *refusal; /* set by bundle_of_instances: why the bundle does not hold it */
} instance_spec;

typedef LIST(instance_spec) instance_list;

/* Sets or replaces a value. It never writes to the old items, so a copied instance can be varied. */
void settings_put(arena *memory, instance_settings *settings, const char *name, const char *value);
void settings_put_integer(arena *memory, instance_settings *settings, const char *name, int64_t value);
/* The value, or null. */
const char *settings_get(const instance_settings *settings, const char *name);

bool settings_have_value(const instance_settings *settings, const char *value);
/* Whether a name or a value is safe to put in file names and generated text. */
bool setting_is_word(const char *word);

enum { LONGEST_INSTANCE_NAME = 120 };
/* Whether it is a letter, then letters, digits and _. */
bool instance_name_is_valid(const char *name);

/* A constant's value, or else its default in a built-in operator, or else null. */
const char *instance_constant(const instance_spec *spec, const char *name);
/* Whether two instances are the same code, whatever their names. */
bool instance_equal(const instance_spec *a, const instance_spec *b);
/* How many constants and options it sets to something other than a default. */
uint32_t instance_departures(const instance_spec *spec);
/* The operator and whatever differs from its defaults, such as score_f16_d128_qstored. */
const char *instance_stable_name(arena *memory, const instance_spec *spec);
/* The arguments that select this instance alone, each after a space, for a command that repeats a run. */
void instance_arguments(text *out, const instance_spec *spec);

/* Appends the instance under its stable name, unless the list has an equal one; returns its index. An
 * instance that has a name keeps it, and is always appended. */
uint32_t instances_add(arena *memory, instance_list *instances, instance_spec spec);

/* ---- The constants of the built-in operators, which ekrun must know without their source. */

typedef struct {
    const char *name;
    const char *default_value; /* null where an instance must give one */
} known_constant;

enum { MAX_KNOWN_CONSTANTS = 16 };

typedef struct {
    const char *name;
    known_constant constants[MAX_KNOWN_CONSTANTS + 1]; /* up to a null name */
} known_operator;

/* Up to a null name. */
extern const known_operator known_operators[];

/* Null for a user's operator. */
const known_operator *known_operator_find(const char *name);
const known_constant *known_constant_find(const char *op, const char *name);

/* What precedes the value of a built-in operator's constant in a stable name. */
const char *constant_tag(const char *constant, const char *value);

#endif
