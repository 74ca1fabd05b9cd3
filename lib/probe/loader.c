#include "probe/loader.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/file.h"
#include "util/groups.h"
#include "util/process.h"

enum { MOST_UNRESOLVED = 2000 };

/* "\tNAME => PATH (0x...)", "\tNAME => not found" or "\tPATH (0x...)". */
static void parse_library(App *app, const char *line)
{
    const char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
    const char *path = arrow ? arrow + strlen(" => ") : line;
    bool found = address && address > path && starts_with(address - 1, " (0x");
    if (!found && !(arrow && same(path, "not found")))
        return;
    path = found ? text_slice(path, (size_t)(address - 1 - path)) : NULL;
    if (!arrow && !contains(path, "/"))
        return; /* the kernel's vDSO */
    Library *library = NEW(Library);
    library->name = arrow ? text_slice(line, (size_t)(arrow - line)) : path;
    library->path = either(file_real_path(path), path);
    if (!FIND(app->libraries, library->name))
        APPEND(app->libraries, library);
}

void loader_parse(App *app, const char *output)
{
    static const char fatal[] = "error while loading shared libraries: ";
    Texts lines = words(output, "\n");
    EACH (line, lines) {
        const char *own_prefix = format("%s: ", either(app->path, ""));
        const char *message = starts_with(line, own_prefix) ? line + strlen(own_prefix) : line;
        bool unresolved = starts_with(line, "undefined symbol: ") ||
                          contains(line, " not defined in file ") ||
                          (contains(line, ": version `") && contains(line, " not found"));
        if (*line == '\t')
            parse_library(app, line + 1);
        else if (contains(line, fatal))
            app->problem = strstr(line, fatal) + strlen(fatal);
        else if (unresolved && app->unresolved.count < MOST_UNRESOLVED)
            texts_add_once(&app->unresolved, join(split(message, "\t"), " "));
    }
}

/* LD_PRELOAD is split at spaces and colons, so such a folder is named by a descriptor. */
static const char *without_separators(const char *path)
{
    static Groups aliases;
    if (!strpbrk(path, " :"))
        return path;
    Group *alias = groups_get(&aliases, dir_name(path));
    if (!alias->data)
        alias->data = format("/proc/%d/fd/%d", getpid(), open(alias->key, O_PATH | O_CLOEXEC));
    return format("%s/%s", (const char *)alias->data, base_name(path));
}

static Capture start(const App *app, Trace trace, const char *extra, bool bind)
{
    Texts preloads = words(getenv("LD_PRELOAD"), " :");
    EACH (path, trace.preloads)
        APPEND(preloads, without_separators(path));
    Texts command = {0},
          settings = words(
              "LD_TRACE_LOADED_OBJECTS=1 LD_AUDIT LD_DEBUG LD_DEBUG_OUTPUT LD_VERBOSE LC_ALL=C",
              " ");
    APPEND(command, trace.loader);
    APPEND(command, app->path);
    APPEND(settings, bind ? "LD_WARN=1" : "LD_WARN");
    APPEND(settings, bind ? "LD_BIND_NOW=1" : "LD_BIND_NOW");
    APPEND(settings, format("LD_PRELOAD=%s", join(preloads, ":")));
    if (extra)
        APPEND(settings, extra);
    return process_capture(command, settings);
}

/* A library that is cut short kills the loader; the file that it tried last is the one. */
static const char *last_file_tried(const App *app, Trace trace)
{
    int status;
    const char *file = "one of its libraries";
    Texts lines = words(process_collect(start(app, trace, "LD_DEBUG=libs", false), &status), "\n");
    EACH (line, lines)
        if (contains(line, "trying file="))
            file = strstr(line, "trying file=") + strlen("trying file=");
    return file;
}

Trace loader_start(const App *app, const char *loader, Texts preloads, bool bind)
{
    Trace trace = {loader, preloads};
    trace.capture = start(app, trace, NULL, bind);
    return trace;
}

void loader_finish(App *app, Trace trace)
{
    int status;
    loader_parse(app, process_collect(trace.capture, &status));
    if (WIFSIGNALED(status) && !app->problem)
        app->problem = format("the loader %s on %s, which may be cut short", process_fate(status),
                              last_file_tried(app, trace));
}
