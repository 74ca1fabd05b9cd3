#include "check/jobs.h"

#include "model/processes.h"

static void add_use(RunningRank *rank, const GpuUse *use)
{
    GpuUse *sum = FIND(rank->uses, use->gpu);
    if (!sum) {
        APPEND(rank->uses, memcpy(allocate(sizeof *use), use, sizeof *use));
        return;
    }
    sum->memory_bytes =
        use->memory_bytes > sum->memory_bytes ? use->memory_bytes : sum->memory_bytes;
    sum->share_percent =
        use->share_percent > sum->share_percent ? use->share_percent : sum->share_percent;
}

static RunningRank *new_rank(const Process *process)
{
    RunningRank *running = allocate(sizeof *running);
    Rank *rank = running->rank = NEW(Rank);
    long long stated = parse_count(texts_lookup(process->environment, "OMP_NUM_THREADS"));
    rank->rank = process->rank;
    rank->local_rank = process->local_rank;
    rank->cpus = process->cpus;
    rank->threads = process->waiting_threads > stated ? process->waiting_threads : stated;
    return running;
}

static void add_process(RunningJob *job, Process *process)
{
    const char *key =
        process->launch && process->rank >= 0 ? process->launch : format("%lld", process->pid);
    RunningLaunch *launch = FIND(job->launches, key);
    if (!launch) {
        const char *binding = texts_lookup(process->environment, "SLURMD_TRES_BIND");
        launch = allocate(sizeof *launch);
        *launch = (RunningLaunch){.key = key, .launcher = *NEW(Launcher)};
        launch->launcher.name = process->launcher;
        const char *single = binding ? strstr(binding, "single:") : NULL;
        launch->launcher.gpu_binding = single ? text_slice(single, strcspn(single, "+;")) : NULL;
        APPEND(job->launches, launch);
    }
    /* The processes come in the order of their ranks. */
    if (!launch->ranks.count ||
        launch->ranks.at[launch->ranks.count - 1]->rank->rank != process->rank)
        APPEND(launch->ranks, new_rank(process));
    RunningRank *rank = launch->ranks.at[launch->ranks.count - 1];
    APPEND(job->processes, process);
    APPEND(rank->processes, process);
    EACH (use, process->uses)
        if (!use->graphics && FIND(job->node->gpus, use->gpu))
            add_use(rank, use);
}

JobList jobs_on(const Node *node)
{
    Groups by_key = {0};
    JobList jobs = {0};
    EACH (process, node->processes) {
        if (!process_computes(process))
            continue;
        Group *group = groups_get(&by_key, process_job_key(process));
        if (!group->data) {
            RunningJob *job = group->data = allocate(sizeof *job);
            *job = (RunningJob){node, process->job,
                                process->job
                                    ? group->key
                                    : format("the %s %s", process->launch ? "launch of" : "process",
                                             process_label(process))};
            APPEND(jobs, job);
        }
        add_process(group->data, process);
    }
    return jobs;
}

static Gpu *gpu_by_entry(const Node *node, const char *entry)
{
    EACH (gpu, node->gpus)
        /* Slurm and CUDA number slices in other ways than the driver. */
        if (gpu_is_named(gpu, entry) && !(gpu->slice && parse_count(entry) >= 0))
            return gpu;
    return NULL;
}

/* Adds the GPUs of a variable's value. False if an entry names none. */
static bool add_named(GpuList *gpus, const Node *node, const char *value)
{
    Texts entries = words(value, ", ");
    EACH (entry, entries) {
        Gpu *gpu = gpu_by_entry(node, entry);
        if (!gpu)
            return false;
        if (!FIND(*gpus, gpu->id))
            APPEND(*gpus, gpu);
    }
    return entries.count;
}

/* A cgroup or a container renumbers the GPUs, so a list counts only if it has all that are used. */
static GpuList named_by(const RunningJob *job, const char *variable)
{
    GpuList gpus = {0};
    EACH (process, job->processes) {
        GpuList own = {0};
        const char *value = texts_lookup(process->environment, variable);
        if (!add_named(&own, job->node, value))
            return (GpuList){0};
        EACH (use, process->uses)
            if (!FIND(own, use->gpu))
                return (GpuList){0};
        add_named(&gpus, job->node, value);
    }
    return gpus;
}

/* CUDA counts the fastest first, unless it is told otherwise. */
static bool is_in_bus_order(const RunningJob *job)
{
    bool alike = true, told = true;
    EACH (gpu, job->node->gpus)
        alike &= same(gpu->name, job->node->gpus.at[0]->name);
    EACH (process, job->processes)
        told &= same(texts_lookup(process->environment, "CUDA_DEVICE_ORDER"), "PCI_BUS_ID") ||
                !matches(texts_lookup(process->environment, "CUDA_VISIBLE_DEVICES"), "[0-9]*");
    return alike || told;
}

static bool any_has(const RunningJob *job, const char *pattern)
{
    EACH (process, job->processes)
        EACH (setting, process->environment)
            if (matches(setting, pattern))
                return true;
    return false;
}

/* A step of gpumuster's own, inside the job, has been given the job's GPUs too. */
static GpuList gpus_of_own_step(const RunningJob *job)
{
    const Node *node = job->node;
    GpuList gpus = {0};
    EACH (view, node->views) {
        if (!job->id || node->launcher.name != LAUNCHER_SRUN ||
            !same(view_variable(view, "SLURM_JOB_ID"), job->id))
            continue;
        if (parse_count(view_variable(view, "SLURM_GPUS_ON_NODE")) >= (long long)node->gpus.count)
            return node->gpus;
        if (!add_named(&gpus, node, view_variable(view, "SLURM_STEP_GPUS")))
            return (GpuList){0};
    }
    EACH (process, job->processes)
        EACH (use, process->uses)
            if (!FIND(gpus, use->gpu))
                return (GpuList){0};
    return gpus;
}

GpuList job_gpus(const RunningJob *job, bool *stated)
{
    /* A step on another node inherits SLURM_JOB_GPUS from the first. */
    const char *variables[] = {
        any_has(job, "SLURM_STEP_GPUS=*") ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS",
        "ROCR_VISIBLE_DEVICES", is_in_bus_order(job) ? "CUDA_VISIBLE_DEVICES" : ""};
    GpuList gpus = gpus_of_own_step(job);
    for (size_t i = 0; i < COUNT_OF(variables) && !gpus.count; i++)
        gpus = named_by(job, variables[i]);
    *stated = gpus.count;
    if (gpus.count || job->id || any_has(job, "*_VISIBLE_DEVICES=*"))
        return gpus;
    return job->node->gpus;
}
