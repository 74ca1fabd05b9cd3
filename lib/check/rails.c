/* The RDMA writes on each rail. */
#include "check/culprit.h"
#include "check/expect.h"
#include "model/net_settings.h"
#include "search/planes.h"

static const Port *port_of(const End *end)
{
    return ((const Participant *)end->owner)->port;
}

static bool has_link_errors(const Port *port)
{
    EACH (counter, port->counters)
        if (counter->physical && counter->increase > 0)
            return true;
    return false;
}

static bool any_works(PlaneList rails)
{
    EACH (rail, rails)
        if (rail->best)
            return true;
    return false;
}

/* Ports for storage or management may be joined to nothing, and a cloud's Ethernet adapter offers
 * RDMA that its network does not carry. */
static ReasonId choose_when_dead(const Judge *judge, const Culprit *culprit, PlaneList rails,
                                 bool whole_node)
{
    static const ReasonId by_kind[] = {
        [CULPRIT_END] = RAIL_DEAD_ADAPTER, [CULPRIT_SWITCH] = RAIL_DEAD_SWITCH,
        [CULPRIT_UNSURE] = RAIL_DEAD_PAIR, [CULPRIT_GROUP] = RAIL_DEAD_GROUPS,
        [CULPRIT_PAIR] = RAIL_DEAD_PAIR,   [CULPRIT_ONCE] = RAIL_DEAD_ONCE,
        [CULPRIT_PLANE] = RAIL_DEAD_RAIL};
    const Plane *rail = culprit->plane;
    bool wrong = culprit->failure->outcome == TRIAL_WRONG;
    if (culprit->kind == CULPRIT_ONCE)
        return wrong ? DATA_CORRUPT_NETWORK : RAIL_DEAD_ONCE;
    if (!wrong && rail_is_secondary(rail, rails) && !whole_node)
        return rail->best ? RAIL_DEAD_SIDE : RAIL_DEAD_UNCONNECTED;
    if (culprit->failure->fault == FAULT_MTU)
        return RAIL_DEAD_MTU;
    if (!wrong && !any_works(rails) && !options_of(judge, culprit->ends.at[0]->node)->fabric)
        return RAIL_DEAD_SIDE;
    return culprit->kind == CULPRIT_END && whole_node && rails.count > 1 ? RAIL_DEAD_NODE
                                                                         : by_kind[culprit->kind];
}

static ReasonId choose_reason(const Judge *judge, const Culprit *culprit, PlaneList rails,
                              bool whole_node)
{
    static const ReasonId by_kind[] = {
        [CULPRIT_END] = RAIL_SLOW_ADAPTER, [CULPRIT_SWITCH] = RAIL_SLOW_SWITCH,
        [CULPRIT_UNSURE] = RAIL_SLOW_PAIR, [CULPRIT_GROUP] = RAIL_SLOW_GROUPS,
        [CULPRIT_PAIR] = RAIL_SLOW_PAIR,   [CULPRIT_PLANE] = RAIL_SLOW_RAIL};
    if (culprit->failure)
        return choose_when_dead(judge, culprit, rails, whole_node);
    if (culprit->kind == CULPRIT_END && has_link_errors(port_of(culprit->ends.at[0])))
        return RAIL_SLOW_CABLE;
    return culprit->kind == CULPRIT_END && whole_node && rails.count > 1 ? RAIL_SLOW_NODE
                                                                         : by_kind[culprit->kind];
}

static void check_whole_rail(Judge *judge, const Plane *rail, PlaneList rails)
{
    const char *source;
    double due = rail_shortfall(rail, rails, options_of(judge, NULL), &source);
    if (due <= 0)
        return;
    Observation *seen = NULL;
    EACH (end, rail->ends)
        seen = observe(judge, rail->ends.count > 2 ? RAIL_SLOW_RAIL : RAIL_SLOW_PAIR, end->node);
    add_evidence(seen, NULL, "rail %s: at best %.3g GB/s, against %.3g GB/s %s", rail->name,
                 link_gbps(rail->best), due, source);
}

