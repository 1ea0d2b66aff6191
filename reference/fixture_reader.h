/* Finds the values of a fixture's case, for the schemas in fixture_schemas.c. */
#ifndef REFERENCE_FIXTURE_READER_H
#define REFERENCE_FIXTURE_READER_H

#include "reference/fixture.h"
#include "runtime/reader.h"
#include "support/text.h"

/* A key is looked up in the case, and then in the file. After the first error, results are harmless defaults.
 */
typedef struct {
    arena *memory;
    const char *file;
    const cJSON *root, *entry;
    const char *name; /* of the entry */
    fixture_list *cases;
    string_list present, absent; /* the keys that the entry's schema has asked for */
    ekrt_reader json;            /* its `file` names the entry too */
} fixture_reader;

#define fixture_reject(r, ...) ekrt_reader_fault(&(r)->json, __VA_ARGS__)
bool fixture_has(fixture_reader *r, const char *key);
/* These need the key, unless `otherwise` is given: not null, or not NAN. */
const char *fixture_string(fixture_reader *r, const char *key, const char *otherwise);
double fixture_number(fixture_reader *r, const char *key, double otherwise);
int64_t fixture_int(fixture_reader *r, const char *key, double otherwise);

typedef enum { FIXTURE_BYTES = 1, FIXTURE_SHORTS = 2, FIXTURE_FLOATS = 4 } fixture_element;

typedef struct {
    void *bytes;
    uint64_t size;
} fixture_array;

fixture_array fixture_read_array(fixture_reader *r, const char *key, fixture_element element);

/* Appends the cases that the reader's entry stands for. */
void fixture_read_entry(fixture_reader *r);

#endif
