/* Finds an NVRTC that suits the driver and the device, and compiles with it. Libraries stay loaded. */
#include "runtime/nvrtc.h"

#include "runtime/cache.h"
#include "runtime/error.h"
#include "runtime/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct nvrtc_program *nvrtc_program;

enum { NVRTC_OUT_OF_MEMORY = 1, NVRTC_COMPILATION_ERROR = 6 };
enum { OLDEST_ARCHITECTURE = 70, MAX_ARCHITECTURES = 64 };

/* X(name, parameters). Each returns 0 on success. CUDA 11.2 has them all. */
#define NVRTC_FUNCTIONS(X)                                                                                   \
    X(nvrtcVersion, int *major, int *minor)                                                                  \
    X(nvrtcGetNumSupportedArchs, int *count)                                                                 \
    X(nvrtcGetSupportedArchs, int *ascending)                                                                \
    X(nvrtcCreateProgram, nvrtc_program *program, const char *source, const char *name, int header_count,    \
      const char *const *headers, const char *const *header_names)                                           \
    X(nvrtcDestroyProgram, nvrtc_program *program)                                                           \
    X(nvrtcCompileProgram, nvrtc_program program, int option_count, const char *const *options)              \
    X(nvrtcGetProgramLogSize, nvrtc_program program, size_t *size)                                           \
    X(nvrtcGetProgramLog, nvrtc_program program, char *log)                                                  \
    X(nvrtcGetPTXSize, nvrtc_program program, size_t *size)                                                  \
    X(nvrtcGetPTX, nvrtc_program program, char *ptx)                                                         \
    X(nvrtcGetCUBINSize, nvrtc_program program, size_t *size)                                                \
    X(nvrtcGetCUBIN, nvrtc_program program, char *cubin)

typedef struct {
#define X(name, ...) int (*(name))(__VA_ARGS__);
    NVRTC_FUNCTIONS(X)
#undef X
    int major, minor;
    int architectures[MAX_ARCHITECTURES], architecture_count;
    bool tried, found;
    const char *missing; /* what a library that was found lacks, or null */
} compiler;

static const char *const library_names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2",
                                            "libnvrtc.so"};
enum {
    HOME_LIB64,
    HOME_LIB,
    LOADER_PATH,
    USUAL_PLACE,
    PLACES,
    CANDIDATES = PLACES * EKRT_COUNT(library_names)
};

/* $EKGEN_NVRTC is the only candidate where it is set. */
static void *open_candidate(size_t index) {
    const char *chosen = getenv("EKGEN_NVRTC"), *home = getenv("CUDA_HOME");
    if (chosen) return chosen[0] && index == 0 ? dlopen(chosen, RTLD_NOW | RTLD_LOCAL) : NULL;
    const size_t place = index / EKRT_COUNT(library_names);
    const char *const names[] = {library_names[index % EKRT_COUNT(library_names)], NULL};
    if (place >= LOADER_PATH)
        return ekrt_library_open(place == USUAL_PLACE ? "/usr/local/cuda/lib64" : NULL, names);
    char directory[PATH_MAX];
    if (home) snprintf(directory, sizeof directory, "%s/%s", home, place == HOME_LIB ? "lib" : "lib64");
    return home ? ekrt_library_open(directory, names) : NULL;
}

/* NVRTC opens its built-ins by name alone, which fails off the loader's path unless they are loaded already.
 */
static void load_builtins(const compiler *nvrtc, void *library) {
    Dl_info found;
    if (!dladdr(dlsym(library, "nvrtcVersion"), &found)) return;
    const char *slash = strrchr(found.dli_fname, '/');
    if (!slash) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - found.dli_fname),
             found.dli_fname, nvrtc->major, nvrtc->minor);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static bool read_capabilities(compiler *nvrtc) {
    return !nvrtc->nvrtcVersion(&nvrtc->major, &nvrtc->minor) &&
           !nvrtc->nvrtcGetNumSupportedArchs(&nvrtc->architecture_count) && nvrtc->architecture_count > 0 &&
           nvrtc->architecture_count <= MAX_ARCHITECTURES &&
           !nvrtc->nvrtcGetSupportedArchs(nvrtc->architectures);
}

