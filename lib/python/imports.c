#include "python/imports.h"

#include <math.h>

#include "model/mpi.h"
#include "python/frameworks.h"
#include "python/source.h"
#include "util/file.h"

enum { MOST_FILES = 10000, MOST_BYTES = 16 << 20, DEEPEST_IMPORT = 1000, MOST_MISSING = 20 };

typedef struct {
    const char *name, *top; /* its dotted name, and the first part of that */
    Location location;
    bool found, installed, in_framework;
    When reached;
    Source *source;
} Module;

typedef struct {
    App *app;
    Finder finder;
    Natives natives;
    Groups modules;
    Groups packages;   /* the Preloading of each; the program's own modules share one */
    Groups missing;    /* under the name of a module, the files that surely import it */
    const char *doubt; /* why a module that is not found may yet be there */
    size_t files, depth;
} Walk;

static void run_module(Walk *walk, Module *module, When when);

static void note_unseen(const Walk *walk, const char *what)
{
    texts_add_once(&walk->app->unchecked, what);
}

static Preloading *preloading_of(Walk *walk, const Module *module)
{
    Group *package = groups_get(&walk->packages, module->installed ? module->top : "");
    return package->data = package->data ? package->data : allocate(sizeof(Preloading));
}

/* `parent` is NULL for a top-level module. */
static Module *find_module(Walk *walk, const Module *parent, const char *part)
{
    const char *name = parent ? format("%s.%s", parent->name, part) : part;
    Group *known = groups_get(&walk->modules, name);
    Module *module = known->data;
    if (module && (module->found || parent))
        return module;
    module = known->data = allocate(sizeof *module);
    *module = (Module){.name = name, .top = parent ? parent->top : name};
    Location *location = &module->location;
    if (parent) {
        module->found = finder_locate(&walk->finder, parent->location.folders, part, location);
        module->installed = parent->installed;
        module->in_framework = parent->in_framework;
    } else if (texts_contain(walk->finder.interpreter->built_in, name)) {
        module->found = module->installed = true;
    } else if ((module->found = finder_locate_top(&walk->finder, name, location))) {
        module->in_framework =
            texts_contain(framework_names(), name) && location->file && location->folders.count;
        module->installed = module->in_framework || same(name, "mpi4py") ||
                            finder_is_installed(&walk->finder, location->root);
    }
    return module;
}

/* Runs each package on the way. Returns the module, or NULL. */
static Module *import_module(Walk *walk, Module *parent, const char *name, When when)
{
    Texts parts = words(name, ".");
    EACH (part, parts) {
        if (parent && same(parent->name, "mpi4py") && same(part, "MPI") &&
            parent->location.folders.count) {
            Module *mpi = find_module(walk, parent, part);
            if (mpi->reached < when)
                mpi4py_load(&walk->natives, &walk->finder, parent->location.folders.at[0],
                            (mpi->reached = when) == WHEN_ALWAYS);
            return NULL;
        }
        parent = find_module(walk, parent, part);
        if (!parent->found)
            return NULL;
        run_module(walk, parent, when);
    }
    return parent;
}

/* The package that a relative import with so many dots starts from; NULL if there is none. */
static Module *package_above(const Walk *walk, const Module *module, size_t dots)
{
    Texts parts = words(module->name, ".");
    size_t dropped = dots - (module->location.folders.count > 0);
    parts.count = parts.count > dropped ? parts.count - dropped : 0;
    const Group *package = parts.count ? groups_find(&walk->modules, join(parts, ".")) : NULL;
    return package ? package->data : NULL;
}

static void note_missing(Walk *walk, const Module *importer, const char *name, When when)
{
    if (when == WHEN_ALWAYS && (!importer->installed || texts_contain(framework_names(), name)))
        groups_add(&walk->missing, name, importer->location.file);
    else if (when == WHEN_ALWAYS || !importer->installed)
        note_unseen(walk, format("the module %s, which %s, is not installed", name,
                                 importer->installed ? format("%s imports", importer->top)
                                                     : "the program may import"));
}

