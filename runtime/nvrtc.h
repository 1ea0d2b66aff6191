/* CUDA source to machine code or PTX, by NVRTC and through the disk cache. Needs no GPU; any thread may call.
 *
 * The library is $EKGEN_NVRTC if that is set. Otherwise it is the first that suits the job under $CUDA_HOME,
 * on the loader's path and in /usr/local/cuda. Failures are explained by ekrt_error. */
#ifndef RUNTIME_NVRTC_H
#define RUNTIME_NVRTC_H

#include "runtime/ekrt.h"
#include "runtime/file.h"

enum { EKRT_NVRTC_MAX_DEFINES = 64 };

/* The first architectures with a matrix variant's instructions, and with launches that overlap. */
enum { EKRT_MATRIX_ARCHITECTURE = 75, EKRT_OVERLAP_ARCHITECTURE = 90 };

typedef struct {
    const char *name; /* of the source, for messages */
    const char *source;
    const char *const *defines; /* options such as "-DEK_SPEC_teams=4" */
    size_t define_count;
    /* 90 for sm_90; 0 for the oldest that NVRTC knows, from 70 on. For one that is newer than NVRTC, the
     * result is PTX for the newest that it knows. */
    uint32_t architecture;
    uint32_t
        driver_version; /* as cuDriverGetVersion gives it, of the driver that must load the result; or 0 */
    bool ptx;           /* else a cubin */
} ekrt_nvrtc_job;

/* EKRT_UNAVAILABLE without NVRTC. `version` receives 1000 * major + 10 * minor. */
ekrt_status ekrt_nvrtc_version(uint32_t *version);

/* Whether a job with this architecture and driver is compiled for sm_90a, which has wgmma. */
bool ekrt_nvrtc_has_warpgroups(const ekrt_nvrtc_job *job);

/* EKRT_BAD_BUNDLE, with the compiler's log as the error, if the source does not compile.
 * The caller frees `code->bytes`. */
ekrt_status ekrt_nvrtc_compile(const ekrt_nvrtc_job *job, ekrt_blob *code);

#endif
