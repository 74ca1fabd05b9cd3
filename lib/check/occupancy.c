/* ps: each GPU's pace, the processes that should not be there, and what could not be seen. */
#include "check/jobs.h"
#include "model/processes.h"

bool gpu_has_unlisted_users(const Gpu *gpu, const Settings *options)
{
    return (double)gpu->used_bytes > THRESHOLD_OF(options, IDLE_MIB) * (1 << 20);
}

/* The ranks of a job wait for each other, so all go at the pace of the slowest. */
static void name_those_held_back(const Judge *judge, Observation *seen)
{
    Groups slowed = {0};
    EACH (process, seen->node->processes)
        if (process->launch && FIND(process->uses, seen->gpu->id))
            groups_get(&slowed, process_job_key(process));
    EACH (job, judge->jobs) {
        Group *group = job->processes.count && (job->id || job->node == seen->node)
                           ? groups_find(&slowed, process_job_key(job->processes.at[0]))
                           : NULL;
        if (!group)
            continue;
        group->data = (void *)job->label;
        EACH (launch, job->launches)
            EACH (rank, launch->ranks)
                if (!FIND(rank->uses, seen->gpu->id))
                    APPEND(group->items, rank);
    }
    EACH (group, slowed)
        if (group->items.count)
            add_evidence(seen, seen->node, "it holds back %s of %s",
                         counted((long long)group->items.count, "other rank"),
                         (const char *)group->data);
}

static void check_pace(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    size_t first = judge->observations.count;
    check_throttling(judge, subject);
    if (gpu->health.clock_reasons > 0 && gpu->health.clock_reasons & CLOCK_REASON_POWER_CAP)
        check_power(judge, subject);
    for (size_t i = first; i < judge->observations.count; i++) {
        Observation *seen = judge->observations.at[i];
        seen->retest = CHECK_COUNT;
        if (gpu->clock_mhz > 0)
            add_evidence(seen, subject->node, "%s runs at %lld MHz", gpu_label(gpu),
                         gpu->clock_mhz);
        name_those_held_back(judge, seen);
    }
}

static void check_process(Judge *judge, const Subject *subject, const Process *process)
{
    const char *who = format("process %s of %s", process_label(process),
                             either(process->user, "an unknown user"));
    Observation *seen = NULL;
    if (same(process->job_state, "ended")) {
        seen = observe_gpu(judge, GPU_BUSY_LEFTOVER, subject, "job %s left %s",
                           either(process->job, "unknown"), who);
        seen->fix =
            "End the process with kill, and have the epilog look for such processes (epilog.sh).";
    } else if (process->orphaned) {
        seen = observe_gpu(judge, GPU_BUSY_ORPHAN, subject, "%s was started by %s", who,
                           launcher_kinds[process->launcher].title);
    } else if (process->job_state) {
        skip(judge, CHECK_HEALTH, ON_GPU(subject), SKIP_UNSEEN,
             "Slurm did not say whether the job of a process outside its steps has ended");
    }
    if (seen)
        seen->ranks = (Numbers){0}; /* those on the GPU may be another job's */
}

static void check_gpu(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    const Node *node = subject->node;
    bool listed = false;
    cover(judge, CHECK_HEALTH, ON_GPU(subject));
    if (gpu->health.error)
        observe_gpu(judge, GPU_LOST_UNREACHABLE, subject, "%s", gpu->health.error);
    EACH (query, gpu->failed_queries)
        skip(judge, CHECK_HEALTH, ON_GPU(subject), SKIP_COULD_NOT, query);
    check_pace(judge, subject);
    EACH (process, node->processes) {
        if (FIND(process->uses, gpu->id)) {
            listed = true;
            check_process(judge, subject, process);
        }
    }
    if (gpu->unseen_processes > 0 || (!listed && gpu_has_unlisted_users(gpu, subject->options)))
        skip(judge, CHECK_HEALTH, ON_GPU(subject), SKIP_UNSEEN,
             "some processes cannot be seen from here");
}

/* With --job, another job's GPUs are shown and not judged. */
static bool concerns_job(const Judge *judge, const Subject *subject)
{
    const char *wanted = subject->options->job;
    if (!wanted)
        return true;
    EACH (process, subject->node->processes)
        if (same(process->job, wanted) && FIND(process->uses, subject->gpu->id))
            return true;
    bool stated;
    EACH (job, judge->jobs)
        if (job->node == subject->node)
            return FIND(job_gpus(job, &stated), subject->gpu->id);
    return false;
}

static void check_listing(Judge *judge, const Node *node)
{
    const char *obstacle = NULL;
    EACH (view, node->views) {
        EACH (entry, view->lost)
            add_evidence(observe(judge, GPU_LOST_UNREACHABLE, node), node, "GPU %s",
                         join(split(entry, "="), ": "));
        EACH (query, view->failed_queries)
            skip(judge, CHECK_HEALTH, ON_NODE(node), SKIP_COULD_NOT, query);
        if (view->nvml_status > 0)
            obstacle = format("NVML did not start (error %lld)", view->nvml_status);
        obstacle = either(obstacle, view->unsupported);
    }
    if (node->gpus.count || ledger_of(judge, node)->observations.count || node->incidents.count)
        return;
    Observation *seen = node->bus.count
                            ? observe_as(judge, CHECK_SKIPPED_REQUESTED, node,
                                         "The node has GPUs, and their processes cannot be listed.")
                            : observe(judge, GPU_NONE_FOUND, node);
    add_evidence(seen, node, "%s", either(obstacle, "the driver shows no GPU to this process"));
    if (!node->bus.count)
        seen->fix = "Run it on a node that has GPUs.";
    EACH (view, node->views)
        seen->fix = either(container_access_fix(view), seen->fix);
}

void check_occupancy(Judge *judge)
{
    for (CheckId check = 0; check < CHECK_COUNT; check++)
        if (check != CHECK_COMPLETION && check != CHECK_MAPPING && check != CHECK_AFFINITY)
            skip(judge, check, EVERYWHERE, SKIP_NOT_ASKED,
                 check == CHECK_HEALTH ? "ps reads only a GPU's processes and clocks"
                                       : "ps only looks at what is running");
    EACH (node, judge->snapshot->nodes)
        check_listing(judge, node);
    EACH (subject, judge->subjects)
        if (concerns_job(judge, subject))
            check_gpu(judge, subject);
}
