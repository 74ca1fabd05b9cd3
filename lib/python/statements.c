#include "python/statements.h"

enum { LONGEST_STRING = 200, TAB_WIDTH = 8 };

bool is_name_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           (unsigned char)c >= 0x80;
}

const char *after_keyword(const char *text, const char *keyword)
{
    size_t length = strlen(keyword);
    if (*text != *keyword || strncmp(text, keyword, length) != 0 || is_name_character(text[length]))
        return NULL;
    return text + length + (text[length] == ' ');
}

static bool starts_block(const char *text)
{
    static const char *const keywords[] = {"if",    "def",     "else", "for",   "elif",
                                           "try",   "except",  "with", "class", "while",
                                           "async", "finally", "case", "match"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (after_keyword(text, keywords[i]))
            return true;
    return false;
}

static const char *after_newline(const char *at)
{
    return at + (at[0] == '\r' && at[1] == '\n' ? 2 : *at != '\0');
}

/* Copies the string that starts at `at` to `*out`, and returns its end. */
static const char *take_string(const char *at, char **out)
{
    char quote = *at, stops[] = {quote, '\\', '\n', '\r', '\0'};
    bool triple = at[1] == quote && at[2] == quote;
    const char *start = at + (triple ? 3 : 1);
    stops[2] = triple ? '\0' : '\n';
    for (at = start; *(at += strcspn(at, stops));) {
        if (*at == '\\')
            at = after_newline(at + 1);
        else if (!triple || (at[1] == quote && at[2] == quote))
            break;
        else
            at++;
    }
    size_t length = triple || at - start > LONGEST_STRING ? 0 : (size_t)(at - start);
    *(*out)++ = *STRING_MARK;
    *out = mempcpy(*out, start, length);
    *(*out)++ = *STRING_MARK;
    return *at != quote ? at : at + (triple ? 3 : 1);
}

static const char *take_indent(const char *at, size_t *indent)
{
    for (*indent = 0; *at == ' ' || *at == '\t'; at++)
        *indent = *at == ' ' ? *indent + 1 : (*indent / TAB_WIDTH + 1) * TAB_WIDTH;
    return at;
}

/* Returns what ended the statement: a newline, ';', ':' or the end of the source. */
static const char *take_statement(const char *at, char *buffer)
{
    char *out = buffer;
    for (size_t depth = 0; *at;) {
        char c = *at;
        bool newline = c == '\n' || c == '\r';
        *out = '\0';
        if (!depth && (newline || c == ';' || (c == ':' && at[1] != '=' && starts_block(buffer))))
            break;
        if (c == '#') {
            at += strcspn(at, "\r\n");
        } else if (c == '"' || c == '\'') {
            at = take_string(at, &out);
        } else if (c == '\\' || (unsigned char)c <= ' ') {
            at = c == '\\' ? after_newline(at + 1) : at + 1;
            if (out > buffer && out[-1] != ' ')
                *out++ = ' ';
        } else {
            depth += c == '(' || c == '[' || c == '{';
            depth -= depth && (c == ')' || c == ']' || c == '}');
            *out++ = *at++;
        }
    }
    out[out > buffer && out[-1] == ' ' ? -1 : 0] = '\0';
    return at;
}

StatementReader statements_open(const char *source)
{
    /* A quote that is never closed becomes two marks. */
    return (StatementReader){.at = source, .buffer = checked(malloc(2 * strlen(source) + 1))};
}

bool statements_next(StatementReader *reader, Statement *statement)
{
    while (*reader->at) {
        if (!reader->in_line)
            reader->at = take_indent(reader->at, &reader->indent);
        const char *end = take_statement(reader->at, reader->buffer);
        *statement = (Statement){reader->buffer, reader->indent, *end == ':'};
        reader->indent += *end == ':';
        reader->in_line = *end == ':' || *end == ';';
        reader->at = after_newline(end);
        if (*statement->text)
            return true;
    }
    free(reader->buffer);
    return false;
}
