/* The network between the nodes. */
#include <math.h>

#include "check/culprit.h"

static const char *name_of(const Partner *partner)
{
    return either(partner->host, format("rank %lld", partner->rank));
}

/* From the partners, which reports of every version have. */
static Plane *plane_of_nodes(const Judge *judge)
{
    Plane *plane = allocate(sizeof *plane);
    EACH (node, judge->snapshot->nodes)
        if (node->partners.count)
            plane_end(plane, node->hostname, node);
    EACH (end, plane->ends) {
        EACH (partner, end->node->partners) {
            const Group *other = groups_find(&plane->by_key, either(partner->host, ""));
            Trial reading = {.outcome = TRIAL_OK,
                             .gbps = partner->gbps,
                             .latency_us = partner->latency_us,
                             .disturbed = partner->disturbed};
            if (other && !partner->unfinished)
                plane_add(plane, end, other->data, &reading);
        }
    }
    plane_sort_out(plane, options_of(judge, NULL));
    return plane;
}

static ReasonId choose_reason(const Judge *judge, const Culprit *culprit, PlaneList planes,
                              bool whole_node)
{
    static const ReasonId by_kind[] = {
        [CULPRIT_END] = NETWORK_SLOW_NODE,        [CULPRIT_SWITCH] = NETWORK_SLOW_GROUPS,
        [CULPRIT_UNSURE] = NETWORK_SLOW_PARTNERS, [CULPRIT_GROUP] = NETWORK_SLOW_GROUPS,
        [CULPRIT_PAIR] = NETWORK_SLOW_PAIR,       [CULPRIT_ONCE] = NETWORK_SLOW_PAIR,
        [CULPRIT_PLANE] = NETWORK_SLOW_PARTNERS};
    (void)judge, (void)planes, (void)whole_node;
    return by_kind[culprit->kind];
}

static void check_clarity(Judge *judge, const Plane *plane, const End *end)
{
    bool clear = end->links.count < 2;
    size_t unclear = 0;
    EACH (link, end->links) {
        clear |= link->pace == PACE_USUAL;
        unclear += link->pace == PACE_UNCLEAR;
    }
    if (!clear && unclear)
        skip(judge, CHECK_NETWORK, ON_NODE(end->node),
             plane->one_machine || !options_of(judge, end->node)->exclusive ? SKIP_UNSEEN
                                                                            : SKIP_COULD_NOT,
             "its speed: other processes kept the CPUs too busy to tell");
}

static void check_transport(Judge *judge, const Plane *plane, const Node *node)
{
    double port_gbps = 0;
    EACH (port, node->ports)
        port_gbps = port->active ? fmax(port_gbps, port->rate_gbit / 8) : port_gbps;
    if (plane->one_machine || plane->usual_gbps < 0 ||
        plane->usual_gbps >= port_gbps * THRESHOLD_OF(options_of(judge, node), NETWORK_OF_PORT) ||
        node->verbs_missing)
        return;
    add_evidence(observe(judge, NETWORK_SLOW_TRANSPORT, node), node,
                 "%.3g GB/s with a port of %.3g", plane->usual_gbps, port_gbps);
}

static size_t unfinished_partners(const Node *node)
{
    size_t count = 0;
    EACH (partner, node->partners)
        count += partner->unfinished;
    return count;
}

static bool fails_with_all(const Node *node)
{
    return node->partners.count > 1 && unfinished_partners(node) == node->partners.count;
}

/* Time passing is no evidence: the node must have been running while it was not reached. */
static Observation *observe_cut(Judge *judge, const Node *node)
{
    return node_was_paused(node) ? observe(judge, NETWORK_SLOW_UNFINISHED, node)
                                 : observe(judge, NETWORK_SLOW_CUT, node);
}

static bool lost_its_mpi_worker(const Node *node)
{
    EACH (incident, node->incidents)
        if (incident->worker == WORKER_MPI && incident->kind == INCIDENT_CRASHED)
            return true;
    return false;
}

/* Whether each of its partners finished an exchange with another node. */
static bool partners_are_sound(const Groups *hosts, const Node *node)
{
    EACH (partner, node->partners) {
        const Node *other = NULL;
        EACH (group, *hosts)
            EACH (rank, ((const Node *)group->items.at[0])->ranks)
                if (rank->rank == partner->rank)
                    other = group->items.at[0];
        if (!other || unfinished_partners(other) == other->partners.count ||
            node_was_paused(other) || lost_its_mpi_worker(other))
            return false;
    }
    return true;
}

static void check_exchanges(Judge *judge, const Groups *hosts, const Node *node, bool left)
{
    bool cut = fails_with_all(node) && !left && !lost_its_mpi_worker(node) &&
               partners_are_sound(hosts, node);
    EACH (partner, node->partners) {
        if (partner->wrong_words > 0) {
            Observation *finding = observe(judge, DATA_CORRUPT_NETWORK, node);
            finding->check = CHECK_NETWORK;
            add_evidence(finding, node, "%s from %s", counted(partner->wrong_words, "wrong word"),
                         name_of(partner));
        }
        if (!partner->unfinished)
            continue;
        skip(judge, CHECK_NETWORK, ON_NODE(node), SKIP_COULD_NOT, "an exchange did not finish");
        if (!left)
            add_evidence(cut ? observe_cut(judge, node)
                             : observe(judge, NETWORK_SLOW_UNFINISHED, node),
                         node, "no exchange finished with %s", name_of(partner));
    }
}

