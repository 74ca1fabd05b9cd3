/* Whether the application can be loaded, everywhere alike, and run on these GPUs. */
#include "check/apps.h"

#include "model/mpi.h"

const char *forwarding_fix(const Launcher *launcher, const char *folder)
{
    const char *add = folder ? format("Add %s to LD_LIBRARY_PATH", shell_quote(folder))
                             : "Install it, or add its folder to LD_LIBRARY_PATH";
    const char *forward = launcher_kinds[launcher->name].forward;
    return forward ? format("%s, and forward that to every node: %s.", add, forward)
                   : format("%s.", add);
}

Observation *observe_app(Judge *judge, ReasonId reason, const Copy *copy, const char *summary)
{
    Observation *finding = observe(judge, reason, copy->node);
    finding->summary = either(summary, finding->summary);
    finding->check = CHECK_APP;
    EACH (rank, copy->node->ranks)
        if (texts_contain(rank->apps, copy->app->id))
            add_rank(finding, rank);
    return finding;
}

static const View *view_of(const Copy *copy)
{
    EACH (rank, copy->node->ranks)
        if (texts_contain(rank->apps, copy->app->id))
            return FIND(copy->node->views, rank->view);
    return NULL;
}

static void name_hiding_libraries(Observation *finding, const Copy *copy)
{
    EACH (library, copy->app->libraries) {
        if (!library->hides || !library->path)
            continue;
        add_evidence(finding, copy->node, "%s is taken from %s, which hides %s", library->name,
                     either(library->found_in, dir_name(library->path)), library->hides);
        const char *better = shell_quote(dir_name(library->hides));
        finding->fix = library->found_in
                           ? format("Take %s off LD_LIBRARY_PATH, or put %s before it.",
                                    shell_quote(library->found_in), better)
                           : format("Put %s first on LD_LIBRARY_PATH.", better);
    }
}

static void report_unresolved(Judge *judge, const Copy *copy, Texts lines, bool optional)
{
    const char *summary = format(optional ? "A module that %s may do without cannot be loaded."
                                          : "The libraries found for %s lack what it needs.",
                                 copy->app->name);
    /* A symbol may be undefined only because its version is. */
    bool versions = false;
    EACH (line, lines)
        versions |= !starts_with(line, "undefined symbol");
    if (!lines.count)
        return;
    ReasonId reason = versions ? LIBRARY_VERSION_VERSION : LIBRARY_VERSION_SYMBOL;
    Observation *finding =
        observe_app(judge, optional ? LIBRARY_VERSION_OPTIONAL : reason, copy, summary);
    name_hiding_libraries(finding, copy);
    EACH (line, lines) {
        add_evidence(finding, copy->node, "%s", line);
        finding->fix = either(container_glibc_fix(view_of(copy), line), finding->fix);
    }
}

static void check_cpu_level(Judge *judge, const Copy *copy, const char *path, long long level,
                            bool optional)
{
    long long offered = copy->app->node_cpu_level;
    if (offered > 0 && level > offered)
        add_evidence(observe_app(judge, optional ? APP_ARCH_OPTIONAL : APP_ARCH_CPU, copy, NULL),
                     copy->node, "%s needs x86-64-v%lld, and the node has v%lld",
                     either(path, copy->app->name), level, offered);
}

