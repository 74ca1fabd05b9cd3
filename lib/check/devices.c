/* Why a rank sees no GPU, or fewer than it was told to. */
#include "check/judge.h"

/* CUDA's and NVML's codes, which a saved report holds as numbers. */
enum {
    CUDA_NO_MEMORY = 2,
    CUDA_STUB = 34,
    CUDA_OLD_DRIVER = 35,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_DEVICE = 101,
    CUDA_NOT_READY = 802,
    CUDA_MISMATCH = 803,
    CUDA_COMPAT_UNSUPPORTED = 804,
    CUDA_MPS_FIRST = 805,
    CUDA_MPS_LAST = 810,
    NVML_MISMATCH = 18,
};

typedef struct {
    Judge *judge;
    const Node *node;
    const View *view;
} Scene;

typedef Observation *Diagnosis(const Scene *scene);

/* GPUs of the vendor (or of any) that are not set aside for virtual machines. */
static size_t on_bus(const Node *node, Vendor vendor, const char *driver)
{
    size_t count = 0;
    EACH (gpu, node->bus)
        count += (!vendor || gpu->vendor == vendor) && !same(gpu->driver, "vfio-pci") &&
                 (!driver || same(gpu->driver, driver));
    return count;
}

static bool has_nvidia(const Scene *scene)
{
    return on_bus(scene->node, VENDOR_NVIDIA, NULL) || scene->view->answering.count ||
           scene->view->device_files > 0;
}

static bool is_on_library_path(const View *view)
{
    Texts folders = words(view_variable(view, "LD_LIBRARY_PATH"), ":");
    EACH (folder, folders)
        if (same(folder, view->driver_entry) ||
            same(folder, format("%s/", either(view->driver_entry, ""))))
            return true;
    return false;
}

static const char *library_fix(const View *view)
{
    return format("Take %s %s.", either(view->driver_entry, "its folder"),
                  is_on_library_path(view) ? "off LD_LIBRARY_PATH"
                                           : "out of ld.so.conf and run ldconfig");
}

static Observation *stub_loaded(const Scene *scene)
{
    const View *view = scene->view;
    if (view->error_code != CUDA_STUB && !contains(view->driver_library, "/stubs/"))
        return NULL;
    Observation *finding = observe(scene->judge, LIBRARY_STUB_LOADED, scene->node);
    add_evidence(finding, scene->node, "libcuda.so.1 is %s",
                 either(view->driver_library, "a stub"));
    finding->fix = library_fix(view);
    return finding;
}

static Observation *module_missing(const Scene *scene)
{
    const Node *node = scene->node;
    if (!on_bus(node, VENDOR_NVIDIA, NULL) || on_bus(node, VENDOR_NVIDIA, "nvidia") ||
        scene->view->answering.count)
        return NULL;
    Observation *finding = observe(scene->judge, DRIVER_MISSING_MODULE, node);
    EACH (gpu, node->bus)
        if (gpu->vendor == VENDOR_NVIDIA)
            add_evidence(finding, node, "%s is bound to %s", gpu->pci,
                         either(gpu->driver, "no driver"));
    return finding;
}

/* A node's VGA adapter may well be left without a driver. */
static Observation *other_module_missing(const Scene *scene)
{
    const Node *node = scene->node;
    Observation *finding = NULL;
    EACH (gpu, node->bus)
        if (gpu->headless && gpu->driver && !same(gpu->driver, "vfio-pci"))
            return NULL;
    EACH (gpu, node->bus) {
        if (!gpu->headless || gpu->driver || !gpu->vendor || has_nvidia(scene))
            continue;
        if (!finding)
            finding = observe_as(scene->judge, DRIVER_MISSING_MODULE, node,
                                 "The node has GPUs, and no kernel driver holds any of them.");
        add_evidence(finding, node, "%s is an %s GPU without a driver", gpu->pci,
                     NAME_OF(Vendor, gpu->vendor));
    }
    return finding;
}

static Observation *build_unfit(const Scene *scene)
{
    const View *view = scene->view;
    if (view->unsupported &&
        (has_nvidia(scene) || (!view->listed && on_bus(scene->node, VENDOR_NONE, NULL))))
        return observe_as(scene->judge, BUILD_UNSUPPORTED_BACKEND, scene->node,
                          "The node has GPUs, and %s.", view->unsupported);
    if (view->no_opencl && options_of(scene->judge, scene->node)->backend == BACKEND_OPENCL) {
        Observation *finding = observe_as(scene->judge, BUILD_UNSUPPORTED_BACKEND, scene->node,
                                          "No device can be listed: libOpenCL.so.1 is not found.");
        finding->fix = "Install an OpenCL loader and the vendor's driver.";
        return finding;
    }
    if (view->error_code != CUDA_OLD_DRIVER || view->driver_cuda <= 0)
        return NULL;
    return observe_as(scene->judge, BUILD_UNSUPPORTED_BACKEND, scene->node,
                      "This gpumuster was built with CUDA %s, and the driver serves only up to %s.",
                      cuda_version_text(view->runtime_cuda), cuda_version_text(view->driver_cuda));
}

