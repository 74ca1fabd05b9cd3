#include "probe/app.h"

#include <sys/stat.h>
#include <unistd.h>

#include "probe/cpu.h"
#include "probe/elf_file.h"
#include "probe/loader.h"
#include "probe/symbols.h"
#include "util/file.h"

enum { MOST_INTERPRETERS = 5, MOST_PRELOAD_BYTES = 120000 };

static bool is_image(const char *name, const char *head)
{
    return matches(name, "+([a-z-])://*") || starts_with(head, "hsqs") ||
           starts_with(head, "#!/usr/bin/env run-singularity");
}

/* The program that a #! line starts, looking through env and its options. */
static const char *interpreter_in(const char *head)
{
    Texts parts = words(text_slice(head + 2, strcspn(head + 2, "\n")), " \t");
    if (parts.count && !same(base_name(parts.at[0]), "env"))
        return parts.at[0];
    for (size_t i = 1; i < parts.count; i++)
        if (!starts_with(parts.at[i], "-") && !contains(parts.at[i], "="))
            return parts.at[i];
    return "";
}

/* Follows scripts to an ELF file. NULL if there is none to inspect. */
static const char *resolve(App *app)
{
    const char *name = app->name, *what = "it";
    for (int depth = 0; depth < MOST_INTERPRETERS; depth++) {
        const char *path = file_real_path(either(file_in_path(name), depth ? NULL : name));
        struct stat status;
        bool regular = path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
        const char *head = regular ? file_text(path) : NULL;
        if (is_image(name, head)) {
            APPEND(app->unchecked,
                   format("%s is a container image: run gpumuster inside it", app->name));
            return NULL;
        }
        if (regular && !head && access(path, X_OK) == 0) {
            APPEND(app->unchecked, format("%s may be run but not read", app->name));
            return NULL;
        }
        if (!head) {
            app->problem = format("%s %s", what,
                                  regular             ? "cannot be read"
                                  : path              ? "is not a regular file"
                                  : strchr(name, '/') ? "does not exist"
                                                      : "is not found in PATH");
            return NULL;
        }
        if (!starts_with(head, "#!"))
            return path;
        name = interpreter_in(head);
        what = strchr(name, '\r') ? "its #! line ends in a carriage return, so the interpreter"
                                  : format("its interpreter %s", name);
        texts_add_once(&app->unchecked,
                       format("%s is a script: only its interpreter was inspected; name what it "
                              "starts or imports with --app too",
                              app->name));
    }
    app->problem = "its interpreters are nested too deeply";
    return NULL;
}

static const char *folder_holding(const App *app, const char *name)
{
    Texts roots = {0}, path = words(getenv("PATH"), ":");
    APPEND(roots, dir_name(app->path));
    APPEND(roots, dir_name(dir_name(app->path)));
    EACH (folder, path)
        texts_add_once(&roots, dir_name(folder));
    texts_add_once(&roots, getenv("CONDA_PREFIX"));
    texts_add_once(&roots, getenv("CUDA_HOME"));
    Texts folders = file_glob(dir_name(app->path), "{.,*}");
    EACH (root, roots) {
        Texts inside = file_glob(root, "lib{,64}");
        EACH (folder, inside)
            APPEND(folders, folder);
    }
    Texts usual = file_glob("", "{usr/local/*,opt/*,opt/*/*}/lib{,64}");
    EACH (folder, usual)
        APPEND(folders, folder);
    EACH (folder, folders)
        if (file_exists(format("%s/%s", folder, name)))
            return file_real_path(folder);
    return NULL;
}

static void note_file(App *app, const char *path, const ElfFile *file)
{
    EACH (name, file->needed) {
        Library *library = FIND(app->libraries, name);
        if (library && !library->needed_by)
            library->needed_by = path;
    }
    if (file->hip_code)
        APPEND(app->hip_code, file->hip_code);
    if (!file->code)
        return;
    APPEND(app->code, file->code);
    if (file->code->unreadable)
        APPEND(app->unchecked,
               format("some device code in %s is in a form that gpumuster does not know", path));
}