/* `found` has, under each library's name, the first node that resolves it. */
static void check_libraries(Judge *judge, const Copy *copy, const Groups *found)
{
    const App *app = copy->app;
    Texts hwlocs = {0};
    EACH (library, app->libraries) {
        if (library->path && matches(library->name, "libhwloc.so.*"))
            APPEND(hwlocs, library->path);
        check_cpu_level(judge, copy, library->path, library->cpu_level, library->optional);
        if (starts_with(library->name, "libcuda.so") && contains(library->path, "/stubs/") &&
            !library->optional) {
            Observation *stub = observe_app(judge, LIBRARY_STUB_LOADED, copy, NULL);
            add_evidence(stub, copy->node, "libcuda.so.1 is %s", library->path);
            stub->fix = format("Take %s off LD_LIBRARY_PATH and out of the application's RPATH.",
                               dir_name(library->path));
        }
        if (library->path)
            continue;
        Observation *finding = observe_app(
            judge, library->optional ? LIBRARY_MISSING_OPTIONAL : LIBRARY_MISSING_APP, copy,
            format("%s %s %s, which is not found.", app->name,
                   library->optional ? "may need" : "needs", library->name));
        add_evidence(finding, copy->node, "%s asks for it",
                     either(library->needed_by, either(app->path, app->name)));
        const Group *elsewhere = groups_find(found, library->name);
        const Library *there = elsewhere ? elsewhere->data : NULL;
        if (there)
            add_evidence(finding, elsewhere->items.at[0], "found as %s", there->path);
        if (library->unused_at)
            add_evidence(finding, copy->node, "it lies in %s, which is not searched",
                         library->unused_at);
        finding->fix = forwarding_fix(&copy->node->launcher, library->unused_at ? library->unused_at
                                                             : there ? dir_name(there->path)
                                                                     : NULL);
    }
    check_cpu_level(judge, copy, app->path, app->cpu_level, false);
    report_unresolved(judge, copy, app->unresolved, false);
    report_unresolved(judge, copy, app->unresolved_optional, true);
    if (hwlocs.count > 1)
        add_evidence(observe_app(judge, LIBRARY_VERSION_HWLOC, copy,
                                 format("%s loads two major versions of hwloc.", app->name)),
                     copy->node, "%s", join(hwlocs, " and "));
}

/* Under MPICH's own soname, only its description of itself gives it away. */
static bool is_crays(const Node *node, const Library *library)
{
    EACH (mpi, node->mpis)
        if (same(mpi->path, library->path) && mpi_is_cray(mpi))
            return true;
    return matches(base_name(library->name), CRAY_LIBRARY_PATTERN);
}

/* It was named only to say which Python runs a script. */
static bool is_scripts_interpreter(const Copy *copy)
{
    EACH (other, copy->node->apps)
        if (other->script && !copy->app->script && same(other->path, copy->app->path))
            return true;
    return false;
}

static void check_mpi(Judge *judge, const Copy *copy)
{
    const App *app = copy->app;
    LibraryList mpis = app_mpi_libraries(app);
    size_t loaded = 0;
    bool transport = false;
    const Launcher *launcher = &copy->node->launcher;
    /* srun starts programs of every kind. */
    if (!mpis.count && !app->problem && !is_scripts_interpreter(copy) && launcher->size > 1 &&
        launcher_kinds[launcher->name].only_mpi)
        observe_app(judge, APP_WITHOUT_MPI_LINKED, copy,
                    format("An MPI launcher starts %s, which is not linked with MPI.", app->name));
    /* The standard ABI is a layer over the same install's own library. */
    EACH (mpi, mpis)
        loaded += mpi->path && !mpi->optional && !contains(mpi->name, "_abi");
    EACH (library, app->libraries)
        transport |= starts_with(base_name(library->name), "libmpi_gtl_");
    EACH (mpi, mpis) {
        if (loaded > 1) {
            Observation *finding =
                observe_app(judge, MPI_MISMATCH_IN_APP, copy,
                            format("%s loads more than one MPI library.", app->name));
            add_evidence(finding, copy->node, "%s, for %s", either(mpi->path, mpi->name),
                         either(mpi->needed_by, "LD_PRELOAD"));
        }
        if (transport || app->mpi_optional || !is_crays(copy->node, mpi))
            continue;
        EACH (view, copy->node->views)
            if (same(view_variable(view, "MPICH_GPU_SUPPORT_ENABLED"), "1"))
                observe_app(judge, MPI_NOT_GPU_AWARE_TRANSPORT, copy,
                            format("MPICH_GPU_SUPPORT_ENABLED=1, and %s is not linked with Cray's "
                                   "GPU transport library.",
                                   app->name));
    }
}

