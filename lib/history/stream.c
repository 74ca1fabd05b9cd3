#include "history/stream.h"

#include <errno.h>

#include "model/snapshot.h"
#include "util/file.h"

enum { CHUNK_BYTES = 1 << 16 };

/* Reads on until `wanted` bytes lie ahead, or the file ends. */
static bool fill(ReportStream *stream, size_t wanted, const char **error)
{
    while (stream->end - stream->start < wanted && !feof(stream->file)) {
        if (wanted > REPORT_FILE_LIMIT)
            return fail(error, "a report in it is larger than the limit of %d MiB",
                        REPORT_FILE_LIMIT >> 20);
        if (stream->start) {
            stream->end -= stream->start;
            memmove(stream->bytes, stream->bytes + stream->start, stream->end);
            stream->start = 0;
        }
        if (stream->end + CHUNK_BYTES >= stream->capacity) {
            stream->capacity = 2 * stream->end + CHUNK_BYTES + 1;
            stream->bytes = checked(realloc(stream->bytes, stream->capacity));
        }
        size_t got = fread(stream->bytes + stream->end, 1, CHUNK_BYTES, stream->file);
        if (ferror(stream->file))
            return fail(error, "%s", strerror(errno));
        if (memchr(stream->bytes + stream->end, '\0', got))
            return fail(error, "%s", NOT_UTF8_TEXT);
        stream->end += got;
        stream->bytes[stream->end] = '\0';
    }
    return true;
}

/* Passes over white space, byte-order marks, and the brackets and commas of `jq -s`. */
static bool skip_separators(ReportStream *stream, const char **error)
{
    while (fill(stream, 3, error)) {
        const char *next = stream->bytes + stream->start;
        if (starts_with(next, "\xef\xbb\xbf")) {
            stream->start += 3;
        } else if (*next && strchr(" \t\r\n[],", *next)) {
            stream->lines += *next == '\n';
            stream->start++;
        } else {
            return true;
        }
    }
    return false;
}

typedef struct {
    size_t length, depth;
    bool quoted, escaped, ended;
} Scan;

/* Only finds where the object ends. Whether it is valid is for the parser to say. */
static void scan_object(Scan *scan, const char *text, size_t available)
{
    while (scan->length < available && !scan->ended) {
        if (scan->escaped) {
            scan->escaped = false;
            scan->length++;
            continue;
        }
        scan->length += strcspn(text + scan->length, scan->quoted ? "\"\\" : "\"{}");
        if (scan->length == available)
            return;
        char c = text[scan->length++];
        scan->quoted ^= c == '"';
        scan->escaped = c == '\\';
        scan->depth += c == '{';
        scan->ended = c == '}' && --scan->depth == 0;
    }
}

bool stream_next(ReportStream *stream, Piece *piece, const char **error)
{
    if (stream->hidden)
        stream->bytes[stream->start] = stream->hidden;
    stream->hidden = '\0';
    if (!skip_separators(stream, error))
        return false;
    Scan scan = {0};
    char *text;
    do {
        if (!fill(stream, scan.length + 1, error))
            return false;
        text = stream->bytes + stream->start;
        if (*text == '{') {
            scan_object(&scan, text, stream->end - stream->start);
        } else {
            scan.length += strcspn(text + scan.length, "{");
            scan.ended = text[scan.length];
        }
    } while (!scan.ended && !feof(stream->file));
    *piece = (Piece){scan.length ? text : NULL, scan.length, stream->lines + 1};
    stream->start += scan.length;
    stream->hidden = text[scan.length];
    text[scan.length] = '\0';
    for (const char *c = text; (c = strchr(c, '\n')); c++)
        stream->lines++;
    return true;
}

void stream_free(ReportStream *stream)
{
    free(stream->bytes);
}