static void load(compiler *nvrtc, void *library) {
    nvrtc->tried = true;
    nvrtc->found = library != NULL;
    if (!library) return;
#define X(name, ...)                                                                                         \
    nvrtc->name = (int (*)(__VA_ARGS__))ekrt_library_function(library, #name, &nvrtc->missing);
    NVRTC_FUNCTIONS(X)
#undef X
    if (!nvrtc->missing && !read_capabilities(nvrtc)) nvrtc->missing = "a list of architectures";
    if (nvrtc->missing)
        dlclose(library);
    else
        load_builtins(nvrtc, library);
}

static const compiler *candidate(size_t index) {
    static compiler all[CANDIDATES];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!all[index].tried) load(&all[index], open_candidate(index));
    pthread_mutex_unlock(&lock);
    return &all[index];
}

static uint32_t version_of(const compiler *nvrtc) {
    return (uint32_t)(1000 * nvrtc->major + 10 * nvrtc->minor);
}

/* The newest known architecture whose PTX runs on the wanted one, or 0. */
static uint32_t nearest_architecture(const compiler *nvrtc, uint32_t wanted) {
    uint32_t nearest = 0;
    for (int i = 0; i < nvrtc->architecture_count; i++) {
        const uint32_t known = (uint32_t)nvrtc->architectures[i];
        if (!wanted && known >= OLDEST_ARCHITECTURE) return known;
        if (known <= wanted) nearest = known;
    }
    return nearest;
}

static bool gives_ptx(const compiler *nvrtc, const ekrt_nvrtc_job *job) {
    return job->ptx ||
           (job->architecture && nearest_architecture(nvrtc, job->architecture) != job->architecture);
}

/* A driver loads machine code from any NVRTC of its own major version, but no PTX from a newer one. */
static ekrt_status check_suits(const compiler *nvrtc, const ekrt_nvrtc_job *job) {
    if (nvrtc->missing)
        return EKRT_FAIL(EKRT_UNAVAILABLE, "NVRTC is unusable without %s; it must be 11.2 or newer",
                         nvrtc->missing);
    if (!nearest_architecture(nvrtc, job->architecture))
        return EKRT_FAIL(EKRT_UNAVAILABLE, "NVRTC %d.%d cannot compile for sm_%u", nvrtc->major, nvrtc->minor,
                         job->architecture);
    const uint32_t needed = gives_ptx(nvrtc, job) ? version_of(nvrtc) : 1000 * (uint32_t)nvrtc->major;
    if (!job->driver_version || needed <= job->driver_version) return EKRT_OK;
    return EKRT_FAIL(EKRT_UNAVAILABLE,
                     "NVRTC %d.%d is too new for a driver of CUDA %u.%u; set CUDA_HOME to an older one",
                     nvrtc->major, nvrtc->minor, job->driver_version / 1000, job->driver_version % 1000 / 10);
}

static ekrt_status choose(const ekrt_nvrtc_job *job, const compiler **chosen) {
    bool any = false;
    for (size_t i = 0; i < CANDIDATES; i++) {
        *chosen = candidate(i);
        any |= (*chosen)->found;
        if ((*chosen)->found && check_suits(*chosen, job) == EKRT_OK) return EKRT_OK;
    }
    if (any) return EKRT_UNAVAILABLE;
    const char *named = getenv("EKGEN_NVRTC");
    return named ? EKRT_FAIL(EKRT_UNAVAILABLE, "cannot load NVRTC from EKGEN_NVRTC=\"%s\"", named)
                 : EKRT_FAIL(EKRT_UNAVAILABLE, "NVRTC (libnvrtc.so) was not found; set CUDA_HOME");
}

ekrt_status ekrt_nvrtc_version(uint32_t *version) {
    const compiler *nvrtc = NULL;
    EKRT_TRY(choose(&(ekrt_nvrtc_job){0}, &nvrtc));
    *version = version_of(nvrtc);
    return EKRT_OK;
}

