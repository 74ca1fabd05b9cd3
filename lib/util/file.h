/* Small files and paths. */
#pragma once

#include "util/text.h"

/* The first 64 KiB of a file without its surrounding white space, or NULL. */
const char *file_text(const char *path);
/* The path with every link resolved, or NULL. */
const char *file_real_path(const char *path);
bool file_exists(const char *path);
/* Sorted matches of `pattern` below the literal folder `directory`; braces expand. */
Texts file_glob(const char *directory, const char *pattern);
/* Where a shell would find the program, or NULL. */
const char *file_in_path(const char *name);
/* Whether it is standard input or <(...), whose writer the user has started. */
bool file_is_piped(const char *path);
#define NOT_UTF8_TEXT "it is not UTF-8 text: it may be compressed, or UTF-16"
/* A whole file ("-" is standard input) without its byte-order mark, ended by a NUL. The caller
 * frees it. NULL if it cannot be read or is longer than `limit`; errno is ETIMEDOUT if the deadline
 * passed. That does not bind a file that is piped. */
char *file_document(const char *path, size_t limit, double deadline, size_t *length,
                    const char **error);
