/* What on a node keeps its ranks from working together. */
#include "check/judge.h"
#include "model/net_settings.h"

static void add_all_ranks(Observation *finding, const Node *node)
{
    EACH (rank, node->ranks)
        add_rank(finding, rank);
}

static void check_split(Judge *judge, const Node *node)
{
    Numbers leaders = {0};
    long long largest = 0;
    EACH (rank, node->ranks) {
        if (rank->shared_leader >= 0)
            numbers_add(&leaders, rank->shared_leader);
        largest = rank->shared_size > largest ? rank->shared_size : largest;
    }
    numbers_tidy(&leaders);
    bool spans = largest > (long long)node->ranks.count && !judge->snapshot->incidents.count;
    if (leaders.count < 2 && !spans)
        return;
    Observation *finding = observe(judge, spans ? NODE_SPLIT_SPANS : NODE_SPLIT_GROUPS, node);
    add_all_ranks(finding, node);
    if (spans)
        add_evidence(finding, node, "%s in a group of %lld",
                     counted((long long)node->ranks.count, "rank"), largest);
    else
        add_evidence(finding, node, "%zu ranks in %zu groups", node->ranks.count, leaders.count);
    EACH (view, node->views)
        EACH (setting, view->environment)
            if (starts_with(setting, "MPIR_CVAR_N"))
                add_evidence(finding, node, "%s", setting);
}

static void check_limits(Judge *judge, const Node *node)
{
    const Settings *options = options_of(judge, node);
    bool rdma = false;
    EACH (port, node->ports)
        rdma |= port->active;
    EACH (rank, node->ranks) {
        if (!rdma || rank->memlock_bytes < 0 ||
            (double)rank->memlock_bytes > THRESHOLD_OF(options, MEMLOCK_MIB) * (1 << 20) ||
            !node->launcher.name)
            continue;
        Observation *finding = observe(judge, LIMIT_LOW_MEMLOCK, node);
        add_rank(finding, rank);
        add_evidence(finding, node, "ulimit -l is %lld KiB", rank->memlock_bytes >> 10);
    }
    bool nccl = job_uses_nccl(node, options);
    if (node->ranks.count > 1 && node->shm_free_bytes >= 0 &&
        (double)node->shm_free_bytes <
            (double)node->ranks.count * (1 << 20) *
                policy_threshold(options, nccl ? THRESHOLD_NCCL_SHM_MIB_PER_RANK
                                               : THRESHOLD_SHM_MIB_PER_RANK)) {
        Observation *finding = observe(judge, nccl ? LIMIT_LOW_NCCL_SHM : LIMIT_LOW_SHM, node);
        add_evidence(finding, node, "%lld KiB can be written for %zu ranks",
                     node->shm_free_bytes >> 10, node->ranks.count);
    }
}

static void check_isolation(Judge *judge, const Node *node)
{
    EACH (rank, node->ranks) {
        const Rank *first = node->ranks.at[0];
        if (!rank->namespaces || !first->namespaces || same(rank->namespaces, first->namespaces))
            continue;
        add_all_ranks(observe(judge,
                              rank->mpi_state == STATE_JOINED ? RANKS_ISOLATED_WORKING
                                                              : RANKS_ISOLATED_UNPROVEN,
                              node),
                      node);
        return;
    }
}

static void check_large_messages(Judge *judge, const Node *node, bool a_rank_is_gone)
{
    EACH (rank, node->ranks) {
        if (!rank->large_message)
            continue;
        if (a_rank_is_gone || node_was_paused(node)) {
            skip(judge, CHECK_MPI, ON_RANK(node, rank), SKIP_COULD_NOT,
                 "a rank was stopped while large messages were tried");
            continue;
        }
        Observation *finding = observe(judge, RANKS_ISOLATED_LARGE_MESSAGE, node);
        add_rank(finding, rank);
        add_evidence(finding, node, "%s", rank->large_message);
    }
}

static bool turns_gl_off(const View *view)
{
    return matches(view_variable(view, "HWLOC_COMPONENTS"), "?(*,)@(-gl|stop)?(,*)") ||
           contains(view_variable(view, "HWLOC_PLUGINS_BLACKLIST"), "hwloc_gl") ||
           view_variable(view, "HWLOC_XMLFILE") || view_variable(view, "HWLOC_SYNTHETIC");
}

/* The plug-in greets displays 0 to 9 over TCP, and waits for ever for a server that is no X. */
static void check_displays(Judge *judge, const Node *node)
{
    if (!node->false_displays.count || !node->launcher.name)
        return;
    EACH (rank, node->ranks) {
        const Mpi *mpi = FIND(node->mpis, rank->mpi);
        if (!mpi || !mpi->gl_plugin || turns_gl_off(FIND(node->views, rank->view)))
            continue;
        Observation *finding = observe(judge, MPI_INIT_FAILED_X11, node);
        add_rank(finding, rank);
        add_evidence(finding, node, "something listens on port %s, and MPI loads %s",
                     join(node->false_displays, ", "), mpi->gl_plugin);
    }
}

void check_placement(Judge *judge)
{
    const Node *previous = NULL;
    bool left = a_rank_left(judge->snapshot);
    EACH (node, judge->snapshot->nodes) {
        check_split(judge, node);
        check_limits(judge, node);
        check_isolation(judge, node);
        check_large_messages(judge, node, left);
        check_displays(judge, node);
        if (previous && same(previous->hostname, node->hostname)) {
            Observation *finding = observe(judge, HOSTNAME_SHARED_MACHINES, node);
            add_evidence(finding, node, "boot id %s", either(previous->boot_id, "unknown"));
            add_evidence(finding, node, "boot id %s", either(node->boot_id, "unknown"));
        }
        previous = node;
    }
}
