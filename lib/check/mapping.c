/* Which rank drives which GPU, and whether that is sound. */
#include "check/launches.h"

Spread spread_open(const Node *node, const Launcher *launcher)
{
    Spread spread = {node, launcher, allocate(node->gpus.count * sizeof(Load))};
    for (size_t i = 0; i < node->gpus.count; i++)
        spread.loads[i].gpu = node->gpus.at[i];
    return spread;
}

static Load *load_of(const Spread *spread, const char *id)
{
    for (size_t i = 0; i < spread->node->gpus.count; i++)
        if (same(spread->node->gpus.at[i]->id, id))
            return &spread->loads[i];
    return NULL;
}

void spread_add(Spread *spread, const Rank *rank, const char *gpu)
{
    Load *load = load_of(spread, gpu);
    if (!load || (load->ranks.count && load->ranks.at[load->ranks.count - 1] == rank))
        return;
    APPEND(load->ranks, rank);
    if (!load->gpu->excluded && load->ranks.count > spread->most_sharing)
        spread->most_sharing = load->ranks.count;
}

static void report_invalid_choice(Judge *judge, const Node *node, const Rank *rank, size_t index,
                                  size_t visible)
{
    size_t wanted = rank_wanted_gpus(rank, visible);
    Observation *finding;
    if (wanted > visible)
        finding = observe_as(judge, GPU_COUNT_PER_RANK, node,
                             "Ranks that are to drive %zu GPUs each see fewer.", wanted);
    else if (options_of(judge, node)->map)
        finding = observe_as(judge, MAP_INVALID_INDEX, node,
                             "--map names device %zu, which does not exist.", index);
    else
        finding = observe(judge, MAP_INVALID_LOCAL_RANK, node);
    finding->check = CHECK_MAPPING;
    add_rank(finding, rank);
    add_evidence(finding, node, "%s visible", counted((long long)visible, "GPU"));
}

/* With `judge`, the choices are checked, and a rank's recorded GPU is its first; without, they are
 * only counted. */
static Spread spread_ranks(Judge *judge, const Node *node, const char *map)
{
    Spread spread = spread_open(node, &node->launcher);
    const Numbers *choices = ranks_choose(node, map);
    for (size_t i = 0; i < node->ranks.count; i++) {
        const Rank *rank = node->ranks.at[i];
        if (!rank_uses_gpus(rank))
            continue;
        spread.gpu_ranks++;
        Texts visible = rank_visible_gpus(node, rank);
        spread.unknown |= !visible.count;
        spread.view = visible.count ? FIND(node->views, rank->view) : spread.view;
        EACH (id, visible)
            if (load_of(&spread, id))
                load_of(&spread, id)->visible = true;
        for (size_t nth = 0; nth < choices[i].count; nth++) {
            size_t index = (size_t)choices[i].at[nth];
            if (index >= visible.count) {
                if (judge)
                    report_invalid_choice(judge, node, rank, index, visible.count);
                spread.unknown = true;
                break;
            }
            spread_add(&spread, rank, judge && nth == 0 ? rank->gpu : visible.at[index]);
        }
    }
    return spread;
}

static Texts idle_gpus(const Spread *spread)
{
    Texts idle = {0};
    for (const Load *load = spread->loads; load < spread->loads + spread->node->gpus.count; load++)
        if (load->visible && !load->ranks.count && !load->gpu->excluded)
            APPEND(idle, gpu_label(load->gpu));
    return idle;
}

/* GPUs that the job was given and that no rank can see are idle too. */
static long long unseen_gpus(const Judge *judge, const Spread *spread)
{
    const Node *node = spread->node;
    long long granted = node->launcher.name == LAUNCHER_SRUN
                            ? parse_count(view_variable(spread->view, "SLURM_GPUS_ON_NODE"))
                            : UNKNOWN;
    const Settings *options = options_of(judge, node);
    if (granted < 0 && options->exclusive && spread->view)
        granted = (long long)spread->view->answering.count;
    return options->gpus ? 0 : granted - (long long)node->gpus.count;
}

/* srun passes its own --ntasks-per-gpu on as a binding. */
static long long tasks_per_gpu(const Spread *spread)
{
    const char *binding = spread->launcher->gpu_binding;
    return parse_count(starts_with(binding, "single:")
                           ? binding + strlen("single:")
                           : view_variable(spread->view, "SLURM_NTASKS_PER_GPU"));
}

static const char *spreading_fix(const Judge *judge, const Spread *spread)
{
    if (spread->launcher->name == LAUNCHER_SRUN)
        return "Give each rank its own GPU: srun --gpus-per-task=1, without a --gpu-bind that "
               "repeats a GPU.";
    if (same(options_of(judge, spread->node)->map, "global"))
        return "Place consecutive ranks on a node, or start the program through 'gpumuster exec'.";
    return "Have each rank choose its GPU by local rank, or start the program through 'gpumuster "
           "exec'.";
}