static Observation *versions_differ(const Scene *scene)
{
    const View *view = scene->view;
    if (view->error_code != CUDA_MISMATCH && view->error_code != CUDA_COMPAT_UNSUPPORTED &&
        view->nvml_status != NVML_MISMATCH)
        return NULL;
    bool compat =
        contains(view->driver_library, "/compat/") || view->error_code == CUDA_COMPAT_UNSUPPORTED;
    bool jobs_own =
        compat || view->container || is_on_library_path(view) || view_variable(view, "LD_PRELOAD");
    Observation *finding = observe(
        scene->judge, jobs_own ? DRIVER_MISMATCH_BROUGHT : DRIVER_MISMATCH_UPGRADED, scene->node);
    if (compat)
        finding->summary = "A forward-compatibility libcuda hides the driver's own.";
    add_evidence(finding, scene->node, "libcuda.so.1 is %s; the kernel module is %s",
                 either(view->driver_library, "not found"),
                 either(scene->node->driver, "of an unknown version"));
    if (jobs_own)
        finding->fix = library_fix(view);
    return finding;
}

static Observation *library_absent(const Scene *scene)
{
    const View *view = scene->view;
    if (view->error_code != CUDA_OLD_DRIVER || !has_nvidia(scene))
        return NULL;
    if (view->driver_error) {
        Observation *broken =
            observe_as(scene->judge, DRIVER_MISSING_LIBRARY, scene->node,
                       "The node has an NVIDIA GPU, and libcuda.so.1 cannot be loaded.");
        add_evidence(broken, scene->node, "%s", view->driver_error);
        broken->fix = either(container_glibc_fix(view, view->driver_error), broken->fix);
        return broken;
    }
    Observation *finding =
        observe_as(scene->judge, DRIVER_MISSING_LIBRARY, scene->node,
                   "The node has an NVIDIA GPU, and libcuda.so.1 is not found%s.",
                   view->container ? " in the container" : "");
    if (view->container)
        finding->fix = "Start the container with GPU support: apptainer --nv, docker --gpus all.";
    add_evidence(finding, scene->node, "LD_LIBRARY_PATH is %s",
                 either(view_variable(view, "LD_LIBRARY_PATH"), "not set"));
    return finding;
}

/* A node that has just booted is still registering its GPUs. */
static bool fabric_is_starting(const Node *node)
{
    EACH (gpu, node->gpus)
        if (condition_of(gpu).fabric != FABRIC_JOINING && condition_of(gpu).fabric != FABRIC_JOINED)
            return false;
    return node->gpus.count;
}

/* Under such a limit the driver's errors, and the files that seem to be missing, mean nothing. */
static Observation *too_limited(const Scene *scene)
{
    const View *view = scene->view;
    const char *limit = view_tight_limit(view, options_of(scene->judge, scene->node));
    if (!limit || !has_nvidia(scene) || view->error_code < 0 ||
        (view->open_files < 0 && view->error_code != CUDA_NO_MEMORY))
        return NULL;
    Observation *finding = observe(scene->judge, DRIVER_ERROR_LIMITED, scene->node);
    add_evidence(finding, scene->node, "%s; %s", limit, either(view->error, "CUDA failed"));
    return finding;
}

