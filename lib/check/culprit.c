#include "check/culprit.h"

#include "search/planes.h"
#include "util/hostlist.h"

enum { MOST_LINKS_SHOWN = 3, MOST_NAMES_SHOWN = 120 };

typedef struct {
    Judge *judge;
    const Culprit *culprit;
    const char *where; /* "rail mlx5_0: ", or nothing */
} Scene;

Groups nodes_by_name(const Snapshot *snapshot)
{
    Groups nodes = {0};
    EACH (node, snapshot->nodes)
        groups_get(&nodes, node->hostname)->data = node;
    return nodes;
}

static const char *names_of(EndList ends)
{
    Texts names = {0};
    EACH (end, ends)
        APPEND(names, end->name);
    return hostlist_fold(names);
}

static const char *figures_of(const Plane *plane, const Link *link)
{
    if (link->failure && (link->pace != PACE_SLOW || link->failure->outcome == TRIAL_WRONG))
        return one_line(either(link->failure->detail, "it failed"));
    if (link->latency_us < 0)
        return format("%.3g GB/s, against %.3g GB/s elsewhere", link_gbps(link), plane->usual_gbps);
    return format("%.3g GB/s and %.1f us, against %.3g GB/s and %.1f us elsewhere", link_gbps(link),
                  link->latency_us, plane->usual_gbps, plane->usual_latency_us);
}

static const char *part_of(const End *end)
{
    const Participant *participant = end->owner;
    if (!participant || same(end->key, participant->gpu ? participant->gpu->id : NULL))
        return NULL;
    if (participant->port)
        return participant->port->name;
    const char *nic = end->endpoint ? end->endpoint->nic : NULL;
    return format("%s%s%s",
                  participant->rank->nccl_host ? format("rank %lld, ", participant->rank->rank)
                                               : "",
                  gpu_label(participant->gpu), nic ? format(" through %s", nic) : "");
}

static Observation *observe_end(const Scene *scene, ReasonId reason, const End *end)
{
    Observation *seen = observe(scene->judge, reason, end->node);
    const Participant *participant = end->owner;
    if (participant && !participant->port) {
        add_rank(seen, participant->rank);
        seen->gpu = same(end->key, participant->gpu->id) ? participant->gpu : NULL;
    }
    return seen;
}

static void describe_end(const Scene *scene, ReasonId reason, const End *end)
{
    Observation *seen = observe_end(scene, reason, end);
    const char *part = seen->gpu ? end->name : part_of(end);
    size_t shown = 0;
    EACH (link, scene->culprit->links) {
        if ((link->ends[0] != end && link->ends[1] != end) || shown++ >= MOST_LINKS_SHOWN)
            continue;
        add_evidence(seen, end->node, "%s%swith %s: %s", either(part, ""), part ? " " : "",
                     link_other_end(link, end)->name, figures_of(scene->culprit->plane, link));
    }
}

static const char *sides_of(const Culprit *culprit)
{
    const Plane *plane = culprit->plane;
    const char *own = names_of(culprit->ends),
               *below =
                   culprit->switch_name ? format(", below switch %s,", culprit->switch_name) : "";
    if (culprit->kind == CULPRIT_PLANE)
        return format("among all %zu nodes", plane->ends.count);
    EndList rest = plane->islands.at[0]->ends;
    const char *others = names_of(rest);
    return format("between %s%s and %s", own, below,
                  strlen(others) > MOST_NAMES_SHOWN ? format("%zu other nodes", rest.count)
                                                    : others);
}

