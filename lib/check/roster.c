/* Who should be in the report, and whether what is in it can be relied on. */
#include "check/judge.h"
#include "util/clock.h"
#include "util/hostlist.h"

static const char *short_name(const char *host)
{
    return text_slice(host, strcspn(host, "."));
}

/* Whether the launch had ranks on nodes that this report does not show. */
static bool is_part_of_launch(const Snapshot *snapshot)
{
    const Node *node = snapshot->nodes.at[0];
    EACH (rank, node->ranks)
        if (snapshot->nodes.count == 1 && node->launcher.name && rank->mpi_state != STATE_JOINED &&
            (node->launcher.size < 0 || node->launcher.size > (long long)node->ranks.count))
            return true;
    return snapshot->incidents.count;
}

static void check_expected(Judge *judge)
{
    const Snapshot *snapshot = judge->snapshot;
    Texts expected = {0};
    const char *error =
        "--expect-nodes needs a report from every rank: give it to gpumuster report";
    if (!snapshot->options.expect_nodes)
        return;
    /* Only a live run has a duration. */
    bool launch = !snapshot->collected && snapshot->seconds >= 0;
    if ((launch && is_part_of_launch(snapshot)) ||
        !hostlist_expand(snapshot->options.expect_nodes, &expected, &error)) {
        EACH (node, snapshot->nodes)
            skip(judge, CHECK_FLEET, ON_NODE(node), SKIP_COULD_NOT, error);
        return;
    }
    cover(judge, CHECK_FLEET, EVERYWHERE);
    Groups present = {0};
    EACH (node, snapshot->nodes) {
        groups_get(&present, node->hostname);
        groups_get(&present, short_name(node->hostname));
        groups_get(&present, either(node->scheduler_name, ""));
    }
    /* A host whose ranks fell silent has a finding already, and was in the launch. */
    EACH (incident, snapshot->incidents)
        groups_get(&present, short_name(either(incident->host, "")));
    EACH (host, expected)
        if (!groups_find(&present, host) && !groups_find(&present, short_name(host)))
            observe_absent(judge, launch ? NODE_UNUSED_EXPECTED : NODE_MISSING_REPORT, host);
}

/* One rank may well be meant to run alone, and srun places a step as it is told. */
static void check_granted(Judge *judge, const Node *node)
{
    const Launcher *launcher = &node->launcher;
    if (launcher->granted_hosts > 1 && launcher->size > 1 &&
        launcher->size == launcher->local_size && launcher->name != LAUNCHER_SRUN)
        add_evidence(observe(judge, NODE_UNUSED_GRANTED, node), node,
                     "all %lld ranks are here, of %lld hosts", launcher->size,
                     launcher->granted_hosts);
}

static double day_of(const char *time)
{
    return time_parse(time) / DAY_SECONDS;
}

static void check_ages(Judge *judge)
{
    const char *newest = "";
    EACH (node, judge->snapshot->nodes)
        if (strcmp(either(node->time, ""), newest) > 0)
            newest = node->time;
    double oldest_allowed = day_of(newest) - THRESHOLD_OF(options_of(judge, NULL), STALE_DAYS);
    EACH (node, judge->snapshot->nodes)
        if (day_of(node->time) >= 0 && day_of(node->time) < oldest_allowed)
            add_evidence(observe(judge, REPORT_STALE_AGE, node), node,
                         "checked on %.10s; the newest report is of %.10s", node->time, newest);
}

static const char *missing_facts(const Node *node)
{
    if (!node->ranks.count && !node->gpus.count && !node->incidents.count)
        return "it has neither a rank nor a GPU";
    EACH (view, node->views) {
        EACH (id, view->gpus) {
            const Gpu *gpu = FIND(node->gpus, id);
            if (!gpu)
                return format("a rank saw %s, and it is not in \"gpus\"", id);
            if (!gpu->health.read && texts_contain(view->answering, gpu->pci))
                return format("%s answered NVML, and has no \"health\"", gpu_label(gpu));
        }
    }
    return NULL;
}

void check_roster(Judge *judge)
{
    EACH (node, judge->snapshot->nodes) {
        const char *missing = missing_facts(node);
        if (missing)
            add_evidence(observe(judge, REPORT_INCOMPLETE_FACTS, node), node, "%s", missing);
        check_granted(judge, node);
    }
    check_expected(judge);
    check_ages(judge);
    EACH (host, judge->snapshot->superseded)
        observe_absent(judge, REPORT_SUPERSEDED_HOST, host);
}
