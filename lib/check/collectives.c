/* The collectives through NCCL. */
#include <math.h>

#include "check/culprit.h"
#include "check/expect.h"
#include "model/net_settings.h"
#include "search/planes.h"

static const Participant *participant_of(const End *end)
{
    return end->owner;
}

static const char *settings_of(const End *end)
{
    const Participant *participant = participant_of(end);
    const Network *network = FIND(end->node->networks, participant->rank->network);
    return format("%s\n%s", network ? join(network->settings, "\n") : "",
                  either(net_setting(end->node, participant->rank, "NCCL_IB_HCA"), ""));
}

/* A node is at fault only if the job treats it as it does one that works. */
static bool may_be_the_jobs_doing(const End *end)
{
    bool alike = false;
    EACH (link, end->links) {
        const End *other = link_other_end(link, end);
        alike |= other->island->ends.count > 1 && other->node != end->node &&
                 same(settings_of(other), settings_of(end));
    }
    return !alike;
}

static ReasonId choose_between_nodes(const Judge *judge, const Culprit *culprit, PlaneList rails,
                                     bool whole_node)
{
    static const ReasonId by_kind[][2] = {[CULPRIT_END] = {NCCL_SLOW_ADAPTER, NCCL_FAILED_ADAPTER},
                                          [CULPRIT_SWITCH] = {NCCL_SLOW_SWITCH, NCCL_FAILED_SWITCH},
                                          [CULPRIT_UNSURE] = {NCCL_SLOW_PAIR, NCCL_FAILED_PAIR},
                                          [CULPRIT_GROUP] = {NCCL_SLOW_GROUPS, NCCL_FAILED_GROUPS},
                                          [CULPRIT_PAIR] = {NCCL_SLOW_PAIR, NCCL_FAILED_PAIR},
                                          [CULPRIT_ONCE] = {NCCL_FAILED_ONCE, NCCL_FAILED_ONCE},
                                          [CULPRIT_PLANE] = {NCCL_SLOW_RAIL, NCCL_FAILED_RAIL}};
    (void)judge, (void)rails;
    bool failed = culprit->failure;
    if (culprit->kind == CULPRIT_ONCE && culprit->failure->outcome == TRIAL_WRONG)
        return DATA_CORRUPT_NETWORK;
    if (culprit->kind == CULPRIT_END && may_be_the_jobs_doing(culprit->ends.at[0]))
        return failed ? NCCL_FAILED_RANK : NCCL_SLOW_RANK;
    if (culprit->kind == CULPRIT_END && whole_node)
        return failed ? NCCL_FAILED_NODE : NCCL_SLOW_NODE;
    return by_kind[culprit->kind][failed];
}

/* Pairs of GPUs differ by design, so only one that is bad with all others tells anything. */
static ReasonId choose_between_gpus(const Judge *judge, const Culprit *culprit, PlaneList hosts,
                                    bool whole_node)
{
    (void)judge, (void)hosts, (void)whole_node;
    if (culprit->kind != CULPRIT_END || culprit->plane->islands.count != 2)
        return REASON_COUNT;
    return culprit->failure ? NCCL_FAILED_GPU : NCCL_SLOW_GPU;
}

static const char *failure_of(const Trial *trial)
{
    return format("%s of %s: %s", trial->test == TRIAL_ALLTOALL ? "all-to-all" : "all-reduce",
                  counted((long long)trial->members.count, "GPU"),
                  one_line(either(trial->detail, "it failed")));
}

static void check_within(Judge *judge, const Within *within)
{
    const Participant *first = within->host->items.at[0];
    const Node *node = first->node;
    double least = stated_rate(options_of(judge, node), THRESHOLD_MIN_NODE_ALLREDUCE_GBPS);
    if (within->failure)
        add_evidence(observe(judge, NCCL_FAILED_WITHIN, node), node, "%s",
                     failure_of(within->failure));
    if (!within->best)
        return;
    const char *reading = format("%.3g GB/s over %s", within->best->gbps,
                                 either(within->best->transport, "an unknown transport"));
    bool whole = within->host->items.count >= node->bus.count;
    if (least > 0 && whole && within->best->gbps < least)
        add_evidence(observe(judge, NCCL_SLOW_MINIMUM, node), node,
                     "%s within the node, against %g as stated", reading, least);
    else if (within->slow && !(least > 0 && whole))
        add_evidence(
            observe(judge,
                    net_setting(node, first->rank, "NCCL_P2P_DISABLE") || node_was_paused(node)
                        ? NCCL_SLOW_RANK
                        : NCCL_SLOW_WITHIN,
                    node),
            node, "%s, against %.3g GB/s within like nodes", reading, within->usual_gbps);
}