static bool is_reached_from_outside(const Node *node)
{
    EACH (rank, node->ranks) {
        EACH (caller, rank->reached_by) {
            bool inside = false;
            EACH (other, node->ranks)
                inside |= other->rank == parse_count(caller);
            if (!inside)
                return true;
        }
    }
    return false;
}

/* When the first collectives hung, the ranks called out to each other. */
static void check_isolation(Judge *judge)
{
    size_t reached = 0;
    EACH (node, judge->snapshot->nodes)
        reached += is_reached_from_outside(node);
    if (reached < 2)
        return;
    EACH (node, judge->snapshot->nodes) {
        bool only_waited = node->incidents.count;
        EACH (incident, node->incidents)
            only_waited &= incident->kind == INCIDENT_STALLED && !incident->stopped;
        if (!only_waited || is_reached_from_outside(node))
            continue;
        add_evidence(observe_cut(judge, node), node, "no MPI message reached it");
    }
}

static void note_addresses_in(const char *text, const Node *witness, const Groups *owners,
                              Groups *accused)
{
    for (size_t length; text && *(text += strcspn(text, "0123456789")); text += length) {
        length = strspn(text, "0123456789.");
        const Group *owner = groups_find(owners, text_slice(text, length));
        if (!owner || owner->items.count > 1 || owner->items.at[0] == witness)
            continue;
        Group *votes = groups_get(accused, owner->key);
        votes->data = owner->items.at[0];
        if (!votes->items.count || votes->items.at[votes->items.count - 1] != witness)
            APPEND(votes->items, (void *)witness);
    }
}

/* Where others are out of reach as well, the job may be using an interface that leads nowhere. */
static bool is_only_suspect(const Groups *accused, const Group *worst)
{
    EACH (other, *accused)
        if (other->data != worst->data)
            EACH (witness, other->items)
                if (witness != worst->data)
                    return false;
    return true;
}

/* When the library gives up instead of hanging, its errors name the address that it tried. */
static void check_complaints(Judge *judge)
{
    Groups owners = {0}, accused = {0};
    bool complaints = false;
    EACH (node, judge->snapshot->nodes)
        EACH (rank, node->ranks)
            complaints |= rank->mpi_error || node->incidents.count;
    if (!complaints)
        return;
    EACH (node, judge->snapshot->nodes)
        EACH (address, node->addresses)
            groups_add(&owners, text_slice(address, strcspn(address, "=")), node);
    EACH (node, judge->snapshot->nodes) {
        EACH (rank, node->ranks)
            note_addresses_in(rank->mpi_error, node, &owners, &accused);
        EACH (incident, node->incidents)
            note_addresses_in(incident->detail, node, &owners, &accused);
    }
    const Group *worst = groups_largest(&accused);
    if (!worst || worst->items.count < 2 || !is_only_suspect(&accused, worst))
        return;
    add_evidence(observe_cut(judge, worst->data), worst->data,
                 "MPI on %zu other nodes failed to reach %s", worst->items.count, worst->key);
}

static void cover_network(Judge *judge, const Node *node)
{
    bool joined = node->ranks.count && node->ranks.at[0]->mpi_state == STATE_JOINED;
    if (node->partners.count) {
        cover(judge, CHECK_NETWORK, ON_NODE(node));
        cover(judge, CHECK_NICS, ON_NODE(node));
    } else if (joined && node->launcher.size > (long long)node->ranks.count &&
               node_is_whole(node)) {
        skip(judge, CHECK_NETWORK, ON_NODE(node), SKIP_COULD_NOT, "the node met no partner");
    }
    skip(judge, CHECK_NETWORK, ON_NODE(node), SKIP_NOT_APPLICABLE, NULL);
    skip(judge, CHECK_NICS, ON_NODE(node), SKIP_NOT_APPLICABLE, NULL);
    if (node->partners.count && node->idle_nics.count)
        skip(judge, CHECK_NICS, ON_NODE(node), SKIP_UNSEEN,
             format("the network test did not use %s", join(node->idle_nics, ", ")));
}

void check_network(Judge *judge)
{
    Plane *plane = plane_of_nodes(judge);
    Groups hosts = {0};
    /* Whoever waited for a rank that left, even at second hand, has no fault of its own. */
    bool left = a_rank_left(judge->snapshot);
    EACH (node, judge->snapshot->nodes)
        groups_add(&hosts, node->hostname, node);
    EACH (node, judge->snapshot->nodes) {
        cover_network(judge, node);
        if (!node->partners.count)
            continue;
        check_exchanges(judge, &hosts, node, left);
        check_transport(judge, plane, node);
    }
    EACH (end, plane->ends)
        check_clarity(judge, plane, end);
    observe_culprits(judge, (PlaneList){&plane, 1}, NULL, choose_reason);
    /* A crash does not excuse these two: a cut link makes some libraries abort. */
    if (left)
        return;
    check_isolation(judge);
    check_complaints(judge);
}
