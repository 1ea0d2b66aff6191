/* Reads whole files. */
#include "runtime/file.h"

#include "runtime/embedded.h"
#include "runtime/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 1 << 28 };

/* Returns an errno value. */
static int read_descriptor(int file, ekrt_blob *contents) {
    struct stat status;
    if (fstat(file, &status) != 0) return errno;
    if (!S_ISREG(status.st_mode)) return S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    if (status.st_size > MAX_FILE_BYTES) return EFBIG;
    const size_t size = (size_t)status.st_size;
    contents->bytes = malloc(size + 1);
    if (!contents->bytes) return ENOMEM;
    while (contents->size < size) {
        const ssize_t count = read(file, contents->bytes + contents->size, size - contents->size);
        if (count > 0) contents->size += (size_t)count;
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return errno;
    }
    contents->bytes[contents->size] = 0;
    return 0;
}

static bool copy_embedded(const ekrt_embedded_file *file, ekrt_blob *contents) {
    char *bytes = file ? calloc(file->size + 1, 1) : NULL;
    if (bytes) *contents = (ekrt_blob){memcpy(bytes, file->bytes, file->size), file->size};
    if (!file) errno = ENOENT;
    return bytes != NULL;
}

bool ekrt_read_file(const char *path, ekrt_blob *contents) {
    *contents = (ekrt_blob){0};
    const ekrt_embedded_file *embedded = NULL;
    if (ekrt_embedded_find(path, &embedded)) return copy_embedded(embedded, contents);
    /* Opening a pipe would otherwise wait for a writer. */
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return false;
    const int error = read_descriptor(file, contents);
    close(file);
    if (!error) return true;
    free(contents->bytes);
    *contents = (ekrt_blob){0};
    errno = error;
    return false;
}

bool ekrt_file_exists(const char *path) {
    const ekrt_embedded_file *embedded = NULL;
    return ekrt_embedded_find(path, &embedded) ? embedded != NULL : access(path, F_OK) == 0;
}

ekrt_status ekrt_read_bundle_file(const char *path, ekrt_blob *contents) {
    if (ekrt_read_file(path, contents)) return EKRT_OK;
    if (errno == ENOMEM) return EKRT_NO_MEMORY();
    return EKRT_FAIL(EKRT_BAD_BUNDLE, "cannot read %s: %s; `ekgen emit` writes it", path, strerror(errno));
}