static void check_against_ports(Judge *judge, const Plane *rail, size_t rails)
{
    if (!rail->best || rail->one_machine)
        return;
    /* The GPUs of a node share its ports. */
    const Node *node = rail->best->ends[0]->node;
    double fastest = 0, all = 0;
    EACH (port, node->ports) {
        double gbps = port->active && !port_is_left_out(node, port) ? port_limit_gbps(port) : 0;
        all += gbps;
        fastest = fmax(fastest, gbps);
    }
    double due = fmin(fastest, all / (double)rails);
    const Gpu *gpu = participant_of(rail->best->ends[0])->gpu;
    due = gpu->measured.h2d_gbps > 0 ? fmin(due, gpu->measured.h2d_gbps) : due;
    if (link_gbps(rail->best) < THRESHOLD_OF(options_of(judge, node), NCCL_OF_PORT) * due)
        add_evidence(observe(judge, NCCL_SLOW_RAIL, NULL), NULL,
                     "rail %s: at best %.3g GB/s, with ports for %.3g", rail->name,
                     link_gbps(rail->best), due);
}

static void check_job(Judge *judge, const Trial *trial)
{
    double least = stated_rate(options_of(judge, NULL), THRESHOLD_MIN_ALLREDUCE_GBPS);
    if (trial->outcome != TRIAL_OK) {
        Observation *seen = observe(judge, NCCL_FAILED_JOB, NULL);
        add_evidence(seen, NULL, "%s", failure_of(trial));
        EACH (member, trial->members)
            numbers_add(&seen->ranks, member->rank);
    } else if (trial->test == TRIAL_ALLREDUCE && trial->gbps < least) {
        add_evidence(observe(judge, NCCL_SLOW_MINIMUM, NULL), NULL,
                     "%.3g GB/s across the job, against %g as stated", trial->gbps, least);
    }
}

static void check_versions(Judge *judge, const Groups *hosts)
{
    Groups versions = {0};
    EACH (host, *hosts) {
        EACH (item, host->items) {
            const Participant *participant = item;
            if (participant->rank->nccl_version >= 0)
                groups_add(&versions, nccl_version_text(participant->rank->nccl_version),
                           participant);
        }
    }
    const Group *usual = groups_largest(&versions);
    EACH (version, versions) {
        EACH (item, version->items) {
            const Participant *participant = item;
            if (version == usual)
                break;
            Observation *seen = observe(judge, NCCL_FAILED_VERSIONS, participant->node);
            add_rank(seen, participant->rank);
            add_evidence(seen, participant->node, "%s from %s, against %s on other ranks",
                         version->key, either(participant->rank->nccl_library, "an unknown file"),
                         usual->key);
        }
    }
}

static const Port *usable_port(const Node *node)
{
    EACH (port, node->ports)
        if (port->active && port->pci &&
            !(same(port->link_layer, "Ethernet") && port->rate_gbit < 50))
            return port;
    return NULL;
}

static void check_transport(Judge *judge, const Node *node, const Gpu *gpu, const char *transport,
                            Groups *said)
{
    const Port *any = usable_port(node), *near = port_beside(node, gpu);
    if (contains(transport, "NET/Socket") && any &&
        groups_add(said, node->hostname, gpu)->items.count == 1)
        add_evidence(observe(judge, NCCL_TRANSPORT_SOCKETS, node), node,
                     "%s is active at %.0f Gb/s", any->name, any->rate_gbit);
    /* GeForce cards have no GPUDirect. */
    else if (matches(transport, "*NET/!(Socket*)") && !contains(transport, "GDRDMA") && near &&
             !contains(gpu->name, "GeForce") && groups_add(said, gpu->id, gpu)->items.count == 1)
        add_evidence(observe(judge, NCCL_TRANSPORT_GPUDIRECT, node), node, "%s beside %s: %s",
                     gpu_label(gpu), near->name, transport);
}

/* Adds each GPU that took part to `tested`. */
static void check_members(Judge *judge, const Trial *trial, const Groups *nodes, Groups *tested,
                          Groups *said)
{
    EACH (member, trial->members) {
        const Group *home = groups_find(nodes, either(member->host, ""));
        const Node *node = home ? home->data : NULL;
        const Gpu *gpu = node ? FIND(node->gpus, member->gpu) : NULL;
        if (!gpu)
            continue;
        Group *own = groups_get(tested, format("%s %s", node->hostname, gpu->id));
        own->data = trial->scope == SCOPE_JOB ? (void *)trial : own->data;
        if (trial->outcome == TRIAL_OK && job_spans_nodes(judge, node))
            check_transport(judge, node, gpu, either(member->transport, trial->transport), said);
    }
}

