/* Cuts a file into the reports that follow one another in it, holding one at a time. */
#pragma once

#include "util/text.h"

/* All zeros but `file` is the start. */
typedef struct {
    FILE *file;
    char *bytes;
    size_t start, end, capacity;
    char hidden;     /* by the NUL that ends the last piece */
    long long lines; /* those before `start` */
} ReportStream;

typedef struct {
    const char *text; /* ends in a NUL, and lasts until the next call; NULL at the end */
    size_t length;
    long long line;
} Piece;

/* The next JSON object, or the text that stands before it. False if the file cannot be read. */
bool stream_next(ReportStream *stream, Piece *piece, const char **error);
/* Leaves the file open. */
void stream_free(ReportStream *stream);