/* No one node is at fault, so the evidence is no node's own. */
static void describe_several(const Scene *scene, ReasonId reason)
{
    const Culprit *culprit = scene->culprit;
    const Plane *plane = culprit->plane;
    Observation *seen = NULL;
    /* Of two equal halves, neither is the odd one. */
    bool halves =
        culprit->kind == CULPRIT_GROUP && culprit->ends.count == plane->islands.at[0]->ends.count;
    EACH (end, culprit->ends)
        seen = observe_end(scene, reason, end);
    if (halves)
        EACH (end, plane->islands.at[0]->ends)
            observe_end(scene, reason, end);
    const Link *link = culprit->links.at[0];
    EACH (other, culprit->links)
        link = culprit->failure && other->failure == culprit->failure ? other : link;
    if (culprit->kind == CULPRIT_PAIR || culprit->kind == CULPRIT_ONCE)
        add_evidence(seen, NULL, "%sbetween %s and %s: %s", scene->where, culprit->ends.at[0]->name,
                     culprit->ends.at[1]->name, figures_of(plane, link));
    else
        add_evidence(seen, NULL, "%s%s: %s", scene->where, sides_of(culprit),
                     figures_of(plane, link));
}

static bool is_guilty_everywhere(PlaneList planes, const End *end)
{
    size_t guilty = 0;
    EACH (plane, planes) {
        const Group *own = groups_find(&plane->by_key, end->key);
        const End *there = own ? own->data : NULL;
        if (!there || !there->links.count || plane->islands.at[0]->ends.count == 1)
            continue;
        if (there->island->ends.count > 1)
            return false;
        guilty++;
    }
    return guilty > 1 || planes.count == 1;
}

void observe_culprits(Judge *judge, PlaneList planes, const char *noun, ChooseReason *choose)
{
    EACH (plane, planes) {
        CulpritList culprits = search_culprits(plane);
        EACH (culprit, culprits) {
            bool single = culprit->kind == CULPRIT_END || culprit->kind == CULPRIT_UNSURE;
            ReasonId reason = choose(judge, culprit, planes,
                                     single && is_guilty_everywhere(planes, culprit->ends.at[0]));
            Scene scene = {judge, culprit, noun ? format("%s %s, ", noun, plane->name) : ""};
            if (reason != REASON_COUNT && single)
                describe_end(&scene, reason, culprit->ends.at[0]);
            else if (reason != REASON_COUNT)
                describe_several(&scene, reason);
        }
    }
}

static Observation *observe_own_failure(Judge *judge, const Node *node, const Trial *trial)
{
    const char *doing = trial->test == TRIAL_OPEN   ? "loading NCCL and libibverbs"
                        : trial->test == TRIAL_RDMA ? "testing the rails"
                                                    : "running NCCL collectives";
    switch (trial->fault) {
    case FAULT_SILENT:
        return observe_as(judge, STALLED_SILENT, node,
                          "Ranks never answered while the others were %s.", doing);
    case FAULT_STUCK:
        return observe_as(judge, STALLED_WORKER, node,
                          "The fabric worker ran out of time while %s.", doing);
    case FAULT_CRASHED:
        return observe_as(judge, WORKER_CRASHED_DIED, node, "The fabric worker died while %s.",
                          doing);
    case FAULT_MEMLOCK:
        return observe(judge, LIMIT_LOW_REGISTER, node);
    default:
        return observe(judge, trial->test == TRIAL_RDMA ? RAIL_DEAD_SETUP : NCCL_FAILED_SETUP,
                       node);
    }
}

void observe_own_failures(Judge *judge, TrialTest test)
{
    Groups nodes = {0};
    EACH (trial, judge->snapshot->trials) {
        if (trial->test != test || !trial_is_own_failure(trial))
            continue;
        nodes = nodes.count ? nodes : nodes_by_name(judge->snapshot);
        const Endpoint *member = trial->members.at[0];
        const Group *home = groups_find(&nodes, either(member->host, ""));
        if (!home)
            continue;
        const Node *node = home->data;
        Observation *seen = observe_own_failure(judge, node, trial);
        const Gpu *gpu = FIND(node->gpus, member->gpu);
        const char *part = test == TRIAL_RDMA ? member->nic : gpu ? gpu_label(gpu) : NULL;
        numbers_add(&seen->ranks, member->rank);
        bool of_part = part && (trial->fault == FAULT_SETUP || trial->fault == FAULT_MEMLOCK);
        add_evidence(seen, node, "%s: %s", of_part ? part : format("rank %lld", member->rank),
                     trial->fault == FAULT_SILENT
                         ? "it stopped answering"
                         : one_line(either(trial->detail, "it gave no reason")));
    }
}