static void cover_gpu(Judge *judge, const Participant *participant, const Groups *hosts,
                      const Groups *tested)
{
    const Node *node = participant->node;
    Where where = {node, participant->gpu};
    const Group *own = groups_find(tested, format("%s %s", node->hostname, participant->gpu->id));
    bool spans = job_spans_nodes(judge, node), others = false;
    EACH (host, *hosts) {
        others = host->items.count > 1 || host->items.at[0] != participant;
        if (others && (spans || ((const Participant *)host->items.at[0])->node == node))
            break;
        others = false;
    }
    if (own)
        cover(judge, CHECK_COLLECTIVES, where);
    if (participant->rank->nccl_error && others)
        skip(judge, CHECK_COLLECTIVES, ON_NODE(node), fabric_gap(judge, node),
             format("NCCL could not be loaded: %s", participant->rank->nccl_error));
    else if (spans && judge->snapshot->nodes.count == 1)
        skip(judge, CHECK_COLLECTIVES, ON_NODE(node), fabric_gap(judge, node),
             "the nodes did not meet; see --meet");
    else if (!others)
        skip(judge, CHECK_COLLECTIVES, where, SKIP_NOT_APPLICABLE,
             "there is one GPU; ranks that share it take part only if their NCCL_HOSTID differ");
    else if (!own || (spans && !own->data && hosts->count > 1))
        skip(judge, CHECK_COLLECTIVES, ON_NODE(node),
             options_of(judge, node)->fabric || participant->rank->nccl_version >= 0
                 ? SKIP_COULD_NOT
                 : SKIP_UNSEEN,
             own ? "the all-reduce across the job was not run" : "no collective was run");
}

static void cover_all(Judge *judge, const Groups *hosts, const Groups *tested)
{
    Groups taking_part = {0};
    EACH (host, *hosts) {
        EACH (item, host->items) {
            cover_gpu(judge, item, hosts, tested);
            groups_get(&taking_part, ((const Participant *)item)->gpu->id);
        }
    }
    EACH (subject, judge->subjects) {
        const Gpu *gpu = subject->gpu;
        if (!fabric_is_wanted(subject->options) || groups_find(&taking_part, gpu->id))
            continue;
        if (gpu_is_sound(gpu) || !subject->options->fabric)
            skip(judge, CHECK_COLLECTIVES, ON_GPU(subject), SKIP_NOT_APPLICABLE, NULL);
        else
            skip_unmeasured(judge, CHECK_COLLECTIVES, subject);
    }
}

static void check_trials(Judge *judge, const Groups *hosts)
{
    const Snapshot *snapshot = judge->snapshot;
    const Settings *options = options_of(judge, NULL);
    Groups fit = participants_still_fit(hosts, snapshot->trials, TRIAL_ALLREDUCE),
           by_rail = participants_by_rail(&fit), suspects = {0};
    WithinList all = within_hosts(&fit, snapshot->trials, options);
    EACH (within, all) {
        check_within(judge, within);
        if (within->failure || within->slow)
            APPEND(suspects, (Group *)within->host);
    }
    observe_culprits(judge,
                     planes_of(&suspects, snapshot->trials, TRIAL_ALLREDUCE, SCOPE_GPUS, options),
                     NULL, choose_between_gpus);
    PlaneList rails = planes_of(&by_rail, snapshot->trials, TRIAL_ALLREDUCE, SCOPE_RAIL, options);
    observe_culprits(judge, rails, rails.count > 1 ? "rail" : NULL, choose_between_nodes);
    EACH (rail, rails)
        check_against_ports(judge, rail, rails.count);
}

void check_collectives(Judge *judge)
{
    const Snapshot *snapshot = judge->snapshot;
    Snapshot wanted = {0};
    EACH (node, snapshot->nodes) {
        if (fabric_is_wanted(options_of(judge, node)))
            APPEND(wanted.nodes, node);
        else
            skip(judge, CHECK_COLLECTIVES, ON_NODE(node), SKIP_NOT_ASKED, NULL);
    }
    if (!wanted.nodes.count)
        return;
    Groups hosts = participant_gpus(&wanted, options_of(judge, NULL)),
           nodes = nodes_by_name(&wanted), tested = {0}, said = {0};
    check_versions(judge, &hosts);
    check_trials(judge, &hosts);
    observe_own_failures(judge, TRIAL_ALLREDUCE);
    observe_own_failures(judge, TRIAL_ALLTOALL);
    EACH (trial, snapshot->trials) {
        if ((trial->test != TRIAL_ALLREDUCE && trial->test != TRIAL_ALLTOALL) ||
            trial_is_own_failure(trial))
            continue;
        check_members(judge, trial, &nodes, &tested, &said);
        if (trial->scope == SCOPE_JOB ||
            (trial->test == TRIAL_ALLTOALL && trial->outcome != TRIAL_OK))
            check_job(judge, trial);
    }
    cover_all(judge, &hosts, &tested);
}
