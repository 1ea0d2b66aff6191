/* The part of the manifest's reader that reads plans. */
#ifndef RUNTIME_MANIFEST_PLAN_H
#define RUNTIME_MANIFEST_PLAN_H

#include "runtime/manifest.h"
#include "runtime/reader.h"

/* The instance's arguments and the variant's kernels must have been read. */
void ekrt_read_plan(ekrt_reader *reader, const cJSON *json, const manifest_instance *instance,
                    manifest_variant *variant);

#endif