/* A target is sm_90, sm_90a, sm_100f or compute_80; `capability` is 10 x major + minor. */
static bool target_runs(const char *target, long long capability, bool ptx_compiles)
{
    char *suffix;
    long long built = strtoll(target + strcspn(target, "0123456789"), &suffix, 10);
    bool ptx = starts_with(target, "compute_");
    if (ptx && !ptx_compiles)
        return false;
    /* Machine code for a desktop GPU does not run on these Tegras. */
    if (*suffix == 'a' || (!ptx && (capability == 72 || capability == 87)))
        return built == capability;
    return built <= capability && ((ptx && *suffix != 'f') || built / 10 == capability / 10);
}

static bool code_runs(const Code *code, long long capability, long long driver)
{
    EACH (target, code->targets)
        if (target_runs(target, capability, driver < 0 || code->toolkit <= driver))
            return true;
    return code->unreadable;
}

/* They also keep code in forms of their own: cuFFT lists only sm_75, and runs on every GPU. */
static bool is_nvidias_library(const Code *code)
{
    return matches(
        base_name(code->path),
        "lib@(cufft|cublas|cusparse|cusolver|curand|cudnn|cutensor|npp|nvrtc|nvJitLink)*");
}

static void check_code(Judge *judge, const Copy *copy, const Gpu *gpu, long long driver)
{
    const App *app = copy->app;
    long long capability = (long long)(strtod(gpu->compute_capability, NULL) * 10 + 0.5);
    bool any_runs = false;
    EACH (code, app->code)
        any_runs |= code_runs(code, capability, driver);
    EACH (code, app->code) {
        if (code_runs(code, capability, driver))
            continue;
        if (is_nvidias_library(code)) {
            skip(judge, CHECK_LOADED_LATER, ON_NODE(copy->node), SKIP_UNSEEN,
                 format("the device code of %s cannot be told", base_name(code->path)));
            continue;
        }
        bool vital = python_code_is_vital(app, code, !any_runs || same(code->path, app->path));
        Observation *finding =
            observe_app(judge, vital ? APP_ARCH_CODE : APP_ARCH_LIBRARY, copy,
                        format("%s%s has no code that runs on compute capability %s.",
                               vital ? "" : "A library of ", app->name, gpu->compute_capability));
        add_evidence(finding, copy->node, "%s holds %s%s", code->path, join(code->targets, ", "),
                     code_runs(code, capability, UNKNOWN)
                         ? format("; its PTX is from CUDA %s, and the driver compiles up to %s",
                                  cuda_version_text(code->toolkit), cuda_version_text(driver))
                         : "");
        finding->fix = format("%s with -gencode arch=compute_%lld,code=sm_%lld.",
                              app->python ? "Install a build for this GPU, or rebuild" : "Rebuild",
                              capability, capability);
    }
}

static void check_against_gpus(Judge *judge, const Copy *copy)
{
    const Node *node = copy->node;
    const App *app = copy->app;
    Texts capabilities = {0};
    EACH (rank, node->ranks) {
        const View *view = FIND(node->views, rank->view);
        if (!view || !texts_contain(rank->apps, app->id) || !rank_uses_gpus(rank))
            continue;
        if (!app->python && view->driver_cuda > 0 &&
            app->cuda_runtime / 1000 > view->driver_cuda / 1000) {
            observe_app(judge, APP_ARCH_RUNTIME, copy,
                        format("%s needs CUDA %lld, and the driver serves only up to %s.",
                               app->name, app->cuda_runtime / 1000,
                               cuda_version_text(view->driver_cuda)));
            return;
        }
        if (app->python && !python_fits_driver(judge, copy, view->driver_cuda))
            return;
        const Gpu *gpu = FIND(node->gpus, rank->gpu);
        if (gpu && !gpu->excluded && matches(gpu->compute_capability, "[0-9]?([0-9]).[0-9]") &&
            !texts_contain(capabilities, gpu->compute_capability)) {
            APPEND(capabilities, gpu->compute_capability);
            check_code(judge, copy, gpu, view->driver_cuda);
        }
    }
    if (app->code.count && !capabilities.count)
        skip(judge, CHECK_APP, ON_NODE(node), SKIP_NOT_APPLICABLE,
             "there is no CUDA GPU to hold its device code against");
}

