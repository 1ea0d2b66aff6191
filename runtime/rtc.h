/* What NVRTC and hipRTC have in common: the same functions, under two prefixes. */
#ifndef RUNTIME_RTC_H
#define RUNTIME_RTC_H

#include "runtime/nvrtc.h"

typedef struct rtc_program *rtc_program;

/* X(name less its prefix, parameters). Each returns 0 on success. */
#define RTC_FUNCTIONS(X)                                                                                     \
    X(Version, int *major, int *minor)                                                                       \
    X(CreateProgram, rtc_program *program, const char *source, const char *name, int header_count,           \
      const char *const *headers, const char *const *header_names)                                           \
    X(DestroyProgram, rtc_program *program)                                                                  \
    X(CompileProgram, rtc_program program, int option_count, const char *const *options)

/* The two functions that give one of a program's results. */
typedef struct {
    int (*size)(rtc_program program, size_t *size);
    int (*get)(rtc_program program, char *bytes);
} rtc_output;

typedef struct {
    const char *name, *prefix; /* "NVRTC" and "nvrtc" */
#define X(name, ...) int (*(name))(__VA_ARGS__);
    RTC_FUNCTIONS(X)
#undef X
    rtc_output log;
    int major, minor;
    const char *missing; /* what the library lacks, or null */
} rtc_compiler;

/* Fills in the rest of a compiler that has its name and its prefix. */
void ekrt_rtc_load(rtc_compiler *rtc, void *library);
/* `kind` is what follows "Get" in the functions' names. */
rtc_output ekrt_rtc_output(rtc_compiler *rtc, void *library, const char *kind);

/* How a job is to be compiled. */
typedef struct {
    const char *target, *tool; /* its folder in the cache, and the compiler's version for its key */
    const char *options[4];    /* up to a null */
    rtc_output output;
} rtc_order;

/* Goes through the disk cache. EKRT_BAD_BUNDLE, with the log as the error, if the source does not compile. */
ekrt_status ekrt_rtc_compile(const rtc_compiler *rtc, const ekrt_nvrtc_job *job, const rtc_order *order,
                             ekrt_blob *code);

#endif
