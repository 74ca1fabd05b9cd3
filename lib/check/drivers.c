/* What keeps a driver or its libraries from showing any GPU. */
#include "check/devices.h"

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

Observation *stub_loaded(const Scene *scene)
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

Observation *module_missing(const Scene *scene)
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
Observation *other_module_missing(const Scene *scene)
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
                     vendor_kinds[gpu->vendor].title);
    }
    return finding;
}

Observation *build_unfit(const Scene *scene)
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

Observation *versions_differ(const Scene *scene)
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

Observation *library_absent(const Scene *scene)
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
Observation *too_limited(const Scene *scene)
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

Observation *service_down(const Scene *scene)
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

Observation *uvm_absent(const Scene *scene)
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
