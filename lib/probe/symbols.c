#include "probe/symbols.h"

#include "probe/elf_file.h"
#include "util/file.h"

enum { MOST_RECORDED = 20, MOST_NAMED = 3 };

static const char UNDEFINED[] = "undefined symbol: ";

Texts wheel_folders(Texts roots)
{
    Texts folders = {0};
    EACH (root, roots) {
        Texts found = file_glob(root, "{nvidia/*/lib,*/lib64,*/lib,*.libs}");
        EACH (folder, found)
            APPEND(folders, folder);
    }
    return folders;
}

/* NULL for a complaint about a version alone. */
static const char *symbol_in(const char *complaint)
{
    const char *symbol = strstr(complaint, "symbol");
    if (!symbol || contains(complaint, ": version `"))
        return NULL;
    symbol += strcspn(symbol, " ");
    symbol += strspn(symbol, " ");
    return text_slice(symbol, strcspn(symbol, ", "));
}

/* The file that needs it ends the line: "(PATH)" or "(required by PATH)". */
static const Library *requester_of(const App *app, const char *complaint)
{
    const char *last = strstr(complaint, " (/"), *required = strstr(complaint, "(required by ");
    const char *start = required ? required + strlen("(required by ") : last ? last + 2 : NULL;
    const char *path =
        start && *start ? file_real_path(text_slice(start, strlen(start) - 1)) : NULL;
    EACH (library, app->libraries)
        if (same(library->path, either(path, "")))
            return library;
    return NULL;
}

static void add_own_folders(Texts *folders, Texts *roots, const char *path)
{
    ElfFile file;
    const char *error, *packages = strstr(path, "-packages/");
    if (packages)
        texts_add_once(roots, text_slice(path, (size_t)(packages - path) + strlen("-packages")));
    if (!elf_file_read(path, false, &file, &error))
        return;
    EACH (entry, file.search_path)
        texts_add_once(folders, matches(entry, "$@(ORIGIN|{ORIGIN})*")
                                    ? format("%s%s", dir_name(path), either(strchr(entry, '/'), ""))
                                    : entry);
}

/* Where the application's files expect their libraries, and where the job and the system have some.
 */
static Texts other_folders(const App *app)
{
    Texts folders = {0}, roots = {0}, listed = words(getenv("LD_LIBRARY_PATH"), ":");
    add_own_folders(&folders, &roots, app->path);
    EACH (library, app->libraries)
        if (library->path)
            add_own_folders(&folders, &roots, library->path);
    Texts wheels = wheel_folders(roots);
    EACH (folder, wheels)
        texts_add_once(&folders, folder);
    EACH (folder, listed)
        texts_add_once(&folders, folder);
    EACH (library, app->libraries)
        if (library->path && matches(library->name, "libc.so.*"))
            texts_add_once(&folders, dir_name(library->path));
    return folders;
}

static const char *entry_of_library_path(const Library *library)
{
    Texts listed = words(getenv("LD_LIBRARY_PATH"), ":");
    EACH (folder, listed)
        if (same(file_real_path(format("%s/%s", folder, library->name)), library->path))
            return folder;
    return NULL;
}

/* What the library would have to define: the symbols, and each version that is asked of it. */
static Texts wanted_of(const Library *library, Texts complaints)
{
    Texts wanted = {0};
    EACH (complaint, complaints) {
        const char *version = strstr(complaint, ": version `");
        const char *file = version ? text_slice(complaint, (size_t)(version - complaint)) : NULL;
        if (!version)
            texts_add_once(&wanted, symbol_in(complaint));
        else if (same(file_real_path(file), library->path))
            texts_add_once(&wanted, text_slice(strchr(version, '`') + 1,
                                               strcspn(strchr(version, '`') + 1, "'")));
    }
    return wanted;
}

static Texts find_hidden_copies(const App *app, Texts complaints)
{
    Texts folders = other_folders(app), copies = {0};
    EACH (library, app->libraries) {
        for (size_t i = 0; i < folders.count && library->path && !library->hides; i++) {
            const char *copy = format("%s/%s", folders.at[i], library->name);
            copy = file_exists(copy) ? file_real_path(copy) : NULL;
            if (!copy || same(copy, library->path))
                continue;
            Texts wanted = wanted_of(library, complaints);
            if (!elf_file_defines(copy, wanted) || elf_file_defines(library->path, wanted))
                continue;
            library->hides = copy;
            library->found_in = entry_of_library_path(library);
            APPEND(copies, copy);
        }
    }
    return copies;
}

/* A symbol without a version names no library, so whatever was loaded before may have it. */
static bool may_come_from_elsewhere(const char *complaint, Texts hidden_copies)
{
    const char *symbol = symbol_in(complaint);
    if (!starts_with(complaint, UNDEFINED) || contains(complaint, ", version "))
        return false;
    EACH (copy, hidden_copies)
        if (elf_file_defines(copy, (Texts){&symbol, 1}))
            return false;
    return true;
}

void symbols_record(App *app, Texts all, bool hosted)
{
    Texts complaints = {0}, unjudged = {0};
    EACH (complaint, all)
        if (!hosted || !matches(complaint, "undefined symbol: ?(_)Py*"))
            APPEND(complaints, complaint);
    Texts copies = complaints.count ? find_hidden_copies(app, complaints) : (Texts){0};
    EACH (complaint, complaints) {
        const Library *requester = requester_of(app, complaint),
                      *extension = requester ? FIND(app->libraries, requester->module) : NULL;
        Texts *list =
            requester && requester->optional ? &app->unresolved_optional : &app->unresolved;
        if (list->count >= MOST_RECORDED)
            continue;
        if ((hosted || (extension && extension->assisted)) &&
            may_come_from_elsewhere(complaint, copies))
            APPEND(unjudged, symbol_in(complaint));
        else
            texts_add_once(list, complaint);
    }
    if (unjudged.count)
        APPEND(app->unchecked,
               format("%s must come from what is loaded before %s: %s%s",
                      counted((long long)unjudged.count, "symbol"),
                      hosted ? app->name : "an extension",
                      join((Texts){unjudged.at,
                                   unjudged.count < MOST_NAMED ? unjudged.count : MOST_NAMED},
                           ", "),
                      unjudged.count > MOST_NAMED ? ", ..." : ""));
}
