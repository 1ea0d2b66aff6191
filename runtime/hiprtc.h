/* HIP source to a code object, by hipRTC and through the disk cache. Needs no GPU; any thread may call. */
#ifndef RUNTIME_HIPRTC_H
#define RUNTIME_HIPRTC_H

#include "runtime/nvrtc.h"

/* Opens the first of the names that is in $ROCM_PATH/lib, on the loader's path or in /opt/rocm/lib. */
void *ekrt_rocm_open(const char *const *names);

/* Takes the job's name, source and macros. `processor` is as the driver names it, such as
 * "gfx90a:sramecc+:xnack-". */
ekrt_status ekrt_hiprtc_compile(const ekrt_nvrtc_job *job, const char *processor, ekrt_blob *code);

#endif
