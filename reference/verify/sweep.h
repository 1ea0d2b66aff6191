/* `verify --sweep`: each operator offers its instances in groups, and a quick sweep draws a few of each
 * group. */
#ifndef REFERENCE_VERIFY_SWEEP_H
#define REFERENCE_VERIFY_SWEEP_H

#include "compiler/selection/workspace.h"
#include "reference/random.h"

typedef struct sweep {
    workspace *work;
    const char *op; /* whose turn it is */
    format_list formats;
    instance_list group; /* of one kind, from which a quick sweep draws */
    instance_list *chosen;
    random_source random;
    bool quick;
} sweep;

#define EACH_FORMAT(f, s)                                                                                    \
    for (const format_facts *f = (s)->formats.items; f < (s)->formats.items + (s)->formats.count; f++)

/* The constants read "name=value name=value". */
void sweep_offer(sweep *s, const char *constants, ...) PRINTF_LIKE(2, 3);
/* Ends a group, of which a quick sweep takes `sample`. */
void sweep_close_group(sweep *s, uint32_t sample);
/* A group with every format, under each of these further constants, up to a null. */
void sweep_by_format(sweep *s, const char *const *constants, bool needs_encoder);

/* Appends the instances of a sweep that the selection allows: all of them, or a sample drawn from the seed.
 */
bool add_sweep_instances(workspace *work, const char *target, bool quick, uint64_t seed,
                         instance_list *instances);

#endif
