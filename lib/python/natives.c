#include "python/natives.h"

#include "probe/elf_file.h"
#include "probe/loader.h"
#include "probe/symbols.h"
#include "util/file.h"

typedef struct {
    Library *library;
    Texts needed;
    bool requested; /* by name, as a dependency */
} Object;

static Object *object_named(const Natives *natives, const char *name)
{
    const Group *group = groups_find(&natives->by_name, name);
    return group ? group->data : NULL;
}

static Object *add_object(Natives *natives, Library *library)
{
    Object *object = groups_get(&natives->by_name, library->name)->data = allocate(sizeof *object);
    *object = (Object){.library = library, .requested = true};
    return object;
}

void natives_open(Natives *natives, App *app, const char *loader)
{
    *natives = (Natives){.app = app, .loader = loader};
    EACH (library, app->libraries) {
        Object *object = add_object(natives, library);
        groups_get(&natives->by_name, base_name(library->name))->data = object; /* the loader */
    }
}

Library *natives_find(const Natives *natives, const char *name)
{
    const Object *object = object_named(natives, name);
    return object && object->library->path ? object->library : NULL;
}

const char *natives_in_wheels(Natives *natives, const char *name)
{
    if (!natives->wheels.count)
        natives->wheels = wheel_folders(natives->roots);
    EACH (folder, natives->wheels)
        if (file_exists(format("%s/%s", folder, name)))
            return format("%s/%s", folder, name);
    return NULL;
}

static App *trace(const Natives *natives, Texts preloads, bool bind)
{
    App *traced = NEW(App);
    traced->path = natives->app->path;
    loader_finish(traced, loader_start(traced, natives->loader, preloads, bind));
    return traced;
}

const char *natives_on_path(const Natives *natives, const char *name)
{
    const Library *library = FIND(trace(natives, (Texts){&name, 1}, false)->libraries, name);
    return library ? library->path : NULL;
}

static bool is_new(const Natives *natives, const Library *library)
{
    return !strchr(library->name, '/') && !natives_find(natives, library->name);
}

/* The copy in a wheel, if the package's own code would have loaded that one first. */
static const char *preloaded_copy(Natives *natives, const Library *library, Loading loading)
{
    bool wanted = !library->path;
    EACH (pattern, loading.preloading->named)
        wanted |= matches(library->name, pattern);
    const char *copy = wanted && loading.preloading->loads_libraries
                           ? natives_in_wheels(natives, library->name)
                           : NULL;
    return copy && !same(file_real_path(copy), library->path) ? copy : NULL;
}

static void add_dependency(Natives *natives, Library *library, Loading loading)
{
    Object *known = object_named(natives, library->name);
    /* It was missed before. If that import was sure, the program has failed there. */
    if (known && !known->library->optional)
        return;
    library->module = loading.module;
    library->optional = true;
    if (known) {
        *known->library = *library;
    } else {
        APPEND(natives->app->libraries, library);
        known = add_object(natives, library);
    }
    ElfFile file;
    const char *error;
    if (library->path && elf_file_read(library->path, false, &file, &error))
        known->needed = file.needed;
}

/* The file, after the libraries that earlier imports have left in the process. */
static Texts after_those_loaded(const Natives *natives, const char *path)
{
    Texts preloads = {0};
    EACH (library, natives->app->libraries)
        if (library->module && library->path && object_named(natives, library->name)->requested)
            APPEND(preloads, library->path);
    APPEND(preloads, path);
    return preloads;
}

bool natives_need_wheels(Natives *natives, const char *path, Loading loading)
{
    Texts preloads = after_those_loaded(natives, path);
    const App *traced = trace(natives, preloads, false);
    bool hidden = false;
    EACH (library, traced->libraries) {
        if (!library->path)
            return true;
        hidden |= is_new(natives, library) && preloaded_copy(natives, library, loading);
    }
    return hidden && trace(natives, preloads, true)->unresolved.count;
}

/* Returns what keeps the loader from going on, or NULL. */
static const char *load_dependencies(Natives *natives, const char *path, Loading loading)
{
    Texts preloads = after_those_loaded(natives, path);
    LibraryList chosen = {0};
    App *traced;
    for (size_t before = SIZE_MAX; before != chosen.count;) {
        before = chosen.count;
        traced = trace(natives, preloads, false);
        EACH (library, traced->libraries) {
            const char *copy = is_new(natives, library) && !FIND(chosen, library->name)
                                   ? preloaded_copy(natives, library, loading)
                                   : NULL;
            if (!copy)
                continue;
            library->path = file_real_path(copy);
            APPEND(chosen, library);
            APPEND(preloads, copy);
        }
    }
    if (traced->problem)
        return traced->problem;
    EACH (library, traced->libraries)
        APPEND(chosen, library);
    EACH (library, chosen)
        if (is_new(natives, library))
            add_dependency(natives, library, loading);
    return NULL;
}

static void make_sure(const Natives *natives, Object *object, Loading loading)
{
    if (!object || !object->library->optional ||
        /* The package's code may fetch it from anywhere. */
        (!object->library->path && loading.preloading->loads_libraries &&
         !loading.preloading->known))
        return;
    object->library->optional = false;
    object->library->module = loading.module;
    EACH (name, object->needed)
        make_sure(natives, object_named(natives, name), loading);
}

static Object *load_file(Natives *natives, const char *name, const char *path, Loading loading)
{
    ElfFile file;
    const char *problem = NULL;
    bool satisfied = true;
    elf_file_read(path, false, &file, &problem);
    EACH (needed, file.needed)
        satisfied &= natives_find(natives, needed) != NULL;
    if (!problem && !satisfied)
        problem = load_dependencies(natives, path, loading);
    if (problem && loading.sure)
        natives->app->problem =
            either(natives->app->problem, format("it imports %s, and %s", path, problem));
    else if (problem)
        texts_add_once(&natives->app->unresolved_optional, format("%s: %s", path, problem));
    if (problem)
        return NULL;
    Library *library = NEW(Library);
    library->name = name;
    library->path = file_real_path(path);
    add_dependency(natives, library, loading);
    Object *object = object_named(natives, name);
    object->requested = same(name, file.soname);
    return object;
}

Library *natives_load(Natives *natives, const char *name, const char *path, Loading loading)
{
    Object *object = natives_find(natives, name) ? object_named(natives, name)
                                                 : load_file(natives, name, path, loading);
    if (object && loading.sure)
        make_sure(natives, object, loading);
    return object ? object->library : NULL;
}
