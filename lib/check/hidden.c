/* GPUs that a visibility variable hides. */
#include "check/devices.h"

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

Observation *all_hidden(const Scene *scene)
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

Observation *some_hidden(const Scene *scene)
{
    const View *view = scene->view;
    if (view->void_entry)
        return report_void_entry(scene);
    const char *visible = view_variable(view, "CUDA_VISIBLE_DEVICES");
    return visible && view->backend == BACKEND_CUDA
               ? report_hidden(scene, "CUDA_VISIBLE_DEVICES", visible)
               : NULL;
}
