#include "python/frameworks.h"

#include <math.h>

#include "python/source.h"
#include "util/file.h"

typedef struct {
    Natives *natives;
    Finder *finder;
    Framework *framework;
    Preloading preloading;
} Session;

typedef struct {
    const char *name;
    void (*load)(Session *session);
    /* It takes CUDA's libraries by dlopen: the one without which it cannot use a GPU. */
    const char *runtime;
    bool wheels_first; /* it looks there before LD_LIBRARY_PATH */
} FrameworkKind;

static Library *load_file(Session *session, const char *name, const char *path)
{
    const Framework *framework = session->framework;
    return natives_load(session->natives, name, path,
                        (Loading){framework->name, !framework->optional, &session->preloading});
}

/* `module` is a dotted name. NULL if it is no extension module in this version. */
static Library *load_extension(Session *session, const char *module)
{
    Texts parts = split(module, ".");
    Location location;
    bool found = finder_locate_top(session->finder, parts.at[0], &location);
    for (size_t i = 1; found && i < parts.count; i++)
        found = finder_locate(session->finder, location.folders, parts.at[i], &location);
    return found && location.native ? load_file(session, module, location.file) : NULL;
}

/* True if the package reads its own map of memory. */
static bool read_preloading(Session *session, const char *folder)
{
    size_t length;
    const char *error;
    char *text =
        file_document(format("%s/__init__.py", folder), 1 << 24, INFINITY, &length, &error);
    Source source = source_scan(either(text, ""), ROLE_INSTALLED);
    bool reads_map = contains(text, "/proc/self/maps");
    free(text);
    session->preloading = (Preloading){source.loads_libraries, source.libraries, .known = true};
    return reads_map;
}

/* PyTorch turns to the wheels if its first library fails to load. Since 2.6 it also does so after a
 * success, once its own map of memory shows CUDA's runtime. */
static void start_torch(Session *session)
{
    const char *folder = session->framework->path,
               *global = format("%s/lib/libtorch_global_deps.so", folder);
    bool looks_again = read_preloading(session, folder);
    if (!file_exists(global))
        return;
    Texts named = session->preloading.named;
    if (!natives_need_wheels(session->natives, global,
                             (Loading){.preloading = &session->preloading}))
        session->preloading.named = (Texts){0};
    load_file(session, base_name(global), global);
    if (looks_again)
        session->preloading.named = named;
}

static void load_torch(Session *session)
{
    static const char *const back_ends[][2] = {
        {"libtorch_cuda.so", "cuda"}, {"libtorch_hip.so", "rocm"}, {"libtorch_xpu.so", "xpu"}};
    Framework *framework = session->framework;
    start_torch(session);
    if (!load_extension(session, "torch._C"))
        return;
    framework->gpus = "none";
    for (size_t i = 0; i < COUNT_OF(back_ends); i++) {
        Library *kernels = FIND(session->natives->app->libraries, back_ends[i][0]);
        if (kernels) {
            framework->gpus = back_ends[i][1];
            kernels->vital = true;
        }
    }
}

static long long cuda_version_after(const char *text, const char *key)
{
    const char *found = text ? strstr(text, key) : NULL;
    long long major = found ? strtoll(found + strlen(key), NULL, 10) : 0;
    return major > 0 && major < 100 ? major * 1000 : UNKNOWN;
}

static void load_jax(Session *session)
{
    Framework *framework = session->framework;
    if (!load_extension(session, "jaxlib._jax") && !load_extension(session, "jaxlib.xla_extension"))
        return;
    framework->gpus = "none";
    EACH (root, session->finder->path) {
        /* Before it had plug-ins, jaxlib came in a build for each vendor. */
        if (file_glob(root, "jaxlib/{cuda,rocm}/*.so").count)
            framework->gpus = file_glob(root, "jaxlib/cuda/*.so").count ? "cuda" : "rocm";
        Texts plugins = file_glob(root, "jax_plugins/*/*.so");
        EACH (plugin, plugins) {
            const char *name = base_name(dir_name(plugin));
            framework->gpus = contains(name, "cuda") ? "cuda" : "other";
            framework->gpus = contains(name, "rocm") ? "rocm" : framework->gpus;
            framework->cuda_runtime = cuda_version_after(name, "cuda");
            read_preloading(session, dir_name(plugin));
            load_file(session, format("jax_plugins.%s/%s", name, base_name(plugin)), plugin);
        }
    }
}

static void load_cupy(Session *session)
{
    Framework *framework = session->framework;
    session->preloading.loads_libraries = true;
    if (!load_extension(session, "cupy._core.core"))
        return;
    load_extension(session, "cupy_backends.cuda.api.driver");
    load_extension(session, "cupy_backends.cuda.api.runtime");
    const char *wheel = file_text(format("%s/.data/_wheel.json", framework->path));
    framework->cuda_runtime = cuda_version_after(wheel, "\"cuda\": \"");
    framework->gpus = "cuda";
    EACH (library, session->natives->app->libraries)
        if (starts_with(library->name, "libamdhip64.") && same(library->module, "cupy"))
            framework->gpus = "rocm";
}

