/* inih does the parsing. It is fed line by line, since it counts no lines for its caller, takes
 * indentation for a continued value, and has room for only 200 bytes of a line. */
#include <ctype.h>
#include <errno.h>
#include <ini.h>

#include "site/site.h"
#include "util/file.h"

typedef struct {
    Site *site;
    const char *rest;
    const char *line, *buffer; /* the whole line, and inih's copy of its start */
    int number, section_number;
    SiteEntry *entry; /* NULL until the section has a key */
    const char *error;
    int error_number;
} Parser;

static void complain(Parser *parser, int number, const char *complaint)
{
    if (complaint && !parser->error) {
        parser->error = complaint;
        parser->error_number = number;
    }
}

static void close_section(Parser *parser)
{
    if (parser->entry) {
        complain(parser, parser->section_number, site_find_flaw(parser->entry->section));
        site_index(parser->site, parser->entry);
    }
    parser->entry = NULL;
}

/* "#4711" is a ticket's number, and no comment. */
static const char *without_comment(char *line)
{
    for (char *c = line; *c; c++) {
        bool first = c == line;
        if ((first || isspace((unsigned char)c[-1])) &&
            (*c == ';' || (*c == '#' && (first || !isdigit((unsigned char)c[1]))))) {
            *c = '\0';
            break;
        }
    }
    return text_trim(line);
}

/* Text that was pasted from a web page has no-break spaces, which look like any other. */
static char *with_plain_spaces(char *line)
{
    char *end = line;
    for (const char *c = line; *c; c++) {
        bool no_break = c[0] == '\xc2' && c[1] == '\xa0';
        *end++ = (char)(no_break ? ' ' : *c);
        c += no_break;
    }
    *end = '\0';
    return line;
}

static char *next_line(char *buffer, int room, void *stream)
{
    Parser *parser = stream;
    if (!*parser->rest || parser->error)
        return NULL;
    size_t length = strcspn(parser->rest, "\r\n");
    parser->line = without_comment(text_trim(with_plain_spaces(text_slice(parser->rest, length))));
    parser->rest += length;
    parser->rest += *parser->rest == '\r';
    parser->rest += *parser->rest == '\n';
    parser->number++;
    if (*parser->line == '[') {
        close_section(parser);
        parser->section_number = parser->number;
        if (parser->line[strlen(parser->line) - 1] != ']')
            complain(parser, parser->number,
                     "a section's name is between [ and ], on a line of its own");
    }
    snprintf(buffer, (size_t)room, "%.*s\n", room - 3, parser->line);
    parser->buffer = buffer;
    return buffer;
}

static const char *unquoted(const char *value)
{
    size_t length = strlen(value);
    bool quoted =
        length > 1 && strchr("\"'", *value) && strchr(value + 1, *value) == value + length - 1;
    return text_trim(quoted ? text_slice(value + 1, length - 2) : value);
}

static void open_section(Parser *parser, const char *name)
{
    SiteSection *section = NEW(SiteSection);
    section->source = format("%s:%d", parser->site->path, parser->section_number);
    section->name = *name ? text_trim(name) : NULL;
    section->everywhere = true;
    parser->entry = allocate(sizeof *parser->entry);
    parser->entry->section = section;
}

static int take_key(void *user, const char *section, const char *name, const char *start)
{
    Parser *parser = user;
    if (!parser->entry)
        open_section(parser, section);
    const char *key = join(split(text_lower(name), "-"), "_"),
               *value = unquoted(parser->line + (start - parser->buffer)), *error = NULL;
    if (matches(key, "@(ecc|fail|warn|note|waive)"))
        value = text_lower(value);
    if (!*value)
        fail(&error, "%s has no value", key);
    else if (same(key, "nodes"))
        site_add_nodes(parser->site, parser->entry, value, &error);
    else
        site_set(parser->entry->section, key, value, &error);
    complain(parser, parser->number, error);
    return 1;
}

Site *site_parse(const char *path, const char *text, const char **error)
{
    Site *site = allocate(sizeof *site);
    site->path = path;
    Parser parser = {.site = site, .rest = text, .section_number = 1};
    int unparsed = ini_parse_stream(next_line, &parser, take_key, &parser);
    close_section(&parser);
    if (unparsed && (!parser.error || unparsed < parser.number || parser.error_number < unparsed))
        fail(error, "%s:%d: it is neither a [section] nor key = value", path, unparsed);
    else if (parser.error)
        fail(error, "%s:%d: %s", path, parser.error_number, parser.error);
    return unparsed || parser.error ? NULL : site;
}

Site *site_load(const char *path, double deadline, const char **error)
{
    size_t length;
    const char *problem;
    char *text = file_document(path, SITE_FILE_LIMIT, deadline, &length, &problem);
    if (!text) {
        int cause = same(problem, strerror(ENOENT)) ? ENOENT : errno;
        fail(error, "%s: %s", path, problem);
        errno = cause;
        return NULL;
    }
    Site *site = site_parse(path, text, error);
    free(text);
    errno = 0;
    return site;
}
