#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <wchar.h>
#include <wctype.h>

char *vformat(const char *pattern, va_list arguments)
{
    char *bytes = NULL;
    int length = vasprintf(&bytes, pattern, arguments);
    char *text = text_slice(checked(length < 0 ? NULL : bytes), (size_t)length);
    free(bytes);
    return text;
}

char *format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    char *text = vformat(pattern, arguments);
    va_end(arguments);
    return text;
}

bool fail(const char **error, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    *error = vformat(pattern, arguments);
    va_end(arguments);
    return false;
}

char *text_slice(const char *text, size_t length)
{
    return memcpy(allocate(length + 1), text, length);
}

char *text_copy(const char *text)
{
    return text ? text_slice(text, strlen(text)) : NULL;
}

char *text_trim(const char *text)
{
    if (!text)
        return NULL;
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return text_slice(text, length);
}

bool same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool starts_with(const char *text, const char *prefix)
{
    return text && prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool contains(const char *text, const char *part)
{
    return text && part && strstr(text, part);
}

bool matches(const char *text, const char *glob)
{
    return text && fnmatch(glob, text, FNM_EXTMATCH) == 0;
}

const char *either(const char *text, const char *otherwise)
{
    return text ? text : otherwise;
}

const char *base_name(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path;
}

const char *dir_name(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? text_slice(path, slash == path ? 1 : (size_t)(slash - path)) : ".";
}

long long parse_count(const char *text)
{
    if (!text || !isdigit((unsigned char)*text))
        return -1;
    char *end;
    errno = 0;
    long long count = strtoll(text, &end, 10);
    return *end || errno ? -1 : count;
}

const char *counted(long long count, const char *noun)
{
    return format("%lld %s%s", count, noun, count == 1 ? "" : "s");
}

const char *text_hex(const void *bytes, size_t count)
{
    char *hex = allocate(2 * count + 1);
    for (size_t i = 0; i < count; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return hex;
}

void text_unhex(const char *text, void *bytes, size_t count)
{
    for (size_t i = 0; text && i < count && text[2 * i] && text[2 * i + 1]; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)strtoul(text_slice(text + 2 * i, 2), NULL, 16);
}

uint64_t text_hash(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3U;
    return hash;
}

Texts split(const char *text, const char *separators)
{
    Texts pieces = {0};
    for (char *rest = text && *text ? text_copy(text) : NULL; rest;)
        APPEND(pieces, strsep(&rest, separators));
    return pieces;
}

Texts words(const char *text, const char *separators)
{
    Texts pieces = split(text, separators), kept = {0};
    EACH (piece, pieces)
        if (*piece)
            APPEND(kept, piece);
    return kept;
}

char *join(Texts texts, const char *separator)
{
    size_t length = 0;
    EACH (text, texts)
        length += strlen(text) + strlen(separator);
    char *joined = allocate(length + 1), *end = joined;
    for (size_t i = 0; i < texts.count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), texts.at[i]);
    return joined;
}

bool texts_contain(Texts texts, const char *text)
{
    EACH (other, texts)
        if (same(other, text))
            return true;
    return false;
}

void texts_add_once(Texts *texts, const char *text)
{
    if (text && !texts_contain(*texts, text))
        APPEND(*texts, text);
}

int texts_compare(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

const char *texts_lookup(Texts settings, const char *name)
{
    size_t length = strlen(name);
    EACH (setting, settings)
        if (starts_with(setting, name) && setting[length] == '=')
            return setting + length + 1;
    return NULL;
}

void texts_set(Texts *settings, const char *setting)
{
    Texts kept = {0};
    EACH (old, *settings)
        if (strncmp(old, setting, strcspn(setting, "=") + 1) != 0)
            APPEND(kept, old);
    APPEND(kept, setting);
    *settings = kept;
}

const char *shell_quote(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/=@%";
    if (*text && !text[strspn(text, plain)])
        return text;
    return format("'%s'", join(split(text, "'"), "'\\''"));
}

/* Marks that change the direction of text can make a line read as another. */
static bool is_shown(wchar_t c)
{
    return iswprint((wint_t)c) && c != 0x200e && c != 0x200f && (c < 0x202a || c > 0x202e) &&
           (c < 0x2066 || c > 0x2069);
}

const char *printable(const char *text)
{
    const char *rest = text;
    while (*rest >= ' ' && *rest <= '~')
        rest++;
    if (!*rest)
        return text;
    char *copy = text_slice(text, strlen(text));
    for (char *at = copy + (rest - text); *at;) {
        wchar_t c;
        size_t length = mbrtowc(&c, at, MB_CUR_MAX, &(mbstate_t){0});
        if (length > MB_CUR_MAX || !is_shown(c)) {
            *at = isspace((unsigned char)*at) ? ' ' : '?';
            length = 1;
        }
        at += length;
    }
    return copy;
}

FILE *builder_open(Builder *builder)
{
    return builder->stream = checked(open_memstream(&builder->bytes, &builder->length));
}

char *builder_close(Builder *builder)
{
    fclose(builder->stream);
    char *text = text_slice(builder->bytes, builder->length);
    free(builder->bytes);
    return text;
}