static Observation *observe_sharing(Judge *judge, const Spread *spread, bool beside_idle)
{
    const Node *node = spread->node;
    long long allowed = options_of(judge, node)->ranks_per_gpu,
              sharing = (long long)spread->most_sharing;
    bool refused = false, mps = true, even = true;
    for (const Load *load = spread->loads; load < spread->loads + node->gpus.count; load++) {
        if (load->gpu->excluded || !load->ranks.count)
            continue;
        refused |=
            load->ranks.count > 1 && load->gpu->compute_mode == MODE_EXCLUSIVE && !load->gpu->mps;
        mps &= load->gpu->mps;
        even &= load->ranks.count == spread->most_sharing;
    }
    Observation *finding;
    if (beside_idle) {
        finding = observe(judge, GPU_OVERSUBSCRIBED_BESIDE_IDLE, node);
        finding->fix = spreading_fix(judge, spread);
        return finding;
    }
    if (refused)
        return observe(judge, GPU_OVERSUBSCRIBED_REFUSED, node);
    if (allowed > 0 && sharing > allowed)
        return observe_as(judge, GPU_OVERSUBSCRIBED_OVER_LIMIT, node,
                          "More ranks share a GPU than --ranks-per-gpu %lld allows.", allowed);
    const char *declarer = mps && even ? "a live MPS server" : NULL;
    if (tasks_per_gpu(spread) >= sharing)
        declarer = "--ntasks-per-gpu";
    if (allowed > 0 || declarer)
        return observe_as(judge, GPU_OVERSUBSCRIBED_DECLARED, node,
                          "Ranks share a GPU, as declared by %s.",
                          allowed > 0 ? "--ranks-per-gpu" : declarer);
    finding = observe(judge, GPU_OVERSUBSCRIBED_UNDECLARED, node);
    if (mps)
        finding->summary = "Ranks share a GPU unevenly.";
    if (spread->launcher->name == LAUNCHER_SRUN)
        finding->fix = "Give each rank its own GPU with srun --gpus-per-task=1, or declare the "
                       "sharing with --ntasks-per-gpu.";
    return finding;
}

Observation *report_sharing(Judge *judge, const Spread *spread, Texts idle, long long unseen)
{
    const Node *node = spread->node;
    Observation *finding = observe_sharing(judge, spread, idle.count || unseen > 0);
    for (const Load *load = spread->loads; load < spread->loads + node->gpus.count; load++) {
        if (load->ranks.count < 2 || load->gpu->excluded)
            continue;
        Numbers numbers = {0};
        EACH (rank, load->ranks) {
            add_rank(finding, rank);
            numbers_add(&numbers, rank->rank >= 0 ? rank->rank : rank->local_rank);
        }
        APPEND(finding->involved, load->gpu);
        add_evidence(finding, node, "%s has %sranks %s", gpu_label(load->gpu),
                     load->ranks.at[1]->rank < 0 ? "local " : "", numbers_fold(&numbers, 0));
    }
    if (idle.count)
        add_evidence(finding, node, "idle: %s", join(idle, ", "));
    if (unseen > 0)
        add_evidence(finding, node, "idle: %s that the job has and no rank sees",
                     counted(unseen, "GPU"));
    return finding;
}

static void check_device_order(Judge *judge, const Node *node, const View *view)
{
    if (!view || view->backend != BACKEND_CUDA || view_variable(view, "CUDA_VISIBLE_DEVICES"))
        return;
    const Gpu *previous = NULL;
    EACH (id, view->gpus) {
        const Gpu *gpu = FIND(node->gpus, id);
        if (gpu && previous && gpu->pci && previous->pci && strcmp(gpu->pci, previous->pci) < 0)
            add_evidence(observe(judge, DEVICE_ORDER_BUS, node), node, "%s comes before %s",
                         gpu_label(previous), gpu_label(gpu));
        previous = gpu;
    }
}

static void check_node(Judge *judge, const Node *node)
{
    const char *map = ranks_map(node, options_of(judge, node));
    Spread spread = spread_ranks(judge, node, map);
    skip(judge, CHECK_MAPPING, ON_NODE(node), SKIP_NOT_APPLICABLE, NULL);
    if (!spread.gpu_ranks || !node->gpus.count)
        return;
    bool partial = spread.unknown || !node_is_whole(node);
    if (partial)
        skip(judge, CHECK_MAPPING, ON_NODE(node), SKIP_COULD_NOT, "some ranks' GPUs are not known");
    if (node->ranks.at[node->ranks.count - 1]->assumed)
        skip(judge, CHECK_MAPPING, ON_NODE(node), SKIP_UNSEEN,
             "the node's other ranks did not answer, and are taken to be like its first");
    EACH (rank, node->ranks)
        if (rank->gpu)
            cover(judge, CHECK_MAPPING, ON_RANK(node, rank));
    Texts idle = partial ? (Texts){0} : idle_gpus(&spread);
    if (spread.most_sharing > 1) {
        report_sharing(judge, &spread, idle, partial ? 0 : unseen_gpus(judge, &spread));
    } else if (idle.count && node_has_job(node)) {
        bool lone = node->ranks.count == 1;
        Observation *finding = observe(judge, lone ? GPU_IDLE_LONE_RANK : GPU_IDLE_RANKS, node);
        add_evidence(finding, node, "idle: %s", join(idle, ", "));
    }
    if (spread.most_sharing == 1 && !partial && spread.gpu_ranks > 1 && same(map, "local") &&
        spread_ranks(NULL, node, "global").most_sharing > 1) {
        Observation *finding = observe(judge, MAP_FRAGILE_GLOBAL, node);
        EACH (rank, node->ranks)
            add_rank(finding, rank);
    }
    check_device_order(judge, node, spread.view);
}

void check_mapping(Judge *judge)
{
    EACH (node, judge->snapshot->nodes)
        check_node(judge, node);
}
