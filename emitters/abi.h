/* Another program's ABI: the files and symbols under which it expects kernels. docs/eliza.md defines the file
 * that describes one.
 *
 * An entry point is an instance with one kernel, whose parameters are exactly what that program passes, and
 * whose plan does what that program's host code does. */
#ifndef EMITTERS_ABI_H
#define EMITTERS_ABI_H

#include "emitters/bundle.h"

typedef struct abi_entry {
    const char *name;          /* of the instance */
    const char *symbol, *file; /* several entries may share either */
    const char *plan;          /* the ABI's own operator */
    const char *operator_name; /* the built-in operator that it computes, whose oracle it is held to */
    setting_list constants;
    /* CUDA: the launcher's declarations before the stream, and a macro without which the file is empty. */
    string_list parameters;
    const char *guard;
} abi_entry;

typedef struct {
    const char *name;
    const char *directory; /* where its files belong in the program's tree */
    const abi_entry *entries;
    uint32_t entry_count;
} abi_target;

typedef struct abi {
    const char *name, *edition; /* the edition may be null */
    const char *path;
    string_list files; /* of the DSL, as paths */
    LIST(abi_target) targets;
} abi;

/* Each gives null where there is none. */
const abi_target *abi_find_target(const abi *a, const char *target);
const abi_entry *abi_find_entry(const abi *a, const char *target, const char *name);

/* ---- For bundle.c */

/* Compiles the bundle's current entry, names its kernel and adds it to its file. Null after reporting. */
const compiled_variant *abi_compile(bundle *b, arena *memory, const instance *request);
/* The text of a file after its banner. */
void abi_print_file(text *out, const bundle_source *source);

#endif
