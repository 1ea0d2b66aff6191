/* One compilation by NVRTC or hipRTC. */
#include "runtime/rtc.h"

#include "runtime/cache.h"
#include "runtime/error.h"
#include "runtime/library.h"

#include <stdio.h>
#include <stdlib.h>

enum { RTC_OUT_OF_MEMORY = 1, RTC_COMPILATION_ERROR = 6 };

static ekrt_function find(rtc_compiler *rtc, void *library, const char *verb, const char *kind,
                          const char *ending) {
    char name[64];
    const char *missing = NULL;
    snprintf(name, sizeof name, "%s%s%s%s", rtc->prefix, verb, kind, ending);
    const ekrt_function function = ekrt_library_function(library, name, &missing);
    if (missing) rtc->missing = kind;
    return function;
}

rtc_output ekrt_rtc_output(rtc_compiler *rtc, void *library, const char *kind) {
    return (rtc_output){(int (*)(rtc_program, size_t *))find(rtc, library, "Get", kind, "Size"),
                        (int (*)(rtc_program, char *))find(rtc, library, "Get", kind, "")};
}

void ekrt_rtc_load(rtc_compiler *rtc, void *library) {
#define X(name, ...) rtc->name = (int (*)(__VA_ARGS__))find(rtc, library, "", #name, "");
    RTC_FUNCTIONS(X)
#undef X
    rtc->log = ekrt_rtc_output(rtc, library, "ProgramLog");
    if (!rtc->missing && rtc->Version(&rtc->major, &rtc->minor)) rtc->missing = "a version";
}

static ekrt_status fetch(const rtc_compiler *rtc, rtc_program program, rtc_output output, ekrt_blob *result) {
    size_t size = 0;
    if (output.size(program, &size) || !size)
        return EKRT_FAIL(EKRT_DEVICE_ERROR, "%s gave no output", rtc->name);
    char *bytes = calloc(size + 1, 1);
    if (!bytes) return EKRT_NO_MEMORY();
    if (output.get(program, bytes)) {
        free(bytes);
        return EKRT_FAIL(EKRT_DEVICE_ERROR, "%s's output cannot be read", rtc->name);
    }
    *result = (ekrt_blob){bytes, size};
    return EKRT_OK;
}

static ekrt_status explain(const rtc_compiler *rtc, rtc_program program, const char *name, int result) {
    if (result == RTC_OUT_OF_MEMORY) return EKRT_NO_MEMORY();
    ekrt_blob log = {0};
    fetch(rtc, program, rtc->log, &log);
    ekrt_set_error("%s cannot compile %s (error %d):\n%s", rtc->name, name, result,
                   log.bytes ? log.bytes : "");
    free(log.bytes);
    return result == RTC_COMPILATION_ERROR ? EKRT_BAD_BUNDLE : EKRT_UNAVAILABLE;
}

ekrt_status ekrt_rtc_compile(const rtc_compiler *rtc, const ekrt_nvrtc_job *job, const rtc_order *order,
                             ekrt_blob *code) {
    enum { FIRST_OPTION = 2 };
    if (job->define_count > EKRT_NVRTC_MAX_DEFINES)
        return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s has more than %d macros", job->name, EKRT_NVRTC_MAX_DEFINES);
    const char *key[FIRST_OPTION + EKRT_COUNT(order->options) + EKRT_NVRTC_MAX_DEFINES] = {order->tool,
                                                                                           job->source};
    const char **options = key + FIRST_OPTION;
    int count = 0;
    for (; order->options[count]; count++)
        options[count] = order->options[count];
    for (size_t i = 0; i < job->define_count; i++)
        options[count++] = job->defines[i];
    if (ekrt_cache_get(order->target, key, code)) return EKRT_OK;

    rtc_program program = NULL;
    if (rtc->CreateProgram(&program, job->source, job->name, 0, NULL, NULL)) return EKRT_NO_MEMORY();
    const int result = rtc->CompileProgram(program, count, options);
    const ekrt_status status =
        result ? explain(rtc, program, job->name, result) : fetch(rtc, program, order->output, code);
    rtc->DestroyProgram(&program);
    if (status == EKRT_OK) ekrt_cache_put(order->target, key, code->bytes, code->size);
    return status;
}
