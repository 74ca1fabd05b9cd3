/* The number of GPUs against what was stated, granted or is on the bus. */
#include "check/expect.h"

/* A job may choose how GPUs are divided into partitions or tiles, so those count as one. */
static long long count_in_baseline(const Node *baseline)
{
    Texts wholes = {0};
    EACH (gpu, baseline->gpus)
        texts_add_once(&wholes, gpu->vendor == VENDOR_NVIDIA || !gpu->vendor
                                    ? gpu->id
                                    : either(gpu->pci, gpu->id));
    return (long long)wholes.count;
}

static long long expected_gpus(const Judge *judge, const Node *node, const char **source)
{
    const Settings *options = options_of(judge, node);
    const Node *baseline = options->gpus ? NULL : baseline_of(judge, node);
    const struct {
        long long count;
        const char *name;
    } sources[] = {{options->gpus_per_node, "--gpus-per-node"},
                   {site_statement(node, NULL).gpus, "the site file"},
                   {baseline ? count_in_baseline(baseline) : UNKNOWN, "the baseline"}};
    size_t first = 0;
    while (sources[first].count < 0 && first + 1 < COUNT_OF(sources))
        first++;
    *source = sources[first].name;
    return sources[first].count;
}

bool could_be_hidden(const Node *node)
{
    EACH (view, node->views) {
        if (view->container || view->confined || view->denied.count ||
            (view->unsupported && !view->gpus.count) || view->mps || view->open_files >= 0 ||
            view->address_bytes >= 0)
            return true;
        EACH (setting, view->environment)
            if (matches(setting, "@(*_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|SLURM_"
                                 "JOB_ID|CUDA_MPS_PIPE_DIRECTORY)=*"))
                return true;
    }
    return false;
}

static bool has_slices(const Node *node)
{
    EACH (gpu, node->gpus)
        if (gpu->slice)
            return true;
    return false;
}

static bool is_short_of(const Node *node, long long expected)
{
    if ((long long)node->gpus.count >= expected || has_slices(node))
        return false;
    /* Where the bus shows fewer GPUs than work, as in some sandboxes, it says nothing. */
    if (node->bus_read && node->bus.count >= node->gpus.count)
        return (long long)node->bus.count < expected;
    return !could_be_hidden(node);
}

/* The site file and a baseline count whole GPUs. A multiple of those that the node has may be meant
 * as a number of partitions or tiles. */
static bool lacks_sliced_gpus(const Node *node, long long stated, long long visible)
{
    const Gpu *first = node->gpus.count ? node->gpus.at[0] : NULL;
    long long whole = 0;
    if (!first || !first->slice || !first->model)
        return false;
    EACH (gpu, node->bus)
        whole += same(gpu->model, first->model);
    return whole && whole < stated && stated % whole && stated != visible;
}

static bool wants_gpus(const Node *node)
{
    EACH (rank, node->ranks)
        if (rank_uses_gpus(rank))
            return true;
    return !node->ranks.count && node->gpus.count;
}

/* Whether the GPUs were listed at all: a stalled driver or CPU-only ranks count nothing. */
static bool was_counted(const Node *node)
{
    bool counted_all = node_is_whole(node);
    EACH (rank, node->ranks) {
        const View *view = FIND(node->views, rank->view);
        counted_all &= !view || !rank_uses_gpus(rank) || view->listed ||
                       (view->unsupported && node->bus_read && !node->bus.count);
    }
    return counted_all && wants_gpus(node);
}

static void describe_count(Observation *seen, const Node *node)
{
    add_evidence(seen, node, "%s visible%s", counted((long long)node->gpus.count, "GPU"),
                 node->bus_read ? format(", %zu on the PCI bus", node->bus.count) : "");
    seen->check = CHECK_NUMBER;
}

static void check_expected(Judge *judge, const Node *node)
{
    const char *source;
    long long expected = expected_gpus(judge, node, &source), visible = 0;
    if (expected < 0)
        return;
    cover(judge, CHECK_NUMBER, ON_NODE(node));
    EACH (gpu, node->gpus)
        visible += !gpu->unlisted;
    ReasonId reason = visible < expected ? GPU_COUNT_FEWER : GPU_COUNT_MORE;
    const char *who = visible < expected ? "The job sees fewer" : "The job sees more";
    if (is_short_of(node, expected) || (options_of(judge, node)->gpus_per_node < 0 &&
                                        lacks_sliced_gpus(node, expected, visible))) {
        reason = GPU_COUNT_ABSENT;
        who = "The node has fewer";
    } else if (visible == expected ||
               (visible > expected && has_slices(node) &&
                options_of(judge, node)->gpus_per_node < 0) ||
               (visible < expected && (!visible || options_of(judge, node)->gpus_per_node < 0))) {
        return; /* With no GPU left, the device rules name the reason. A job may well use part of a
                   node. */
    }
    describe_count(
        observe_as(judge, reason, node, "%s GPUs than the %lld of %s.", who, expected, source),
        node);
}

static void check_granted(Judge *judge, const Node *node)
{
    /* mpiexec copies Slurm's variables from the first node to the others. */
    if (!node->views.count || !node->gpus.count ||
        (node->launcher.name && node->launcher.name != LAUNCHER_SRUN) ||
        options_of(judge, node)->gpus)
        return;
    long long granted = parse_count(view_variable(node->views.at[0], "SLURM_GPUS_ON_NODE"));
    if (granted >= 0)
        cover(judge, CHECK_NUMBER, ON_NODE(node));
    if (granted > (long long)node->gpus.count)
        describe_count(
            observe_as(judge, is_short_of(node, granted) ? GPU_COUNT_ABSENT : GPU_COUNT_GRANTED,
                       node, "Slurm granted %lld GPUs on the node, and the ranks see fewer.",
                       granted),
            node);
}

/* The scheduler's own numbers for the job's GPUs show how many the node must have. */
static void check_numbered(Judge *judge, const Node *node)
{
    long long granted = options_of(judge, node)->gpus_granted;
    if (granted <= 0)
        return;
    cover(judge, CHECK_NUMBER, ON_NODE(node));
    if (is_short_of(node, granted))
        describe_count(observe_as(judge, GPU_COUNT_ABSENT, node,
                                  "The node has fewer GPUs than the %lld that Slurm counts on.",
                                  granted),
                       node);
}

static void check_named(Judge *judge, const Node *node)
{
    Texts entries = words(node->gpus.count ? options_of(judge, node)->gpus : NULL, ", ");
    EACH (entry, entries)
        if (!gpu_find_named(node->gpus, entry))
            add_evidence(observe(judge, GPU_COUNT_NAMED, node), node, "nothing matches '%s'",
                         entry);
}

void check_counts(Judge *judge)
{
    EACH (node, judge->snapshot->nodes) {
        const char *source;
        skip(judge, CHECK_NUMBER, ON_NODE(node), SKIP_NOT_ASKED, NULL);
        if (was_counted(node)) {
            check_expected(judge, node);
            check_granted(judge, node);
            check_numbered(judge, node);
            check_named(judge, node);
        } else if (expected_gpus(judge, node, &source) >= 0 && wants_gpus(node)) {
            skip(judge, CHECK_NUMBER, ON_NODE(node), SKIP_COULD_NOT,
                 "not every rank's GPUs were listed");
        }
    }
}
