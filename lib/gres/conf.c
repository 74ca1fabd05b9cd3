#include "gres/conf.h"

#include "util/hostlist.h"

enum { MOST_INCLUDES = 64, MOST_FILES = 1024 };
static const char BLANKS[] = " \t\r";

static bool read_file(GresConf *conf, const char *path, int *includes, const char **error);

/* As KEY=VALUE with the key in lower case. There may be blanks around '=', and quotes around a
 * value.
 */
static bool split_settings(const char *at, Texts *settings, const char **error)
{
    while (*(at += strspn(at, BLANKS))) {
        const char *key = text_slice(at, strcspn(at, "= \t\r"));
        at += strlen(key);
        at += strspn(at, BLANKS);
        if (*at != '=' || !*key)
            return fail(error, "'%s' is not KEY=VALUE", *key ? key : at);
        at += 1 + strspn(at + 1, BLANKS);
        bool quoted = *at == '"';
        size_t length = strcspn(at + quoted, quoted ? "\"" : BLANKS);
        if (quoted && !at[1 + length])
            return fail(error, "the quote after %s= is not closed", key);
        if (!matches(text_lower(key), "@(autodetect|cores|count|cpus|file|files|flags|link|links|"
                                      "multiplefiles|name|nodename|type|uuid)"))
            return fail(error, "gres.conf has no key '%s'", key);
        texts_set(settings, format("%s=%s", text_lower(key), text_slice(at + quoted, length)));
        at += length + (quoted ? 2 : 0);
    }
    return true;
}

static bool add_settings(GresConf *conf, Texts settings, const char *place, const char **error)
{
    const char *nodes = texts_lookup(settings, "nodename"),
               *detect = texts_lookup(settings, "autodetect"),
               *several = texts_lookup(settings, "multiplefiles"),
               *files = either(texts_lookup(settings, "file"), texts_lookup(settings, "files"));
    Texts hosts = {0};
    if (nodes && !hostlist_expand(nodes, &hosts, error))
        return false;
    if (nodes && !texts_contain(hosts, conf->node))
        return true;
    if (detect)
        *(nodes ? &conf->detect_here : &conf->detect) = text_lower(detect);
    if (!same(text_lower(either(texts_lookup(settings, "name"), "")), "gpu"))
        return true;
    GresLine *line = allocate(sizeof *line);
    *line =
        (GresLine){.place = place,
                   .type = texts_lookup(settings, "type"),
                   /* CPUs is the former name, and counts cores all the same. */
                   .cores = either(texts_lookup(settings, "cores"), texts_lookup(settings, "cpus")),
                   .count = texts_lookup(settings, "count"),
                   .one_device = several};
    APPEND(conf->lines, line);
    if (!hostlist_expand(either(several, either(files, "")), &line->files, error))
        return false;
    return line->files.count <= MOST_FILES || fail(error, "it names over %d files", MOST_FILES);
}

static bool read_line(GresConf *conf, const char *path, const char *text, const char *place,
                      int *includes, const char **error)
{
    if (matches(text_lower(text), "include[ \t]*")) {
        const char *name = text_trim(text + strlen("include"));
        if (++*includes > MOST_INCLUDES)
            return fail(error, "%s: there are over %d Includes, or they form a loop", place,
                        MOST_INCLUDES);
        return read_file(conf, *name == '/' ? name : format("%s/%s", dir_name(path), name),
                         includes, error);
    }
    Texts settings = {0};
    return (split_settings(text, &settings, error) && add_settings(conf, settings, place, error)) ||
           fail(error, "%s: %s", place, *error);
}

static bool read_file(GresConf *conf, const char *path, int *includes, const char **error)
{
    const char *text = conf->read(path, conf->context, error);
    if (!text)
        return fail(error, "%s: %s", path, *error);
    Texts lines = split(text, strchr(text, '\n') ? "\n" : "\r"), parts = {0};
    for (size_t i = 0; i < lines.count; i++) {
        char *part = text_trim(text_slice(lines.at[i], strcspn(lines.at[i], "#")));
        bool continued = matches(part, "*\\\\");
        if (continued)
            part[strlen(part) - 1] = ' ';
        APPEND(parts, part);
        if (continued && i + 1 < lines.count)
            continue;
        if (!read_line(conf, path, join(parts, ""), format("%s:%zu", path, i + 2 - parts.count),
                       includes, error))
            return false;
        parts = (Texts){0};
    }
    return true;
}

bool gres_read(GresConf *conf, const char *path, const char **error)
{
    int includes = 0;
    return read_file(conf, path, &includes, error);
}

const char *gres_detection(const GresConf *conf)
{
    const char *how = either(conf->detect_here, conf->detect);
    return same(how, "off") ? NULL : how;
}
