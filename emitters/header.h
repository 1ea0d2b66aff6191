/* The host header, ek_<target>.h: each plan as a C function over host_prelude.h. */
#ifndef EMITTERS_HEADER_H
#define EMITTERS_HEADER_H

#include "emitters/bundle.h"

typedef struct host_header host_header;

host_header *header_begin(const bundle *b);
/* `memory` need only last for the call. */
void header_add(host_header *header, arena *memory, const bundle_instance *compiled);
/* The whole file, less the banner. */
void header_print(text *out, const host_header *header);

/* ---- Between the header's parts */

/* A member of an instance's arguments struct: an argument, or a tunable. */
typedef struct {
    const char *name;
    const plan_argument *argument; /* null for a tunable */
    bool optional;
    const char *member; /* a C identifier */
} header_member;

/* The member that tells a struct that started as the defaults. */
#define HEADER_MARK "ek_from_defaults"

static inline argument_type header_member_type(const header_member *member) {
    return member->argument ? member->argument->type : ARGUMENT_INT;
}

static inline bool header_is_optional_scalar(const header_member *member) {
    return member->optional && header_member_type(member) != ARGUMENT_BUFFER;
}

typedef LIST(header_member) header_members;

const header_member *header_find_member(const header_members *members, const char *name, bool tunable);

/* The body of a plan function, whose parameters are `a`, `device`, `scratch` and `plan`, and in which
 * `kernels` is in scope. */
void header_print_plan(text *out, const bundle *b, const header_members *members,
                       const compiled_variant *variant);

/* Appends the items with commas between them, starting new lines at `indent` as they fill. */
void header_print_list(text *out, const string_list *items, int indent);

#endif