static bool has_warpgroups(const compiler *nvrtc, const ekrt_nvrtc_job *job) {
    return job->architecture == 90 && nvrtc->major >= 12 && !gives_ptx(nvrtc, job);
}

bool ekrt_nvrtc_has_warpgroups(const ekrt_nvrtc_job *job) {
    const compiler *nvrtc = NULL;
    return job->architecture == 90 && choose(job, &nvrtc) == EKRT_OK && has_warpgroups(nvrtc, job);
}

static ekrt_status fetch(nvrtc_program program, int (*get_size)(nvrtc_program, size_t *),
                         int (*get)(nvrtc_program, char *), ekrt_blob *result) {
    size_t size = 0;
    if (get_size(program, &size) || !size) return EKRT_FAIL(EKRT_DEVICE_ERROR, "NVRTC gave no output");
    char *bytes = calloc(size + 1, 1);
    if (!bytes) return EKRT_NO_MEMORY();
    if (get(program, bytes)) {
        free(bytes);
        return EKRT_FAIL(EKRT_DEVICE_ERROR, "NVRTC's output cannot be read");
    }
    *result = (ekrt_blob){bytes, size};
    return EKRT_OK;
}

static ekrt_status explain(const compiler *nvrtc, nvrtc_program program, const char *name, int result) {
    if (result == NVRTC_OUT_OF_MEMORY) return EKRT_NO_MEMORY();
    ekrt_blob log = {0};
    fetch(program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog, &log);
    ekrt_set_error("NVRTC cannot compile %s (error %d):\n%s", name, result, log.bytes ? log.bytes : "");
    free(log.bytes);
    return result == NVRTC_COMPILATION_ERROR ? EKRT_BAD_BUNDLE : EKRT_UNAVAILABLE;
}

static ekrt_status compile(const compiler *nvrtc, const ekrt_nvrtc_job *job, const char *const *options,
                           int option_count, bool ptx, ekrt_blob *code) {
    nvrtc_program program = NULL;
    if (nvrtc->nvrtcCreateProgram(&program, job->source, job->name, 0, NULL, NULL)) return EKRT_NO_MEMORY();
    const int result = nvrtc->nvrtcCompileProgram(program, option_count, options);
    const ekrt_status status = result ? explain(nvrtc, program, job->name, result)
                               : ptx  ? fetch(program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, code)
                                      : fetch(program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, code);
    nvrtc->nvrtcDestroyProgram(&program);
    /* NVRTC counts the text's terminator. */
    if (status == EKRT_OK && ptx) code->size = strlen(code->bytes);
    return status;
}

ekrt_status ekrt_nvrtc_compile(const ekrt_nvrtc_job *job, ekrt_blob *code) {
    enum { FIRST_OPTION = 2, FIRST_DEFINE = 4 };
    *code = (ekrt_blob){0};
    const compiler *nvrtc = NULL;
    EKRT_TRY(choose(job, &nvrtc));
    if (job->define_count > EKRT_NVRTC_MAX_DEFINES)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s has more than %d macros", job->name, EKRT_NVRTC_MAX_DEFINES);
    const uint32_t architecture = nearest_architecture(nvrtc, job->architecture);
    const bool ptx = gives_ptx(nvrtc, job);

    char tool[32], target[48];
    snprintf(tool, sizeof tool, "nvrtc %u", version_of(nvrtc));
    snprintf(target, sizeof target, "--gpu-architecture=%s_%u%s", ptx ? "compute" : "sm", architecture,
             has_warpgroups(nvrtc, job) ? "a" : "");
    const char *key[FIRST_DEFINE + EKRT_NVRTC_MAX_DEFINES + 1] = {tool, job->source, "--std=c++17", target};
    for (size_t i = 0; i < job->define_count; i++)
        key[FIRST_DEFINE + i] = job->defines[i];

    if (ekrt_cache_get("cuda", key, code)) return EKRT_OK;
    EKRT_TRY(compile(nvrtc, job, key + FIRST_OPTION, FIRST_DEFINE - FIRST_OPTION + (int)job->define_count,
                     ptx, code));
    ekrt_cache_put("cuda", key, code->bytes, code->size);
    return EKRT_OK;
}
