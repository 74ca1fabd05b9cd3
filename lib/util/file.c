#include "util/file.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/bounded.h"

const char *file_text(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char bytes[65536];
    bytes[fread(bytes, 1, sizeof bytes - 1, file)] = '\0';
    const char *text = ferror(file) ? NULL : text_trim(bytes);
    fclose(file);
    return text;
}

const char *file_real_path(const char *path)
{
    char resolved[PATH_MAX];
    return path ? text_copy(realpath(path, resolved)) : NULL;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

Texts file_glob(const char *directory, const char *pattern)
{
    char *escaped = allocate(2 * strlen(directory) + 1), *end = escaped;
    for (const char *c = directory; *c; *end++ = *c++)
        if (strchr("*?[]{}\\", *c))
            *end++ = '\\';
    Texts paths = {0};
    glob_t found;
    if (glob(format("%s/%s", escaped, pattern), GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            APPEND(paths, text_copy(found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

const char *file_in_path(const char *name)
{
    if (strchr(name, '/'))
        return file_exists(name) ? name : NULL;
    Texts directories = split(getenv("PATH"), ":");
    EACH (directory, directories) {
        const char *path = format("%s/%s", *directory ? directory : ".", name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

static char *read_all(FILE *file, size_t limit, size_t *length, const char **error)
{
    struct stat status = {0};
    fstat(fileno(file), &status);
    size_t capacity = (size_t)status.st_size + 4096;
    char *bytes = NULL;
    for (*length = 0; (size_t)status.st_size <= limit && *length <= limit; capacity *= 2) {
        bytes = checked(realloc(bytes, capacity + 1));
        size_t got = fread(bytes + *length, 1, capacity - *length, file);
        bool binary = memchr(bytes + *length, '\0', got);
        *length += got;
        bytes[*length] = '\0';
        if (feof(file) && !binary && *length <= limit)
            return bytes;
        if (binary || ferror(file)) {
            free(bytes);
            fail(error, "%s", binary ? NOT_UTF8_TEXT : strerror(errno));
            return NULL;
        }
    }
    free(bytes);
    fail(error, "it is larger than the limit of %zu MiB", limit >> 20);
    return NULL;
}

typedef struct {
    const char *path, *error;
    size_t limit, length;
    char *bytes;
} Reading;

static void *read_document(void *argument)
{
    Reading *reading = argument;
    FILE *file = same(reading->path, "-") ? stdin : fopen(reading->path, "re");
    if (file)
        reading->bytes = read_all(file, reading->limit, &reading->length, &reading->error);
    else
        fail(&reading->error, "%s", strerror(errno));
    if (file && file != stdin)
        fclose(file);
    return NULL;
}

bool file_is_piped(const char *path)
{
    return matches(path, "@(-|/dev/stdin|/dev/fd/*|/proc/self/fd/*)");
}

char *file_document(const char *path, size_t limit, double deadline, size_t *length,
                    const char **error)
{
    Reading *reading = allocate(sizeof *reading);
    *reading = (Reading){.path = path, .limit = limit};
    if (!bounded_call(read_document, reading, file_is_piped(path) ? INFINITY : deadline)) {
        fail(error, "it could not be read in time: its file system may hang");
        errno = ETIMEDOUT;
        return NULL;
    }
    char *bytes = reading->bytes;
    *length = reading->length;
    *error = reading->error;
    if (starts_with(bytes, "\xef\xbb\xbf")) {
        *length -= 3;
        memmove(bytes, bytes + 3, *length + 1);
    }
    errno = 0;
    return bytes;
}