static void load_tensorflow(Session *session)
{
    Framework *framework = session->framework;
    const char *build = file_text(format("%s/python/platform/build_info.py", framework->path));
    if (!load_extension(session, "tensorflow.python._pywrap_tensorflow_internal"))
        return;
    if (contains(build, "'is_cuda_build', True"))
        framework->gpus = "cuda";
    else if (contains(build, "'is_rocm_build', True"))
        framework->gpus = "rocm";
    else if (file_glob(dir_name(framework->path), "tensorflow-plugins/*.so").count)
        framework->gpus = "other";
    else if (contains(build, "'is_cuda_build', False"))
        framework->gpus = "none";
    framework->cuda_runtime = cuda_version_after(build, "'cuda_version', '");
    /* Newer releases name it only in what they require. */
    Texts metadata = file_glob(dir_name(framework->path), "tensorflow-*.dist-info/METADATA");
    if (framework->cuda_runtime < 0 && metadata.count && same(framework->gpus, "cuda"))
        framework->cuda_runtime =
            cuda_version_after(file_text(metadata.at[0]), "nvidia-cuda-runtime-cu");
}

static const FrameworkKind kinds[] = {
    {"torch", load_torch},
    {"jax", load_jax, "libcudart", .wheels_first = true},
    {"cupy", load_cupy, "libnvrtc", .wheels_first = true},
    {"tensorflow", load_tensorflow, "libcudart"},
};

Texts framework_names(void)
{
    static Texts names;
    for (size_t i = names.count; i < COUNT_OF(kinds); i++)
        APPEND(names, kinds[i].name);
    return names;
}

static const FrameworkKind *kind_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (same(kinds[i].name, name))
            return &kinds[i];
    return NULL;
}

/* From the name of the folder of its metadata, as in cupy_cuda13x-14.2.0.dist-info. */
static const char *version_of(const char *name, const char *folder)
{
    Texts records =
        file_glob(dir_name(folder), format("%s{,_cuda*,_rocm*,_cpu}-[0-9]*-info", name));
    const char *version = records.count ? strchr(base_name(records.at[0]), '-') + 1 : NULL;
    return version ? text_slice(version, (size_t)(strrchr(version, '-') - version) -
                                             (contains(version, ".dist-") ? 5 : 0))
                   : NULL;
}

Framework *framework_record(App *app, const char *name, const char *folder, bool sure)
{
    Framework *framework = FIND(app->frameworks, name);
    if (!framework) {
        framework = NEW(Framework);
        framework->name = name;
        framework->path = folder;
        framework->version = version_of(name, folder);
        framework->optional = true;
        APPEND(app->frameworks, framework);
    }
    framework->optional &= !sure;
    return framework;
}

void framework_load(Natives *natives, Finder *finder, const char *name, const Location *location,
                    bool sure)
{
    Session session = {natives,
                       finder,
                       framework_record(natives->app, name, location->folders.at[0], sure),
                       {.known = true}};
    kind_named(name)->load(&session);
    if (!session.framework->gpus)
        texts_add_once(&natives->app->unchecked,
                       format("the native parts of %s in %s are not laid out as expected", name,
                              session.framework->path));
}

static const char *on_library_path(const char *name)
{
    Texts folders = words(getenv("LD_LIBRARY_PATH"), ":");
    EACH (folder, folders)
        if (file_exists(format("%s/%s", folder, name)))
            return format("%s/%s", folder, name);
    return NULL;
}

/* CuPy also searches the environment and the toolkit, as NVIDIA's pathfinder does. */
static const char *in_toolkit(const Interpreter *interpreter, const char *name)
{
    Texts homes = {0};
    texts_add_once(&homes, getenv("CUDA_PATH"));
    texts_add_once(&homes, getenv("CUDA_HOME"));
    texts_add_once(&homes, getenv("CONDA_PREFIX"));
    EACH (prefix, interpreter->prefixes)
        APPEND(homes, prefix);
    EACH (home, homes) {
        Texts found = file_glob(home, format("{lib64,lib,targets/*/lib}/%s", name));
        if (found.count)
            return found.at[0];
    }
    return NULL;
}

static bool load_late(Natives *natives, const Interpreter *interpreter, const FrameworkKind *kind,
                      const char *name)
{
    if (natives_find(natives, name))
        return true;
    const char *path = kind->wheels_first ? NULL : on_library_path(name);
    path = path ? path : natives_in_wheels(natives, name);
    path = path ? path : natives_on_path(natives, name);
    path = path || !same(kind->name, "cupy") ? path : in_toolkit(interpreter, name);
    static const Preloading from_wheels = {.loads_libraries = true, .known = true};
    return path && natives_load(natives, name, path, (Loading){kind->name, false, &from_wheels});
}

/* CUDA 11 has sonames of its own. */
static const char *soname_for(const char *library, long long major)
{
    const char *minor = same(library, "libcudart") ? ".0" : ".2";
    return format("%s.so.%lld%s", library, major, major == 11 ? minor : "");
}

static void finish(Natives *natives, const Interpreter *interpreter, const FrameworkKind *kind,
                   Framework *framework)
{
    enum { OLDEST_CUDA = 11, NEWEST_CUDA = 14 };
    long long stated = framework->cuda_runtime / 1000;
    bool found = false;
    for (long long major = stated ? stated : NEWEST_CUDA;
         !found && major >= (stated ? stated : OLDEST_CUDA); major--)
        found = load_late(natives, interpreter, kind, soname_for(kind->runtime, major));
    if (!found)
        framework->lacks = stated ? soname_for(kind->runtime, stated) : kind->runtime;
    if (!load_late(natives, interpreter, kind, "libnccl.so.2"))
        APPEND(natives->app->unchecked,
               format("%s finds no libnccl.so.2, which it needs only between GPUs", kind->name));
}

void frameworks_finish(Natives *natives, const Interpreter *interpreter)
{
    EACH (framework, natives->app->frameworks) {
        const FrameworkKind *kind = kind_named(framework->name);
        if (kind && kind->runtime && same(framework->gpus, "cuda"))
            finish(natives, interpreter, kind, framework);
    }
}