static void follow_import(Walk *walk, const Module *importer, const Import *import, When when)
{
    size_t dots = strspn(import->module, ".");
    const char *top = text_slice(import->module, strcspn(import->module, "."));
    /* A package copes with the failure of what it imports on a condition. */
    bool matters = texts_contain(framework_names(), top) || same(top, "mpi4py");
    if (import->when == WHEN_NEVER ||
        (importer->installed && import->when < (matters ? WHEN_PERHAPS : WHEN_ALWAYS)))
        return;
    when = import->when == WHEN_ALWAYS ? when : WHEN_PERHAPS;
    Module *base = dots ? package_above(walk, importer, dots) : NULL;
    if (dots && !base) {
        note_unseen(walk, format("the relative imports of %s", importer->location.file));
        return;
    }
    Module *module = import_module(walk, base, import->module + dots, when);
    if (!dots && !find_module(walk, NULL, top)->found)
        note_missing(walk, importer, top, when);
    if (module && module->location.folders.count)
        EACH (name, import->names)
            import_module(walk, module, name, when);
}

static void add_to_path(Walk *walk, const char *folder)
{
    const char *real = file_real_path(folder);
    if (real && !same(real, "/"))
        texts_add_once(&walk->finder.path, real);
}

/* Nothing is evaluated, so the usual outcomes are tried, after the rest of the path. */
static void guess_path(Walk *walk, const char *file, Texts written)
{
    const char *folder = dir_name(file);
    walk->doubt = format("%s changes where modules are found", file);
    EACH (part, written) {
        add_to_path(walk, format("%s/%s", folder, part));
        add_to_path(walk, format("%s/../%s", folder, part));
        add_to_path(walk, format("%s/../../%s", folder, part));
        add_to_path(walk, *part ? part : ".");
    }
}

static Source *read_source(Walk *walk, const Module *module, SourceRole role)
{
    const char *file = module->location.file, *error = NULL;
    Source *source = allocate(sizeof *source);
    size_t length;
    char *text = file_document(file, MOST_BYTES, INFINITY, &length, &error);
    if (!text && role == ROLE_SCRIPT)
        walk->app->problem = error;
    else if (!text)
        note_unseen(walk, format("%s was not followed: %s", file, error));
    else if (role == ROLE_SCRIPT)
        walk->app->script_build = format("%016llx", (unsigned long long)text_hash(text));
    *source = source_scan(either(text, ""), role);
    free(text);
    Preloading *preloading = preloading_of(walk, module);
    preloading->loads_libraries |= source->loads_libraries;
    EACH (library, source->libraries)
        APPEND(preloading->named, library);
    if (source->changes_path)
        guess_path(walk, file, source->folders);
    if (source->computes_imports)
        note_unseen(walk, format("%s imports modules whose names it computes", file));
    return source;
}

static void load_extension(Walk *walk, const Module *module, When when)
{
    const Preloading *preloading = preloading_of(walk, module);
    Library *library = natives_load(&walk->natives, module->name, module->location.file,
                                    (Loading){module->name, when == WHEN_ALWAYS, preloading});
    if (!library)
        return;
    library->vital = !module->installed;
    library->assisted = preloading->loads_libraries && !module->in_framework;
}

/* What packages load in ways that cannot be read: torchvision, OpenCV and others their one
 * extension by its path, Hugging Face's PyTorch on first use, and Keras a framework of choice. */
static void load_companions(Walk *walk, const Module *package)
{
    const char *names[] = {"_C", package->name};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Module *module = find_module(walk, package, names[i]);
        if (module->found && module->location.native)
            run_module(walk, module, WHEN_PERHAPS);
    }
    if (matches(package->name, "@(transformers|diffusers|keras)"))
        import_module(walk, NULL, "torch", WHEN_PERHAPS);
    if (same(package->name, "keras")) {
        import_module(walk, NULL, "jax", WHEN_PERHAPS);
        import_module(walk, NULL, "tensorflow", WHEN_PERHAPS);
    }
}

static void run_source(Walk *walk, Module *module, SourceRole role, When when)
{
    if (walk->depth == DEEPEST_IMPORT || (!module->source && walk->files++ >= MOST_FILES)) {
        note_unseen(walk,
                    format("imports beyond %d files or %d levels", MOST_FILES, DEEPEST_IMPORT));
        return;
    }
    module->source = module->source ? module->source : read_source(walk, module, role);
    walk->depth++;
    EACH (import, module->source->imports)
        follow_import(walk, module, import, when);
    walk->depth--;
    if (role == ROLE_INSTALLED && module->name == module->top)
        load_companions(walk, module);
}

