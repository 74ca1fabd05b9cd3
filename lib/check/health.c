/* What the driver says of each GPU's condition, with no load on it. */
#include "check/expect.h"

static void check_recovery(Judge *judge, const Subject *subject)
{
    static const char *const actions[] = {[RECOVERY_RESET] = "reset the GPU",
                                          [RECOVERY_REBOOT] = "reboot the node",
                                          [RECOVERY_STOP_PEERS] = "stop peer traffic",
                                          [RECOVERY_DRAIN] = "drain and reset the GPU",
                                          [RECOVERY_OTHER] = "recover it"};
    const char *action = actions[condition_of(subject->gpu).recovery];
    if (action)
        observe_gpu(judge, GPU_RECOVERY_ASKED, subject, "the driver asks to %s", action);
}

static double power_limit(const Subject *subject)
{
    long long watts = subject->gpu->health.power_limit_watts;
    return watts > 0 ? (double)watts : UNKNOWN;
}

void check_power(Judge *judge, const Subject *subject)
{
    double share = THRESHOLD_OF(subject->options, POWER_OF_PEERS),
           stated = (double)subject->stated->power_limit_watts;
    Expected missed =
        shortfall_of(subject, (Measure){{power_limit, stated < 0 ? UNKNOWN : share * stated},
                                        share,
                                        (double)subject->gpu->health.default_power_limit_watts,
                                        THRESHOLD_OF(subject->options, POWER_OF_DEFAULT)});
    if (!missed.source)
        return;
    ReasonId reason = missed.source == FROM_OWN_LIMIT ? POWER_LIMIT_DEFAULT : POWER_LIMIT_LOWER;
    if (missed.source == FROM_STATEMENT) {
        reason = POWER_LIMIT_STATED;
        missed.value = stated;
    }
    observe_gpu(judge, reason, subject, "%.0f W against %.0f W %s", power_limit(subject),
                missed.value, source_text(missed));
}

static bool runtime_started(const Node *node)
{
    EACH (view, node->views)
        if (view->gpus.count)
            return true;
    return false;
}

static void check_use(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    if (gpu->mig_empty)
        observe_gpu(judge,
                    could_be_hidden(subject->node) ? COMPUTE_MODE_NO_SLICE : COMPUTE_MODE_NO_WORK,
                    subject, "MIG is on and there is no slice");
    else if (gpu->compute_mode == MODE_PROHIBITED)
        observe_gpu(judge, COMPUTE_MODE_NO_WORK, subject, "the compute mode is prohibited");
    if (gpu->unlisted && runtime_started(subject->node))
        observe_gpu(judge, GPU_LOST_UNLISTED, subject, "%s",
                    gpu->vendor == VENDOR_AMD ? "KFD has it, and OpenCL does not"
                                              : "NVML has it, and CUDA does not");
    if (gpu->leftovers.count)
        observe_gpu(judge, GPU_BUSY_LEFTOVER, subject, "job %lld left process %s",
                    subject->options->ended_job, join(gpu->leftovers, ", "));
    else if (gpu->busy)
        observe_gpu(judge, GPU_BUSY_PROCESS, subject, "%sin use by %s",
                    gpu->used_bytes >= 0 ? format("%lld MiB ", gpu->used_bytes >> 20) : "",
                    gpu->processes.count ? format("process %s", join(gpu->processes, ", "))
                                         : "a process that is not visible from here");
}

static const char *why_unread(const Subject *subject)
{
    EACH (view, subject->node->views)
        if (view->nvml_status > 0)
            return format("NVML did not start (error %lld)", view->nvml_status);
    return "NVML did not answer for the device, or this build lacks it";
}

static void cover_health(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    const Health *health = &gpu->health;
    Where where = ON_GPU(subject);
    if (gpu->failed_queries.count)
        skip(judge, CHECK_HEALTH, where, SKIP_COULD_NOT,
             format("%s%s", gpu->failed_queries.at[0],
                    gpu->failed_queries.count > 1
                        ? format(", and %zu more calls", gpu->failed_queries.count - 1)
                        : ""));
    if (gpu->cpu || (!health->read && gpu->vendor && gpu->vendor != VENDOR_NVIDIA))
        skip(judge, CHECK_HEALTH, where, gpu->cpu ? SKIP_NOT_APPLICABLE : SKIP_UNSEEN,
             gpu->vendor == VENDOR_AMD
                 ? "amdgpu's files for the GPU were not read"
                 : "only NVIDIA's and AMD's drivers are asked for a GPU's health");
    else if (!health->read)
        skip(judge, CHECK_HEALTH, where, SKIP_COULD_NOT, why_unread(subject));
    else if (health->ecc_uncorrected >= 0 || condition_of(gpu).recovery ||
             health->power_limit_watts >= 0)
        cover(judge, CHECK_HEALTH, where);
    else if (!gpu->failed_queries.count)
        skip(judge, CHECK_HEALTH, where, SKIP_NOT_APPLICABLE,
             "the driver keeps no record of this GPU's health");
}

void check_health(Judge *judge)
{
    EACH (subject, judge->subjects) {
        cover_health(judge, subject);
        if (subject->gpu->health.error)
            observe_gpu(judge, GPU_LOST_UNREACHABLE, subject, "%s", subject->gpu->health.error);
        check_recovery(judge, subject);
        check_power(judge, subject);
        check_use(judge, subject);
    }
}
