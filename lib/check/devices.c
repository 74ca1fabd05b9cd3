/* Why a rank sees no GPU, or fewer than it was told to. */
#include "check/devices.h"

size_t on_bus(const Node *node, Vendor vendor, const char *driver)
{
    size_t count = 0;
    EACH (gpu, node->bus)
        count += (!vendor || gpu->vendor == vendor) && !same(gpu->driver, "vfio-pci") &&
                 (!driver || same(gpu->driver, driver));
    return count;
}

bool has_nvidia(const Scene *scene)
{
    return on_bus(scene->node, VENDOR_NVIDIA, NULL) || scene->view->answering.count ||
           scene->view->device_files > 0;
}

static Observation *access_denied(const Scene *scene)
{
    const View *view = scene->view;
    Texts denied = {0};
    EACH (file, view->denied)
        if (matches(file, "/dev/@(nvidiactl|nvidia-uvm|kfd)") ||
            (view->device_files <= 0 && matches(file, has_nvidia(scene) ? "/dev/nvidia*" : "*")))
            APPEND(denied, file);
    /* A variable can only hide GPUs that may be opened. */
    if (!denied.count || view->void_entry ||
        (!has_nvidia(scene) && !on_bus(scene->node, VENDOR_NONE, NULL)))
        return NULL;
    Observation *finding = observe(scene->judge, DEVICE_DENIED_FILES, scene->node);
    add_evidence(finding, scene->node, "denied: %s", join(denied, ", "));
    if (view_variable(view, "SLURM_JOB_ID"))
        finding->fix = "Request GPUs for the job and the step: --gpus-per-task=1 or --gres=gpu:N.";
    else
        finding->fix = either(container_access_fix(view), finding->fix);
    Texts groups = {0};
    EACH (file, denied) {
        Texts owner = words(texts_lookup(view->denied_by_mode, file), " ");
        if (owner.count != 2)
            continue;
        add_evidence(finding, scene->node, "%s has group %s and mode %s", file, owner.at[0],
                     owner.at[1]);
        texts_add_once(&groups, owner.at[0]);
        finding->fix = format("Have the user added to the group %s, or the files' mode changed.",
                              join(groups, " and "));
    }
    return finding;
}

static Observation *other_vendor(const Scene *scene)
{
    const Node *node = scene->node;
    if (has_nvidia(scene) || !on_bus(node, VENDOR_NONE, NULL) ||
        options_of(scene->judge, scene->node)->backend == BACKEND_CUDA)
        return NULL;
    Observation *finding = scene->view->backend == BACKEND_OPENCL
                               ? observe(scene->judge, DRIVER_MISSING_OPENCL, node)
                               : observe_as(scene->judge, BUILD_UNSUPPORTED_BACKEND, node,
                                            "The node has GPUs that CUDA does not serve, and %s.",
                                            scene->view->no_opencl ? "libOpenCL.so.1 is not found"
                                                                   : "OpenCL was not tried");
    EACH (gpu, node->bus)
        add_evidence(finding, node, "%s is an %s GPU", gpu->pci, vendor_kinds[gpu->vendor].title);
    return finding;
}

static Observation *report_list_error(const Scene *scene)
{
    const View *view = scene->view;
    Observation *finding = observe(scene->judge, DRIVER_ERROR_LIST, scene->node);
    add_evidence(
        finding, scene->node, "%s%s%s", either(view->error, ""),
        view->error_code >= 0 ? format(" (error %lld)", view->error_code) : "",
        view->gpus.count ? format(", after %s", counted((long long)view->gpus.count, "GPU")) : "");
    finding->fix = either(container_access_fix(view), finding->fix);
    return finding;
}

static Observation *unexplained(const Scene *scene)
{
    const View *view = scene->view;
    const Node *node = scene->node;
    if (view->error_code >= 0 && view->error_code != CUDA_NO_DEVICE &&
        view->error_code != CUDA_OLD_DRIVER && (has_nvidia(scene) || !node->bus_read))
        return report_list_error(scene);
    Observation *finding = observe(scene->judge, GPU_NONE_FOUND, node);
    if (view->unsupported)
        add_evidence(finding, node, "%s", view->unsupported);
    if (node->bus_read)
        add_evidence(finding, node, "the PCI bus has %s",
                     node->bus.count ? counted((long long)node->bus.count, "GPU") : "no GPU");
    if (view->error && view->error_code != CUDA_OLD_DRIVER)
        add_evidence(finding, node, "%s", view->error);
    if (view->cpu_devices.count)
        add_evidence(finding, node, "OpenCL offers %s, which only --device-type all counts",
                     counted((long long)view->cpu_devices.count, "other device"));
    if (view->container && has_nvidia(scene))
        finding->fix =
            either(container_access_fix(view),
                   "Start the container with GPU support: apptainer --nv, docker --gpus all.");
    return finding;
}

