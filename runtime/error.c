/* The thread's last error, and the checks of size-prefixed structs. */
#include "runtime/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[EKRT_MESSAGE_BYTES];

const char *ekrt_error(void) {
    return last_error;
}

void ekrt_append_list(char *string, size_t capacity, const char *format, va_list arguments) {
    const size_t length = strlen(string);
    vsnprintf(string + length, capacity - length, format, arguments);
}

void ekrt_append(char *string, size_t capacity, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ekrt_append_list(string, capacity, format, arguments);
    va_end(arguments);
}

void ekrt_set_error(const char *format, ...) {
    char message[EKRT_MESSAGE_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    ekrt_append_list(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, sizeof message);
}

ekrt_status ekrt_check_output(const void *to, size_t size, const char *type) {
    const size_t stated = *(const size_t *)to;
    if (stated >= size && stated <= EKRT_MESSAGE_BYTES) return EKRT_OK;
    return EKRT_FAIL(EKRT_BAD_ARGUMENT, "%s.size is %zu; set it to sizeof(%s)", type, stated, type);
}

ekrt_status ekrt_check_input(const void *from, size_t size, const char *type) {
    EKRT_TRY(ekrt_check_output(from, size, type));
    for (size_t i = size; i < *(const size_t *)from; i++)
        if (((const char *)from)[i])
            return EKRT_FAIL(EKRT_UNSUPPORTED, "%s sets a field that libekrt %s lacks", type, EKGEN_VERSION);
    return EKRT_OK;
}
