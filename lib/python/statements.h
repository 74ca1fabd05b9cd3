/* Splits Python source, of any version, into statements. It accepts any text. */
#pragma once

#include "util/text.h"

typedef struct {
    const char *at;
    char *buffer;
    size_t indent; /* of the line that is being read */
    bool in_line;  /* the next statement is on that line too */
} StatementReader;

typedef struct {
    /* Without comments, with single spaces, and with each string between two STRING_MARKs. A
     * string that is long or has several lines is left empty. It lasts until the next is read. */
    const char *text;
    size_t indent;
    bool opens_block; /* its colon is left out */
} Statement;

#define STRING_MARK "\1"

StatementReader statements_open(const char *source);
/* False at the end, when it has freed what it held. */
bool statements_next(StatementReader *reader, Statement *statement);
/* What follows `keyword` at the start of the text; NULL if the text starts otherwise. */
const char *after_keyword(const char *text, const char *keyword);
bool is_name_character(char c);