static void note_build(Groups *files, const char *name, const char *build, const char *path,
                       const Copy *copy)
{
    if (!build || !name)
        return;
    Group *file = groups_get(files, name);
    file->data = file->data ? file->data : allocate(sizeof(Groups));
    Group *version = groups_add(file->data, build, copy);
    version->data = (void *)path;
}

static void check_drift(Judge *judge, const Groups *files)
{
    EACH (file, *files) {
        const Groups *builds = file->data;
        const Group *usual = groups_largest(builds);
        EACH (build, *builds) {
            if (build == usual)
                continue;
            EACH (item, build->items) {
                const Copy *copy = item;
                add_evidence(observe_app(judge, LIBRARY_DRIFT_BUILDS, copy, NULL), copy->node,
                             "%s is %s (build %.12s), elsewhere %s (build %.12s)", file->key,
                             either(build->data, ""), build->key, either(usual->data, ""),
                             usual->key);
            }
        }
    }
}

static void cover_ranks(Judge *judge, const Node *node)
{
    skip(judge, CHECK_LOADED_LATER, ON_NODE(node), SKIP_NOT_ASKED, NULL);
    EACH (rank, node->ranks) {
        if (!rank->apps.count)
            skip(judge, CHECK_APP, ON_RANK(node, rank), SKIP_NOT_ASKED, NULL);
        EACH (id, rank->apps) {
            if (FIND(node->apps, id))
                cover(judge, CHECK_APP, ON_RANK(node, rank));
            else
                skip(judge, CHECK_APP, ON_RANK(node, rank), SKIP_COULD_NOT,
                     "it was not inspected for every rank");
        }
    }
}

void check_apps(Judge *judge)
{
    LIST(Copy) copies = {0};
    Groups found = {0}, by_app = {0};
    EACH (node, judge->snapshot->nodes) {
        EACH (app, node->apps) {
            Copy *copy = allocate(sizeof *copy);
            *copy = (Copy){node, app};
            APPEND(copies, copy);
            /* Two programs of one launch may each have their own build of a library. */
            Group *files = groups_get(&by_app, app->name);
            files->data = files->data ? files->data : allocate(sizeof(Groups));
            note_build(files->data, app->name, app->build, app->path, copy);
            note_build(files->data, "the script", app->script_build, app->script, copy);
            EACH (library, app->libraries) {
                /* Driver and MPI versions have findings of their own. */
                if (!matches(library->name, "lib@(cuda|nvidia-*).so*") &&
                    !matches(library->name, MPI_LIBRARY_PATTERN))
                    note_build(files->data, library->name, library->build, library->path, copy);
                if (library->path && !groups_find(&found, library->name))
                    groups_add(&found, library->name, node)->data = library;
            }
        }
        cover_ranks(judge, node);
    }
    EACH (copy, copies) {
        if (copy->app->problem)
            observe_app(judge, APP_MISSING_FILE, copy,
                        format("%s cannot be started: %s.", copy->app->name, copy->app->problem));
        EACH (reason, copy->app->unchecked)
            skip(judge, CHECK_LOADED_LATER, ON_NODE(copy->node), SKIP_UNSEEN, reason);
        check_libraries(judge, copy, &found);
        check_mpi(judge, copy);
        check_against_gpus(judge, copy);
        check_python(judge, copy);
    }
    EACH (files, by_app)
        check_drift(judge, files->data);
}
