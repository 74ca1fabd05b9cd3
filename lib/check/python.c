/* What only Python programs have: modules, frameworks, and parts that they may do without. */
#include "check/apps.h"

static const char *framework_text(const Framework *framework)
{
    return format("%s %s in %s", framework->name, either(framework->version, "of unknown version"),
                  either(framework->path, "an unknown folder"));
}

static bool has_gpu_support(const Framework *framework)
{
    return framework->gpus && !same(framework->gpus, "none") && !framework->lacks;
}

/* Many programs load their data with one framework and compute with another. */
static bool has_other_gpu_framework(const App *app, const char *name)
{
    EACH (other, app->frameworks)
        if (!same(other->name, name) && has_gpu_support(other) && !other->optional)
            return true;
    return false;
}

static bool is_dispensable(const App *app, const char *module, bool optional)
{
    return optional || (FIND(app->frameworks, module) && has_other_gpu_framework(app, module));
}

bool python_code_is_vital(const App *app, const Code *code, bool otherwise)
{
    EACH (library, app->libraries)
        if (library->module && same(library->path, code->path))
            return library->vital && !is_dispensable(app, library->module, library->optional);
    return otherwise;
}

typedef struct {
    const char *module, *what;
    long long version;
    bool optional;
} Need;

static bool is_served(Judge *judge, const Copy *copy, Need need, long long driver)
{
    if (driver <= 0 || need.version / 1000 <= driver / 1000)
        return true;
    bool dispensable = is_dispensable(copy->app, need.module, need.optional);
    Observation *finding =
        observe_app(judge, dispensable ? APP_ARCH_OPTIONAL : APP_ARCH_RUNTIME, copy,
                    format("%s%s needs CUDA %lld, and the driver serves only up to %s.",
                           dispensable ? "A part of " : "", copy->app->name, need.version / 1000,
                           cuda_version_text(driver)));
    add_evidence(finding, copy->node, "%s", need.what);
    finding->fix = format("Install a build for CUDA %lld, upgrade the driver, or add the "
                          "cuda-compat package.",
                          driver / 1000);
    return false;
}

bool python_fits_driver(Judge *judge, const Copy *copy, long long driver)
{
    bool fits = true;
    EACH (framework, copy->app->frameworks)
        fits &= is_served(judge, copy,
                          (Need){framework->name, framework_text(framework),
                                 framework->cuda_runtime, framework->optional},
                          driver);
    EACH (library, copy->app->libraries) {
        const Framework *framework = FIND(copy->app->frameworks, library->module);
        if (!matches(library->name, "libcudart?(-*).so.[1-9][0-9]?(.*)") ||
            (framework && framework->cuda_runtime > 0))
            continue;
        Need need = {library->module,
                     format("%s loads %s", either(library->module, "Python"), library->name),
                     strtoll(strstr(library->name, ".so.") + strlen(".so."), NULL, 10) * 1000,
                     library->optional};
        fits &= is_served(judge, copy, need, driver);
    }
    return fits;
}

static void check_modules(Judge *judge, const Copy *copy)
{
    const App *app = copy->app;
    if (!app->missing_modules.count && app->doubt)
        skip(judge, CHECK_APP, ON_NODE(copy->node), SKIP_COULD_NOT,
             format("the imports of %s: %s", app->name, app->doubt));
    if (!app->missing_modules.count)
        return;
    Observation *finding =
        observe_app(judge, app->doubt ? MODULE_MISSING_UNSURE : MODULE_MISSING_IMPORT, copy,
                    format("%s imports what its Python %s.", app->name,
                           app->doubt ? "does not seem to have" : "does not have"));
    add_evidence(finding, copy->node, "the interpreter is %s (%s)", either(app->python, "unknown"),
                 either(app->python_version, "of unknown version"));
    EACH (entry, app->missing_modules)
        add_evidence(finding, copy->node, "no module named %.*s, for %s", (int)strcspn(entry, "="),
                     entry, either(strchr(entry, '='), "=the program") + 1);
    if (app->doubt)
        add_evidence(finding, copy->node, "%s", app->doubt);
}

static const Gpu *gpu_of(const Copy *copy)
{
    EACH (rank, copy->node->ranks) {
        const Gpu *gpu = FIND(copy->node->gpus, rank->gpu);
        if (gpu && !gpu->cpu && rank_uses_gpus(rank) && texts_contain(rank->apps, copy->app->id))
            return gpu;
    }
    return NULL;
}

static bool is_for_other_vendor(const Framework *framework, const Gpu *gpu)
{
    static const char *const platforms[] = {
        [VENDOR_NVIDIA] = "cuda", [VENDOR_AMD] = "rocm", [VENDOR_INTEL] = "xpu"};
    return gpu->vendor && gpu->vendor < COUNT_OF(platforms) &&
           matches(framework->gpus, "@(cuda|rocm|xpu)") &&
           !same(framework->gpus, platforms[gpu->vendor]);
}

static bool can_use(const Framework *framework, const Gpu *gpu)
{
    return has_gpu_support(framework) && !is_for_other_vendor(framework, gpu);
}

static void check_support(Judge *judge, const Copy *copy, const Framework *framework,
                          const Gpu *gpu)
{
    ReasonId reason = APP_WITHOUT_GPU_BUILD;
    const char *why = "was built without GPU support";
    if (!framework->gpus || can_use(framework, gpu))
        return;
    if (is_for_other_vendor(framework, gpu)) {
        reason = APP_WITHOUT_GPU_VENDOR;
        why = format("was built for %s, and the GPU is %s", framework->gpus,
                     either(gpu->name, vendor_kinds[gpu->vendor].title));
    } else if (framework->lacks) {
        reason = APP_WITHOUT_GPU_LIBRARY;
        why = format("finds no %s", framework->lacks);
    }
    bool served = false, needed = false;
    EACH (other, copy->app->frameworks) {
        served |= can_use(other, gpu);
        needed |= other->gpus && !other->optional;
    }
    /* With nothing but optional frameworks, one of them must be the job's. */
    Observation *finding = observe_app(
        judge, served || (framework->optional && needed) ? APP_WITHOUT_GPU_BESIDE : reason, copy,
        NULL);
    add_evidence(finding, copy->node, "%s %s", framework_text(framework), why);
    if (reason == APP_WITHOUT_GPU_LIBRARY)
        finding->fix = "Install NVIDIA's wheels with it (jax[cuda13], tensorflow[and-cuda], "
                       "cupy-cuda13x[ctk]), or add the toolkit's libraries to LD_LIBRARY_PATH.";
}

void check_python(Judge *judge, const Copy *copy)
{
    const Gpu *gpu = copy->app->frameworks.count ? gpu_of(copy) : NULL;
    check_modules(judge, copy);
    if (gpu)
        EACH (framework, copy->app->frameworks)
            check_support(judge, copy, framework, gpu);
}
