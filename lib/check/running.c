/* ps: how each running job is spread over its own GPUs and CPUs. */
#include "check/jobs.h"
#include "model/processes.h"

typedef struct {
    Judge *judge;
    const RunningJob *job;
    const Settings *options;
    Texts idle;
} Scene;

/* A bare context takes some hundred MiB, and no time. */
static bool is_light(const GpuUse *use, const Settings *options)
{
    return use->share_percent <= 0 && use->memory_bytes >= 0 &&
           (double)use->memory_bytes <= THRESHOLD_OF(options, STRAY_MIB) * (1 << 20);
}

/* Some drivers also list a process on each GPU whose memory it has only mapped. */
static bool is_context(const GpuUse *use, const Settings *options)
{
    return (double)use->memory_bytes >= THRESHOLD_OF(options, CONTEXT_MIB) * (1 << 20);
}

static size_t ranks_on(const RunningLaunch *launch, const char *gpu)
{
    size_t count = 0;
    EACH (rank, launch->ranks)
        count += FIND(rank->uses, gpu) != NULL;
    return count;
}

/* Before it has work, a rank's own GPU is the one that fewest others have touched. */
static const GpuUse *main_use(const RunningLaunch *launch, const RunningRank *rank,
                              const Settings *options)
{
    const GpuUse *best = NULL;
    EACH (use, rank->uses) {
        long long order = 1;
        if (best)
            order = is_light(best, options) - is_light(use, options);
        if (!order)
            order = (long long)ranks_on(launch, best->gpu) - (long long)ranks_on(launch, use->gpu);
        if (!order)
            order = use->memory_bytes - best->memory_bytes;
        best = order > 0 ? use : best;
    }
    return best;
}

static bool is_anothers(const RunningLaunch *launch, const RunningRank *rank, const char *gpu)
{
    EACH (other, launch->ranks)
        if (other != rank && same(other->rank->gpu, gpu))
            return true;
    return false;
}

static void report_strays(const Scene *scene, const Groups *strays)
{
    const Node *node = scene->job->node;
    EACH (group, *strays) {
        const Gpu *gpu = FIND(node->gpus, group->key);
        if (gpu->excluded)
            continue;
        Observation *finding = observe(scene->judge, GPU_OVERSUBSCRIBED_STRAY, node);
        double mib = 0;
        EACH (item, group->items) {
            const RunningRank *rank = item;
            add_rank(finding, rank->rank);
            mib += (double)FIND(rank->uses, gpu->id)->memory_bytes / (1 << 20);
        }
        APPEND(finding->involved, gpu);
        add_evidence(finding, node, "%s: %s holds %.0f MiB in the idle contexts of rank%s %s",
                     scene->job->label, gpu_label(gpu), mib, group->items.count > 1 ? "s" : "",
                     numbers_fold(&finding->ranks, 0));
    }
}

/* True if it has named the idle GPUs. */
static bool check_sharing(const Scene *scene, const RunningLaunch *launch)
{
    Spread spread = spread_open(scene->job->node, &launch->launcher);
    View *view = NEW(View);
    view->environment = launch->ranks.at[0]->processes.at[0]->environment;
    spread.view = view;
    Groups strays = {0};
    EACH (rank, launch->ranks) {
        EACH (use, rank->uses) {
            if (same(use->gpu, rank->rank->gpu) || !is_light(use, scene->options))
                spread_add(&spread, rank->rank, use->gpu);
            else if (is_context(use, scene->options) && is_anothers(launch, rank, use->gpu))
                groups_add(&strays, use->gpu, rank);
        }
    }
    report_strays(scene, &strays);
    if (spread.most_sharing < 2)
        return false;
    add_evidence(report_sharing(scene->judge, &spread, scene->idle, 0), scene->job->node, "in %s",
                 scene->job->label);
    return true;
}

static bool is_idle(const Node *node, const Gpu *gpu, const Settings *options)
{
    bool drawn_on = false;
    EACH (process, node->processes) {
        const GpuUse *use = FIND(process->uses, gpu->id);
        if (use && !use->graphics && !process->service)
            return false;
        drawn_on |= use != NULL;
    }
    return !gpu->excluded && gpu->unseen_processes <= 0 && !gpu->failed_queries.count &&
           !gpu->health.error && (drawn_on || !gpu_has_unlisted_users(gpu, options));
}

static void check_job(Judge *judge, const RunningJob *job)
{
    const Node *node = job->node;
    Scene scene = {judge, job, options_of(judge, node)};
    bool stated, named = false;
    GpuList own = job_gpus(job, &stated);
    EACH (gpu, own)
        if (is_idle(node, gpu, scene.options))
            APPEND(scene.idle, gpu_label(gpu));
    if (!own.count && !job->processes.count)
        skip(judge, CHECK_MAPPING, ON_NODE(node), SKIP_COULD_NOT,
             format("%s has no process on a GPU", job->label));
    else if (!own.count)
        skip(judge, CHECK_MAPPING, ON_NODE(node), SKIP_UNSEEN,
             "which GPUs some jobs were granted cannot be told");
    EACH (launch, job->launches) {
        Launch bound = {node, .launcher = &launch->launcher};
        EACH (rank, launch->ranks) {
            bound.allowed = rank->processes.at[0]->allowed;
            APPEND(bound.ranks, rank->rank);
        }
        named |= check_sharing(&scene, launch);
        check_binding(judge, &bound);
    }
    if (!stated || named || !scene.idle.count)
        return;
    Observation *finding = observe(judge, GPU_IDLE_GRANTED, node);
    add_evidence(finding, node, "%s has %s here; idle: %s", job->label,
                 counted((long long)own.count, "GPU"), join(scene.idle, ", "));
}

static bool is_judged(const RunningJob *job, const Settings *options)
{
    return !options->job || same(job->id, options->job);
}

static void list_ranks(Node *node, const RunningJob *job, const Settings *options)
{
    EACH (launch, job->launches) {
        EACH (rank, launch->ranks) {
            const GpuUse *use = main_use(launch, rank, options);
            rank->rank->gpu = use ? use->gpu : NULL;
            APPEND(node->ranks, rank->rank);
        }
    }
}

void running_prepare(Judge *judge)
{
    EACH (node, judge->snapshot->nodes) {
        const Settings *options = site_options(given_options(judge, node), node->site, NULL);
        processes_sum_up(node);
        JobList jobs = jobs_on(node);
        size_t before = judge->jobs.count;
        node->ranks = (RankList){0};
        EACH (job, jobs) {
            if (is_judged(job, options)) {
                list_ranks(node, job, options);
                APPEND(judge->jobs, job);
            }
        }
        /* A job that uses no GPU at all here may yet have been granted some. */
        if (options->job && before == judge->jobs.count) {
            RunningJob *absent = allocate(sizeof *absent);
            *absent = (RunningJob){node, options->job, format("job %s", options->job)};
            APPEND(judge->jobs, absent);
        }
    }
}

void check_running_jobs(Judge *judge)
{
    EACH (node, judge->snapshot->nodes) {
        cover(judge, CHECK_MAPPING, ON_NODE(node));
        EACH (process, node->processes)
            if (process->unread && process_computes(process))
                skip(judge, CHECK_MAPPING, ON_NODE(node), SKIP_UNSEEN,
                     "the ranks of other users' processes cannot be read");
    }
    EACH (job, judge->jobs)
        check_job(judge, job);
}