static void check_stated(Judge *judge, const End *end)
{
    double best = end_best_gbps(end),
           least = stated_rate(options_of(judge, end->node), THRESHOLD_MIN_RDMA_GBPS);
    const Port *port = port_of(end);
    if (best >= 0 && best < least &&
        !(port->pci && port->rate_gbit > 0 && port->rate_gbit / 8 < least))
        add_evidence(observe(judge, RAIL_SLOW_MINIMUM, end->node), end->node,
                     "%s: %.3g GB/s against %g as stated", port->name, best, least);
}

static void check_mtus(Judge *judge, const Plane *rail)
{
    Numbers mtus = {0};
    EACH (end, rail->ends)
        numbers_add(&mtus, port_of(end)->mtu);
    long long usual = *numbers_median(&mtus);
    EACH (end, rail->ends)
        if (port_of(end)->mtu > 0 && port_of(end)->mtu < usual)
            add_evidence(observe(judge, RAIL_SLOW_MTU, end->node), end->node,
                         "%s: %lld against %lld", port_of(end)->name, port_of(end)->mtu, usual);
}

static const char *key_of(const Node *node, const Port *port)
{
    return format("%s %s", node->hostname, port->name);
}

/* `paired` has the ports that had a partner on their rail; the data of those that met one is set.
 */
static void cover_port(Judge *judge, const Node *node, const Port *port, const Groups *paired)
{
    const Group *known = groups_find(paired, key_of(node, port));
    SkipKind kind = SKIP_UNSEEN;
    const char *reason = "no other node of the report has a like port";
    if (known && known->data) {
        cover(judge, CHECK_RAILS, ON_NODE(node));
        return;
    }
    if (!port_has_reliable_connections(port)) {
        kind = SKIP_NOT_APPLICABLE;
        reason = "EFA and Slingshot offer no reliable connection; NCCL and MPI test them";
    } else if (port_is_left_out(node, port)) {
        kind = SKIP_NOT_ASKED;
        reason = format("NCCL_IB_HCA leaves out %s", port->name);
    } else if (port->unopened) {
        kind = fabric_gap(judge, node);
        reason = format("%s: %s", port->name, port->unopened);
    } else if (known) {
        kind = SKIP_COULD_NOT;
        reason = format("%s met no partner in time", port->name);
    } else if (judge->snapshot->nodes.count == 1) {
        kind = fabric_gap(judge, node);
        reason = "the nodes did not meet; see --meet";
    }
    skip(judge, CHECK_RAILS, ON_NODE(node), kind, reason);
}

static void cover_node(Judge *judge, const Node *node, const Groups *paired)
{
    bool any = false;
    EACH (port, node->ports) {
        if (!port->active || !job_spans_nodes(judge, node))
            continue;
        any = true;
        cover_port(judge, node, port, paired);
    }
    if (!any)
        skip(judge, CHECK_RAILS, ON_NODE(node), SKIP_NOT_APPLICABLE,
             job_spans_nodes(judge, node) ? "there is no active RDMA port"
                                          : "the job has one node");
}

void check_rails(Judge *judge)
{
    const Snapshot *snapshot = judge->snapshot;
    Snapshot tested = {0};
    EACH (node, snapshot->nodes) {
        if (fabric_is_wanted(options_of(judge, node)))
            APPEND(tested.nodes, node);
        else
            skip(judge, CHECK_RAILS, ON_NODE(node), SKIP_NOT_ASKED, NULL);
    }
    if (!tested.nodes.count)
        return;
    Groups all = participant_ports(&tested), paired = {0},
           fit = participants_still_fit(&all, snapshot->trials, TRIAL_RDMA);
    PlaneList rails =
        planes_of(&fit, snapshot->trials, TRIAL_RDMA, SCOPE_NONE, options_of(judge, NULL));
    observe_own_failures(judge, TRIAL_OPEN);
    observe_own_failures(judge, TRIAL_RDMA);
    observe_culprits(judge, rails, "rail", choose_reason);
    EACH (rail, all)
        EACH (item, rail->items)
            if (rail->items.count > 1)
                groups_get(&paired, key_of(((const Participant *)item)->node,
                                           ((const Participant *)item)->port));
    EACH (rail, rails) {
        check_whole_rail(judge, rail, rails);
        check_mtus(judge, rail);
        EACH (end, rail->ends) {
            check_stated(judge, end);
            groups_get(&paired, key_of(end->node, port_of(end)))->data =
                end->links.count ? end : NULL;
        }
    }
    EACH (node, tested.nodes)
        cover_node(judge, node, &paired);
}
