/* Finds hipRTC, and compiles with it. The library stays loaded. */
#include "runtime/hiprtc.h"

#include "runtime/cache.h"
#include "runtime/error.h"
#include "runtime/library.h"
#include "runtime/rtc.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static rtc_compiler hiprtc = {.name = "hipRTC", .prefix = "hiprtc"};
static rtc_output code_object;

void *ekrt_rocm_open(const char *const *names) {
    const char *home = getenv("ROCM_PATH");
    char directory[PATH_MAX];
    if (home) snprintf(directory, sizeof directory, "%s/lib", home);
    void *library = home ? ekrt_library_open(directory, names) : NULL;
    if (!library) library = ekrt_library_open(NULL, names);
    return library ? library : ekrt_library_open("/opt/rocm/lib", names);
}

static void load(void) {
    void *library = ekrt_rocm_open((const char *const[]){"libhiprtc.so.7", "libhiprtc.so.6", NULL});
    if (!library) return;
    ekrt_rtc_load(&hiprtc, library);
    code_object = ekrt_rtc_output(&hiprtc, library, "Code");
}

ekrt_status ekrt_hiprtc_compile(const ekrt_nvrtc_job *job, const char *processor, ekrt_blob *code) {
    enum { FIRST_OPTION = 2, FIRST_DEFINE = 5 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *code = (ekrt_blob){0};
    if (!code_object.get || hiprtc.missing)
        return EKRT_FAIL(EKRT_UNAVAILABLE,
                         "hipRTC (libhiprtc.so) of ROCm 6 or 7 was not found; set ROCM_PATH");
    if (job->define_count > EKRT_NVRTC_MAX_DEFINES)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s has more than %d macros", job->name, EKRT_NVRTC_MAX_DEFINES);
    char tool[48], target[300];
    /* Its own version stays the same from one release of ROCm to the next. */
    snprintf(tool, sizeof tool, "hiprtc of %u", job->driver_version);
    snprintf(target, sizeof target, "--offload-arch=%s", processor);
    const char *key[FIRST_DEFINE + EKRT_NVRTC_MAX_DEFINES + 1] = {tool, job->source, "-std=c++17", "-O3",
                                                                  target};
    for (size_t i = 0; i < job->define_count; i++)
        key[FIRST_DEFINE + i] = job->defines[i];
    if (ekrt_cache_get("hip", key, code)) return EKRT_OK;
    /* It writes a file of this name in a directory of its own. */
    const ekrt_status status =
        ekrt_rtc_compile(&hiprtc, "kernel.hip", job->source, key + FIRST_OPTION, code_object, code);
    if (status == EKRT_OK) ekrt_cache_put("hip", key, code->bytes, code->size);
    return status;
}
