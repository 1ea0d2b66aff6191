/* What a device makes from a bundle once, for all calls: programs, tables and default parameters. */
#ifndef RUNTIME_RESIDENT_H
#define RUNTIME_RESIDENT_H

#include "runtime/backend.h"

ekrt_status ekrt_resident_program(ekrt_device *device, const ekrt_bundle *bundle, const ekrt_program_key *key,
                                  const void **program);

typedef struct {
    const ekrt_bundle *bundle;
    ekrt_program_key key;
} ekrt_wanted_program;

typedef void (*ekrt_progress)(void *context, size_t done, size_t total);

/* Compiles those of the programs that the device lacks, on every processor; `progress` may be null. One that
 * fails is left to ekrt_resident_program, and so are all if the back end cannot compile in parallel. */
ekrt_status ekrt_resident_programs(ekrt_device *device, const ekrt_wanted_program *wanted, size_t count,
                                   ekrt_progress progress, void *context);
ekrt_status ekrt_resident_table(ekrt_device *device, const ekrt_bundle *bundle,
                                const manifest_binding *binding, const ekrt_buffer **buffer);
ekrt_status ekrt_resident_defaults(ekrt_device *device, const ekrt_bundle *bundle,
                                   const manifest_format *format, const ekrt_buffer **buffer);

/* Releases what came from bundles that have been closed, or everything. */
void ekrt_residents_release(ekrt_device *device, bool everything);

#endif
