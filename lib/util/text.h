/* Strings. Results last until the program exits. The predicates accept NULL. */
#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "util/memory.h"

#define PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

char *format(const char *pattern, ...) PRINTF(1) __attribute__((returns_nonnull));
char *vformat(const char *pattern, va_list arguments) __attribute__((format(printf, 1, 0)));
char *text_slice(const char *text, size_t length) __attribute__((returns_nonnull));
/* NULL stays NULL. */
char *text_copy(const char *text);
char *text_trim(const char *text);

/* Stores the message and returns false: the error convention of the whole tree. */
bool fail(const char **error, const char *pattern, ...) PRINTF(2);

bool same(const char *a, const char *b);
bool starts_with(const char *text, const char *prefix);
bool contains(const char *text, const char *part);
bool matches(const char *text, const char *glob);
const char *either(const char *text, const char *otherwise);
const char *base_name(const char *path);
const char *dir_name(const char *path);

/* A whole, non-negative decimal number, else -1. */
long long parse_count(const char *text);
/* "1 GPU", "2 GPUs". */
const char *counted(long long count, const char *noun);
const char *text_hex(const void *bytes, size_t count);
/* The reverse. Bytes that the text does not reach stay as they are. */
void text_unhex(const char *text, void *bytes, size_t count);
uint64_t text_hash(const char *text);

/* Keeps empty pieces; NULL and "" have no pieces. */
Texts split(const char *text, const char *separators);
/* Drops empty pieces. */
Texts words(const char *text, const char *separators);
char *join(Texts texts, const char *separator);
bool texts_contain(Texts texts, const char *text);
void texts_add_once(Texts *texts, const char *text);
/* For SORT: numbers inside the texts compare by value. */
int texts_compare(const void *a, const void *b);
/* The value of NAME in a list of NAME=VALUE, or NULL. */
const char *texts_lookup(Texts settings, const char *name);
/* Adds NAME=VALUE to such a list, in place of an earlier value. */
void texts_set(Texts *settings, const char *setting);

/* One shell word that means exactly `text`. */
const char *shell_quote(const char *text);
/* `text` with '?' for whatever a terminal would act on, and for bytes that are no character. */
const char *printable(const char *text);

/* Collects what is printed to `stream`. */
typedef struct {
    FILE *stream;
    char *bytes;
    size_t length;
} Builder;
FILE *builder_open(Builder *builder);
char *builder_close(Builder *builder) __attribute__((returns_nonnull));