static Observation *service_down(const Scene *scene)
{
    const View *view = scene->view;
    Observation *finding = NULL;
    if (view->error_code == CUDA_NOT_READY) {
        finding =
            observe(scene->judge,
                    fabric_is_starting(scene->node) ? FABRIC_DOWN_STARTING : FABRIC_DOWN_MANAGER,
                    scene->node);
        add_evidence(finding, scene->node, "%s; the driver is %s", either(view->error, ""),
                     either(scene->node->driver, "of an unknown version"));
    } else if (view->error_code >= CUDA_MPS_FIRST && view->error_code <= CUDA_MPS_LAST) {
        finding = observe(scene->judge, MPS_UNREACHABLE_SERVER, scene->node);
        add_evidence(finding, scene->node, "%s; the pipe directory is %s", either(view->error, ""),
                     either(view_variable(view, "CUDA_MPS_PIPE_DIRECTORY"), "/tmp/nvidia-mps"));
    }
    return finding;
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

static Observation *uvm_absent(const Scene *scene)
{
    const View *view = scene->view;
    if (!view->uvm_missing || !view->answering.count || view->error_code == CUDA_NO_DEVICE ||
        view->error_code == CUDA_INVALID_DEVICE)
        return NULL;
    Observation *finding = observe(
        scene->judge, view->container ? UVM_MISSING_CONTAINER : UVM_MISSING_HOST, scene->node);
    add_evidence(finding, scene->node, "%s", either(view->error, "CUDA failed"));
    return finding;
}

/* CUDA takes entries until one is bad, so the first that gave no device is the offender. */
static Observation *report_hidden(const Scene *scene, const char *name, const char *value)
{
    const View *view = scene->view;
    Texts entries = split(value, ","), seen = {0};
    const char *offender = view->gpus.count < entries.count ? entries.at[view->gpus.count] : NULL,
               *why = "names no device here";
    EACH (entry, entries) {
        if (view->error_code == CUDA_INVALID_DEVICE && texts_contain(seen, entry)) {
            offender = entry;
            why = "is there twice";
        }
        APPEND(seen, entry);
    }
    if (view->gpus.count && (!offender || !*offender))
        return NULL;
    if (starts_with(offender, "MIG-") && view->gpus.count)
        why = "is one MIG slice more than a process can use";
    Observation *finding = observe_as(
        scene->judge, view->gpus.count ? GPU_HIDDEN_SOME : GPU_HIDDEN_ALL, scene->node, "%s %s.",
        name, view->gpus.count ? "names GPUs that CUDA does not show" : "hides every GPU");
    const char *driver =
        view->answering.count
            ? format("; the driver shows %s", counted((long long)view->answering.count, "GPU"))
            : "";
    if (offender)
        add_evidence(finding, scene->node, "%s='%s': the entry '%s' %s%s", name, value, offender,
                     why, driver);
    else
        add_evidence(finding, scene->node, "%s='' is set and empty, which means no GPU%s", name,
                     driver);
    if (view_variable(view, "SLURM_JOB_ID") && !view->gpus.count)
        finding->fix = "Request GPUs (srun --gpus-per-task=1), and leave the variable to Slurm.";
    return finding;
}

static Observation *report_void_entry(const Scene *scene)
{
    const View *view = scene->view;
    const char *name = text_slice(view->void_entry, strcspn(view->void_entry, "=")),
               *outer = vendor_kinds[VENDOR_AMD].outer_variable,
               *value = either(view_variable(view, name), "");
    Observation *finding = observe_as(
        scene->judge, view->gpus.count ? GPU_HIDDEN_SOME : GPU_HIDDEN_ALL, scene->node, "%s %s.",
        name, view->gpus.count ? "names GPUs that ROCm does not show" : "hides every GPU");
    if (*value)
        add_evidence(finding, scene->node, "%s='%s': the list ends at the entry '%s'", name, value,
                     view->void_entry + strlen(name) + (view->void_entry[strlen(name)] == '='));
    else
        add_evidence(finding, scene->node, "%s='' is set and empty, which means no GPU", name);
    if (!same(name, outer) && view_variable(view, outer)) {
        add_evidence(finding, scene->node, "it counts from 0 within %s='%s'", outer,
                     view_variable(view, outer));
        finding->fix = format("Set only one of the two. In Slurm's gres.conf, Flags=amd_gpu_env "
                              "sets only %s.",
                              outer);
    }
    return finding;
}

/* Where the worker could not tell which entry is at fault, every variable is quoted. */
static Observation *hidden_from_opencl(const Scene *scene, Vendor vendor)
{
    const VendorKind *kind = &vendor_kinds[vendor];
    Texts variables = words(kind->inner_variables, " ");
    APPEND(variables, kind->outer_variable);
    Observation *finding = NULL;
    EACH (gpu, scene->node->gpus)
        if (gpu->unlisted && gpu->vendor == vendor)
            return NULL; /* the variables leave it, so the fault is the runtime's */
    EACH (name, variables) {
        const char *value = view_variable(scene->view, name);
        if (!value || !on_bus(scene->node, vendor, NULL) || (kind->is_mask && !*value))
            continue;
        if (finding)
            add_evidence(finding, scene->node, "%s='%s' is set too", name, value);
        else
            finding = report_hidden(scene, name, value);
    }
    return finding;
}

static Observation *all_hidden(const Scene *scene)
{
    const View *view = scene->view;
    const char *value = view_variable(view, "CUDA_VISIBLE_DEVICES");
    bool no_device = view->error_code == CUDA_NO_DEVICE ||
                     view->error_code == CUDA_INVALID_DEVICE || view->error_code < 0;
    if (view->void_entry)
        return report_void_entry(scene);
    if (value && no_device &&
        (has_nvidia(scene) || (view->driver_cuda > 0 && !scene->node->bus_read)))
        return report_hidden(scene, "CUDA_VISIBLE_DEVICES", value);
    if (view->backend != BACKEND_OPENCL)
        return NULL;
    Observation *finding = hidden_from_opencl(scene, VENDOR_AMD);
    return finding ? finding : hidden_from_opencl(scene, VENDOR_INTEL);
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
        add_evidence(finding, node, "%s is an %s GPU", gpu->pci,
                     either(NAME_OF(Vendor, gpu->vendor), "unknown"));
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
    if (view->void_entry)
        return report_void_entry(scene);
    const char *visible = view_variable(view, "CUDA_VISIBLE_DEVICES");
    return visible && view->backend == BACKEND_CUDA
               ? report_hidden(scene, "CUDA_VISIBLE_DEVICES", visible)
               : NULL;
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
