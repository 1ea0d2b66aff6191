/* Finds an instance's operator model, and makes its cases and their inputs. */
#ifndef REFERENCE_MODELS_H
#define REFERENCE_MODELS_H

#include "reference/subject.h"

/* Up to a null. One is user_model, which has no name and serves any other operator. */
extern const operator_model *const operator_models[];
extern const operator_model user_model;

/* Null on success, else what went wrong. Close the subject either way. */
const char *subject_open(subject *s, format_shelf *shelf, site where, const manifest_instance *instance);
void subject_close(subject *s);
bool subject_has_oracle(const subject *s);

/* The fixed cases, and `drawn` more from the seed. */
string_list subject_cases(arena *memory, const subject *s, uint64_t seed, uint32_t drawn);
/* Fills the trial with a case's inputs, which depend only on the words, the seed and the instance's
 * constants. Null on success, else what is wrong with the words. */
const char *subject_generate(const subject *s, trial *t, const char *words, uint64_t seed);

#endif
