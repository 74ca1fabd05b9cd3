/* Whether the application has device code for its AMD GPUs. */
#include "check/apps.h"

/* From worst to best. */
typedef enum { FIT_NONE, FIT_BUT_FEATURES, FIT_UNKNOWN, FIT_RUNS } Fit;

/* A generic target runs on a family of processors, as LLVM's guide to AMDGPU lists them. */
static const char *processors_of(const char *built)
{
    static const char *const families[][2] = {
        {"gfx9-generic", "gfx90[02469c]"}, {"gfx9-4-generic", "gfx9[45]?"},
        {"gfx10-1-generic", "gfx101?"},    {"gfx10-3-generic", "gfx103?"},
        {"gfx11-generic", "gfx11??"},      {"gfx12-generic", "gfx12??"}};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (same(built, families[i][0]))
            return families[i][1];
    return matches(built, "gfx+([0-9a-f])") ? built : NULL;
}

static const char *processor_in(const char *target)
{
    return text_slice(target, strcspn(target, ":"));
}

/* A target is a processor and features, as gfx90a:sramecc+:xnack-. Code that does not state a
 * feature runs with either setting. */
static Fit fit_of_target(const char *target, const char *gpu)
{
    const char *processors = processors_of(processor_in(target));
    if (!processors) /* SPIR-V, say, which is compiled when the program runs */
        return FIT_UNKNOWN;
    if (!matches(processor_in(gpu), processors))
        return FIT_NONE;
    Texts wanted = words(strchr(target, ':'), ":"), set = words(strchr(gpu, ':'), ":");
    Fit fit = FIT_RUNS;
    EACH (feature, wanted) {
        if (texts_contain(set, feature))
            continue;
        if (contains(gpu, text_slice(feature, strlen(feature) - 1)))
            return FIT_BUT_FEATURES;
        fit = FIT_UNKNOWN;
    }
    return fit;
}

static Fit fit_of(const Code *code, const char *gpu)
{
    Fit best = code->unreadable ? FIT_UNKNOWN : FIT_NONE;
    EACH (target, code->targets) {
        Fit fit = fit_of_target(target, gpu);
        best = fit > best ? fit : best;
    }
    return best;
}

static void check_code(Judge *judge, const Node *node, const App *app, const char *gpu)
{
    bool any_runs = false;
    EACH (code, app->hip_code)
        any_runs |= fit_of(code, gpu) > FIT_NONE;
    EACH (code, app->hip_code) {
        Fit fit = fit_of(code, gpu);
        if (fit == FIT_UNKNOWN)
            skip(judge, CHECK_LOADED_LATER, ON_NODE(node), SKIP_UNSEEN,
                 format("whether the device code of %s runs on %s cannot be told",
                        base_name(code->path), gpu));
        if (fit >= FIT_UNKNOWN)
            continue;
        bool vital = python_code_is_vital(app, code, !any_runs || same(code->path, app->path));
        Observation *finding =
            fit == FIT_BUT_FEATURES
                ? observe(judge, APP_ARCH_FEATURE, node)
                : observe_as(judge, vital ? APP_ARCH_CODE : APP_ARCH_LIBRARY, node,
                             "%s%s has no code that runs on %s.", vital ? "" : "A library of ",
                             app->name, processor_in(gpu));
        finding->check = CHECK_APP;
        add_evidence(finding, node, "%s holds %s; the GPU is %s", code->path,
                     join(code->targets, ", "), gpu);
        if (fit == FIT_NONE)
            finding->fix = format("Rebuild with --offload-arch=%s.", processor_in(gpu));
        EACH (rank, node->ranks)
            if (texts_contain(rank->apps, app->id))
                add_rank(finding, rank);
    }
}

static void check_app(Judge *judge, const Node *node, const App *app)
{
    Texts targets = {0};
    const char *obstacle = "there is no AMD GPU to hold its HIP code against";
    EACH (rank, node->ranks) {
        const Gpu *gpu = FIND(node->gpus, rank->gpu);
        if (!gpu || gpu->excluded || !texts_contain(rank->apps, app->id))
            continue;
        /* The runtime's own answer has the override in it, and the driver's has not. */
        if (gpu->no_runtime &&
            view_variable(FIND(node->views, rank->view), "HSA_OVERRIDE_GFX_VERSION"))
            obstacle = "HSA_OVERRIDE_GFX_VERSION makes the GPU pass for another";
        else
            texts_add_once(&targets, gpu->target);
    }
    EACH (target, targets)
        check_code(judge, node, app, target);
    if (!targets.count)
        skip(judge, CHECK_APP, ON_NODE(node), SKIP_NOT_APPLICABLE, obstacle);
}

void check_hip_code(Judge *judge)
{
    EACH (node, judge->snapshot->nodes)
        EACH (app, node->apps)
            if (app->hip_code.count)
                check_app(judge, node, app);
}
