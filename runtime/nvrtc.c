/* Loads NVRTC, once for the life of the process, and compiles with it. */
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

static struct {
#define X(name, ...) int (*(name))(__VA_ARGS__);
    NVRTC_FUNCTIONS(X)
#undef X
    int major, minor;
    int architectures[MAX_ARCHITECTURES], architecture_count;
    char problem[512]; /* empty if it loaded */
} nvrtc;

static void *open_nvrtc(const char *chosen) {
    static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so",
                                        NULL};
    if (chosen) return chosen[0] ? dlopen(chosen, RTLD_NOW | RTLD_LOCAL) : NULL;
    void *library = NULL;
    const char *home = getenv("CUDA_HOME");
    for (int i = 0; home && !library && i < 2; i++) {
        char directory[PATH_MAX];
        snprintf(directory, sizeof directory, "%s/%s", home, i ? "lib" : "lib64");
        library = ekrt_library_open(directory, names);
    }
    if (!library) library = ekrt_library_open(NULL, names);
    return library ? library : ekrt_library_open("/usr/local/cuda/lib64", names);
}

/* NVRTC opens its built-ins by name alone, which fails off the loader's path unless they are loaded already.
 */
static void load_builtins(void *library) {
    Dl_info found;
    if (!dladdr(dlsym(library, "nvrtcVersion"), &found)) return;
    const char *slash = strrchr(found.dli_fname, '/');
    if (!slash) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - found.dli_fname),
             found.dli_fname, nvrtc.major, nvrtc.minor);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static bool read_capabilities(void) {
    return !nvrtc.nvrtcVersion(&nvrtc.major, &nvrtc.minor) &&
           !nvrtc.nvrtcGetNumSupportedArchs(&nvrtc.architecture_count) && nvrtc.architecture_count > 0 &&
           nvrtc.architecture_count <= MAX_ARCHITECTURES &&
           !nvrtc.nvrtcGetSupportedArchs(nvrtc.architectures);
}

static void load(void) {
    const char *chosen = getenv("EKGEN_NVRTC"), *missing = NULL;
    void *library = open_nvrtc(chosen);
    if (!library) {
        if (chosen)
            snprintf(nvrtc.problem, sizeof nvrtc.problem, "cannot load NVRTC from EKGEN_NVRTC=\"%s\"",
                     chosen);
        else
            snprintf(nvrtc.problem, sizeof nvrtc.problem, "NVRTC (libnvrtc.so) was not found; set CUDA_HOME");
        return;
    }
#define X(name, ...) nvrtc.name = (int (*)(__VA_ARGS__))ekrt_library_function(library, #name, &missing);
    NVRTC_FUNCTIONS(X)
#undef X
    if (!missing && read_capabilities()) {
        load_builtins(library);
        return;
    }
    snprintf(nvrtc.problem, sizeof nvrtc.problem, "NVRTC is unusable without %s; it must be 11.2 or newer",
             missing ? missing : "a list of architectures");
    dlclose(library);
}

ekrt_status ekrt_nvrtc_version(uint32_t *version) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (nvrtc.problem[0]) return EKRT_FAIL(EKRT_UNAVAILABLE, "%s", nvrtc.problem);
    *version = (uint32_t)(1000 * nvrtc.major + 10 * nvrtc.minor);
    return EKRT_OK;
}

/* The newest known architecture whose PTX runs on the wanted one, or 0. */
static uint32_t nearest_architecture(uint32_t wanted) {
    uint32_t nearest = 0;
    for (int i = 0; i < nvrtc.architecture_count; i++) {
        const uint32_t known = (uint32_t)nvrtc.architectures[i];
        if (!wanted && known >= OLDEST_ARCHITECTURE) return known;
        if (known <= wanted) nearest = known;
    }
    return nearest;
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

static ekrt_status explain(nvrtc_program program, const char *name, int result) {
    if (result == NVRTC_OUT_OF_MEMORY) return EKRT_NO_MEMORY();
    ekrt_blob log = {0};
    fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, &log);
    ekrt_set_error("NVRTC cannot compile %s (error %d):\n%s", name, result, log.bytes ? log.bytes : "");
    free(log.bytes);
    return result == NVRTC_COMPILATION_ERROR ? EKRT_BAD_BUNDLE : EKRT_UNAVAILABLE;
}

static ekrt_status compile(const ekrt_nvrtc_job *job, const char *const *options, int option_count, bool ptx,
                           ekrt_blob *code) {
    nvrtc_program program = NULL;
    if (nvrtc.nvrtcCreateProgram(&program, job->source, job->name, 0, NULL, NULL)) return EKRT_NO_MEMORY();
    const int result = nvrtc.nvrtcCompileProgram(program, option_count, options);
    const ekrt_status status = result ? explain(program, job->name, result)
                               : ptx  ? fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX, code)
                                      : fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, code);
    nvrtc.nvrtcDestroyProgram(&program);
    /* NVRTC counts the text's terminator. */
    if (status == EKRT_OK && ptx) code->size = strlen(code->bytes);
    return status;
}

ekrt_status ekrt_nvrtc_compile(const ekrt_nvrtc_job *job, ekrt_blob *code) {
    enum { FIRST_OPTION = 2, FIRST_DEFINE = 4 };
    *code = (ekrt_blob){0};
    uint32_t version = 0;
    EKRT_TRY(ekrt_nvrtc_version(&version));
    if (job->define_count > EKRT_NVRTC_MAX_DEFINES)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s has more than %d macros", job->name, EKRT_NVRTC_MAX_DEFINES);
    const uint32_t architecture = nearest_architecture(job->architecture);
    if (!architecture)
        return EKRT_FAIL(EKRT_UNAVAILABLE, "NVRTC %d.%d cannot compile for sm_%u", nvrtc.major, nvrtc.minor,
                         job->architecture);
    const bool ptx = job->ptx || (job->architecture && architecture != job->architecture);

    char tool[32], target[48];
    snprintf(tool, sizeof tool, "nvrtc %u", version);
    snprintf(target, sizeof target, "--gpu-architecture=%s_%u", ptx ? "compute" : "sm", architecture);
    const char *key[FIRST_DEFINE + EKRT_NVRTC_MAX_DEFINES + 1] = {tool, job->source, "--std=c++17", target};
    for (size_t i = 0; i < job->define_count; i++)
        key[FIRST_DEFINE + i] = job->defines[i];

    if (ekrt_cache_get("cuda", key, code)) return EKRT_OK;
    EKRT_TRY(
        compile(job, key + FIRST_OPTION, FIRST_DEFINE - FIRST_OPTION + (int)job->define_count, ptx, code));
    ekrt_cache_put("cuda", key, code->bytes, code->size);
    return EKRT_OK;
}