static Observation *diagnose_absence(const Scene *scene)
{
    static Diagnosis *const causes[] = {
        stub_loaded,     module_missing, other_module_missing, too_limited,   build_unfit,
        versions_differ, library_absent, service_down,         access_denied, uvm_absent,
        all_hidden,      other_vendor,   unexplained};
    Observation *finding = NULL;
    for (size_t i = 0; !finding && i < COUNT_OF(causes); i++)
        finding = causes[i](scene);
    return finding;
}

static Observation *examine_working(const Scene *scene)
{
    const View *view = scene->view;
    const Node *node = scene->node;
    if (view->nvml_status == NVML_MISMATCH)
        add_evidence(observe(scene->judge, DRIVER_MISMATCH_NVML, node), node,
                     "NVML is %s; the kernel module is %s", either(view->nvml_library, "unknown"),
                     either(node->driver, "unknown"));
    if (contains(view->driver_library, "/compat/")) {
        Observation *finding = observe(scene->judge, DRIVER_MISMATCH_COMPAT, node);
        add_evidence(finding, node, "%s", view->driver_library);
    }
    if (view->backend == BACKEND_CUDA &&
        on_bus(node, VENDOR_AMD, NULL) + on_bus(node, VENDOR_INTEL, NULL))
        skip(scene->judge, CHECK_DEVICES, ON_NODE(node), SKIP_NOT_ASKED,
             "another vendor's GPUs are on the bus too: check them with --backend opencl");
    /* Where OpenCL took over, the code is that of the attempt with CUDA. */
    if (view->error && (view->backend != BACKEND_OPENCL || view->error_code < 0))
        add_ranks_of_view(report_list_error(scene), node, view);
    return some_hidden(scene);
}

static bool is_needed(const Node *node, const View *view)
{
    EACH (rank, node->ranks)
        if (same(rank->view, view->id) && rank_uses_gpus(rank))
            return true;
    return false;
}

static void check_view(Judge *judge, const Node *node, const View *view)
{
    if (view->no_opencl && !view->gpus.count)
        skip(judge, CHECK_DEVICES, ON_NODE(node), SKIP_COULD_NOT,
             "OpenCL's devices: libOpenCL.so.1 is not found");
    EACH (query, view->failed_queries)
        skip(judge, CHECK_DEVICES, ON_NODE(node), SKIP_COULD_NOT, query);
    Scene scene = {judge, node, view};
    Observation *finding = view->gpus.count ? examine_working(&scene) : diagnose_absence(&scene);
    if (finding)
        add_ranks_of_view(finding, node, view);
}

static void cover_rank(Judge *judge, const Node *node, const Rank *rank)
{
    const View *view = FIND(node->views, rank->view);
    if (!rank_uses_gpus(rank))
        skip(judge, CHECK_DEVICES, ON_RANK(node, rank), SKIP_NOT_APPLICABLE, NULL);
    else if (!node->views.count || (view && (view->listed || view->unsupported)))
        cover(judge, CHECK_DEVICES, ON_RANK(node, rank));
    else
        skip(judge, CHECK_DEVICES, ON_RANK(node, rank), SKIP_COULD_NOT,
             "some ranks' GPUs were not listed");
    /* A report that holds only the contract's keys has no views. */
    if (!node->views.count && !node->gpus.count && rank_uses_gpus(rank))
        add_rank(observe(judge, GPU_NONE_FOUND, node), rank);
}

void check_devices(Judge *judge)
{
    EACH (node, judge->snapshot->nodes) {
        const char *selection = options_of(judge, node)->gpus;
        if (selection && !words(selection, ", ").count) {
            skip(judge, CHECK_DEVICES, ON_NODE(node), SKIP_NOT_ASKED, "--gpus names no GPU");
            continue;
        }
        EACH (view, node->views)
            if (is_needed(node, view) && (view->listed || view->unsupported))
                check_view(judge, node, view);
        EACH (rank, node->ranks)
            cover_rank(judge, node, rank);
    }
}