/* All of them import NumPy, which only PyTorch can do without. */
static void run_framework(Walk *walk, const Module *module, When when)
{
    framework_load(&walk->natives, &walk->finder, module->name, &module->location,
                   when == WHEN_ALWAYS);
    import_module(walk, NULL, "numpy", same(module->name, "torch") ? WHEN_PERHAPS : when);
}

static void run_module(Walk *walk, Module *module, When when)
{
    if (module->reached >= when)
        return;
    module->reached = when;
    if (module->in_framework && module->name == module->top)
        run_framework(walk, module, when);
    else if (module->location.native && !module->in_framework)
        load_extension(walk, module, when);
    else if (module->location.file && !module->in_framework)
        run_source(walk, module, module->installed ? ROLE_INSTALLED : ROLE_OWN, when);
}

static void run_script(Walk *walk)
{
    const char *script = walk->app->script;
    Module module = {.name = "__main__", .top = "__main__", .location.file = script};
    /* A script inside a package is usually started with -m, from above it. */
    for (const char *folder = dir_name(script);
         strlen(folder) > 1 && file_exists(format("%s/__init__.py", folder));) {
        module.name = format("%s.%s", base_name(folder), module.name);
        folder = dir_name(folder);
        if (!file_exists(format("%s/__init__.py", folder)))
            add_to_path(walk, folder);
    }
    if (strchr(module.name, '.'))
        import_module(walk, NULL, module.name, WHEN_PERHAPS);
    run_source(walk, &module, ROLE_SCRIPT, WHEN_ALWAYS);
}

static void try_frameworks(Walk *walk)
{
    Texts names = framework_names();
    EACH (name, names)
        import_module(walk, NULL, name, WHEN_PERHAPS);
    import_module(walk, NULL, "mpi4py.MPI", WHEN_PERHAPS);
    note_unseen(walk, format("%s is an interpreter: only the frameworks that it has were "
                             "inspected; name the script with --app too",
                             walk->app->name));
}

static void open_path(Walk *walk, const Interpreter *interpreter)
{
    Finder *finder = &walk->finder;
    finder->home = walk->app->script ? dir_name(walk->app->script) : NULL;
    texts_add_once(&finder->path, finder->home);
    EACH (folder, interpreter->path) {
        texts_add_once(&finder->path, folder);
        if (finder_is_installed(finder, folder))
            APPEND(walk->natives.roots, folder);
        else if (file_exists(folder) && !file_exists(format("%s/.", folder)))
            walk->doubt = format("the archive %s was not opened", folder);
    }
    if (interpreter->hooks.count)
        walk->doubt = format("the import hook of %s was not asked", interpreter->hooks.at[0]);
}

static void record_missing(const Walk *walk)
{
    App *app = walk->app;
    EACH (module, walk->missing)
        if (app->missing_modules.count < MOST_MISSING)
            APPEND(app->missing_modules,
                   format("%s=%s", module->key, (const char *)module->items.at[0]));
    app->doubt = app->missing_modules.count ? walk->doubt : NULL;
}

/* PyTorch, HDF5 and others are linked with MPI, and start it only when they are asked to. */
static bool surely_starts_mpi(const Walk *walk)
{
    LibraryList mpis = app_mpi_libraries(walk->app);
    const Framework *mpi4py = FIND(walk->app->frameworks, "mpi4py");
    EACH (mpi, mpis) {
        const Library *extension = FIND(walk->app->libraries, mpi->module);
        if (!mpi->optional && (!mpi->module || (extension && extension->vital)))
            return true;
    }
    return mpi4py && !mpi4py->optional;
}

void imports_follow(App *app, const Interpreter *interpreter, const char *loader)
{
    Walk walk = {.app = app, .finder.interpreter = interpreter};
    natives_open(&walk.natives, app, loader);
    open_path(&walk, interpreter);
    if (app->script)
        run_script(&walk);
    else
        try_frameworks(&walk);
    frameworks_finish(&walk.natives, interpreter);
    record_missing(&walk);
    app->mpi_optional = app_mpi_libraries(app).count && !surely_starts_mpi(&walk);
    note_unseen(&walk, "what compiled modules import, and what installed packages import later");
}
