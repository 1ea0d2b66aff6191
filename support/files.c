/* Whole files and directories, over POSIX. */
#include "support/files.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPEN_DIRECTORIES = 16, MAX_STREAM_BYTES = 1 << 27 };

static struct {
    arena memory;
    string_list paths;
} temporaries;

/* Returns an errno. The size that a file states is only a hint: a pipe has none, and a device no end. */
static int read_all(text *contents, FILE *file, size_t limit) {
    struct stat facts;
    const bool is_regular = fstat(fileno(file), &facts) == 0 && S_ISREG(facts.st_mode);
    if (is_regular && (size_t)facts.st_size > limit) return EFBIG;
    if (!is_regular && limit > MAX_STREAM_BYTES) limit = MAX_STREAM_BYTES;
    contents->capacity = (is_regular ? (size_t)facts.st_size : 0) + 1;
    contents->chars = arena_alloc(contents->memory, contents->capacity);
    char chunk[BUFSIZ];
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, file)) > 0;) {
        if (contents->length + count > limit) return EFBIG;
        text_append(contents, chunk, count);
    }
    return ferror(file) ? errno : 0;
}

char *file_read_at_most(arena *memory, const char *path, size_t limit, size_t *length) {
    FILE *file = fopen(path, "rb");
    if (!file) return NULL;
    text contents = {.memory = memory};
    const int failure = read_all(&contents, file, limit);
    fclose(file);
    errno = failure;
    if (length) *length = contents.length;
    return failure ? NULL : contents.chars;
}

char *file_read(arena *memory, const char *path, size_t *length) {
    return file_read_at_most(memory, path, SIZE_MAX, length);
}

bool file_write(const char *path, const void *bytes, size_t length) {
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    const bool written = !length || fwrite(bytes, 1, length, file) == length;
    return fclose(file) == 0 && written;
}

bool file_stream_open(file_stream *stream, arena *memory, const char *path) {
    struct stat facts;
    const bool exists = stat(path, &facts) == 0;
    char resolved[PATH_MAX];
    *stream =
        (file_stream){.path = exists && realpath(path, resolved) ? arena_string(memory, resolved) : path};
    if (!exists || S_ISREG(facts.st_mode))
        stream->unfinished = arena_printf(memory, "%s.%ld.tmp", stream->path, (long)getpid());
    stream->file = fopen(stream->unfinished ? stream->unfinished : path, "wb");
    return stream->file && (!exists || !stream->unfinished || chmod(stream->unfinished, facts.st_mode) == 0);
}

bool file_stream_write(file_stream *stream, const void *bytes, size_t length) {
    return !length || fwrite(bytes, 1, length, stream->file) == length;
}

bool file_stream_finish(file_stream *stream) {
    if (fflush(stream->file) != 0 || (stream->unfinished && fsync(fileno(stream->file)) != 0)) return false;
    const bool closed = fclose(stream->file) == 0;
    stream->file = NULL;
    if (!closed || (stream->unfinished && rename(stream->unfinished, stream->path) != 0)) return false;
    stream->unfinished = NULL;
    return true;
}

void file_stream_abandon(file_stream *stream) {
    const int failure = errno;
    if (stream->file) fclose(stream->file);
    if (stream->unfinished) unlink(stream->unfinished);
    *stream = (file_stream){0};
    errno = failure;
}

bool file_replace(arena *memory, const char *path, const void *bytes, size_t length) {
    file_stream stream;
    const bool written = file_stream_open(&stream, memory, path) &&
                         file_stream_write(&stream, bytes, length) && file_stream_finish(&stream);
    file_stream_abandon(&stream);
    return written;
}

bool file_exists(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && !S_ISDIR(facts.st_mode);
}

bool directory_exists(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool directory_create(arena *memory, const char *path) {
    char *prefix = arena_printf(memory, "%s/", path);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST) return false;
        *slash = '/';
    }
    if (directory_exists(path)) return true;
    errno = ENOTDIR;
    return false;
}

char *directory_temporary(arena *memory) {
    const char *parent = getenv("TMPDIR");
    char *path = mkdtemp(path_join(memory, parent && *parent ? parent : "/tmp", "ekgen-XXXXXX"));
    if (path) LIST_PUSH(&temporaries.memory, temporaries.paths, arena_string(&temporaries.memory, path));
    return path;
}

void directory_remove_temporaries(void) {
    while (temporaries.paths.count)
        directory_remove(temporaries.paths.items[--temporaries.paths.count]);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool directory_list(arena *memory, const char *path, string_list *names) {
    DIR *directory = opendir(path);
    if (!directory) return false;
    const uint32_t first = names->count;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            LIST_PUSH(memory, *names, arena_string(memory, entry->d_name));
    closedir(directory);
    if (names->count > first)
        qsort((void *)(names->items + first), names->count - first, sizeof *names->items, compare_names);
    return true;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

bool directory_remove(const char *path) {
    return nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS) == 0;
}

char *path_join(arena *memory, const char *directory, const char *name) {
    if (name[0] == '/' || strcmp(directory, ".") == 0) return arena_string(memory, name);
    return arena_printf(memory, "%s%s%s", directory, path_ends_with(directory, "/") ? "" : "/", name);
}

char *path_directory(arena *memory, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash) return arena_string(memory, ".");
    return arena_printf(memory, "%.*s", slash == path ? 1 : (int)(slash - path), path);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_ends_with(const char *path, const char *ending) {
    const size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && strcmp(path + length - tail, ending) == 0;
}
