/* GPUs that are on the bus, and that their driver or their runtime has lost. */
#include "check/judge.h"
#include "model/products.h"

static bool misses_a_number(const Node *node, const Settings *options)
{
    Texts entries = words(options->gpus, ", ");
    EACH (entry, entries)
        if (parse_count(entry) >= 0 && !gpu_find_named(node->gpus, entry))
            return true;
    return false;
}

static void report_lost(Judge *judge, const Node *node, const char *pci, long long index,
                        const char *how)
{
    Gpu *gpu = NEW(Gpu);
    gpu->id = either(pci, "of unknown address");
    gpu->pci = pci;
    gpu->index = index;
    /* A GPU that has no number may be the one that a number in --gpus misses. */
    const Settings *options = options_of(judge, node);
    if (!gpu_is_selected(gpu, options) && !(index < 0 && misses_a_number(node, options)))
        return;
    const BusGpu *on_bus = FIND(node->bus, pci);
    observe_gpu(judge, GPU_LOST_UNREACHABLE, &(Subject){.node = node, .gpu = gpu}, "%s%s", how,
                on_bus && on_bus->xids.count ? format("; Xid %s", join(on_bus->xids, ", ")) : "")
        ->retest = pci ? CHECK_HEALTH : CHECK_NUMBER;
}

static bool like_gpu_works(const Node *node, const BusGpu *lost)
{
    EACH (gpu, node->bus)
        if (same(gpu->model, lost->model) && gpu->driver && !same(gpu->driver, "vfio-pci"))
            return true;
    return false;
}

/* The view that may open the most GPUs knows best which of them answer. */
static const View *widest_view(const Node *node)
{
    const View *widest = NULL;
    EACH (view, node->views)
        if (view->nvml_status == 0 && (!widest || view->answering.count + view->lost.count >
                                                      widest->answering.count + widest->lost.count))
            widest = view;
    return widest;
}

static void check_drivers(Judge *judge, const Node *node)
{
    const View *view = widest_view(node);
    Texts bound = {0}, silent = {0};
    EACH (gpu, node->bus) {
        if (!gpu->driver && like_gpu_works(node, gpu))
            report_lost(judge, node, gpu->pci, UNKNOWN,
                        "it is on the bus, and the driver did not take it");
        if (same(gpu->driver, "nvidia")) {
            APPEND(bound, gpu->pci);
            if (view && !texts_contain(view->answering, gpu->pci))
                APPEND(silent, gpu->pci);
        }
    }
    /* The driver opens several files for each GPU. */
    if (!view || (view->open_files >= 0 && view_tight_limit(view, options_of(judge, node))))
        return;
    bool sees_all = !view->container && !view->confined && !view->failed_queries.count &&
                    view->device_files >= (long long)bound.count;
    for (size_t i = 0; i < view->lost.count; i++) {
        const char *entry = view->lost.at[i], *error = strchr(entry, '=');
        report_lost(judge, node, silent.count == view->lost.count ? silent.at[i] : NULL,
                    parse_count(text_slice(entry, strcspn(entry, "="))), error ? error + 1 : entry);
    }
    if (!view->lost.count && sees_all)
        EACH (pci, silent)
            report_lost(judge, node, pci, UNKNOWN, "the driver holds it, and does not list it");
}

static bool is_offered(const Node *node, const char *pci)
{
    EACH (gpu, node->gpus)
        if (same(gpu->pci, pci) && !gpu->unlisted)
            return true;
    return false;
}

/* KFD and the runtimes do not serve every model that the driver takes, such as an old display
 * adapter. One that they serve elsewhere on the node they should serve here too. */
static bool model_is_offered(const Node *node, const BusGpu *lost)
{
    EACH (gpu, node->bus)
        if (same(gpu->model, lost->model) && is_offered(node, gpu->pci))
            return true;
    return false;
}

static bool all_have_addresses(const Node *node)
{
    EACH (gpu, node->gpus)
        if (!gpu->pci && !gpu->cpu)
            return false;
    return true;
}

/* OpenCL cannot say which of several GPUs that differ only in their PCI domain it has left out. */
static void check_by_count(Judge *judge, const Node *node)
{
    size_t held = 0, listed = 0;
    EACH (gpu, node->bus) {
        if (!same(gpu->driver, "amdgpu") || !same(gpu->model, node->bus.at[0]->model) ||
            gpu->not_in_kfd)
            return;
        held++;
    }
    EACH (gpu, node->gpus)
        listed += gpu->vendor == VENDOR_AMD;
    if (listed && listed < held)
        report_lost(judge, node, NULL, UNKNOWN,
                    format("amdgpu holds %zu GPUs, and the runtime lists %zu", held, listed));
}

static void check_runtimes(Judge *judge, const Node *node)
{
    bool sees_all = node->views.count && !could_be_hidden(node);
    if (sees_all && !all_have_addresses(node)) {
        check_by_count(judge, node);
        sees_all = false;
    }
    EACH (gpu, node->bus) {
        if (!gpu->vendor || gpu->vendor == VENDOR_NVIDIA ||
            !matches(gpu->driver, vendor_kinds[gpu->vendor].drivers) || is_offered(node, gpu->pci))
            continue;
        bool served = model_is_offered(node, gpu);
        if (gpu->not_in_kfd && (served || product_of_model(gpu->model)))
            report_lost(judge, node, gpu->pci, UNKNOWN,
                        "amdgpu holds it, and KFD does not list it");
        else if (sees_all && served && gpu->vendor == VENDOR_AMD)
            report_lost(judge, node, gpu->pci, UNKNOWN,
                        "amdgpu holds it, and the runtime does not list it");
        else if (sees_all && served)
            add_evidence(observe(judge, GPU_LOST_UNLISTED, node), node,
                         "%s: %s holds it, and OpenCL does not list it", gpu->pci, gpu->driver);
    }
}

void check_lost(Judge *judge)
{
    EACH (node, judge->snapshot->nodes) {
        check_drivers(judge, node);
        check_runtimes(judge, node);
    }
}