static void read_libraries(App *app, const ElfFile *program)
{
    note_file(app, app->path, program);
    EACH (library, app->libraries) {
        ElfFile file;
        const char *error;
        /* The driver's own library has code for the GPUs that it serves. */
        if (library->path && elf_file_read(library->path, !starts_with(library->name, "libcuda.so"),
                                           &file, &error)) {
            library->build = file.build;
            library->cpu_level = file.cpu_level > 1 ? file.cpu_level : UNKNOWN;
            note_file(app, library->path, &file);
        }
        if (!library->path)
            library->unused_at = folder_holding(app, library->name);
        long long runtime = matches(library->name, "libcudart.so.[0-9][0-9]*") && !library->optional
                                ? strtoll(library->name + strlen("libcudart.so."), NULL, 10) * 1000
                                : UNKNOWN;
        app->cuda_runtime = runtime > app->cuda_runtime ? runtime : app->cuda_runtime;
    }
    /* A runtime that is linked in statically is of the toolkit that wrote the program's PTX. */
    if (app->cuda_runtime < 0 && program->code)
        app->cuda_runtime = program->code->toolkit;
    if (app->cuda_runtime < 0 && program->code)
        APPEND(app->unchecked,
               format("the version of the CUDA runtime inside %s cannot be told", app->name));
}

static const char *own_loader(void)
{
    ElfFile self;
    const char *error;
    return elf_file_read("/proc/self/exe", false, &self, &error) ? self.interpreter : NULL;
}

const char *app_loader(const App *app)
{
    ElfFile file;
    const char *error;
    if (!app->libraries.count || !elf_file_read(app->path, false, &file, &error))
        return NULL;
    return file.interpreter ? file.interpreter : own_loader();
}

App *app_link(const char *name)
{
    App *app = NEW(App);
    app->name = name;
    app->path = resolve(app);
    ElfFile file;
    if (!app->path || !elf_file_read(app->path, false, &file, &app->problem))
        return app;
    app->build = file.build;
    bool program = file.executable || file.interpreter;
    const char *loader = program ? file.interpreter : own_loader();
    if (program && access(app->path, X_OK) != 0)
        app->problem = "it is not executable";
    else if (!loader || !file.dynamic)
        APPEND(
            app->unchecked,
            format("%s is linked statically, so its libraries and its MPI cannot be told", name));
    else if (!file_exists(loader))
        app->problem = format("its loader %s does not exist", loader);
    else if (!matches(base_name(loader),
                      "@(ld-linux*|ld64.so.*|ld-2.*)")) /* another would run it */
        APPEND(app->unchecked, format("%s does not use glibc's loader", name));
    else
        loader_finish(app, loader_start(app, loader, (Texts){0}, false));
    if (!program)
        APPEND(
            app->unchecked,
            format("%s is a shared object, and may take any symbol from the program that loads it",
                   name));
    APPEND(app->unchecked, "libraries that the application loads after it has started");
    return app;
}

/* What Python's imports load. The kernel limits the length of the variable that names them. */
static Texts imported_files(App *app)
{
    Texts files = {0};
    size_t bytes = 0;
    /* Libraries come before the extensions, which may be left out without harm to others. */
    for (int extensions = 0; extensions < 2; extensions++)
        EACH (library, app->libraries)
            if (library->module && library->path &&
                same(library->name, library->module) == extensions &&
                (bytes += strlen(library->path) + 1) < MOST_PRELOAD_BYTES)
                APPEND(files, library->path);
    if (bytes >= MOST_PRELOAD_BYTES)
        APPEND(app->unchecked, "the symbols of some extension modules: there are too many");
    return files;
}

static void note_cpu_level(App *app, const ElfFile *file)
{
    app->node_cpu_level = cpu_level();
    /* The baseline is stated by the C library's start-up code, whatever the rest was built for. */
    if (file->cpu_level > 1)
        app->cpu_level = file->cpu_level;
    else if (!app->python)
        APPEND(app->unchecked, format("%s does not state which processors it runs on", app->name));
}

void app_inspect(App *app)
{
    ElfFile file;
    if (!app->build || !elf_file_read(app->path, true, &file, &app->problem))
        return;
    /* Binding every symbol takes longest, so the libraries are read meanwhile. */
    const char *loader = app->problem ? NULL : app_loader(app);
    Trace binding = loader ? loader_start(app, loader, imported_files(app), true) : (Trace){0};
    read_libraries(app, &file);
    note_cpu_level(app, &file);
    if (!loader)
        return;
    App *bound = NEW(App);
    bound->path = app->path;
    loader_finish(bound, binding);
    app->problem = bound->problem;
    app->unresolved = (Texts){0};
    symbols_record(app, bound->unresolved, !file.interpreter);
}
